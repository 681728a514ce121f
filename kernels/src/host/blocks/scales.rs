//! How a line of scales is made, stored and loaded. The twins are in `scales.cuh`.

use std::ptr::with_exposed_provenance_mut;

use super::storage::{Staging, chain, dense, native};
use crate::blocks::{Blocks, SCALES, ScaleRounding, Scales};
use crate::dtype::Dtype;
use crate::host::Simd;
use crate::host::convert::{Chain, Line};
use crate::operand::Addresses;

/// Magnitudes compare as their bits do, and then a NaN is above all others.
const INFINITE_BITS: u32 = f32::INFINITY.to_bits();

#[inline(always)]
pub fn magnitude_bits(number: f32) -> u32 {
    number.abs().to_bits()
}

#[inline(always)]
fn power_below(size: f32) -> f32 {
    f32::from_bits(size.to_bits() & INFINITE_BITS)
}

/// Divides a block by its scale, and clamps the quotients to `largest`. It rounds them if `is_whole`.
///
/// If it `multiplies`, it takes corrected products with the reciprocal where `divide.cuh` would. Those give the
/// codes of true quotients, and spare the divider.
#[inline(always)]
pub fn divide(
    numbers: &mut [f32],
    divisor: f32,
    largest: f32,
    (multiplies, is_whole): (bool, bool),
) {
    /// Adding this rounds a small number to an integer.
    const ROUNDER: f32 = (3 << 22) as f32;
    const TAME_DIVISOR: f32 = (1_u64 << 40) as f32;
    let rounded = |number: f32| if is_whole { (number + ROUNDER) - ROUNDER } else { number };
    // It keeps a NaN.
    let clamp = |number: f32, limit: f32| {
        let capped = if number > limit { limit } else { number };
        if capped < -limit { -limit } else { capped }
    };
    if multiplies && numbers.len() > 1 && (1.0 / TAME_DIVISOR..=TAME_DIVISOR).contains(&divisor) {
        // Clamping first keeps the product finite. The limit's quotient rounds to the largest code.
        let (reciprocal, limit) = (1.0 / divisor, largest * divisor);
        for number in numbers {
            let clamped = clamp(*number, limit);
            let product = clamped * reciprocal;
            *number = rounded((-product.mul_add(divisor, -clamped)).mul_add(reciprocal, product));
        }
    } else {
        for number in numbers {
            *number = rounded(clamp(*number / divisor, largest));
        }
    }
}

/// The scales of one pass, whose lines have one stride.
pub struct ScaleLines<'a> {
    work: &'a Blocks,
    origin: *mut u8,
    pub global_scale: f32,
    /// To `f32`, and from it.
    chains: [Chain; 2],
    simd: Simd,
}

impl<'a> ScaleLines<'a> {
    /// # Safety
    ///
    /// Any global scale must be valid to read.
    pub unsafe fn new(work: &'a Blocks, at: &Addresses<'_>, simd: Simd) -> Self {
        let address = |address: u64| with_exposed_provenance_mut::<u8>(address as usize);
        // SAFETY: the caller answers for it.
        let given =
            work.global_scale.map(|slot| unsafe { address(at.of(slot)).cast::<f32>().read() });
        let [own, single] = [work.scales.dtype, Dtype::F32].map(native);
        Self {
            work,
            origin: address(at.of(work.scales.origin)),
            global_scale: given.unwrap_or(work.rule.global_scale),
            chains: [chain(own, single, simd), chain(single, own, simd)],
            simd,
        }
    }

    /// Makes the bits of each block's largest magnitude those of its scale, before that is rounded to
    /// its type.
    pub fn make(&self, blocks: &mut [u32]) {
        let Blocks { rule, scales, dst, .. } = self.work;
        let largest = dst.stored.largest().expect("the destination is of a type to quantise to");
        let ([least_scale, largest_scale], global) = (scales.range(), self.global_scale);
        let (floor, rounding) = (rule.floor, rule.rounding);
        self.simd.vectorise_widely(
            #[inline(always)]
            move || {
                for bits in blocks {
                    let size = f32::from_bits((*bits).max(floor.to_bits()));
                    let exact = match rounding {
                        Some(ScaleRounding::Ocp) => {
                            power_below(size / global) / power_below(largest)
                        }
                        _ => size / largest / global,
                    };
                    let rounded = match rounding {
                        Some(ScaleRounding::Up) if exact < largest_scale => {
                            power_below(f32::from_bits(exact.to_bits().wrapping_add((1 << 23) - 1)))
                        }
                        _ => exact,
                    };
                    let capped = if rounded < largest_scale { rounded } else { largest_scale };
                    let scale = if exact > least_scale { capped } else { least_scale };
                    *bits = if *bits >= INFINITE_BITS { f32::NAN } else { scale }.to_bits();
                }
            },
        );
    }

    /// Loads or stores the line of scales from `place` on, as the bits of `f32`.
    ///
    /// # Safety
    ///
    /// It must have as many, and be valid for that.
    pub unsafe fn transfer(
        &self,
        place: isize,
        singles: &mut [u32],
        stores: bool,
        staging: &mut Staging,
    ) {
        let (Scales { dtype, tiles, .. }, count) = (self.work.scales, singles.len());
        let (size, stride) = (dtype.size(), self.work.axes[0].strides[SCALES]);
        let at = |offset: isize| self.origin.wrapping_offset(offset * size as isize);
        let Staging { bytes, chunks } = staging;
        let singles = dense(singles, Dtype::F32);
        // SAFETY: the caller answers for the scales, and both buffers have room for them.
        unsafe {
            let mut convert = |own: Line| match stores {
                true => self.chains[1].run(singles, own, count, chunks),
                false => self.chains[0].run(own, singles, count, chunks),
            };
            let Some(tiles) = tiles else {
                return convert(Line { start: at(place), pitch: stride * size as isize });
            };
            bytes.resize(count * size, 0);
            let staged = dense(bytes, dtype);
            if stores {
                convert(staged);
            }
            for k in 0..count {
                let ends = [staged.skip(k).start, at(tiles.offset(place + k as isize * stride))];
                let [from, to] = if stores { ends } else { [ends[1], ends[0]] };
                // Most tiled scales are bytes, which need no call.
                if size == 1 {
                    to.write(from.read())
                } else {
                    to.copy_from_nonoverlapping(from, size)
                }
            }
            if !stores {
                convert(staged);
            }
        }
    }
}
