//! The workloads of quantisation by blocks, of its inverse, and of 4-bit numbers.
//!
//! The numbers are codes times one scale, and every block has the largest code. So both ways are exact.

use anyhow::Result;
use half::bf16;
use itertools::{Itertools, iproduct};
use restride::{
    CodesMut, DequantizeOptions, Dtype, F8E4M3, Indexing, Layout, Nibble, Policy, QuantizeOptions,
    Quantized, View, ViewMut, WHOLE_AXIS,
};

use crate::data::{Array, noise};
use crate::device::Device;
use crate::timing::Bench;
use crate::workload::{Group, Measurement, Workload};

/// The rows after which the numbers repeat.
const PERIOD: usize = 128;
const SCALE: f32 = 0.25;

#[derive(Clone, Copy)]
struct Job {
    name: &'static str,
    width: usize,
    block: [usize; 2],
    /// Whether the codes are e2m1, and not e4m3.
    is_packed: bool,
    scales: Dtype,
    is_tiled: bool,
    /// The type of the source, and whether it is dense down its columns.
    source: (Dtype, bool),
    /// Whether a second result has the transposed blocks and codes.
    also_by_columns: bool,
    /// Each token goes to this many rows of an index, if there is one.
    choices: Option<usize>,
}

const BY_TOKEN: Job = Job {
    name: "token",
    width: 7168,
    block: [1, WHOLE_AXIS],
    is_packed: false,
    scales: Dtype::F32,
    is_tiled: false,
    source: (Dtype::Bf16, false),
    also_by_columns: false,
    choices: None,
};
const BY_GROUP: Job = Job { name: "1x128", block: [1, 128], ..BY_TOKEN };
const MXFP8: Job =
    Job { name: "mxfp8", block: [1, 32], scales: Dtype::F8E8M0, is_tiled: true, ..BY_TOKEN };
/// These are decoded too.
const FORMATS: [Job; 8] = [
    BY_TOKEN,
    BY_GROUP,
    Job { name: "128x128", block: [128, 128], ..BY_TOKEN },
    Job { name: "tensor", block: [WHOLE_AXIS; 2], ..BY_TOKEN },
    MXFP8,
    Job { name: "mxfp4", is_packed: true, ..MXFP8 },
    Job { name: "nvfp4", block: [1, 16], is_packed: true, scales: Dtype::F8E4M3, ..MXFP8 },
    Job { name: "odd_rows", width: 7167, ..BY_GROUP },
];
const VARIANTS: [Job; 4] = [
    Job { name: "from_f32", source: (Dtype::F32, false), ..BY_GROUP },
    Job { name: "from_transposed", source: (Dtype::Bf16, true), ..BY_GROUP },
    Job { name: "rows_and_columns", also_by_columns: true, ..BY_GROUP },
    Job { name: "to_8_experts", choices: Some(8), ..BY_GROUP },
];

pub fn groups() -> Vec<Group> {
    let group = |(tokens, side): (usize, usize)| {
        let quantize = FORMATS.into_iter().chain(VARIANTS).map(|job| {
            let measure =
                move |on: &Device, policies: &[Policy]| job.quantize(tokens, on, policies);
            Box::new((format!("quantize_{}_{tokens}", job.name), measure)) as Box<dyn Workload>
        });
        let dequantize = FORMATS.map(|job| {
            let measure =
                move |on: &Device, policies: &[Policy]| job.dequantize(tokens, on, policies);
            Box::new((format!("dequantize_{}_{tokens}", job.name), measure)) as Box<dyn Workload>
        });
        let measure = move |on: &Device, policies: &[Policy]| transpose_nibbles(side, on, policies);
        let transpose = Box::new((format!("transpose_int4_{side}"), measure)) as Box<dyn Workload>;
        let measure = move |on: &Device, policies: &[Policy]| decode_int4(side, on, policies);
        let decode = Box::new((format!("dequantize_int4_{side}"), measure)) as Box<dyn Workload>;
        let all = quantize.chain(dequantize).chain([decode, transpose]).collect();
        Group::of(&format!("quantisation of {tokens} tokens"), [all])
    };
    [(PERIOD, PERIOD), (16384, 8192)].map(group).into()
}

fn paired(codes: impl Iterator<Item = u8>) -> Vec<u8> {
    codes.tuples().map(|(low, high)| high << 4 | low).collect()
}

/// Room for the codes and the scales of one result, or those themselves.
struct Coded {
    codes: Array<u8>,
    scales: Array<u8>,
    layouts: [Layout; 2],
}

