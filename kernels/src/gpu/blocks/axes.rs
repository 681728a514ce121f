//! The twins of `axes.cuh` and `scales.cuh`, which all kernels of blocks take.

use smallvec::SmallVec;

use crate::blocks::{self, Axis, Blocks, MAX_AXES, ScaleRounding};
use crate::gpu::core::index::Divisor;
use crate::operand::{Operand, ReadSlot, WriteSlot};
use crate::twin::{Operands, operands, padded, twins};

/// The neighbouring numbers that a thread moves in one access, where the layouts allow it.
pub const DENSE_LANES: usize = 8;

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
        scales: Scales,
        rule: Rule,
        src: Packing,
        dst: Packing,
        row_length: u64,
        axes: Axes,
    }
}

impl Places {
    pub fn new(strides: [isize; 4]) -> Self {
        let [src, dst, scale, beside] = strides.map(|stride| stride as i64);
        Self { src, dst, scale, beside }
    }
}

impl Axes {
    pub fn new(axes: &[Axis], index: u8) -> Self {
        let of_axis = |axis: &Axis| AxisParams {
            extent: axis.extent as u64,
            by_extent: Divisor::new(axis.extent, index),
            by_block: Divisor::new(axis.block, index),
            strides: Places::new(axis.strides),
        };
        Self {
            rank: axes.len() as u64,
            count: axes.iter().map(|axis| axis.extent as u64).product(),
            axes: padded(axes.iter().map(of_axis)),
        }
    }
}

impl Blocks {
    pub(super) fn operands(&self) -> SmallVec<[Operand; 8]> {
        let (src, dst, scales) = (self.src.origin, self.dst.origin, self.scales.origin);
        let (beside, global_scale) =
            (self.beside.unwrap_or_default(), self.global_scale.unwrap_or_default());
        BlockOperands { src, dst, scales, beside, global_scale }.list()
    }

    pub(super) fn params(&self, axes: &[Axis], index: u8) -> BlockParams {
        let of_packing = |blocks::Packing { index_bits, word_bits, word_stride }| Packing {
            index_bits,
            word_bits,
            word_stride: word_stride as i64,
        };
        let dtype = blocks::Scales::DTYPES.iter().position(|&it| it == self.scales.dtype);
        let (tiles, [least_scale, largest_scale]) = (self.scales.tiles, self.scales.range());
        BlockParams {
            row_length: self.axes.first().map_or(1, |axis| axis.extent as u64),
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
