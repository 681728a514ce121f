//! The parameters of `compact.cuh`.

use super::{Function, MAX_CAPTURES, Tiling, Tuning, arena, block_scan_bytes};
use crate::{Column, Job, Kernel};

/// Which positions are picked. See `markers.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Marker {
    /// Those whose key passes a predicate.
    Passing(Function),
    /// Those whose bit is set.
    SetBits,
    /// The first of each run of keys, by an equality.
    Heads(Function),
    /// The edges of the runs that are longer than one.
    LongRunEdges(Function),
}

impl Marker {
    pub(crate) fn function(self) -> Option<Function> {
        match self {
            Self::Passing(f) | Self::Heads(f) | Self::LongRunEdges(f) => Some(f),
            Self::SetBits => None,
        }
    }
}

/// What is written, with the size of a length. See `emitters.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Emitter {
    /// The keys to the first output, and any values to the second.
    Items,
    /// The values to the second output.
    Values,
    /// Each run's key and length.
    KeysAndLengths(u8),
    /// Each long run's offset and length.
    OffsetsAndLengths(u8),
}

impl Emitter {
    /// The size of the one item that it writes, if `NarrowItems` does that.
    pub(crate) fn narrow_item(self, key: u16, value: u16) -> Option<u16> {
        match (self, key, value) {
            (Self::Items, item @ ..=2, 0) | (Self::Values, _, item @ ..=2) => Some(item),
            _ => None,
        }
    }
}

/// A select or an encoding.
#[derive(Clone, Copy, Debug)]
pub struct Compact<'a> {
    /// Which positions are picked.
    pub marker: Marker,
    /// The fields of the marker's function.
    pub captures: &'a [u8],
    /// What is written.
    pub emitter: Emitter,
    /// The keys and the values, of which one may be unused.
    pub inputs: [Column; 2],
    /// The two outputs.
    pub outputs: [Column; 2],
    /// The address of the bitmask, and the bit of the first item.
    pub bitmask: (u64, usize),
    /// The count.
    pub count: Column,
}

impl<'a> Compact<'a> {
    /// A compaction without its columns.
    pub fn new(marker: Marker, captures: &'a [u8], emitter: Emitter, count: Column) -> Self {
        let (inputs, outputs) = Default::default();
        Self { marker, captures, emitter, inputs, outputs, bitmask: (0, 0), count }
    }

    /// Sets the keys and the first output.
    #[must_use]
    pub fn first(mut self, keys: Column, output: Column) -> Self {
        (self.inputs[0], self.outputs[0]) = (keys, output);
        self
    }

    /// Sets the values and the second output.
    #[must_use]
    pub fn second(mut self, values: Column, output: Column) -> Self {
        (self.inputs[1], self.outputs[1]) = (values, output);
        self
    }

    /// Writes the launch.
    pub fn plan(&self, tuning: Tuning, job: &mut Job) {
        let Self { marker, emitter, inputs: [keys, values], outputs, .. } = *self;
        let len = keys.len.max(values.len);
        let (key, value) = (keys.item as u16, values.item as u16);
        let list = emitter
            .narrow_item(key, value)
            .map_or((2, tuning.list_percent), |item| (item.into(), 100));
        let fixed = arena([16, block_scan_bytes(4)]);
        let tiling = Tiling::new(len, [keys.item, values.item], fixed, list, tuning);
        let Tiling { per_thread, tiles_ahead, list_room, .. } = tiling;

        job.scratch = tiling.chain(16);
        job.buffers = [
            keys.origin,
            values.origin,
            outputs[0].origin,
            outputs[1].origin,
            self.count.origin,
            self.bitmask.0,
        ];
        let kernel = Kernel::Compact { marker, emitter, key, value, per_thread: per_thread as u8 };
        let params = job.push(tiling.launch(kernel));
        params.extents([keys, values, outputs[0], outputs[1]]);
        params.wide([len, self.bitmask.1, list_room]);
        params.narrow(tuning.delay, tiles_ahead);
        params.raw(self.captures, MAX_CAPTURES);
    }
}