impl Job {
    /// One period of numbers, and the bytes of their codes.
    fn period(self) -> (Vec<bf16>, Vec<u8>) {
        const E2M1: [f32; 8] = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0];
        let largest = if self.is_packed { 7 } else { F8E4M3::from_f32(448.0).to_bits() };
        let code = |(row, column): (usize, usize)| match (row + column) % 16 {
            0 => largest,
            _ => noise(row * self.width + column) as u8 % largest,
        };
        let codes = iproduct!(0..PERIOD, 0..self.width).map(code).collect_vec();
        let value = |code: u8| {
            if self.is_packed { E2M1[usize::from(code)] } else { F8E4M3::from_bits(code).to_f32() }
        };
        let numbers = codes.iter().map(|&code| bf16::from_f32(value(code) * SCALE)).collect();
        (numbers, if self.is_packed { paired(codes.into_iter()) } else { codes })
    }

    fn scale_bytes(self) -> Vec<u8> {
        match self.scales {
            Dtype::F8E8M0 => vec![(127.0 + SCALE.log2()) as u8],
            Dtype::F8E4M3 => vec![F8E4M3::from_f32(SCALE).to_bits()],
            _ => SCALE.to_ne_bytes().into(),
        }
    }

    fn word(self) -> Dtype {
        if self.is_packed { Dtype::U8 } else { Dtype::F8E4M3 }
    }

    /// Row-major arrays for numbers of this shape, which repeat these bytes.
    fn coded(
        self,
        shape: [usize; 2],
        [codes, scales]: [&[u8]; 2],
        device: &Device,
    ) -> Result<Coded> {
        let of_codes = Layout::row_major([shape[0], shape[1] >> usize::from(self.is_packed)])?;
        let of_scales =
            Layout::row_major(restride::scales_shape(&shape, &self.block, self.is_tiled)?)?;
        Ok(Coded {
            codes: Array::cycled(device, codes, of_codes.len())?,
            scales: Array::cycled(device, scales, of_scales.len() * self.scales.size())?,
            layouts: [of_codes, of_scales],
        })
    }

    fn dequantize(
        self,
        tokens: usize,
        device: &Device,
        policies: &[Policy],
    ) -> Result<Vec<Measurement>> {
        let (shape, (period, bytes)) = ([tokens, self.width], self.period());
        let Coded { codes, scales, layouts } =
            self.coded(shape, [&bytes, &self.scale_bytes()], device)?;
        let count = tokens * self.width;
        let bench =
            Bench::new(device, "dequantize", count * size_of::<bf16>() + codes.len + scales.len)?;
        bench.each(policies, |stream| {
            let mut decoded = Array::<bf16>::zeroed(device, count)?;
            let timing = bench.time(|| {
                let src = View::of_dtype(codes.buffer(), self.word(), layouts[0].clone())?;
                let src = if self.is_packed { src.packed(Nibble::E2M1, 1)? } else { src.into() };
                let scales = View::of_dtype(scales.buffer(), self.scales, layouts[1].clone())?;
                let (dst, options) =
                    (decoded.view_mut(&shape)?, DequantizeOptions::new().tiled(self.is_tiled));
                Ok(restride::dequantize(src, scales, &self.block, dst, &options, stream)?)
            })?;
            Ok((timing, decoded.repeats(&period)?))
        })
    }

    /// The numbers in the source's type and order.
    fn source(
        self,
        period: &[bf16],
        tokens: usize,
        device: &Device,
    ) -> Result<(Array<u8>, Layout)> {
        let (shape, (dtype, is_transposed)) = ([tokens, self.width], self.source);
        let layout =
            if is_transposed { Layout::column_major(shape)? } else { Layout::row_major(shape)? };
        let numbers = Array::cycled(device, period, layout.len())?;
        let mut bytes = Array::zeroed(device, layout.len() * dtype.size())?;
        let dst = ViewMut::of_dtype(bytes.buffer_mut(), dtype, layout.clone())?;
        restride::convert(numbers.view(&shape)?, dst, None, device.stream())?;
        Ok((bytes, layout))
    }

    fn quantize(
        self,
        tokens: usize,
        device: &Device,
        policies: &[Policy],
    ) -> Result<Vec<Measurement>> {
        let ((period, bytes), choices) = (self.period(), self.choices.unwrap_or(1));
        let (numbers, layout) = self.source(&period, tokens, device)?;
        let slots = Array::from_slice(device, &shuffled_slots(tokens, choices))?;
        // The second result is that of the transposed source, by the same blocks.
        let shapes = [[tokens * choices, self.width], [self.width, tokens]];
        let shapes = &shapes[..=usize::from(self.also_by_columns)];
        let zeroed =
            || shapes.iter().map(|&it| self.coded(it, [&[0; 4096]; 2], device)).try_collect();
        let written: Vec<Coded> = zeroed()?;
        let traffic =
            written.into_iter().fold(numbers.len, |sum, it| sum + it.codes.len + it.scales.len);

        let bench = Bench::new(device, "quantize", traffic)?;
        bench.each(policies, |stream| {
            let mut results: Vec<Coded> = zeroed()?;
            let timing = bench.time(|| {
                let mut src = View::of_dtype(numbers.buffer(), self.source.0, layout.clone())?;
                let mut options = QuantizeOptions::new().tiled(self.is_tiled);
                if self.choices.is_some() {
                    src = src.reshape([tokens, 1, self.width])?;
                    options =
                        options.indexing(Indexing::new().dst(slots.view(&[tokens, choices])?, 1));
                }
                let views = results
                    .iter_mut()
                    .zip([[0, 1], [1, 0]])
                    .map(|(it, order)| self.result(it, order));
                Ok(restride::quantize_many(
                    src,
                    &mut views.collect::<Result<Vec<_>>>()?,
                    options,
                    stream,
                )?)
            })?;
            let mut is_right = results[0].codes.repeats(&bytes)?;
            if let Some(Coded { codes, .. }) = results.get(1) {
                let mut by_rows = Array::zeroed(device, codes.len)?;
                let transposed = codes.view(&shapes[1])?.permute([1, 0])?;
                restride::copy(transposed, by_rows.view_mut(&shapes[0])?, device.stream())?;
                is_right &= by_rows.repeats(&bytes)?;
            }
            for result in &results {
                is_right &= result.scales.repeats(&self.scale_bytes())?;
            }
            Ok((timing, is_right))
        })
    }

    /// The views of a result, with their axes in this order.
    fn result(
        self,
        Coded { codes, scales, layouts }: &mut Coded,
        order: [usize; 2],
    ) -> Result<Quantized<'_>> {
        let dst = ViewMut::of_dtype(codes.buffer_mut(), self.word(), layouts[0].permute(order)?)?;
        let dst: CodesMut<'_> =
            if self.is_packed { dst.packed(Nibble::E2M1, 1)? } else { dst.into() };
        let of_scales =
            if self.is_tiled { layouts[1].clone() } else { layouts[1].permute(order)? };
        let block =
            self.choices.map(|_| 1).into_iter().chain(order.map(|k| self.block[k])).collect_vec();
        Ok(Quantized::new(
            dst,
            &block,
            ViewMut::of_dtype(scales.buffer_mut(), self.scales, of_scales)?,
        ))
    }
}

