//! The twins of `tiles.cuh`.

use smallvec::SmallVec;

use super::axes::{BlockParams, DENSE_LANES, Places};
use crate::blocks::{Axis, Blocks, DST, MAX_AXES, Pass};
use crate::hardware::{LINE, VECTOR};
use crate::kernel::{BlockLines, Kernel, TileResult};
use crate::launch::{Launch, Params};
use crate::operand::{Operand, ReadSlot, WriteSlot};
use crate::twin::{Operands, operands, padded, twins};

/// The rows of a tile, and its columns.
pub const TILE_SIDE: usize = 128;
/// The threads along each side.
const PATCHES: usize = TILE_SIDE / DENSE_LANES;
/// Two tables, the words in which warps meet, and a byte for each code.
const SHARED_BYTES: usize =
    2 * PATCHES * (TILE_SIDE * size_of::<f32>() + VECTOR) + 2 * LINE + TILE_SIDE * TILE_SIDE;

operands! {
    pub(crate) struct TileOperands {
        src: ReadSlot,
        global_scale: ReadSlot,
        first_dst: WriteSlot,
        first_scales: Operand,
        second_dst: WriteSlot,
        second_scales: Operand,
    }
}

twins! {
    pub(crate) struct ResultParams {
        grid: BlockParams,
        strides: [Places; 2],
        length_bits: u32,
        lines_bits: u32,
    }

    pub(crate) struct TileParams {
        results: [ResultParams; 2],
        extents: [u64; 2],
    }
}

impl Blocks {
    /// What this cast or fused pass is to the tile kernel, if that takes its types and its blocks. The first
    /// two axes are those of a tile.
    pub fn as_tile_result(&self) -> Option<TileResult> {
        let ([columns, rows], outer) = self.axes.split_first_chunk()?;
        let fits = |axis: &Axis| {
            axis.block <= TILE_SIDE && (axis.block.is_power_of_two() || axis.block == axis.extent)
        };
        let lines = match self.pass {
            Pass::Cast => BlockLines::None,
            _ if !fits(columns) || !fits(rows) || outer.iter().any(|it| it.block > 1) => {
                return None;
            }
            _ if columns.block >= DENSE_LANES => BlockLines::Rows,
            _ if rows.block >= DENSE_LANES => BlockLines::Columns,
            _ => return None,
        };
        // A thread's registers hold its patch of the source.
        let has_room = self.src.stored.bits() <= 32 && self.dst.stored.bits() <= 8;
        let dense = [columns, rows].iter().position(|axis| axis.strides[DST] == 1)?;
        has_room.then_some(TileResult { dst: self.dst.stored, lines, is_transposed: dense == 1 })
    }

    /// The number of tiles.
    pub fn tile_count(&self) -> usize {
        self.tile_axes().iter().map(|axis| axis.extent).product()
    }

    fn tile_axes(&self) -> SmallVec<[Axis; MAX_AXES]> {
        let in_tiles =
            |(k, axis): (usize, &Axis)| axis.in_parts_of(if k < 2 { TILE_SIDE } else { 1 });
        self.axes.iter().enumerate().map(in_tiles).collect()
    }
}

/// One launch for one or two [tile results](Blocks::as_tile_result) that differ in neither their source
/// nor their extents. Dense axes must be whole, aligned words, and the tiles must fit into a grid.
pub fn block_tiles(results: &[Blocks], params: &mut Params) -> Launch {
    let kind = |work: &Blocks| work.as_tile_result().expect("the kernel takes it");
    let of_result = |work: &Blocks| {
        let mut bits = [0, 1].map(|k| work.axes[k].block.next_power_of_two().ilog2());
        if kind(work).lines == BlockLines::Columns {
            bits.reverse();
        }
        ResultParams {
            grid: work.params(&work.tile_axes(), 4),
            strides: [0, 1].map(|k| Places::new(work.axes[k].strides)),
            length_bits: bits[0],
            lines_bits: bits[1],
        }
    };
    let (first, second) = (&results[0], results.get(1));
    let own = TileParams {
        results: padded(results.iter().map(of_result)),
        extents: [0, 1].map(|k| first.axes[k].extent as u64),
    };
    let operands = TileOperands {
        src: first.src.origin,
        global_scale: first.global_scale.unwrap_or_default(),
        first_dst: first.dst.origin,
        first_scales: first.scales.origin,
        second_dst: second.map(|it| it.dst.origin).unwrap_or_default(),
        second_scales: second.map(|it| it.scales.origin).unwrap_or_default(),
    };
    Launch {
        kernel: Kernel::BlockTiles {
            src: first.src.stored,
            first: kind(first),
            second: second.map(kind),
        },
        blocks: first.tile_count(),
        threads: PATCHES * PATCHES,
        shared_bytes: SHARED_BYTES,
        operands: operands.list(),
        params: params.push(&own),
    }
}
