//! The twins of the headers in `cuda/blocks/`.

use smallvec::SmallVec;

use crate::blocks::{self, Axis, Blocks, DST, MAX_AXES, Pass, SRC, ScaleRounding, Stored};
use crate::gpu::core::index::{Divisor, Offsets};
use crate::hardware::WARP;
use crate::kernel::{Kernel, Lanes};
use crate::launch::{Launch, Params};
use crate::operand::{Operand, ReadSlot, WriteSlot};
use crate::twin::{Operands, operands, padded, twins};

/// The neighbouring numbers that a thread moves in one access, where the layouts allow it.
pub const DENSE_LANES: usize = 8;
/// The words of each thread in `passes.cuh`.
const WORDS: usize = 2;

operands! {
    pub(crate) struct BlockOperands {
        src: ReadSlot,
        dst: WriteSlot,
        scales: Operand,
        beside: WriteSlot,
        global_scale: ReadSlot,
    }
}

twins! {
    pub(crate) struct Places {
        src: i64,
        dst: i64,
        scale: i64,
        beside: i64,
    }

    pub(crate) struct AxisParams {
        extent: u64,
        by_extent: Divisor,
        by_block: Divisor,
        strides: Places,
    }

    pub(crate) struct Axes {
        rank: u64,
        count: u64,
        axes: [AxisParams; MAX_AXES],
    }

    pub(crate) struct Packing {
        index_bits: u32,
        word_bits: u32,
        word_stride: i64,
    }

    pub(crate) struct Scales {
        dtype: u32,
        tiles_across: u32,
        tile_stride: i64,
    }

    pub(crate) struct Rule {
        largest: f32,
        floor: f32,
        least_scale: f32,
        largest_scale: f32,
        global_scale: f32,
        rounding: u32,
    }

    pub(crate) struct BlockParams {
        axes: Axes,
        src: Packing,
        dst: Packing,
        scales: Scales,
        rule: Rule,
    }

    pub(crate) struct FusedParams {
        grid: BlockParams,
        extents: [u64; 2],
        row_stride: Offsets,
        by_row_words: Divisor,
        block: [u32; 2],
        team_bits: u32,
        padding: u32,
    }
}

impl Axes {
    pub fn new(axes: &[Axis], index: u8) -> Self {
        let of_axis = |axis: &Axis| {
            let [src, dst, scale, beside] = axis.strides.map(|stride| stride as i64);
            AxisParams {
                extent: axis.extent as u64,
                by_extent: Divisor::new(axis.extent, index),
                by_block: Divisor::new(axis.block, index),
                strides: Places { src, dst, scale, beside },
            }
        };
        Self {
            rank: axes.len() as u64,
            count: axes.iter().map(|axis| axis.extent as u64).product(),
            axes: padded(axes.iter().map(of_axis)),
        }
    }
}

/// The threads that hold one block.
#[derive(Clone, Copy, Debug)]
pub struct Team {
    /// A power of two, up to [`Team::MAX_THREADS`].
    pub threads: usize,
    /// The words of [`DENSE_LANES`] that each holds.
    pub words: usize,
}

impl Team {
    /// A team is at most a thread block.
    pub const MAX_THREADS: usize = 1024;
}

impl Blocks {
    /// The launch of any pass but the fused one. `index` is the bytes of an integer that counts the
    /// indices with its top bit clear.
    pub fn launch(&self, lanes: Lanes, threads: usize, index: u8, params: &mut Params) -> Launch {
        let (src, dst, pass) = (self.src.stored, self.dst.stored, self.pass);
        let word = match (lanes, dst) {
            (Lanes::Apart, Stored::Nibble(_)) if pass != Pass::Maxima => 2,
            (Lanes::Apart, _) => 1,
            _ => DENSE_LANES,
        };
        let (kernel, per_thread) = match pass {
            Pass::Fused => unreachable!("it takes a team"),
            Pass::Scales => (Kernel::MakeScales { index }, 1),
            Pass::Maxima => (Kernel::Maxima { src, lanes, index }, WORDS * word),
            _ => (Kernel::Recode { src, dst, pass, lanes, index }, WORDS * word),
        };
        assert!(pass == Pass::Scales || self.count().is_multiple_of(word));
        Launch {
            kernel,
            blocks: self.count().div_ceil(threads * per_thread),
            threads,
            shared_bytes: 0,
            operands: self.operands(),
            params: params.push(&self.params(&self.axes, index)),
        }
    }