/// A row for each choice of each token. A token keeps its place within a period, so the rows repeat too.
fn shuffled_slots(tokens: usize, choices: usize) -> Vec<i32> {
    let periods = tokens / PERIOD * choices;
    assert!(periods.is_power_of_two(), "an odd factor then permutes them");
    let slot = |(token, choice): (usize, usize)| {
        let (own, place) = (token / PERIOD * choices + choice, token % PERIOD);
        ((own + noise(place) as usize) * 37 % periods * PERIOD + place) as i32
    };
    iproduct!(0..tokens, 0..choices).map(slot).collect()
}

/// A matrix of weights, with a `bf16` scale and a zero point for each 128.
fn decode_int4(side: usize, device: &Device, policies: &[Policy]) -> Result<Vec<Measurement>> {
    const BLOCK: [usize; 2] = [1, 128];
    const ZERO_POINT: u8 = 5;
    let codes = (0..PERIOD * side).map(|k| noise(k) as u8 % 16).collect_vec();
    let value = |&code: &u8| bf16::from_f32((f32::from(code) - f32::from(ZERO_POINT)) * SCALE);
    let (wanted, of_blocks) = (codes.iter().map(value).collect_vec(), [side, side / BLOCK[1]]);
    let src = Array::cycled(device, &paired(codes.into_iter()), side * side / 2)?;
    let scales = Array::cycled(device, &[bf16::from_f32(SCALE)], side * of_blocks[1])?;
    let zero_points = Array::cycled(device, &[ZERO_POINT], scales.len)?;

    let traffic = src.len + scales.bytes() + zero_points.len + side * side * size_of::<bf16>();
    let bench = Bench::new(device, "dequantize", traffic)?;
    bench.each(policies, |stream| {
        let mut dst = Array::<bf16>::zeroed(device, side * side)?;
        let timing = bench.time(|| {
            let src = src.view(&[side, side / 2])?.packed(Nibble::U4, 1)?;
            let options = DequantizeOptions::new().zero_points(zero_points.view(&of_blocks)?);
            let (scales, dst) = (scales.view(&of_blocks)?, dst.view_mut(&[side, side])?);
            Ok(restride::dequantize(src, scales, &BLOCK, dst, &options, stream)?)
        })?;
        Ok((timing, dst.repeats(&wanted)?))
    })
}

fn transpose_nibbles(
    side: usize,
    device: &Device,
    policies: &[Policy],
) -> Result<Vec<Measurement>> {
    let code =
        |row: usize, column: usize| noise(row % PERIOD * PERIOD + column % PERIOD) as u8 % 16;
    let indices = || iproduct!(0..PERIOD, 0..side);
    let wanted = paired(indices().map(|(row, column)| code(column, row)));
    let (shape, bytes) = ([side, side / 2], side * side / 2);
    let src =
        Array::cycled(device, &paired(indices().map(|(row, column)| code(row, column))), bytes)?;
    let bench = Bench::new(device, "recode", 2 * bytes)?;
    bench.each(policies, |stream| {
        let mut dst = Array::<u8>::zeroed(device, bytes)?;
        let timing = bench.time(|| {
            let to = dst.view_mut(&shape)?.permute([1, 0])?.packed(Nibble::I4, 0)?;
            Ok(restride::convert_packed(src.view(&shape)?.packed(Nibble::I4, 1)?, to, stream)?)
        })?;
        Ok((timing, dst.repeats(&wanted)?))
    })
}
