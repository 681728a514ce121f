//! Converts boxes of numbers, bit for bit as a GPU does.

#[cfg(target_arch = "x86_64")]
mod halves;
pub(super) mod minifloat;
mod numbers;
mod passes;
mod steps;

use restride_layout::{Dimension, ZipDim, merged};

pub(super) use self::numbers::{Exact, round_to_odd};
pub(super) use self::passes::{Chain, Chunk, Line};
use self::steps::Steps;
pub use self::steps::Workspace;
use super::Simd;
use crate::conversion::Conversion;

/// One of something for the scale, the offset, the divisor, the source and the destination.
pub type PerOperand<T> = [T; 5];

/// A loop over fewer numbers is mostly its start.
pub const LONG_LINE: usize = 8;

#[expect(clippy::large_enum_variant, reason = "a warm call allocates nothing")]
pub enum Converter {
    Unscaled(Chain),
    Scaled(Steps),
}

impl Converter {
    #[inline(never)]
    pub fn new(conversion: &Conversion, simd: Simd) -> Self {
        match conversion.real() {
            Some(real) => Self::Scaled(Steps::new(conversion, real, simd)),
            None if conversion.keeps_bits() => {
                Self::Unscaled(Chain::swapping(conversion.cast.to.dtype))
            }
            None => Self::Unscaled(Chain::converting(conversion.cast, simd)),
        }
    }

    /// Converts a box whose innermost dimension comes first, a line at a time.
    ///
    /// # Safety
    ///
    /// Counted from `origins`, its numbers must be valid to read, and the destination's to write.
    pub unsafe fn run(
        &self,
        origins: PerOperand<*mut u8>,
        dims: impl Iterator<Item = ZipDim<5>>,
        work: &mut Workspace,
    ) {
        let mut dims = merged(dims);
        let longest = (0..dims.len()).rev().max_by_key(|&k| dims[k].extent.min(LONG_LINE));
        let once = ZipDim::new(1, [0; 5]);
        let ZipDim { extent: count, strides: pitches } = longest.map_or(once, |k| dims.remove(k));
        let ZipDim { extent: rows, strides: steps } =
            if dims.is_empty() { once } else { dims.remove(0) };
        for_each_start(origins, &dims, &mut |starts| {
            let lines = |row: isize| -> PerOperand<_> {
                std::array::from_fn(|k| {
                    Line { start: starts[k], pitch: pitches[k] }.moved(row * steps[k])
                })
            };
            // SAFETY: the lines are a part of the box.
            unsafe {
                match self {
                    Self::Unscaled(chain) => {
                        let ([.., src, dst], [.., from, to]) = (lines(0), steps);
                        chain.run_rows([src, dst], count, (rows, [from, to]), &mut work.between)
                    }
                    Self::Scaled(steps) => {
                        for [scale, offset, divisor, src, dst] in (0..rows as isize).map(lines) {
                            steps.run([scale, offset, divisor], src, dst, count, work)
                        }
                    }
                }
            }
        });
    }
}

fn for_each_start(
    mut starts: PerOperand<*mut u8>,
    dims: &[ZipDim<5>],
    visit: &mut impl FnMut(PerOperand<*mut u8>),
) {
    let Some((&ZipDim { extent, strides }, inner)) = dims.split_last() else {
        return visit(starts);
    };
    for _ in 0..extent {
        for_each_start(starts, inner, visit);
        starts = std::array::from_fn(|k| starts[k].wrapping_offset(strides[k]));
    }
}
