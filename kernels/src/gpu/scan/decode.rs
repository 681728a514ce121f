//! The twins of `decode.cuh`.

use super::tiles::{Footprint, MAX_WARPS, Pace, Tiles, arena, block_scan_bytes};
use crate::gpu::core::index::Extent;
use crate::hardware::{VECTOR, WARP};
use crate::kernel::Kernel;
use crate::launch::{Launch, Params};
use crate::operand::{Column, ReadSlot, Slot, WriteSlot};
use crate::scratch::Scratch;
use crate::twin::{operands, twins};

/// The size of a `Milestone`.
const MILESTONE_BYTES: usize = 32;
/// What a run has of a block's list.
const ENTRY_ROOM: usize = 6;
/// The size of a `Tally`.
const TALLY_BYTES: usize = 8;
/// The most items of a block, whose list of runs counts them in 16 bits.
const MOST_ITEMS: usize = 1 << 15;

/// A run-length decoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Decode {
    /// The key of each run.
    pub keys: Column<ReadSlot>,
    /// The length of each run.
    pub lengths: Column<ReadSlot>,
    /// A length over this is a negative one, and is refused.
    pub longest: u64,
    /// The items.
    pub output: Column<WriteSlot>,
    /// The count.
    pub count: WriteSlot,
}

/// How the two launches cut the work.
#[derive(Clone, Copy, Debug)]
pub struct Path {
    /// The first launch's tiles of lengths.
    pub survey: Tiles,
    /// The most runs that a block of the second can hold. Their count is not used.
    pub expansion: Tiles,
    /// The most that such a block writes.
    pub block_bytes: usize,
    /// If it has no longer runs, each thread writes its own.
    pub short_run: usize,
}

operands! {
    pub(crate) struct SurveyOperands {
        lengths: ReadSlot,
        count: WriteSlot,
        milestones: WriteSlot,
        scratch: WriteSlot,
        epoch: ReadSlot,
    }
}

operands! {
    pub(crate) struct ExpandOperands {
        keys: ReadSlot,
        lengths: ReadSlot,
        milestones: ReadSlot,
        output: WriteSlot,
    }
}

twins! {
    pub(crate) struct SurveyParams {
        lengths: Extent,
        milestones: u64,
        toll: u64,
        log_spacing: u64,
        longest: u64,
        pace: Pace,
    }

    pub(crate) struct ExpandParams {
        keys: Extent,
        lengths: Extent,
        output: Extent,
        short_run: u64,
        pace: Pace,
    }
}

impl Decode {
    /// What a block of the first launch keeps in shared memory: lengths, and where the runs of each
    /// thread start.
    pub fn survey_footprint(&self) -> Footprint {
        let fixed = arena([8, block_scan_bytes(8), 8 * (MAX_WARPS * WARP + 1)]);
        Footprint { items: [self.lengths.item, 0], entry: 0, fixed }
    }

    /// The same for the second, whose list must have room for a whole tile.
    pub fn expansion_footprint(&self) -> Footprint {
        let items = [self.keys.item, self.lengths.item];
        Footprint { items, entry: ENTRY_ROOM, fixed: arena([block_scan_bytes(TALLY_BYTES)]) }
    }

    /// The two launches, which allocate what they need of `scratch`.
    pub fn launches(&self, path: &Path, params: &mut Params, scratch: &mut Scratch) -> [Launch; 2] {
        let (Self { keys, lengths, longest, output, count }, Path { survey, expansion, .. }) =
            (*self, *path);
        let log_spacing = (path.block_bytes / keys.item).clamp(1, MOST_ITEMS).ilog2();
        let spacing = 1_usize << log_spacing;
        // A tile must hold the runs between two milestones, and the few that align its loads.
        let toll = spacing.div_ceil(expansion.threads * expansion.per_thread - VECTOR);
        let steps = output.len.saturating_add(lengths.len.saturating_mul(toll));
        let blocks = steps.div_ceil(spacing).max(1);

        let milestone_count = blocks.saturating_add(1);
        let milestones = scratch.alloc(milestone_count.saturating_mul(MILESTONE_BYTES));
        let scratch = scratch.alloc_tagged(survey.lookback(8));

        let length = lengths.item as u8;
        let kernel = Kernel::Survey { length, per_thread: survey.per_thread as u8 };
        let epoch = Slot::Epoch.into();
        let operands =
            SurveyOperands { lengths: lengths.origin, count, milestones, scratch, epoch };
        let own = SurveyParams {
            lengths: lengths.into(),
            milestones: milestone_count as u64,
            toll: toll as u64,
            log_spacing: log_spacing.into(),
            longest,
            pace: survey.pace(),
        };
        let first = survey.launch((kernel, self.survey_footprint()), operands, &own, params);

        let per_thread = expansion.per_thread as u8;
        let kernel = Kernel::Expand { key: keys.item as u16, length, per_thread };
        let operands = ExpandOperands {
            keys: keys.origin,
            lengths: lengths.origin,
            milestones: milestones.into(),
            output: output.origin,
        };
        let own = ExpandParams {
            keys: keys.into(),
            lengths: lengths.into(),
            output: output.into(),
            short_run: path.short_run as u64,
            pace: expansion.pace(),
        };
        let expansion = Tiles { count: blocks, ..expansion };
        let second = expansion.launch((kernel, self.expansion_footprint()), operands, &own, params);
        [first, second]
    }
}
