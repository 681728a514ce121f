//! Run-length coding.

use restride_kernels::Column;
use restride_kernels::host::compact::{encode, long_runs};
use restride_kernels::host::{Items, decode};
use restride_kernels::sequence::{Compact, Decode, Emitter, Marker, Tuning};

use super::{Item, Unsigned, check_items, compact, select_tuning};
use crate::call::{Call, check_lengths};
use crate::functions::{Equality, describe};
use crate::{Error, Stream, View, ViewMut};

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
    count: impl Into<ViewMut<'a, u64>>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let mut items = items.into();
    let mut keys = keys.into();
    let mut lengths = lengths.into();
    let mut count = count.into();
    let mut call = Call::new(stream.backend());
    let simd = call.backend.policy.simd();
    let input = call.read(&mut items.0)?;
    let keys = call.write(&mut keys.0)?;
    let lengths = call.write(&mut lengths.0)?;
    check_fits::<L>(input)?;
    let marker = Marker::Heads(describe::<T>(E::CUDA, equality.captures())?);
    let emitter = Emitter::KeysAndLengths(size_of::<L>() as u8);
    let work = Compact::new(marker, equality.captures(), emitter, call.count(&mut count.0)?);
    // SAFETY: the input and the keys are of `T`, and the lengths of `L`.
    unsafe {
        compact(call, work.first(input, keys).second(Column::default(), lengths), |threads| {
            let outputs = (Items::new(keys), Items::new(lengths));
            encode(
                Items::new(input),
                |a, b| equality.equal(a, b),
                outputs,
                L::truncate,
                threads,
                simd,
            )
        })
    }
}

/// Writes the offset and the length of each run that is longer than one item. See
/// [`run_length_encode`].
pub fn non_trivial_runs<'a, T: Item, L: Unsigned, E: Equality<T>>(
    items: impl Into<View<'a, T>>,
    equality: E,
    offsets: impl Into<ViewMut<'a, L>>,
    lengths: impl Into<ViewMut<'a, L>>,
    count: impl Into<ViewMut<'a, u64>>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let mut items = items.into();
    let mut offsets = offsets.into();
    let mut lengths = lengths.into();
    let mut count = count.into();
    let mut call = Call::new(stream.backend());
    let simd = call.backend.policy.simd();
    let input = call.read(&mut items.0)?;
    let offsets = call.write(&mut offsets.0)?;
    let lengths = call.write(&mut lengths.0)?;
    check_fits::<L>(input)?;
    let marker = Marker::LongRunEdges(describe::<T>(E::CUDA, equality.captures())?);
    let emitter = Emitter::OffsetsAndLengths(size_of::<L>() as u8);
    let work = Compact::new(marker, equality.captures(), emitter, call.count(&mut count.0)?);
    // SAFETY: the input is of `T`, and the outputs of `L`.
    unsafe {
        compact(call, work.first(input, offsets).second(Column::default(), lengths), |threads| {
            let outputs = (Items::new(offsets), Items::new(lengths));
            long_runs(
                Items::new(input),
                |a, b| equality.equal(a, b),
                outputs,
                L::truncate,
                threads,
                simd,
            )
        })
    }
}

/// Writes each key as many times as its length says, which may be 0.
///
/// `count` receives the sum of the lengths, or `u64::MAX` if that is more. An output that is too
/// short gets as many items as fit.
pub fn run_length_decode<'a, T: Item, L: Unsigned>(
    keys: impl Into<View<'a, T>>,
    lengths: impl Into<View<'a, L>>,
    items: impl Into<ViewMut<'a, T>>,
    count: impl Into<ViewMut<'a, u64>>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let mut keys = keys.into();
    let mut lengths = lengths.into();
    let mut items = items.into();
    let mut count = count.into();
    let mut call = Call::new(stream.backend());
    let (keys, lengths) = (call.read(&mut keys.0)?, call.read(&mut lengths.0)?);
    let (output, count) = (call.write(&mut items.0)?, call.count(&mut count.0)?);
    check_lengths(("keys", keys.len), ("lengths", lengths.len))?;
    check_items([keys.item, 0])?;
    let policy = call.backend.policy;
    let survey = select_tuning(policy);
    let expansion = Tuning {
        threads: policy.decode_threads,
        thread_bytes: policy.decode_thread_bytes,
        ..survey
    };
    let share = output.len.saturating_mul(keys.item) / policy.decode_blocks;
    let block_bytes = share.max(8 << 10).min(policy.decode_block_bytes);
    let work = Decode { keys, lengths, output, count };
    let threads = call.backend.threads();
    // SAFETY: the keys and the output are of `T`, and there is a length of `L` for each key.
    unsafe {
        let runs = (Items::<T>::new(keys), Items::<L>::new(lengths));
        let on_host =
            || Items::new(count).put(0, decode(runs.0, runs.1, Items::new(output), threads));
        call.run(on_host, |job| work.plan(survey, expansion, block_bytes, job))
    }
}

fn check_fits<L: Unsigned>(input: Column) -> Result<(), Error> {
    if input.len <= L::MAX { Ok(()) } else { Err(Error::NarrowLengths { len: input.len }) }
}
