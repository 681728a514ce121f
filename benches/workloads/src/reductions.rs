//! The workloads of reductions by key.

use itertools::Itertools;
use restride::functions::{Equal, Operator, Sum};
use restride::{Count, Policy, reduce_by_key};

use crate::data::{Array, Number, Runs, for_types, spelled};
use crate::device::Device;
use crate::timing::Bench;
use crate::workload::{Group, Workload};

pub fn groups() -> Vec<Group> {
    let group = |len: usize| {
        let cases =
            [2, 10, 1000].map(|longest| for_types!(reduce(len, longest): i32, i64, f32, f64));
        Group::of(&format!("reduce by key {}", spelled(len)), cases)
    };
    [1 << 20, 1 << 24, 1 << 28].map(group).into()
}

/// The keys are `i32`. A run starts with its key and goes on with zeros, so its sum is its key.
fn reduce<T: Number>(len: usize, longest: usize) -> Box<dyn Workload>
where
    Sum: Operator<T>,
{
    let name = format!("reduce_{}_{}_run{longest}", T::NAME, spelled(len));
    Box::new((name, move |device: &Device, policies: &[Policy]| {
        let runs = Runs::new(longest, len);
        let (total, sums) = (runs.count(len, 1), runs.keys::<T>().collect_vec());
        let of_run = |(&sum, &length)| std::iter::once(sum).pad_using(length, |_| T::zeroed());
        let values = sums.iter().zip(&runs.lengths).flat_map(of_run).collect_vec();
        let keys = Array::cycled(device, &runs.items::<i32>(), len)?;
        let values = Array::cycled(device, &values, len)?;

        let bench = Bench::new(device, "reduce", (len + total) * (4 + size_of::<T>()))?;
        bench.each(policies, |stream| {
            let (mut firsts, mut totals) =
                (Array::zeroed(device, total)?, Array::zeroed(device, total)?);
            let mut count = Count::new(stream)?;
            let seconds = bench.time(|| {
                let keys = (keys.buffer(), firsts.buffer_mut());
                let values = (values.buffer(), totals.buffer_mut());
                Ok(reduce_by_key(keys, Equal, values, Sum, &mut count, stream)?)
            })?;
            let verified = count.get(stream)? == total as u64
                && firsts.starts_with(total, &runs.keys().collect_vec(), None)?
                && totals.starts_with(total, &sums, None)?;
            Ok((seconds, verified))
        })
    }))
}
