//! Converts boxes of numbers, bit for bit as a GPU does.

#[cfg(target_arch = "x86_64")]
mod halves;
pub(super) mod minifloat;
mod numbers;
mod passes;
mod steps;
mod streaming;

use restride_layout::{Dimension, ZipDim, merged};

pub(super) use self::numbers::{Exact, round_to_odd};
pub(super) use self::passes::{Chain, Chunk, Line};
use self::steps::Steps;
pub use self::steps::Workspace;
use self::streaming::stream_line;
use super::Simd;
use crate::conversion::Conversion;
use crate::dtype::Dtype;

/// One of something for the scale, the offset, the divisor, the source and the destination.
pub type PerOperand<T> = [T; 5];

/// A loop over fewer numbers is mostly its start.
pub const LONG_LINE: usize = 8;

/// How results reach the destination.
#[derive(Clone, Copy)]
pub enum Stores {
    Cached,
    /// Numbers of this size go past the caches, by a set that the CPU has. A fence must follow.
    Streamed {
        size: usize,
        simd: Simd,
    },
}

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

    /// Converts `count` numbers.
    ///
    /// # Safety
    ///
    /// So many of each line must be valid to read, and the destination's to write. A factor that is
    /// no view needs no line.
    #[inline]
    pub unsafe fn run_line(&self, lines: PerOperand<Line>, count: usize, work: &mut Workspace) {
        let [scale, offset, divisor, src, dst] = lines;
        // SAFETY: the caller's promise carries over.
        unsafe {
            match self {
                Self::Unscaled(chain) => chain.run(src, dst, count, &mut work.between),
                Self::Scaled(steps) => steps.run([scale, offset, divisor], src, dst, count, work),
            }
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
        stores: Stores,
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
                match (self, stores) {
                    (Self::Unscaled(chain), Stores::Cached) => {
                        let ([.., src, dst], [.., from, to]) = (lines(0), steps);
                        chain.run_rows([src, dst], count, (rows, [from, to]), &mut work.between)
                    }
                    (Self::Scaled(_), Stores::Cached) => {
                        (0..rows as isize).for_each(|row| self.run_line(lines(row), count, work))
                    }
                    (_, Stores::Streamed { size, simd }) => {
                        let staging = work.staging.line(Dtype::U8).start;
                        for lines @ [.., src, dst] in (0..rows as isize).map(lines) {
                            stream_line(
                                [src, dst],
                                (count, size),
                                (staging, simd),
                                |first, count, to| {
                                    let [scale, offset, divisor, src, _] =
                                        lines.map(|line| line.skip(first));
                                    self.run_line([scale, offset, divisor, src, to], count, work)
                                },
                            );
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
