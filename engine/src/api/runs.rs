//! Run-length coding.

use super::items::{Item, Unsigned};
use crate::base::error::Error;
use crate::exec::functions::erased;
use crate::exec::functions::traits::Equality;
use crate::exec::stream::Stream;
use crate::memory::counter::Counter;
use crate::memory::view::{View, ViewMut};
use crate::ops::runs::{self, Runs};

/// Writes the first key and the length of each run of equal items.
///
/// `count` receives the number of runs. An output that is too short gets as many as fit. Lengths of
/// `u32` are refused for an input of 2^32 items or more.
///
/// ```
/// use restride::functions::Equal;
/// use restride::{Host, run_length_encode};
///
/// let (mut keys, mut lengths, mut count) = ([0; 3], [0_u32; 3], [0]);
/// run_length_encode(b"aaabcc", Equal, &mut keys, &mut lengths, &mut count, &Host::new())?;
/// assert_eq!((&keys, lengths, count), (b"abc", [3, 1, 2], [3]));
/// # Ok::<(), restride::Error>(())
/// ```
pub fn run_length_encode<'a, T: Item, L: Unsigned, E: Equality<T>>(
    items: impl Into<View<'a, T>>,
    equality: E,
    keys: impl Into<ViewMut<'a, T>>,
    lengths: impl Into<ViewMut<'a, L>>,
    count: impl Into<Counter<'a>>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let (items, mut keys, mut lengths) = (items.into(), keys.into(), lengths.into());
    let (input, outputs) = ((Runs::AllByKey, items.erased()), (keys.erased(), lengths.erased()));
    runs::encode(input, &erased::equality(&equality)?, outputs, &mut count.into(), stream.backend())
}

/// Writes the offset and the length of each run that is longer than one item. See
/// [`run_length_encode`].
pub fn non_trivial_runs<'a, T: Item, L: Unsigned, E: Equality<T>>(
    items: impl Into<View<'a, T>>,
    equality: E,
    offsets: impl Into<ViewMut<'a, L>>,
    lengths: impl Into<ViewMut<'a, L>>,
    count: impl Into<Counter<'a>>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let (items, mut offsets, mut lengths) = (items.into(), offsets.into(), lengths.into());
    let (input, outputs) =
        ((Runs::LongByOffset, items.erased()), (offsets.erased(), lengths.erased()));
    runs::encode(input, &erased::equality(&equality)?, outputs, &mut count.into(), stream.backend())
}

/// Writes each key as many times as its length says, which may be 0.
///
/// `count` receives the sum of the lengths, or `u64::MAX` if that is more. An output that is too
/// short gets as many items as fit.
pub fn run_length_decode<'a, T: Item, L: Unsigned>(
    keys: impl Into<View<'a, T>>,
    lengths: impl Into<View<'a, L>>,
    items: impl Into<ViewMut<'a, T>>,
    count: impl Into<Counter<'a>>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let (keys, lengths, mut items) = (keys.into(), lengths.into(), items.into());
    runs::decode(
        keys.erased(),
        lengths.erased(),
        items.erased(),
        &mut count.into(),
        stream.backend(),
    )
}
