//! The workloads of scans along an axis.

use half::bf16;
use itertools::Itertools;
use rayon::prelude::*;
use restride::functions::{Operator, Sum};
use restride::{Layout, Policy, Scan, View, ViewMut};

use crate::data::{Array, Number, noise};
use crate::device::Device;
use crate::timing::Bench;
use crate::workload::{Group, Workload};

/// Shapes of 256 MiB in `f32`, each with its axis.
const LARGE: [(&[usize], usize); 9] = [
    (&[8192, 8192], 1),
    (&[8192, 8192], 0),
    (&[64, 4096, 256], 1),
    (&[65536, 1024], 0),
    (&[1 << 20, 64], 0),
    (&[1 << 20, 64], 1),
    (&[1 << 23, 8], 1),
    (&[64, 1 << 20], 1),
    (&[512, 131072], 1),
];

pub fn groups() -> Vec<Group> {
    let large =
        LARGE.map(|(shape, axis)| vec![along::<f32>(shape, axis), along::<bf16>(shape, axis)]);
    let logits = vec![along::<f32>(&[8, 131072], 1)];
    vec![Group::of("scan along an axis", large), Group::of("scan of logits", [logits])]
}

fn along<T: Number>(shape: &'static [usize], axis: usize) -> Box<dyn Workload>
where
    Sum: Operator<T>,
{
    let name = format!("axes_{}_{}_along{axis}", T::NAME, shape.iter().join("x"));
    Box::new((name, move |device: &Device, policies: &[Policy]| {
        let layout = Layout::row_major(shape)?;
        let (len, stride) = (layout.len(), layout.strides()[axis] as usize);
        // The values are the steps between small sums, so every partial sum is exact in any type.
        let sum = |k: usize| 1 + noise(k).rem_euclid(60);
        let step = |k: usize| {
            sum(k) - if (k / stride).is_multiple_of(shape[axis]) { 0 } else { sum(k - stride) }
        };
        let all = |number: &(dyn Fn(usize) -> i8 + Sync)| -> Vec<T> {
            (0..len).into_par_iter().map(|k| T::from_small(number(k))).collect()
        };
        let (values, wanted) = (Array::from_slice(device, &all(&step))?, all(&sum));

        let bench = Bench::new(device, "scan", 2 * values.bytes())?;
        bench.each(policies, |stream| {
            let mut output = Array::<T>::zeroed(device, len)?;
            let seconds = bench.time(|| {
                let input = View::new(values.buffer(), layout.clone())?;
                let items = (input, ViewMut::new(output.buffer_mut(), layout.clone())?);
                Ok(restride::scan_along(items, axis, Sum, Scan::Inclusive, stream)?)
            })?;
            Ok((seconds, output.starts_with(len, &wanted, None)?))
        })
    }))
}
