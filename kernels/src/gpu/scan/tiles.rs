//! The twins of `sequence.cuh`, `prefix.cuh` and `lookback.cuh`: tiles, their shared memory and their
//! look-back.

use crate::hardware::{LINE, VECTOR, WARP};
use crate::kernel::Kernel;
use crate::launch::{Launch, Params};
use crate::twin::{Operands, Twin, twins, words};

/// The largest item, in bytes.
pub const MAX_ITEM: usize = 256;
/// The most bytes that a function can capture.
pub const MAX_CAPTURES: usize = 64;
/// The most warps of a block.
pub(crate) const MAX_WARPS: usize = 16;

twins! {
    /// The fields of a function.
    #[derive(Debug, Default, PartialEq, Eq, Hash)]
    pub struct Captures {
        /// Their bytes, and then zeros.
        words: [u64; MAX_CAPTURES / 8],
    }

    pub(crate) struct Pace {
        delay: u32,
        tiles_ahead: u32,
    }
}

impl Captures {
    /// There must be at most [`MAX_CAPTURES`] bytes.
    pub fn new(bytes: &[u8]) -> Self {
        Self { words: words(bytes) }
    }
}

/// The division of an input into tiles, of which a block takes one.
#[derive(Clone, Copy, Debug)]
pub struct Tiles {
    /// How many there are.
    pub count: usize,
    /// The threads of a block.
    pub threads: usize,
    /// The items of a thread.
    pub per_thread: usize,
    /// The entries that a block's list has room for.
    pub list_room: usize,
    /// Nanoseconds between two polls of a look-back.
    pub delay: usize,
    /// A block has the tile this many later brought into L2.
    pub ahead: usize,
}

/// What a kernel keeps in shared memory.
#[derive(Clone, Copy, Debug)]
pub struct Footprint {
    /// The size of an item of each input, or 0.
    pub items: [usize; 2],
    /// The size of an entry of its list, or 0.
    pub(crate) entry: usize,
    /// The bytes that do not grow with the tile.
    pub(crate) fixed: usize,
}

impl Footprint {
    /// The shared memory of a block, as `Arena::take_image` hands it out.
    pub fn shared_bytes(self, tiles: &Tiles) -> usize {
        let capacity = tiles.threads * tiles.per_thread;
        let shared_tiles =
            [(self.entry, tiles.list_room), (self.items[1], capacity), (self.items[0], capacity)];
        with_shared_tiles(self.fixed, shared_tiles)
    }
}

impl Tiles {
    pub(crate) fn pace(&self) -> Pace {
        Pace { delay: self.delay as u32, tiles_ahead: self.ahead as u32 }
    }

    /// The slots of a `Lookback` of values of this size.
    pub(crate) fn lookback(&self, value: usize) -> usize {
        lookback(self.count, WARP, tagged_bytes(value).next_multiple_of(LINE))
    }

    pub(crate) fn launch(
        &self,
        (kernel, footprint): (Kernel, Footprint),
        operands: impl Operands,
        own: &impl Twin,
        params: &mut Params,
    ) -> Launch {
        Launch {
            kernel,
            blocks: self.count,
            threads: self.threads,
            shared_bytes: footprint.shared_bytes(self),
            operands: operands.list(),
            params: params.push(own),
        }
    }
}

/// The bytes of the `Slots` of `tiles` tiles, which lie at this pitch.
pub(crate) fn lookback(tiles: usize, group_size: usize, pitch: usize) -> usize {
    let slots = if tiles == 1 { 0 } else { tiles + tiles / group_size };
    slots.saturating_mul(pitch)
}

/// What a value of this size takes in a slot, where each of its words has a tag.
pub(crate) fn tagged_bytes(value: usize) -> usize {
    8 * value.div_ceil(4)
}

/// What an `Arena` hands out for these sizes.
pub(crate) fn arena<const N: usize>(sizes: [usize; N]) -> usize {
    sizes.into_iter().map(|bytes| bytes.next_multiple_of(VECTOR)).sum()
}

/// The shared memory of a `BlockScan` of values of this size.
pub(crate) fn block_scan_bytes(value: usize) -> usize {
    MAX_WARPS * fold_bytes(value)
}

/// What the `Fold` of a value of this size takes in shared memory.
pub(crate) fn fold_bytes(value: usize) -> usize {
    value.next_multiple_of(4) + 4
}

/// The bytes of an `Arena` that has handed out `fixed`, and then shared tiles of `(item, count)`. It
/// skips those whose item is 0.
pub(crate) fn with_shared_tiles<const N: usize>(
    fixed: usize,
    shared_tiles: [(usize, usize); N],
) -> usize {
    shared_tiles.into_iter().filter(|&(item, _)| item > 0).fold(fixed, |start, (item, count)| {
        (start + VECTOR + 2 * item).next_multiple_of(LINE) + arena([item * count + VECTOR])
    })
}