    /// The launch of the fused pass. Only the first two axes may have blocks of several indices, and
    /// the first must be whole words that are dense and aligned.
    pub fn launch_fused(
        &self,
        team: Team,
        threads: usize,
        index: u8,
        params: &mut Params,
    ) -> Launch {
        let box_axes @ [columns, rows] =
            [0, 1].map(|k| self.axes.get(k).copied().unwrap_or(Axis::ONCE));
        assert!(columns.block * rows.block <= team.threads * team.words * DENSE_LANES);
        let of_blocks = |axis: &Axis| {
            let mut strides = axis.strides;
            strides[SRC] = strides[SRC].wrapping_mul(axis.block as isize);
            strides[DST] = strides[DST].wrapping_mul(axis.block as isize);
            Axis { extent: axis.blocks(), block: 1, strides }
        };
        let grid: SmallVec<[_; MAX_AXES]> = self.axes.iter().map(of_blocks).collect();
        let own = FusedParams {
            grid: self.params(&grid, index),
            extents: box_axes.map(|axis| axis.extent as u64),
            row_stride: Offsets::new([rows.strides[SRC], rows.strides[DST]]),
            by_row_words: Divisor::new(columns.block / DENSE_LANES, 4),
            block: box_axes.map(|axis| axis.block as u32),
            team_bits: team.threads.ilog2(),
            padding: 0,
        };
        let (src, dst, threads) = (self.src.stored, self.dst.stored, threads.max(team.threads));
        Launch {
            kernel: Kernel::FusedQuantize { src, dst, held: team.words as u8, index },
            blocks: self.block_count().div_ceil(threads / team.threads),
            threads,
            shared_bytes: threads / WARP * size_of::<u32>(),
            operands: self.operands(),
            params: params.push(&own),
        }
    }

    fn operands(&self) -> SmallVec<[Operand; 8]> {
        let (src, dst, scales) = (self.src.origin, self.dst.origin, self.scales.origin);
        let (beside, global_scale) =
            (self.beside.unwrap_or_default(), self.global_scale.unwrap_or_default());
        BlockOperands { src, dst, scales, beside, global_scale }.list()
    }

    fn params(&self, axes: &[Axis], index: u8) -> BlockParams {
        let of_packing = |blocks::Packing { index_bits, word_bits, word_stride }| Packing {
            index_bits,
            word_bits,
            word_stride: word_stride as i64,
        };
        let dtype = blocks::Scales::DTYPES.iter().position(|&it| it == self.scales.dtype);
        let (tiles, [least_scale, largest_scale]) = (self.scales.tiles, self.scales.range());
        BlockParams {
            axes: Axes::new(axes, index),
            src: of_packing(self.src.packing),
            dst: of_packing(self.dst.packing),
            scales: Scales {
                dtype: dtype.expect("scales have one of these types") as u32,
                tiles_across: tiles.map_or(0, |tiles| tiles.across as u32),
                tile_stride: tiles.map_or(0, |tiles| tiles.stride as i64),
            },
            rule: Rule {
                largest: self.dst.stored.largest().unwrap_or(0.0),
                floor: self.rule.floor,
                least_scale,
                largest_scale,
                global_scale: self.rule.global_scale,
                rounding: match self.rule.rounding {
                    None => 0,
                    Some(ScaleRounding::Up) => 1,
                    Some(ScaleRounding::Ocp) => 2,
                },
            },
        }
    }
}
