//! The twins of `row_scan.cuh`.

use restride_layout::Dimension;

use super::lines::{RecipeParams, Scan, with_initial_words};
use super::tiles::{lookback, tagged_bytes, with_shared_tiles};
use crate::gpu::copy::pieces::with_max_rank;
use crate::gpu::core::index::{Divisor, Extent, Indexer, carries};
use crate::hardware::{LINE, WARP};
use crate::kernel::Kernel;
use crate::launch::{Launch, Params};
use crate::scratch::Scratch;
use crate::twin::{Operands, padded, twins};

/// The division of a scan's lines into strips, and of those into tiles, of which a block takes one.
#[derive(Clone, Copy, Debug)]
pub struct RowScan {
    /// This many lines, which lie side by side and have the same keys, go as one of vectors.
    pub vector: usize,
    /// The lines of a strip.
    pub width: usize,
    /// The lanes of a line: a power of two, and a whole warp if the line has several tiles.
    pub lanes: usize,
    /// The items of a lane.
    pub per_lane: usize,
    /// Nanoseconds between two polls of a look-back.
    pub delay: usize,
}

twins! {
    pub(crate) struct Strip {
        width: u32,
        lanes: u32,
        per_lane: u32,
        pitch: u32,
        is_along: u32,
        delay: u32,
    }

    pub(crate) struct RowScanParams<const MAX_RANK: usize, const WORDS: usize> {
        keys: Extent,
        values: Extent,
        output: Extent,
        lines: u64,
        strips: u64,
        tiles: u64,
        by_strips: Divisor,
        starts: Indexer<MAX_RANK>,
        key_carries: [i64; MAX_RANK],
        strip: Strip,
        recipe: RecipeParams<WORDS>,
    }
}

impl RowScan {
    /// The most items of a lane, each of which has a bit in a mask.
    pub const MOST_PER_LANE: usize = u64::BITS as usize;

    /// It is odd, so that neighbouring lines start in different banks.
    fn pitch(&self, scan: &Scan) -> usize {
        (self.lanes * self.per_lane + usize::from(scan.keys.item > 0)) | 1
    }

    /// The tiles of a line.
    pub fn tiles(&self, scan: &Scan) -> usize {
        scan.values.len.div_ceil(self.lanes * self.per_lane)
    }

    /// The shared memory of a block.
    pub fn shared_bytes(&self, scan: &Scan) -> usize {
        let items = self.width * self.pitch(scan);
        with_shared_tiles(0, [(self.vector * scan.values.item, items), (scan.keys.item, items)])
    }

    /// The launch, which allocates what it needs of `scratch`.
    pub fn launch(&self, scan: &Scan, params: &mut Params, scratch: &mut Scratch) -> Launch {
        let Self { vector, width, lanes, per_lane, delay } = *self;
        let (lines, tiles) = (scan.line_count() / vector, self.tiles(scan));
        let (strips, segments) = (lines.div_ceil(width), scan.recipe.segments);
        debug_assert!((width * lanes).is_multiple_of(WARP) && (tiles == 1 || lanes == WARP));

        let dims = scan.lines_of_vectors(vector);
        let of_items = dims.iter().map(|dim| dim.sides());
        let of_keys = carries(dims.iter().map(|dim| dim.of([0])));
        let strip = Strip {
            width: width as u32,
            lanes: lanes as u32,
            per_lane: per_lane as u32,
            pitch: self.pitch(scan) as u32,
            is_along: u32::from(!scan.lines_interleave()),
            delay: delay as u32,
        };
        let (max_rank, params) = with_max_rank!(dims.len(), RANK => {
            with_initial_words!(scan.values.item, WORDS => {
                let own = RowScanParams::<RANK, WORDS> {
                    keys: scan.keys.into(),
                    values: scan.values.into(),
                    output: scan.output.into(),
                    lines: lines as u64,
                    strips: strips as u64,
                    tiles: tiles as u64,
                    // A longer grid is refused.
                    by_strips: Divisor::new(strips.min(i32::MAX as usize), 4),
                    starts: Indexer::new(of_items, 8),
                    key_carries: padded(of_keys.map(|(_, [carry])| carry as i64)),
                    strip,
                    recipe: scan.recipe.params(vector),
                };
                (RANK as u8, params.push(&own))
            })
        });
        let of_block = width * tagged_bytes(vector * segments.accumulator.running_bytes());
        let lookback =
            lookback(tiles, WARP, strips.saturating_mul(of_block.next_multiple_of(LINE)));
        Launch {
            kernel: Kernel::RowScan { segments, vector: vector as u8, max_rank },
            blocks: strips.saturating_mul(tiles),
            threads: width * lanes,
            shared_bytes: self.shared_bytes(scan),
            operands: scan.operands(scratch.alloc_tagged(lookback)).list(),
            params,
        }
    }
}
