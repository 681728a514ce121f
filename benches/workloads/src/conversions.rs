//! The workloads of conversions.

use half::{bf16, f16};
use rayon::prelude::*;
use restride::{Layout, Policy, Scaling, View, ViewMut};

use crate::data::{Array, Number, address, noise};
use crate::device::Device;
use crate::timing::Bench;
use crate::workload::{Group, Workload};

/// A buffer of noise for `layout`, and what `change` makes of its elements in row-major order.
fn source<S: Number, D: Number>(
    layout: &Layout,
    change: impl Fn(i8) -> D + Sync,
) -> (Vec<S>, Vec<D>) {
    let items = (0..layout.span().end).into_par_iter().map(|at| S::from_small(noise(at)));
    let changed =
        (0..layout.len()).into_par_iter().map(|index| change(noise(address(layout, index))));
    (items.collect(), changed.collect())
}

pub fn convert_groups() -> Vec<Group> {
    let images = "(16,3,1080,1920):(6220800,1,5760,3)";
    let matrix = "(8192,8192):(1,8192)";
    let line = "(67108864)";
    let workloads = vec![
        conversion::<u8, f32>("hwc_to_chw", images, false),
        conversion::<u8, f32>("hwc_to_chw_scaled", images, true),
        conversion::<u8, f16>("hwc_to_chw_scaled", images, true),
        conversion::<f32, u8>("chw_to_hwc", "(16,1080,1920,3):(6220800,1920,1,2073600)", false),
        conversion::<f32, bf16>("transpose", matrix, false),
        conversion::<bf16, f32>("transpose", matrix, false),
        conversion::<f32, bf16>("transpose_odd", "(8191,8193):(1,8191)", false),
        conversion::<f32, bf16>("contiguous", line, false),
        conversion::<u8, f32>("contiguous", line, false),
        conversion::<f64, f16>("contiguous_odd", "(67108863)", false),
        conversion::<f16, f32>("contiguous_odd", "(67108863)", false),
        conversion::<f64, f16>("broadcast", "(96,1049,333):(1,0,96)", false),
    ];
    vec![Group { name: "convert".into(), workloads }]
}

fn conversion<S, D>(name: &str, src: &'static str, is_scaled: bool) -> Box<dyn Workload>
where
    S: Number + restride::Number,
    D: Number + restride::Number,
{
    let name = format!("convert_{}_to_{}_{name}", S::NAME, D::NAME);
    Box::new((name, move |device: &Device, policies: &[Policy]| {
        let src: Layout = src.parse()?;
        let scaling = is_scaled.then(|| Scaling::new(-1.0, 3.0));
        let (items, wanted) =
            source::<S, D>(&src, |n| D::from_small(if is_scaled { 3 - n } else { n }));
        let input = Array::from_slice(device, &items)?;
        let dst = Layout::row_major(src.shape())?;
        let bench = Bench::new(device, "convert", input.bytes() + size_of_val(&wanted[..]))?;
        bench.each(policies, |stream| {
            let mut output = Array::<D>::zeroed(device, dst.len())?;
            let call = || {
                let src = View::new(input.buffer(), src.clone())?;
                let dst = ViewMut::new(output.buffer_mut(), dst.clone())?;
                Ok(restride::convert(src, dst, scaling, stream)?)
            };
            Ok((bench.time(call)?, output.starts_with(dst.len(), &wanted, None)?))
        })
    }))
}
