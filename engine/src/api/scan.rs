//! Scans and reductions, plain and by key.

use restride_kernels::gpu::Start;

use super::items::{Item, Number};
use crate::base::error::Error;
use crate::exec::functions::erased;
use crate::exec::functions::traits::{Equality, Operator};
use crate::exec::stream::Stream;
use crate::memory::counter::Counter;
use crate::memory::in_out::InOut;
use crate::memory::view::{View, ViewMut};
use crate::ops::scan::{self as ops, Along, Fold};

/// What a scan writes for the items `a, b, c` of a segment.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Scan<T> {
    /// `a, a+b, a+b+c`
    Inclusive,
    /// With the initial value `i`: `i+a, i+a+b, i+a+b+c`
    InclusiveFrom(T),
    /// With the initial value `i`: `i, i+a, i+a+b`
    Exclusive(T),
}

impl<T> Scan<T> {
    /// How each segment starts, and the bytes of any initial value.
    pub(super) fn start<'a>(&'a self, bytes: impl Fn(&'a T) -> &'a [u8]) -> (Start, &'a [u8]) {
        match self {
            Self::Inclusive => (Start::Inclusive, &[]),
            Self::InclusiveFrom(initial) => (Start::InclusiveFrom, bytes(initial)),
            Self::Exclusive(initial) => (Start::Exclusive, bytes(initial)),
        }
    }
}

/// Writes the running fold of the items. The output must have as many.
///
/// Every scan is deterministic: on one GPU, or on the host, the same items under the same policy
/// give the same bits, whatever else is running and however many threads there are. Floats are
/// grouped differently on the two, and so round differently. The built-in
/// [`Sum`](crate::functions::Sum) and [`Product`](crate::functions::Product) of floats keep more than
/// an item holds. For any other operator the running value has the output's type.
///
/// ```
/// use restride::functions::Sum;
/// use restride::{Host, Scan, scan};
///
/// let mut offsets = [0; 4];
/// scan((&[3, 1, 4, 1], &mut offsets), Sum, Scan::Exclusive(0), &Host::new())?;
/// assert_eq!(offsets, [0, 3, 4, 8]);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn scan<'a, T: Item>(
    items: impl Into<InOut<'a, T>>,
    operator: impl Operator<T>,
    kind: Scan<T>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let fold =
        Fold { operator: &erased::operator(&operator)?, start: kind.start(bytemuck::bytes_of) };
    ops::scan(items.into().0, fold, None, stream.backend())
}

/// Scans each run of equal keys by itself, from the initial value. See [`scan`].
///
/// ```
/// use restride::functions::{Equal, Sum};
/// use restride::{Host, Scan, in_place, scan_by_key};
///
/// let mut values = [1, 2, 3, 4, 5];
/// scan_by_key(b"aabbb", Equal, in_place(&mut values), Sum, Scan::Inclusive, &Host::new())?;
/// assert_eq!(values, [1, 3, 3, 7, 12]);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn scan_by_key<'a, K: Item, T: Item, E: Equality<K>>(
    keys: impl Into<View<'a, K>>,
    equality: E,
    values: impl Into<InOut<'a, T>>,
    operator: impl Operator<T>,
    kind: Scan<T>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let fold =
        Fold { operator: &erased::operator(&operator)?, start: kind.start(bytemuck::bytes_of) };
    let (keys, equality) = (keys.into().erased_as(None), erased::equality(&equality)?);
    ops::scan(values.into().0, fold, Some((keys, &equality)), stream.backend())
}

/// Scans each line along an axis by itself. Both sides have one shape, and any layouts. See [`scan`].
///
/// On a GPU, two equal lines of floats may round differently if they lie at different places.
///
/// ```
/// use restride::functions::Sum;
/// use restride::{Along, Host, Scan, ViewMut, in_place, scan_along};
///
/// let mut items = [1, 2, 3, 4, 5, 6];
/// let mut matrix = ViewMut::from_shape(&mut items, [2, 3])?;
/// scan_along(in_place(matrix.reborrow()), 0, Sum, Scan::Inclusive, &Host::new())?;
/// scan_along(in_place(matrix), Along::reversed(1), Sum, Scan::Inclusive, &Host::new())?;
/// assert_eq!(items, [6, 5, 3, 21, 16, 9]);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn scan_along<'a, T: Item>(
    items: impl Into<InOut<'a, T>>,
    axis: impl Into<Along>,
    operator: impl Operator<T>,
    kind: Scan<T>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let fold =
        Fold { operator: &erased::operator(&operator)?, start: kind.start(bytemuck::bytes_of) };
    ops::scan_along(items.into().0, fold, None, axis.into(), stream.backend())
}

/// [`scan_along`], which starts again at each run of equal keys. The keys broadcast to the values.
pub fn scan_by_key_along<'a, K: Item, T: Item, E: Equality<K>>(
    keys: impl Into<View<'a, K>>,
    equality: E,
    values: impl Into<InOut<'a, T>>,
    axis: impl Into<Along>,
    operator: impl Operator<T>,
    kind: Scan<T>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let fold =
        Fold { operator: &erased::operator(&operator)?, start: kind.start(bytemuck::bytes_of) };
    let (keys, equality) = (keys.into().erased_as(None), erased::equality(&equality)?);
    ops::scan_along(values.into().0, fold, Some((keys, &equality)), axis.into(), stream.backend())
}

/// The input of a scan, with an output whose type [holds](crate::Dtype::holds) all its numbers. They
/// are converted into the output, and scanned there.
///
/// ```
/// use restride::functions::Sum;
/// use restride::{Host, Scan, scan, widened};
///
/// let mut sums = [0_u32; 3];
/// scan(widened(&[200_u8, 100, 50], &mut sums), Sum, Scan::Inclusive, &Host::new())?;
/// assert_eq!(sums, [200, 300, 350]);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn widened<'a, S: Number + Item, T: Number + Item>(
    input: impl Into<View<'a, S>>,
    output: impl Into<ViewMut<'a, T>>,
) -> InOut<'a, T> {
    InOut::new(input.into().erased_as(S::DTYPE), output.into().erased_as(T::DTYPE))
}

/// Writes the first key of each run of equal keys, and the fold of its values.
///
/// `count` receives the number of runs. An output that is too short gets as many as fit. It is as
/// deterministic as a [`scan`], and has the same running values.
///
/// ```
/// use restride::functions::{Equal, Sum};
/// use restride::{Host, reduce_by_key};
///
/// let (mut keys, mut sums, mut count) = ([0; 3], [0; 3], [0]);
/// let (by, values) = ((&[1, 1, 2, 1], &mut keys), (&[1, 2, 3, 4], &mut sums));
/// reduce_by_key(by, Equal, values, Sum, &mut count, &Host::new())?;
/// assert_eq!((keys, sums, count), ([1, 2, 1], [3, 3, 4], [3]));
/// # Ok::<(), restride::Error>(())
/// ```
pub fn reduce_by_key<'a, K: Item, T: Item, E: Equality<K>>(
    keys: impl Into<InOut<'a, K>>,
    equality: E,
    values: impl Into<InOut<'a, T>>,
    operator: impl Operator<T>,
    count: impl Into<Counter<'a>>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let (equality, operator) = (erased::equality(&equality)?, erased::operator(&operator)?);
    let (keys, values) = (&mut keys.into().0, &mut values.into().0);
    ops::reduce_by_key((keys, &equality), (values, &operator), &mut count.into(), stream.backend())
}
