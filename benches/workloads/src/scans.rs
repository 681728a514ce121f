//! The workloads of scans, plain and by key.

use anyhow::Result;
use half::{bf16, f16};
use itertools::iproduct;
use restride::functions::{Equal, Equality, Operator, Sum};
use restride::{Policy, Scan};

use crate::data::{Array, FEW, Number, Runs, for_types};
use crate::device::Device;
use crate::timing::Bench;
use crate::workload::{Group, Workload};

pub fn groups() -> Vec<Group> {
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
    let few = iproduct!([16, 4096], [false, true]).map(|(longest, exclusive)| {
        for_types!(scan_few(longest, exclusive): i8, i16, i32, i64, i128, f32, f64)
    });
    vec![
        Group::of(&format!("scan by key {FEW}"), few),
        Group::of("scan by key", by_key),
        Group::of("scan by other keys", keys),
        Group::of("scan", plain),
    ]
}

fn scan_values<T: Number>(longest: Option<usize>, exclusive: bool) -> Box<dyn Workload>
where
    Sum: Operator<T>,
{
    scan::<i32, T>(longest, exclusive, None)
}

fn scan_few<T: Number>(longest: usize, exclusive: bool) -> Box<dyn Workload>
where
    Sum: Operator<T>,
{
    scan::<i32, T>(Some(longest), exclusive, Some(FEW))
}

fn scan_keys<K: Number>(exclusive: bool) -> Box<dyn Workload>
where
    Equal: Equality<K>,
{
    scan::<K, i32>(Some(1024), exclusive, None)
}

/// A plain scan if there is no `longest`, and one segment if that is `usize::MAX`. Without a
/// `len` it has 128 MiB of values.
fn scan<K: Number, T: Number>(
    longest: Option<usize>,
    exclusive: bool,
    len: Option<usize>,
) -> Box<dyn Workload>
where
    Equal: Equality<K>,
    Sum: Operator<T>,
{
    let segments = match longest {
        None => String::new(),
        Some(usize::MAX) => format!("_by_{}_single", K::NAME),
        Some(longest) => format!("_by_{}_seg{longest}", K::NAME),
    };
    let kind = if exclusive { "exclusive" } else { "inclusive" };
    let items = len.map_or(String::new(), |len| format!("_{len}"));
    let name = format!("scan_{}{segments}_{kind}{items}", T::NAME);
    Box::new((name, move |device: &Device, policies: &[Policy]| {
        let len = len.unwrap_or((128 << 20) / size_of::<T>());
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
            Ok((bench.time(call)?, output.starts_with(len, &wanted, None)?))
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
