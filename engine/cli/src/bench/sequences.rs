//! The workloads of `unique`, scans and run-length encoding.

use anyhow::Result;
use half::{bf16, f16};
use itertools::{Itertools, iproduct};
use restride::functions::{Equal, Equality, Operator, Sum};
use restride::{Count, Policy, Scan, in_place, non_trivial_runs, run_length_encode};

use super::data::{Array, Number, Runs};
use super::timing::{Bench, median_seconds};
use super::{Group, Measurement, Workload};
use crate::device::Device;

/// A list of what `$make` gives for each type.
macro_rules! for_types {
    ($make:ident $arguments:tt: $($type:ty),*) => { vec![$($make::<$type> $arguments),*] };
}

fn grouped(name: &str, workloads: impl Iterator<Item = Vec<Box<dyn Workload>>>) -> Group {
    Group { name: name.into(), workloads: workloads.flatten().collect() }
}

pub fn unique_groups() -> Vec<Group> {
    let group = |log_len: u32| {
        let cases = iproduct!([false, true], [2, 16, 256]);
        let cases = cases.map(|(in_place, longest)| {
            for_types!(unique(log_len, longest, in_place): i8, i16, i32, i64, i128, f32, f64)
        });
        grouped(&format!("unique 2^{log_len}"), cases)
    };
    [16, 20, 24, 28].map(group).into()
}

fn unique<T: Number>(log_len: u32, longest: usize, is_in_place: bool) -> Box<dyn Workload>
where
    Equal: Equality<T>,
{
    let place = if is_in_place { "_in_place" } else { "" };
    let name = format!("unique_{}_2^{log_len}_run{longest}{place}", T::NAME);
    Box::new((name, move |device: &Device, policies: &[Policy]| {
        let (len, runs) = (1 << log_len, Runs::new(longest, 1 << log_len));
        let (kept, keys) = (runs.count(len, 1), runs.keys::<T>().collect_vec());
        let input = Array::cycled(device, &runs.items::<T>(), len)?;
        let mut output = Array::<T>::zeroed(device, len)?;
        let mut count = Count::new(device.stream())?;
        let bench = Bench::new(device, "select", (len + kept) * size_of::<T>())?;

        let restore = |output: &mut Array<T>| output.memory.memcpy(&input.memory, input.bytes());
        bench.each(policies, |stream| {
            let mut call = |output: &mut Array<T>| -> Result<()> {
                if is_in_place {
                    restore(output)?;
                }
                let items = if is_in_place {
                    in_place(output.buffer_mut())
                } else {
                    (input.buffer(), output.buffer_mut()).into()
                };
                Ok(restride::unique(items, Equal, &mut count, stream)?)
            };
            restore(&mut output)?;
            let mut seconds = median_seconds(device, || call(&mut output))?;
            let verified =
                count.get(stream)? == kept as u64 && output.starts_with(kept, &keys, None)?;
            if is_in_place {
                seconds -= median_seconds(device, || restore(&mut output))?;
            }
            Ok((seconds, verified))
        })
    }))
}

pub fn scan_groups() -> Vec<Group> {
    let every_value = |longest: Option<usize>, exclusive: bool| {
        for_types!(scan_values(longest, exclusive):
            i8, i16, i32, i64, i128, u8, u16, u32, u64, u128,
            f16, bf16, f32, f64, [f32; 2], [f64; 2]
        )
    };
    let segments = [1, 16, 256, 4096, 65536, usize::MAX];
    let by_key = iproduct!(segments, [false, true])
        .map(|(longest, exclusive)| every_value(Some(longest), exclusive));
    let keys = [false, true].map(|exclusive| {
        for_types!(scan_keys(exclusive):
            i8, i16, i64, i128, f16, bf16, f32, f64, [f32; 2], [f64; 2]
        )
    });
    let plain = [false, true].map(|exclusive| every_value(None, exclusive));
    vec![
        grouped("scan by key", by_key),
        grouped("scan by other keys", keys.into_iter()),
        grouped("scan", plain.into_iter()),
    ]
}

fn scan_values<T: Number>(longest: Option<usize>, exclusive: bool) -> Box<dyn Workload>
where
    Sum: Operator<T>,
{
    scan::<i32, T>(longest, exclusive)
}

