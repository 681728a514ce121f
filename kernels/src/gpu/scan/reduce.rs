//! The twins of `reduce.cuh`.

use super::tiles::{Captures, Footprint, Pace, Tiles, arena, block_scan_bytes};
use crate::gpu::core::index::Extent;
use crate::hardware::{VECTOR, alignment};
use crate::instance::{Accumulator, Function};
use crate::kernel::Kernel;
use crate::launch::{Launch, Params};
use crate::operand::{Column, ReadSlot, Slot, WriteSlot};
use crate::scratch::Scratch;
use crate::twin::{operands, twins};

/// The first key and the fold of each run of keys. Each function comes with its fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reduce {
    /// How the values are folded.
    pub accumulator: (Accumulator, Captures),
    /// That of the keys.
    pub equality: (Function, Captures),
    /// The input, which is not empty.
    pub keys: Column<ReadSlot>,
    /// As many.
    pub values: Column<ReadSlot>,
    /// Gets a key for each run.
    pub first_keys: Column<WriteSlot>,
    /// Gets a fold for each run.
    pub totals: Column<WriteSlot>,
    /// Gets the number of runs.
    pub count: WriteSlot,
}

operands! {
    pub(crate) struct ReduceOperands {
        keys: ReadSlot,
        values: ReadSlot,
        first_keys: WriteSlot,
        totals: WriteSlot,
        count: WriteSlot,
        scratch: WriteSlot,
        epoch: ReadSlot,
    }
}

twins! {
    pub(crate) struct ReduceParams {
        keys: Extent,
        values: Extent,
        first_keys: Extent,
        totals: Extent,
        pace: Pace,
        combine: Captures,
        equal: Captures,
    }
}

/// The most that its `Runs` take, however its running value is aligned.
pub(crate) fn runs_bytes(accumulator: Accumulator) -> usize {
    let (running, count) = (accumulator.running_bytes(), size_of::<u64>());
    let unit = alignment(running as isize, VECTOR).max(count);
    running.next_multiple_of(unit) + unit
}

impl Reduce {
    /// What a block keeps in shared memory.
    pub fn footprint(&self) -> Footprint {
        let runs = runs_bytes(self.accumulator.0);
        let fixed = arena([runs, block_scan_bytes(runs), size_of::<u32>()]);
        Footprint { items: [self.keys.item, self.values.item], entry: size_of::<u16>(), fixed }
    }

    /// The launch, which allocates what it needs of `scratch`.
    pub fn launch(&self, tiles: &Tiles, params: &mut Params, scratch: &mut Scratch) -> Launch {
        let Self { accumulator: (accumulator, combine), equality: (equality, equal), .. } = *self;
        let kernel = Kernel::Reduce { accumulator, equality, per_thread: tiles.per_thread as u8 };
        let operands = ReduceOperands {
            keys: self.keys.origin,
            values: self.values.origin,
            first_keys: self.first_keys.origin,
            totals: self.totals.origin,
            count: self.count,
            scratch: scratch.alloc_tagged(tiles.lookback(runs_bytes(accumulator))),
            epoch: Slot::Epoch.into(),
        };
        let own = ReduceParams {
            keys: self.keys.into(),
            values: self.values.into(),
            first_keys: self.first_keys.into(),
            totals: self.totals.into(),
            pace: tiles.pace(),
            combine,
            equal,
        };
        tiles.launch((kernel, self.footprint()), operands, &own, params)
    }
}
