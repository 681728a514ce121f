//! The twins of `compact.cuh`.

use restride_layout::MAX_RANK;

use super::tiles::{Captures, Footprint, Pace, Tiles, arena, block_scan_bytes};
use crate::gpu::core::index::{Divisor, Extent};
use crate::instance::{Emitter, Marker};
use crate::kernel::Kernel;
use crate::launch::{Launch, Params};
use crate::operand::{Column, ReadSlot, Slot, WriteSlot};
use crate::scratch::Scratch;
use crate::twin::{operands, padded, twins};

/// The size of the largest `State` that tiles tell each other.
const STATE_BYTES: usize = 16;

/// A select or an encoding: a marker picks positions, and an emitter writes something for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Compact {
    /// Which positions are picked.
    pub marker: Marker,
    /// The fields of the marker's function.
    pub captures: Captures,
    /// What is written.
    pub emitter: Emitter,
    /// What the marker's function looks at, if it has one.
    pub keys: Column<ReadSlot>,
    /// Items that are only moved, if there are any.
    pub values: Column<ReadSlot>,
    /// The emitter says what each gets.
    pub outputs: [Column<WriteSlot>; 2],
    /// The bytes that [`Marker::SetBits`] looks at.
    pub bitmask: Column<ReadSlot>,
    /// The bit of the first item.
    pub bit_offset: usize,
    /// The count.
    pub count: WriteSlot,
}

operands! {
    pub(crate) struct CompactOperands {
        keys: ReadSlot,
        values: ReadSlot,
        first_output: WriteSlot,
        second_output: WriteSlot,
        count: WriteSlot,
        bitmask: ReadSlot,
        scratch: WriteSlot,
        epoch: ReadSlot,
    }
}

twins! {
    pub(crate) struct CountedAxis {
        inner_count: Divisor,
        extent: u64,
    }

    pub(crate) struct CompactParams<const AXES: usize> {
        keys: Extent,
        values: Extent,
        outputs: [Extent; 2],
        length: u64,
        bit_offset: u64,
        list_room: u64,
        pace: Pace,
        function: Captures,
        axes: [CountedAxis; AXES],
    }
}

impl Compact {
    /// A compaction that has no columns yet.
    pub fn new(marker: Marker, captures: Captures, emitter: Emitter, count: WriteSlot) -> Self {
        let (keys, values, outputs, bitmask) = Default::default();
        Self { marker, captures, emitter, keys, values, outputs, bitmask, bit_offset: 0, count }
    }

    /// The positions that the marker picks from.
    pub fn positions(&self) -> usize {
        self.keys.len.max(self.values.len)
    }

    /// The size of the items, if a block lists those and not their places.
    pub fn listed_item(&self) -> Option<usize> {
        self.emitter.narrow_item(self.keys.item as u16, self.values.item as u16).map(usize::from)
    }

    /// What a block keeps in shared memory.
    pub fn footprint(&self) -> Footprint {
        Footprint {
            items: [self.keys.item, self.values.item],
            entry: self.listed_item().unwrap_or(size_of::<u16>()),
            fixed: arena([STATE_BYTES, block_scan_bytes(4)]),
        }
    }

    /// The launch, which allocates what it needs of `scratch`. Only [`Emitter::Coordinates`] has a `shape`.
    pub fn launch(
        &self,
        (tiles, shape): (&Tiles, &[usize]),
        params: &mut Params,
        scratch: &mut Scratch,
    ) -> Launch {
        match self.emitter {
            Emitter::Coordinates => self.launch_with::<MAX_RANK>((tiles, shape), params, scratch),
            _ => self.launch_with::<1>((tiles, &[]), params, scratch),
        }
    }

    fn launch_with<const AXES: usize>(
        &self,
        (tiles, shape): (&Tiles, &[usize]),
        params: &mut Params,
        scratch: &mut Scratch,
    ) -> Launch {
        let Self { marker, emitter, keys, values, outputs, .. } = *self;
        let (key, value, per_thread) =
            (keys.item as u16, values.item as u16, tiles.per_thread as u8);
        let kernel = Kernel::Compact { marker, emitter, key, value, per_thread };
        let operands = CompactOperands {
            keys: keys.origin,
            values: values.origin,
            first_output: outputs[0].origin,
            second_output: outputs[1].origin,
            count: self.count,
            bitmask: self.bitmask.origin,
            scratch: scratch.alloc_tagged(tiles.lookback(STATE_BYTES)),
            epoch: Slot::Epoch.into(),
        };
        let counted = |(k, &extent): (usize, &usize)| CountedAxis {
            inner_count: Divisor::new(shape[k + 1..].iter().product(), 8),
            extent: extent as u64,
        };
        let own = CompactParams::<AXES> {
            keys: keys.into(),
            values: values.into(),
            outputs: outputs.map(Extent::from),
            length: self.positions() as u64,
            bit_offset: self.bit_offset as u64,
            list_room: tiles.list_room as u64,
            pace: tiles.pace(),
            function: self.captures,
            axes: padded(shape.iter().enumerate().map(counted)),
        };
        tiles.launch((kernel, self.footprint()), operands, &own, params)
    }
}
