//! Stable selection.

use restride_kernels::Column;
use restride_kernels::host::Items;
use restride_kernels::host::compact::{Input, select};
use restride_kernels::sequence::{Compact, Emitter, Marker};

use super::{InOut, Item, compact};
use crate::call::{Call, check_lengths};
use crate::functions::{Equality, NonZero, Predicate, describe};
use crate::{Buffer, Error, Stream, View, ViewMut};

/// Keeps the first item of each run of equal items.
///
/// `count` receives the number that were kept. An output that is too short gets as many as fit, and
/// the count says what was needed. This holds for every selection.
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
    count: impl Into<ViewMut<'a, u64>>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let mut items = items.into();
    let mut count = count.into();
    let captures = equality.captures();
    let mut call = Call::new(stream.backend());
    let simd = call.backend.policy.simd();
    let (input, output) = call.in_out(&mut items)?;
    let count = call.count(&mut count.0)?;
    let marker = Marker::Heads(describe::<T>(E::CUDA, captures)?);
    let work = Compact::new(marker, captures, Emitter::Items, count).first(input, output);
    // SAFETY: both columns are of `T`.
    unsafe {
        let (items, output) = (Items::<T>::new(input), Items::new(output));
        let heads = |block| items.heads(block, simd, |a, b| equality.equal(a, b));
        compact(call, work, |threads| select(items, output, threads, heads))
    }
}

/// Keeps the first key of each run of equal keys, and the value beside it. See [`unique`].
pub fn unique_by_key<'a, K: Item, V: Item, E: Equality<K>>(
    keys: impl Into<InOut<'a, K>>,
    equality: E,
    values: impl Into<InOut<'a, V>>,
    count: impl Into<ViewMut<'a, u64>>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let (mut keys, mut values, mut count) = (keys.into(), values.into(), count.into());
    let mut call = Call::new(stream.backend());
    let simd = call.backend.policy.simd();
    let (keys, values) = (call.in_out(&mut keys)?, call.in_out(&mut values)?);
    check_lengths(("keys", keys.0.len), ("values", values.0.len))?;
    let marker = Marker::Heads(describe::<K>(E::CUDA, equality.captures())?);
    let work = Compact::new(marker, equality.captures(), Emitter::Items, call.count(&mut count.0)?);
    let work = work.first(keys.0, keys.1).second(values.0, values.1);
    // SAFETY: the keys are of `K` and the values of `V`, and there are as many.
    unsafe {
        let (keys, kept_keys) = (Items::<K>::new(keys.0), Items::new(keys.1));
        let (values, kept) = (Items::<V>::new(values.0), Items::new(values.1));
        let is_overwritten = keys.starts_as(kept_keys) || values.starts_as(kept);
        compact(call, work, |threads| {
            let input = Input { is_overwritten, ..Input::of(keys, threads) };
            let marks = input.compact(
                |block| keys.heads(block, simd, |a, b| equality.equal(a, b)),
                move |before, position| {
                    kept_keys.put(before.count, keys.get(position));
                    kept.put(before.count, values.get(position));
                },
            );
            marks.count as u64
        })
    }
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
    count: impl Into<ViewMut<'a, u64>>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let mut items = items.into();
    let mut count = count.into();
    let captures = predicate.captures();
    let mut call = Call::new(stream.backend());
    let simd = call.backend.policy.simd();
    let (input, output) = call.in_out(&mut items)?;
    let count = call.count(&mut count.0)?;
    let marker = Marker::Passing(describe::<T>(P::CUDA, captures)?);
    let work = Compact::new(marker, captures, Emitter::Items, count).first(input, output);
    // SAFETY: both columns are of `T`.
    unsafe {
        let (items, output) = (Items::<T>::new(input), Items::new(output));
        let passing = |block| items.passing(block, simd, |item| predicate.passes(item));
        compact(call, work, |threads| select(items, output, threads, passing))
    }
}

/// Keeps the items whose flag is not zero. Flags are `bool`, `u8` or any number. See [`unique`].
pub fn select_flagged<'a, T: Item, F: Item>(
    items: impl Into<InOut<'a, T>>,
    flags: impl Into<View<'a, F>>,
    count: impl Into<ViewMut<'a, u64>>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error>
where
    NonZero: Predicate<F>,
{
    let (mut items, mut flags, mut count) = (items.into(), flags.into(), count.into());
    let mut call = Call::new(stream.backend());
    let simd = call.backend.policy.simd();
    let ((input, output), flags) = (call.in_out(&mut items)?, call.read(&mut flags.0)?);
    check_lengths(("items", input.len), ("flags", flags.len))?;
    let marker = Marker::Passing(describe::<F>(<NonZero as Predicate<F>>::CUDA, &[])?);
    let work = Compact::new(marker, &[], Emitter::Values, call.count(&mut count.0)?);
    let work = work.first(flags, Column::default()).second(input, output);
    // SAFETY: the items are of `T` and the flags of `F`, and there are as many.
    unsafe {
        let items = Items::<T>::new(input);
        let output = Items::new(output);
        let flags = Items::<F>::new(flags);
        let flagged = |block| flags.passing(block, simd, |flag| NonZero.passes(flag));
        compact(call, work, |threads| select(items, output, threads, flagged))
    }
}

/// Keeps the items whose bit is set. See [`unique`].
///
/// Item `k` has bit `bit_offset + k` of `mask`, where bit 0 of a byte comes first, as in Arrow.
pub fn select_masked<'a, T: Item>(
    items: impl Into<InOut<'a, T>>,
    mask: impl Into<Buffer<'a, u8>>,
    bit_offset: usize,
    count: impl Into<ViewMut<'a, u64>>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let mut items = items.into();
    let mut mask = View::from(mask.into());
    let mut count = count.into();
    let mut call = Call::new(stream.backend());
    let ((input, output), mask) = (call.in_out(&mut items)?, call.read(&mut mask.0)?);
    let needed = bit_offset.saturating_add(input.len).div_ceil(8);
    if needed > mask.len {
        let layout = format!("a mask of {} bits from bit {bit_offset}", input.len);
        return Err(Error::OutOfBounds { layout, needed, len: mask.len });
    }
    let work = Compact::new(Marker::SetBits, &[], Emitter::Values, call.count(&mut count.0)?);
    let work = Compact { bitmask: (mask.origin, bit_offset), ..work.second(input, output) };
    // SAFETY: the items are of `T`, and the mask has a bit for each.
    unsafe {
        let items = Items::<T>::new(input);
        let output = Items::new(output);
        let mask = Items::<u8>::new(mask);
        let set_bits = |block: std::ops::Range<usize>| {
            let (first, end) = (bit_offset + block.start, bit_offset + block.end);
            let bytes = (first / 8..end.div_ceil(8))
                .rfold(0, |bits, k| bits << 8 | u128::from(mask.get(k)));
            (bytes >> (first % 8) & ((1 << block.len()) - 1)) as u64
        };
        compact(call, work, |threads| select(items, output, threads, set_bits))
    }
}
