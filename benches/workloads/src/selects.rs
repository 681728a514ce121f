//! The workloads of `unique` and the other selections.

use anyhow::Result;
use itertools::{Itertools, iproduct};
use restride::functions::{Compare, Equal, Equality, Predicate};
use restride::{Count, Policy, in_place, select_flagged, select_if, select_masked};

use crate::data::{Array, FEW, Number, Runs, for_types, noise, spelled};
use crate::device::Device;
use crate::timing::Bench;
use crate::workload::{Group, Workload};

pub fn unique_groups() -> Vec<Group> {
    let group = |len: usize| {
        let cases = iproduct!([false, true], [2, 16, 256]);
        let cases = cases.map(|(in_place, longest)| {
            for_types!(unique(len, longest, in_place): i8, i16, i32, i64, i128, f32, f64)
        });
        Group::of(&format!("unique {}", spelled(len)), cases)
    };
    [1 << 16, FEW, 1 << 20, 1 << 24, 1 << 28].map(group).into()
}

fn unique<T: Number>(len: usize, longest: usize, is_in_place: bool) -> Box<dyn Workload>
where
    Equal: Equality<T>,
{
    let place = if is_in_place { "_in_place" } else { "" };
    let name = format!("unique_{}_{}_run{longest}{place}", T::NAME, spelled(len));
    Box::new((name, move |device: &Device, policies: &[Policy]| {
        let runs = Runs::new(longest, len);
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
            let mut seconds = bench.time(|| call(&mut output))?;
            let verified =
                count.get(stream)? == kept as u64 && output.starts_with(kept, &keys, None)?;
            if is_in_place {
                seconds = seconds.less(bench.time(|| restore(&mut output))?);
            }
            Ok((seconds, verified))
        })
    }))
}

/// What says which items are kept.
#[derive(Clone, Copy)]
enum By {
    Predicate,
    Flags,
    Mask,
}

pub fn select_groups() -> Vec<Group> {
    let group = |log_len: u32| {
        let chosen = iproduct!([By::Predicate, By::Flags, By::Mask], [5, 50, 95])
            .map(|(by, percent)| for_types!(select(log_len, by, percent): i8, i16, i32, i64, i128));
        let by_key = [2, 16, 256]
            .map(|longest| for_types!(unique_by_key(log_len, longest): i8, i16, i32, i64, i128));
        Group::of(&format!("select 2^{log_len}"), chosen.chain(by_key))
    };
    [20, 26].map(group).into()
}

/// Keeps `percent` of the items, at random.
fn select<T: Number>(log_len: u32, by: By, percent: i8) -> Box<dyn Workload>
where
    Compare<T>: Predicate<T>,
{
    // Whole bytes of a mask, which no tile size divides.
    const PERIOD: usize = 8 * 375_001;
    let (method, bits) = match by {
        By::Predicate => ("if", 0),
        By::Flags => ("flagged", 8),
        By::Mask => ("masked", 1),
    };
    let name = format!("select_{method}_{}_2^{log_len}_keep{percent}", T::NAME);
    Box::new((name, move |device: &Device, policies: &[Policy]| {
        let (len, mut rng) = (1 << log_len, fastrand::Rng::with_seed(0));
        let numbers = (0..PERIOD.min(len)).map(|_| rng.i8(0..100)).collect_vec();
        let flags = numbers.iter().map(|&number| u8::from(number < percent)).collect_vec();
        let kept = flags.iter().cycle().take(len).filter(|&&flag| flag == 1).count();
        let wanted =
            numbers.iter().filter(|&&n| n < percent).map(|&n| T::from_small(n)).collect_vec();
        let choices = match by {
            By::Mask => flags
                .chunks(8)
                .map(|byte| byte.iter().rfold(0, |high, bit| high << 1 | bit))
                .collect(),
            _ => flags,
        };
        let choices = Array::cycled(device, &choices, len * bits / 8)?;
        let input =
            Array::cycled(device, &numbers.into_iter().map(T::from_small).collect_vec(), len)?;

        let bench = Bench::new(device, "select", (len + kept) * size_of::<T>() + choices.bytes())?;
        bench.each(policies, |stream| {
            let (mut output, mut count) = (Array::<T>::zeroed(device, len)?, Count::new(stream)?);
            let seconds = bench.time(|| {
                let (items, count) = ((input.buffer(), output.buffer_mut()), &mut count);
                Ok(match by {
                    By::Predicate => {
                        select_if(items, Compare::less(T::from_small(percent)), count, stream)
                    }
                    By::Flags => select_flagged::<T, u8>(items, choices.buffer(), count, stream),
                    By::Mask => select_masked(items, choices.buffer(), 0, count, stream),
                }?)
            })?;
            Ok((
                seconds,
                count.get(stream)? == kept as u64 && output.starts_with(kept, &wanted, None)?,
            ))
        })
    }))
}

fn unique_by_key<T: Number>(log_len: u32, longest: usize) -> Box<dyn Workload> {
    let name = format!("unique_by_key_{}_2^{log_len}_run{longest}", T::NAME);
    Box::new((name, move |device: &Device, policies: &[Policy]| {
        let (len, runs) = (1 << log_len, Runs::new(longest, 1 << log_len));
        let kept = runs.count(len, 1);
        let value = |at| T::from_small(noise(at));
        let firsts = runs.within(runs.period).map(|(at, _)| value(at)).collect_vec();
        let keys = Array::cycled(device, &runs.items::<i32>(), len)?;
        let values = Array::cycled(device, &(0..runs.period).map(value).collect_vec(), len)?;

        let bench = Bench::new(device, "select", (len + kept) * (4 + size_of::<T>()))?;
        bench.each(policies, |stream| {
            let (mut kept_keys, mut kept_values) =
                (Array::zeroed(device, len)?, Array::zeroed(device, len)?);
            let mut count = Count::new(stream)?;
            let seconds = bench.time(|| {
                let keys = (keys.buffer(), kept_keys.buffer_mut());
                let values = (values.buffer(), kept_values.buffer_mut());
                Ok(restride::unique_by_key(keys, Equal, values, &mut count, stream)?)
            })?;
            let verified = count.get(stream)? == kept as u64
                && kept_keys.starts_with(kept, &runs.keys().collect_vec(), None)?
                && kept_values.starts_with(kept, &firsts, None)?;
            Ok((seconds, verified))
        })
    }))
}
