//! Eight `f16` at a time, by the instructions of x86-64 that come with AVX2.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::numbers::{Exact, Number, Real, round_to_odd};

/// The numbers of one instruction.
pub const GROUP: usize = 8;

#[inline]
#[target_feature(enable = "avx2,f16c")]
pub fn widen<D: Number>(halves: [u16; GROUP]) -> [D; GROUP] {
    let singles: [f32; GROUP] = cast(_mm256_cvtph_ps(cast(halves)));
    let mut numbers = [D::of_parts(0.0_f32.parts()); GROUP];
    for (number, single) in numbers.iter_mut().zip(singles) {
        *number = D::of_parts(single.parts());
    }
    numbers
}

/// The instruction would keep a NaN's own bits, so each first becomes the same `f32`.
#[inline]
#[target_feature(enable = "avx2,f16c")]
pub fn round<S: Number>(numbers: [S; GROUP]) -> [u16; GROUP] {
    let mut singles = [0.0; GROUP];
    for (single, number) in singles.iter_mut().zip(numbers) {
        *single = f32::nearest(Exact::Single(round_to_odd(number.parts()[0])));
    }
    cast(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(cast(singles)))
}
