//! The twins of `winners.cuh`.

use restride_layout::Dimension;
use smallvec::SmallVec;

use crate::gpu::copy::pieces::with_max_rank;
use crate::gpu::core::index::Indexer;
use crate::gpu::pieces::lookup::{ENTRIES, IndexedEnds, Indices, Lookup, Lookups};
use crate::hardware::{LINE, WARP};
use crate::kernel::{Kernel, WinnersPass};
use crate::launch::{Launch, Params};
use crate::operand::{Operand, ReadSlot, WriteSlot};
use crate::scratch::Scratch;
use crate::twin::{Operands, operands, twins};

/// The most threads of a block that takes a tile, and the later pairs that each reads at a time.
const TILE_BLOCK: (usize, usize) = (1024, 8);
/// The threads of a block that marks or strikes, and the pairs of each.
const MARK_BLOCK: (usize, usize) = (256, 4);
/// A warp's look-ups take as long as its longest, so a tile's table is all but empty.
const TILE_SLOTS_PER_PAIR: usize = 32;
/// With this many buckets of marks for each pair, few rows seem to be seen again that are not.
const BUCKETS_PER_PAIR: usize = 64;
const SLOTS_PER_PAIR: usize = 2;

operands! {
    /// What follows the operands of an indexed copy.
    pub(crate) struct WinnersOperands {
        marks: WriteSlot,
        table: WriteSlot,
    }
}

twins! {
    pub(crate) struct Pairs<const MAX_RANK: usize> {
        lookups: Lookups,
        entries: Indexer<MAX_RANK>,
        count: u64,
    }

    pub(crate) struct ByTileParams<const MAX_RANK: usize> {
        pairs: Pairs<MAX_RANK>,
        tile: u32,
        slots: u32,
    }

    pub(crate) struct ByMarksParams<const MAX_RANK: usize> {
        pairs: Pairs<MAX_RANK>,
        buckets: u64,
        slots: u64,
    }
}

/// Writes a new index for a destination: dense, in the order of the pairs, and negative for each pair
/// that names no rows, or whose row a later one names too. It also reports the bad pairs.
pub struct Winners<'a> {
    indices: &'a Indices,
    /// The rows of the destination.
    rows: usize,
    /// The new index.
    entries: WriteSlot,
    entry_bytes: usize,
}

impl<'a> Winners<'a> {
    /// The most pairs. A kernel counts them in 31 bits, and its last block counts past the end.
    pub const MAX_PAIRS: usize = (1 << 31) - 2 * TILE_BLOCK.0 * TILE_BLOCK.1;
    /// The most pairs of a tile.
    pub const MAX_TILE: usize = 256;

    /// Allocates the new index. There must be some pairs, and an index for the destination.
    pub fn new(indices: &'a Indices, scratch: &mut Scratch) -> Self {
        assert!((1..=Self::MAX_PAIRS).contains(&indices.pairs()));
        let rows = indices.dst.as_ref().expect("the destination has an index").rows;
        let entry_bytes = if rows <= i32::MAX as usize { 4 } else { 8 };
        Self { indices, rows, entries: scratch.alloc(indices.pairs() * entry_bytes), entry_bytes }
    }

    /// The new index, in place of `given`.
    pub fn lookup(&self, given: &Lookup) -> Lookup {
        let (entries, entry_bytes) = (self.entries.into(), self.entry_bytes);
        Lookup { entries, entry_bytes, is_signed: true, misalignment: None, ..given.clone() }
    }

    /// One launch, whose time grows with the square of the pairs. `tile` is a power of two.
    pub fn by_tiles(&self, tile: usize, most_blocks: usize, params: &mut Params) -> Launch {
        assert!(tile <= Self::MAX_TILE);
        let count = self.indices.pairs();
        let tile = tile.min(count.next_power_of_two());
        let slots = tile * TILE_SLOTS_PER_PAIR;
        with_max_rank!(self.indices.dims.len(), RANK => {
            let own = ByTileParams::<RANK> { pairs: self.pairs(), tile: tile as u32, slots: slots as u32 };
            Launch {
                kernel: self.kernel(WinnersPass::ByTile, RANK),
                blocks: count.div_ceil(tile).min(most_blocks),
                threads: count.next_power_of_two().clamp(WARP, TILE_BLOCK.0),
                shared_bytes: slots * size_of::<u32>() + tile * (size_of::<u64>() + size_of::<u32>()),
                operands: self.operands(Default::default()),
                params: params.push(&own),
            }
        })
    }

    /// Two launches after a clearing, whose time grows as the pairs do.
    pub fn by_marks(
        &self,
        most_blocks: usize,
        params: &mut Params,
        scratch: &mut Scratch,
    ) -> [Launch; 2] {
        let (count, (threads, per_thread)) = (self.indices.pairs(), MARK_BLOCK);
        let [buckets, slots] =
            [BUCKETS_PER_PAIR, SLOTS_PER_PAIR].map(|times| self.rows.min(times * count));
        let zeroed = [LINE + buckets.div_ceil(16) * size_of::<u32>(), slots * size_of::<u32>()]
            .map(|bytes| scratch.alloc_zeroed(bytes));
        with_max_rank!(self.indices.dims.len(), RANK => {
            let (buckets, slots) = (buckets as u64, slots as u64);
            let params = params.push(&ByMarksParams::<RANK> { pairs: self.pairs(), buckets, slots });
            [WinnersPass::Mark, WinnersPass::Strike].map(|pass| Launch {
                kernel: self.kernel(pass, RANK),
                blocks: count.div_ceil(threads * per_thread).min(most_blocks),
                threads,
                shared_bytes: 0,
                operands: self.operands(zeroed),
                params: params.clone(),
            })
        })
    }

    fn kernel(&self, pass: WinnersPass, max_rank: usize) -> Kernel {
        Kernel::Winners { pass, entry: self.entry_bytes as u8, max_rank: max_rank as u8 }
    }

    fn operands(&self, [marks, table]: [WriteSlot; 2]) -> SmallVec<[Operand; 8]> {
        let mut all = IndexedEnds::new(ReadSlot::default(), self.entries, self.indices).list();
        all.extend(WinnersOperands { marks, table }.list());
        all
    }

    fn pairs<const MAX_RANK: usize>(&self) -> Pairs<MAX_RANK> {
        let dims = self.indices.dims.iter().map(|dim| dim.of(ENTRIES));
        let (lookups, count) = (Lookups::new(self.indices), self.indices.pairs() as u64);
        Pairs { lookups, entries: Indexer::new(dims, 4), count }
    }
}
