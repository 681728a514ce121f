//! The workloads of conversions whose scales, offsets and divisors lie in arrays.

use half::bf16;
use itertools::iproduct;
use rayon::prelude::*;
use restride::{ConvertOptions, F8E4M3, Layout, Policy, View, ViewMut};

use crate::data::{Array, Number, address, noise};
use crate::device::Device;
use crate::timing::Bench;
use crate::workload::{Group, Workload};

/// A name, a source, and the shape of its factors. As bf16 each source has 256 MiB.
const GRANULARITIES: [(&str, &str, &str); 6] = [
    ("tensor", "(16384,8192)", "()"),
    ("tensor_half_zeros", "(16384,8192)", "()"),
    ("tensor_transposed", "(16384,8192):(1,16384)", "()"),
    ("token", "(16384,8192)", "(16384,1)"),
    ("group", "(16384,64,128)", "(16384,64,1)"),
    ("block", "(128,128,64,128)", "(128,1,64,1)"),
];
/// What the factors are drawn from.
const FACTORS: [f32; 4] = [0.3, 0.017, 1.9, 0.11];

#[derive(Clone, Copy)]
enum Job {
    Quantise,
    Dequantise,
    Normalise,
}

impl Job {
    fn of(self, number: f32, factor: f32) -> f32 {
        match self {
            Self::Quantise => number / factor,
            Self::Dequantise => number * factor,
            Self::Normalise => number * factor + factor,
        }
    }

    fn options(self, factors: View<'_, f32>) -> ConvertOptions<'_> {
        match self {
            Self::Quantise => ConvertOptions::new().divisor(factors),
            Self::Dequantise => ConvertOptions::new().scale(factors),
            Self::Normalise => ConvertOptions::new().scale(factors.clone()).offset(factors),
        }
    }
}

/// A number that other code than the library's converts.
trait Rounded: Number + restride::Number + Into<f32> {
    fn nearest(value: f32) -> Self;
}

macro_rules! rounded {
    ($($type:ty: $nearest:expr),*) => {$(
        impl Rounded for $type {
            fn nearest(value: f32) -> Self {
                $nearest(value)
            }
        }
    )*};
}

rounded!(u8: |x| x as u8, f32: f32::from, bf16: bf16::from_f32, F8E4M3: F8E4M3::from_f32);

pub fn groups() -> Vec<Group> {
    let images = |count| format!("({count},3,1080,1920):(6220800,1,5760,3)");
    let lists = [
        GRANULARITIES.map(|case| workload::<bf16, F8E4M3>(Job::Quantise, case)).into(),
        GRANULARITIES.map(|case| workload::<F8E4M3, bf16>(Job::Dequantise, case)).into(),
        vec![
            workload::<u8, f32>(Job::Normalise, ("channel", &images(11), "(3,1,1)")),
            workload::<u8, bf16>(Job::Normalise, ("channel", &images(22), "(3,1,1)")),
        ],
    ];
    vec![Group::of("factors", lists)]
}

fn workload<S: Rounded, D: Rounded>(
    job: Job,
    (granularity, src, factors): (&str, &str, &str),
) -> Box<dyn Workload> {
    let name = format!("factors_{}_to_{}_{granularity}", S::NAME, D::NAME);
    let [src, own] = [src, factors].map(|text| text.parse::<Layout>().expect("a layout"));
    let has_zeros = granularity.ends_with("zeros");
    // Which of 128 numbers lies at an address of the source, and which factor at one of theirs.
    let number_at = move |at| if has_zeros && noise(3 * at) < 64 { 0 } else { noise(at) as usize };
    let factor_at = |at: usize| at % FACTORS.len();

    Box::new((name, move |device: &Device, policies: &[Policy]| {
        let (spread, dst) = (own.broadcast(src.shape())?, Layout::row_major(src.shape())?);
        let numbers: Vec<_> = (0..=i8::MAX).map(S::from_small).collect();
        let results = iproduct!(&numbers, FACTORS).map(|(&x, factor)| job.of(x.into(), factor));
        let results: Vec<_> = results.map(D::nearest).collect();
        let result = |k| {
            results[number_at(address(&src, k)) * FACTORS.len() + factor_at(address(&spread, k))]
        };
        let wanted: Vec<_> = (0..dst.len()).into_par_iter().map(result).collect();
        let items: Vec<_> =
            (0..src.len()).into_par_iter().map(|at| numbers[number_at(at)]).collect();
        let factors: Vec<_> = (0..own.len()).map(|at| FACTORS[factor_at(at)]).collect();
        let (input, factors) =
            (Array::from_slice(device, &items)?, Array::from_slice(device, &factors)?);

        let traffic = input.bytes() + factors.bytes() + size_of_val(&wanted[..]);
        let bench = Bench::new(device, "convert", traffic)?;
        bench.each(policies, |stream| {
            let mut output = Array::<D>::zeroed(device, dst.len())?;
            let options = job.options(View::new(factors.buffer(), own.clone())?);
            let call = || {
                let src = View::new(input.buffer(), src.clone())?;
                let dst = ViewMut::new(output.buffer_mut(), dst.clone())?;
                Ok(restride::convert_with(src, dst, &options, stream)?)
            };
            Ok((bench.time(call)?, output.starts_with(dst.len(), &wanted, None)?))
        })
    }))
}
