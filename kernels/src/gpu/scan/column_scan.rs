//! The twins of `column_scan.cuh`.

use restride_layout::Dimension;

use super::lines::{RecipeParams, Scan, with_initial_words};
use super::tiles::{Pace, arena, fold_bytes, lookback, tagged_bytes};
use crate::gpu::copy::pieces::with_max_rank;
use crate::gpu::core::index::{Divisor, Extent, Indexer};
use crate::hardware::WARP;
use crate::kernel::Kernel;
use crate::launch::{Launch, Params};
use crate::scratch::Scratch;
use crate::twin::{Operands, twins};

/// The division of a scan's lines into strips of a warp's width, and of those into tiles, of which a
/// block takes one. The scan has no keys, and its items are aligned.
#[derive(Clone, Copy, Debug)]
pub struct ColumnScan {
    /// This many lines, which lie side by side, go as one of vectors.
    pub vector: usize,
    /// The warps of a block.
    pub warps: usize,
    /// The items of a thread.
    pub rows: usize,
    /// Nanoseconds between two polls of a look-back.
    pub delay: usize,
    /// A block has the tile this many later in its strip brought into L2.
    pub ahead: usize,
}

twins! {
    pub(crate) struct ColumnScanParams<const MAX_RANK: usize, const WORDS: usize> {
        values: Extent,
        output: Extent,
        lines: u64,
        strips: u64,
        tiles: u64,
        by_strips: Divisor,
        starts: Indexer<MAX_RANK>,
        pace: Pace,
        recipe: RecipeParams<WORDS>,
    }
}

impl ColumnScan {
    /// The most items of a thread, each of which has a bit in a mask.
    pub const MOST_ROWS: usize = u32::BITS as usize;

    /// The launch, which allocates what it needs of `scratch`.
    pub fn launch(&self, scan: &Scan, params: &mut Params, scratch: &mut Scratch) -> Launch {
        let Self { vector, warps, rows, delay, ahead } = *self;
        let (lines, segments) = (scan.line_count() / vector, scan.recipe.segments);
        let (strips, tiles) = (lines.div_ceil(WARP), scan.values.len.div_ceil(warps * rows));
        debug_assert!(segments.equality.is_none() && rows <= Self::MOST_ROWS);

        let dims = scan.lines_of_vectors(vector);
        let (max_rank, params) = with_max_rank!(dims.len(), RANK => {
            with_initial_words!(scan.values.item, WORDS => {
                let own = ColumnScanParams::<RANK, WORDS> {
                    values: scan.values.into(),
                    output: scan.output.into(),
                    lines: lines as u64,
                    strips: strips as u64,
                    tiles: tiles as u64,
                    // A longer grid is refused.
                    by_strips: Divisor::new(strips.min(i32::MAX as usize), 4),
                    starts: Indexer::new(dims.iter().map(|dim| dim.sides()), 8),
                    pace: Pace { delay: delay as u32, tiles_ahead: ahead as u32 },
                    recipe: scan.recipe.params(vector),
                };
                (RANK as u8, params.push(&own))
            })
        });
        let (threads, running) = (warps * WARP, vector * segments.accumulator.running_bytes());
        let lookback = lookback(tiles, warps, strips.saturating_mul(WARP * tagged_bytes(running)));
        Launch {
            kernel: Kernel::ColumnScan {
                segments,
                vector: vector as u8,
                rows: rows as u8,
                max_rank,
            },
            blocks: strips.saturating_mul(tiles),
            threads,
            shared_bytes: arena([threads * fold_bytes(running); 3]),
            operands: scan.operands(scratch.alloc_tagged(lookback)).list(),
            params,
        }
    }
}
