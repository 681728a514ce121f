//! Scans, plain and by key.

use restride_kernels::sequence::Start;

use super::items::Item;
use crate::base::error::Error;
use crate::exec::functions::erased;
use crate::exec::functions::traits::{Equality, Operator};
use crate::exec::stream::Stream;
use crate::memory::view::{InOut, View};
use crate::ops;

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
/// grouped differently on the two, and so round differently. The running value has the type of the
/// items.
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
    let (items, operator) = (&mut items.into().0, erased::operator(&operator)?);
    ops::scan::scan(items, &operator, kind.start(bytemuck::bytes_of), None, stream.backend())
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
    let (values, operator) = (&mut values.into().0, erased::operator(&operator)?);
    let (keys, equality) = (keys.into(), erased::equality(&equality)?);
    let start = kind.start(bytemuck::bytes_of);
    ops::scan::scan(values, &operator, start, Some((keys.erased(), &equality)), stream.backend())
}