fn scan_keys<K: Number>(exclusive: bool) -> Box<dyn Workload>
where
    Equal: Equality<K>,
{
    scan::<K, i32>(Some(1024), exclusive)
}

/// A plain scan if there is no `longest`, and one segment if that is `usize::MAX`.
fn scan<K: Number, T: Number>(longest: Option<usize>, exclusive: bool) -> Box<dyn Workload>
where
    Equal: Equality<K>,
    Sum: Operator<T>,
{
    let segments = match longest {
        None => String::new(),
        Some(usize::MAX) => format!("_by_{}_single", K::NAME),
        Some(longest) => format!("_by_{}_seg{longest}", K::NAME),
    };
    let name =
        format!("scan_{}{segments}_{}", T::NAME, if exclusive { "exclusive" } else { "inclusive" });
    Box::new((name, move |device: &Device, policies: &[Policy]| {
        let len = (128 << 20) / size_of::<T>();
        let runs =
            longest.filter(|&longest| longest < usize::MAX).map(|longest| Runs::new(longest, len));
        let (values, wanted) = walk::<T>(runs.as_ref(), exclusive);
        let keys = runs.map_or(vec![K::from_small(1); values.len()], |runs| runs.items());
        let keys = Array::cycled(device, &keys, if longest.is_some() { len } else { 0 })?;
        let values = Array::cycled(device, &values, len)?;
        let mut output = Array::<T>::zeroed(device, len)?;
        let kind =
            if exclusive { Scan::Exclusive(T::from_small(INITIAL)) } else { Scan::Inclusive };

        let bench = Bench::new(device, "scan", keys.bytes() + 2 * values.bytes())?;
        bench.each(policies, |stream| {
            output.memory.memcpy(&values.memory, values.bytes())?;
            let call = || -> Result<()> {
                let items = (values.buffer(), output.buffer_mut());
                match longest {
                    Some(_) => {
                        Ok(restride::scan_by_key(keys.buffer(), Equal, items, Sum, kind, stream)?)
                    }
                    None => Ok(restride::scan(items, Sum, kind, stream)?),
                }
            };
            Ok((median_seconds(device, call)?, output.starts_with(len, &wanted, None)?))
        })
    }))
}

const INITIAL: i8 = 3;

/// One period of values and their scan. The values are the steps between random levels, so every
/// partial sum is small and exact in any type, and a period adds up to nothing.
fn walk<T: Number>(runs: Option<&Runs>, exclusive: bool) -> (Vec<T>, Vec<T>)
where
    Sum: Operator<T>,
{
    let (single, mut rng) = ([3_000_017], fastrand::Rng::with_seed(0));
    let (mut values, mut sums) = (vec![], vec![]);
    // The sum that gives zero, with its sign.
    let zero = Sum.combine(T::from_small(1), T::from_small(-1));
    for &length in runs.map_or(&single[..], |runs| &runs.lengths) {
        let mut level = 0;
        for left in (0..length).rev() {
            let next =
                if left == 0 && runs.is_none() { 0 } else { 1 + (level + rng.i8(0..59)) % 60 };
            values.push(T::from_small(next - level));
            let sum = if exclusive { INITIAL + level } else { next };
            sums.push(if sum == 0 { zero } else { T::from_small(sum) });
            level = next;
        }
    }
    (values, sums)
}

pub fn run_length_groups() -> Vec<Group> {
    let group = |(log_len, only_long): (u32, bool)| {
        let cases = [10, 1000].map(|longest| {
            for_types!(encode(log_len, longest, only_long): i8, u8, i32, i64, [f32; 2], [f64; 2])
        });
        let operation = if only_long { "non-trivial runs" } else { "encode" };
        grouped(&format!("{operation} 2^{log_len}"), cases.into_iter())
    };
    iproduct!([25, 28], [false, true]).map(group).collect()
}

fn encode<T: Number>(log_len: u32, longest: usize, only_long: bool) -> Box<dyn Workload>
where
    Equal: Equality<T>,
{
    let operation = if only_long { "non_trivial" } else { "encode" };
    let name = format!("{operation}_{}_2^{log_len}_run{longest}", T::NAME);
    Box::new((name, move |device: &Device, policies: &[Policy]| -> Result<Vec<Measurement>> {
        let len = 1 << log_len;
        let runs = Runs::new(longest, 1 << log_len);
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
            let seconds = median_seconds(device, || {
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
