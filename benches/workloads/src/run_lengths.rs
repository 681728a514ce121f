//! The workloads of run-length coding.

use anyhow::Result;
use itertools::{Itertools, iproduct};
use restride::functions::{Equal, Equality};
use restride::{Count, Policy, non_trivial_runs, run_length_decode, run_length_encode};

use crate::data::{Array, FEW, Number, Runs, for_types, spelled};
use crate::device::Device;
use crate::timing::Bench;
use crate::workload::{Group, Measurement, Workload};

pub fn encode_groups() -> Vec<Group> {
    let group = |(len, only_long): (usize, bool)| {
        let cases = [10, 1000].map(|longest| {
            for_types!(encode(len, longest, only_long): i8, u8, i32, i64, [f32; 2], [f64; 2])
        });
        let operation = if only_long { "non-trivial runs" } else { "encode" };
        Group::of(&format!("{operation} {}", spelled(len)), cases)
    };
    iproduct!([FEW, 1 << 25, 1 << 28], [false, true]).map(group).collect()
}

fn encode<T: Number>(len: usize, longest: usize, only_long: bool) -> Box<dyn Workload>
where
    Equal: Equality<T>,
{
    let operation = if only_long { "non_trivial" } else { "encode" };
    let name = format!("{operation}_{}_{}_run{longest}", T::NAME, spelled(len));
    Box::new((name, move |device: &Device, policies: &[Policy]| -> Result<Vec<Measurement>> {
        let runs = Runs::new(longest, len);
        let least = 1 + usize::from(only_long);
        let total = runs.count(len, least);
        let input = Array::cycled(device, &runs.items::<T>(), len)?;
        let wanted = |len| {
            runs.within(len).filter(|run| run.1 >= least).map(|(at, n)| (at as u32, n as u32))
        };
        let (wanted_offsets, wanted_lengths): (Vec<_>, Vec<_>) = wanted(runs.period).unzip();
        // Only the last run can be cut short.
        let last_length = wanted(len % runs.period)
            .last()
            .map_or(wanted_lengths[wanted_lengths.len() - 1], |run| run.1);
        let first_bytes = if only_long { 4 } else { size_of::<T>() };

        let bench = Bench::new(device, "select", input.bytes() + total * (first_bytes + 4))?;
        bench.each(policies, |stream| {
            let mut keys = Array::<T>::zeroed(device, if only_long { 0 } else { total })?;
            let mut offsets = Array::<u32>::zeroed(device, if only_long { total } else { 0 })?;
            let mut lengths = Array::<u32>::zeroed(device, total)?;
            let mut count = Count::new(stream)?;
            let seconds = bench.time(|| {
                let (input, lengths, count) = (input.buffer(), lengths.buffer_mut(), &mut count);
                Ok(if only_long {
                    non_trivial_runs(input, Equal, offsets.buffer_mut(), lengths, count, stream)
                } else {
                    run_length_encode(input, Equal, keys.buffer_mut(), lengths, count, stream)
                }?)
            })?;
            let a_period_later = |at| at + runs.period as u32;
            let is_last_length = |bytes: &[u8]| Ok(bytes == last_length.to_ne_bytes());
            let verified = count.get(stream)? == total as u64
                && keys.starts_with(keys.len, &runs.keys().collect_vec(), None)?
                && offsets.starts_with(offsets.len, &wanted_offsets, Some(&a_period_later))?
                && lengths.starts_with(total - 1, &wanted_lengths, None)?
                && lengths.memory.read(4 * total - 4..4 * total, is_last_length)?;
            Ok((seconds, verified))
        })
    }))
}

pub fn decode_groups() -> Vec<Group> {
    let group = |log_len: u32| {
        let cases = [2, 10, 1000, 1_000_000]
            .map(|longest| for_types!(decode(log_len, longest): i8, i16, i32, i64, i128));
        Group::of(&format!("decode 2^{log_len}"), cases)
    };
    [20, 28].map(group).into()
}

/// The last run is whole, so there are a few more items than the name says.
fn decode<T: Number>(log_len: u32, longest: usize) -> Box<dyn Workload> {
    let name = format!("decode_{}_2^{log_len}_run{longest}", T::NAME);
    Box::new((name, move |device: &Device, policies: &[Policy]| {
        let runs = Runs::new(longest, 1 << log_len);
        let total = runs.count(1 << log_len, 1);
        let len = runs.lengths.iter().cycle().take(total).sum();
        let keys = Array::cycled(device, &runs.keys::<T>().collect_vec(), total)?;
        let lengths = runs.lengths.iter().map(|&length| length as u32).collect_vec();
        let lengths = Array::cycled(device, &lengths, total)?;

        let traffic = keys.bytes() + lengths.bytes() + len * size_of::<T>();
        let bench = Bench::new(device, "decode", traffic)?;
        bench.each(policies, |stream| {
            let (mut output, mut count) = (Array::<T>::zeroed(device, len)?, Count::new(stream)?);
            let seconds = bench.time(|| {
                let (keys, lengths) = (keys.buffer(), lengths.buffer());
                Ok(run_length_decode(keys, lengths, output.buffer_mut(), &mut count, stream)?)
            })?;
            Ok((
                seconds,
                count.get(stream)? == len as u64 && output.starts_with(len, &runs.items(), None)?,
            ))
        })
    }))
}
