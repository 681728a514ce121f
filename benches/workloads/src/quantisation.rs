//! The workloads of quantisation by blocks, and of its inverse.
//!
//! The numbers are codes times one scale, and every block has the largest code. So both ways are exact.

use anyhow::Result;
use half::bf16;
use itertools::{Itertools, iproduct};
use restride::{
    CodesMut, DequantizeOptions, Dtype, F8E4M3, Layout, Nibble, Policy, QuantizeOptions, View,
    ViewMut, WHOLE_AXIS,
};

use crate::data::{Array, noise};
use crate::device::Device;
use crate::timing::Bench;
use crate::workload::{Group, Measurement, Workload};

const WIDTH: usize = 7168;
/// The rows after which the numbers repeat.
const PERIOD: usize = 128;
const SCALE: f32 = 0.25;

#[derive(Clone, Copy)]
struct Format {
    name: &'static str,
    block: [usize; 2],
    /// Whether the codes are e2m1, and not e4m3.
    is_packed: bool,
    scales: Dtype,
    is_tiled: bool,
}

const BY_TOKEN: Format = Format {
    name: "token",
    block: [1, WHOLE_AXIS],
    is_packed: false,
    scales: Dtype::F32,
    is_tiled: false,
};
const MXFP8: Format =
    Format { name: "mxfp8", block: [1, 32], scales: Dtype::F8E8M0, is_tiled: true, ..BY_TOKEN };
const FORMATS: [Format; 7] = [
    BY_TOKEN,
    Format { name: "1x128", block: [1, 128], ..BY_TOKEN },
    Format { name: "128x128", block: [128, 128], ..BY_TOKEN },
    Format { name: "tensor", block: [WHOLE_AXIS; 2], ..BY_TOKEN },
    MXFP8,
    Format { name: "mxfp4", is_packed: true, ..MXFP8 },
    Format { name: "nvfp4", block: [1, 16], is_packed: true, scales: Dtype::F8E4M3, ..MXFP8 },
];

pub fn groups() -> Vec<Group> {
    let workload = |(verb, format): (&'static str, Format), tokens: usize| {
        let measure = move |device: &Device, policies: &[Policy]| {
            format.measure(verb, tokens, device, policies)
        };
        Box::new((format!("{verb}_{}_{tokens}", format.name), measure)) as Box<dyn Workload>
    };
    let group = |tokens| {
        let workloads =
            iproduct!(["quantize", "dequantize"], FORMATS).map(|job| workload(job, tokens));
        Group::of(&format!("quantisation of {tokens} tokens"), [workloads.collect()])
    };
    [PERIOD, 16384].map(group).into()
}

impl Format {
    /// One period of numbers, and the bytes of their codes.
    fn period(self) -> (Vec<bf16>, Vec<u8>) {
        const E2M1: [f32; 8] = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0];
        let largest = if self.is_packed { 7 } else { F8E4M3::from_f32(448.0).to_bits() };
        let code = |k: usize| if k.is_multiple_of(16) { largest } else { noise(k) as u8 % largest };
        let codes = (0..PERIOD * WIDTH).map(code).collect_vec();
        let value = |code: u8| {
            if self.is_packed { E2M1[usize::from(code)] } else { F8E4M3::from_bits(code).to_f32() }
        };
        let numbers = codes.iter().map(|&code| bf16::from_f32(value(code) * SCALE)).collect();
        let paired = || codes.iter().tuples().map(|(low, high)| high << 4 | low).collect();
        (numbers, if self.is_packed { paired() } else { codes })
    }

    fn scale_bytes(self) -> Vec<u8> {
        match self.scales {
            Dtype::F8E8M0 => vec![(127.0 + SCALE.log2()) as u8],
            Dtype::F8E4M3 => vec![F8E4M3::from_f32(SCALE).to_bits()],
            _ => SCALE.to_ne_bytes().into(),
        }
    }

    fn measure(
        self,
        verb: &'static str,
        tokens: usize,
        device: &Device,
        policies: &[Policy],
    ) -> Result<Vec<Measurement>> {
        let (shape, (period, bytes), scale) = ([tokens, WIDTH], self.period(), self.scale_bytes());
        let of_scales =
            Layout::row_major(restride::scales_shape(&shape, &self.block, self.is_tiled)?)?;
        let of_codes = Layout::row_major([tokens, bytes.len() / PERIOD])?;
        let word = if self.is_packed { Dtype::U8 } else { Dtype::F8E4M3 };
        let numbers = Array::cycled(device, &period, tokens * WIDTH)?;
        let codes = Array::cycled(device, &bytes, of_codes.len())?;
        let scales = Array::cycled(device, &scale, of_scales.len() * scale.len())?;

        let bench = Bench::new(device, verb, numbers.bytes() + codes.bytes() + scales.bytes())?;
        if verb == "dequantize" {
            return bench.each(policies, |stream| {
                let mut decoded = Array::<bf16>::zeroed(device, numbers.len)?;
                let timing = bench.time(|| {
                    let src = View::of_dtype(codes.buffer(), word, of_codes.clone())?;
                    let src =
                        if self.is_packed { src.packed(Nibble::E2M1, 1)? } else { src.into() };
                    let scales = View::of_dtype(scales.buffer(), self.scales, of_scales.clone())?;
                    let options = DequantizeOptions::new().tiled(self.is_tiled);
                    Ok(restride::dequantize(
                        src,
                        scales,
                        &self.block,
                        decoded.view_mut(&shape)?,
                        &options,
                        stream,
                    )?)
                })?;
                Ok((timing, decoded.repeats(&period)?))
            });
        }
        bench.each(policies, |stream| {
            let (mut coded, mut found) =
                (Array::zeroed(device, codes.len)?, Array::zeroed(device, scales.len)?);
            let timing = bench.time(|| {
                let dst = ViewMut::of_dtype(coded.buffer_mut(), word, of_codes.clone())?;
                let dst: CodesMut<'_> =
                    if self.is_packed { dst.packed(Nibble::E2M1, 1)? } else { dst.into() };
                let scales = ViewMut::of_dtype(found.buffer_mut(), self.scales, of_scales.clone())?;
                let options = QuantizeOptions::new().tiled(self.is_tiled);
                Ok(restride::quantize(
                    numbers.view(&shape)?,
                    dst,
                    &self.block,
                    scales,
                    options,
                    stream,
                )?)
            })?;
            Ok((timing, coded.repeats(&bytes)? && found.repeats(&scale)?))
        })
    }
}
