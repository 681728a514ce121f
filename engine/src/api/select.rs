//! Stable selection.

use super::items::Item;
use crate::base::error::Error;
use crate::exec::functions::built_in::NonZero;
use crate::exec::functions::erased;
use crate::exec::functions::traits::{Equality, Predicate};
use crate::exec::stream::Stream;
use crate::memory::buffer::Buffer;
use crate::memory::counter::Counter;
use crate::memory::in_out::InOut;
use crate::memory::view::{View, ViewMut};
use crate::ops::{masks, select};

/// Keeps the first item of each run of equal items.
///
/// `count` receives the number that were kept. An output that is too short gets as many as fit, and
/// [`Count::get`](crate::Count::get) is then an error that gives the size needed. This holds for every
/// selection.
///
/// ```
/// use restride::functions::Equal;
/// use restride::{Count, Host, in_place, unique};
///
/// let host = Host::new();
/// let (mut items, mut count) = ([7, 7, 2, 2, 2, 7], Count::new(&host)?);
/// unique(in_place(&mut items), Equal, &mut count, &host)?;
/// assert_eq!(items[..count.get(&host)? as usize], [7, 2, 7]);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn unique<'a, T: Item, E: Equality<T>>(
    items: impl Into<InOut<'a, T>>,
    equality: E,
    count: impl Into<Counter<'a>>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let (items, equality) = (&mut items.into().0, erased::equality(&equality)?);
    select::unique(items, &equality, None, &mut count.into(), stream.backend())
}

/// Keeps the first key of each run of equal keys, and the value beside it. See [`unique`].
pub fn unique_by_key<'a, K: Item, V: Item, E: Equality<K>>(
    keys: impl Into<InOut<'a, K>>,
    equality: E,
    values: impl Into<InOut<'a, V>>,
    count: impl Into<Counter<'a>>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let (keys, values) = (&mut keys.into().0, &mut values.into().0);
    let equality = erased::equality(&equality)?;
    select::unique(keys, &equality, Some(values), &mut count.into(), stream.backend())
}

/// Keeps the items that pass `predicate`. See [`unique`].
///
/// ```
/// use restride::functions::Compare;
/// use restride::{Host, select_if};
///
/// let (mut kept, mut count) = ([0; 4], [0]);
/// select_if((&[5, -1, 8, 2], &mut kept), Compare::greater(3), &mut count, &Host::new())?;
/// assert_eq!(kept[..count[0] as usize], [5, 8]);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn select_if<'a, T: Item, P: Predicate<T>>(
    items: impl Into<InOut<'a, T>>,
    predicate: P,
    count: impl Into<Counter<'a>>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let (items, predicate) = (&mut items.into().0, erased::predicate(&predicate)?);
    select::select(items, None, &predicate, &mut count.into(), stream.backend())
}

/// Keeps the items whose flag is not zero. Flags are `bool`, `u8` or any number. See [`unique`].
///
/// This is NumPy's `items[flags]`. The flags cover one or more leading axes of the input, and so may select
/// rows. The output has one axis in the place of those. Only one dimension is selected in place.
pub fn select_flagged<'a, T: Item, F: Item>(
    items: impl Into<InOut<'a, T>>,
    flags: impl Into<View<'a, F>>,
    count: impl Into<Counter<'a>>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error>
where
    NonZero: Predicate<F>,
{
    let (items, flags) = (&mut items.into().0, flags.into());
    let is_set = erased::predicate::<F, _>(&NonZero)?;
    masks::select_flagged(
        items,
        flags.erased_as(None),
        &is_set,
        &mut count.into(),
        stream.backend(),
    )
}

/// Writes the coordinates of each flag that is not zero, in row-major order. `dst` has a row for each, with a
/// column for each axis. See [`unique`].
///
/// ```
/// use restride::{Host, View, ViewMut, nonzero};
///
/// let (mut found, mut count) = ([0; 4], [0]);
/// let flags = View::from_shape(&[false, true, true, false], [2, 2])?;
/// nonzero(flags, ViewMut::from_shape(&mut found, [2, 2])?, &mut count, &Host::new())?;
/// assert_eq!((found, count), ([0, 1, 1, 0], [2]));
/// # Ok::<(), restride::Error>(())
/// ```
pub fn nonzero<'a, F: Item>(
    flags: impl Into<View<'a, F>>,
    dst: ViewMut<'_, i64>,
    count: impl Into<Counter<'a>>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error>
where
    NonZero: Predicate<F>,
{
    let (flags, is_set) = (flags.into(), erased::predicate::<F, _>(&NonZero)?);
    masks::nonzero(
        flags.erased(),
        &is_set,
        &mut dst.into_untyped(),
        &mut count.into(),
        stream.backend(),
    )
}

/// Keeps the items whose bit is set. See [`unique`].
///
/// Item `k` has bit `bit_offset + k` of `mask`, where bit 0 of a byte comes first, as in Arrow.
pub fn select_masked<'a, T: Item>(
    items: impl Into<InOut<'a, T>>,
    mask: impl Into<Buffer<'a, u8>>,
    bit_offset: usize,
    count: impl Into<Counter<'a>>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let (items, mask) = (&mut items.into().0, View::from(mask.into()));
    select::select_masked(items, (&mask, bit_offset), &mut count.into(), stream.backend())
}
