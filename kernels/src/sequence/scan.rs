//! The twins of `scan.cuh`.

use super::tiles::{Captures, Footprint, MAX_ITEM, Pace, Tiles, arena, block_scan_bytes};
use crate::index::Extent;
use crate::instance::{Function, Start};
use crate::kernel::Kernel;
use crate::launch::{Launch, Params, Scratch};
use crate::operand::{Column, ReadSlot, Slot, WriteSlot};
use crate::twin::{operands, twins, words};

/// Kernels for items up to this size have no more room for their initial value.
pub(crate) const SMALL_ITEM: usize = 16;

/// A scan, plain or by key. Each function comes with its fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scan {
    /// The operator.
    pub operator: (Function, Captures),
    /// The equality of keys, if there are segments.
    pub equality: Option<(Function, Captures)>,
    /// How each segment starts.
    pub start: Start,
    /// The initial value, if the start has one, and then zeros.
    pub initial: [u8; MAX_ITEM],
    /// As many as the values, if there are segments.
    pub keys: Column<ReadSlot>,
    /// The input.
    pub values: Column<ReadSlot>,
    /// As many items.
    pub output: Column<WriteSlot>,
}

operands! {
    pub(crate) struct ScanOperands {
        keys: ReadSlot,
        values: ReadSlot,
        output: WriteSlot,
        scratch: WriteSlot,
        epoch: ReadSlot,
    }
}

twins! {
    pub(crate) struct ScanParams<const WORDS: usize> {
        keys: Extent,
        values: Extent,
        output: Extent,
        pace: Pace,
        combine: Captures,
        equal: Captures,
        initial: [u64; WORDS],
    }
}

impl Scan {
    /// What a block keeps in shared memory.
    pub fn footprint(&self) -> Footprint {
        let item = self.values.item;
        let fixed = arena([item, block_scan_bytes(item)]);
        Footprint { items: [self.keys.item, item], entry: 0, fixed }
    }

    /// The launch for an input that is not empty, and the scratch that it needs.
    pub fn launch(&self, tiles: &Tiles, params: &mut Params) -> (Launch, Scratch) {
        let launch = match self.values.item {
            ..=SMALL_ITEM => self.launch_with::<{ SMALL_ITEM / 8 }>(tiles, params),
            _ => self.launch_with::<{ MAX_ITEM / 8 }>(tiles, params),
        };
        (launch, tiles.chain(self.values.item))
    }

    fn launch_with<const WORDS: usize>(&self, tiles: &Tiles, params: &mut Params) -> Launch {
        let Self { operator: (operator, combine), start, keys, values, output, .. } = *self;
        let (equality, equal) = self.equality.unzip();
        let kernel = Kernel::Scan { operator, equality, start, per_thread: tiles.per_thread as u8 };
        let operands = ScanOperands {
            keys: keys.origin,
            values: values.origin,
            output: output.origin,
            scratch: Slot::Scratch.into(),
            epoch: Slot::Epoch.into(),
        };
        let own = ScanParams::<WORDS> {
            keys: keys.into(),
            values: values.into(),
            output: output.into(),
            pace: tiles.pace(),
            combine,
            equal: equal.unwrap_or_default(),
            initial: words(&self.initial[..values.item]),
        };
        tiles.launch((kernel, self.footprint()), operands, &own, params)
    }
}
