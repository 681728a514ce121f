//! The kernels over one-dimensional views: select, scan and run-length coding.

mod compact;
mod decode;
mod scan;

pub use compact::{Compact, Emitter, Marker};
pub use decode::Decode;
pub use scan::{Scan, Start};

use crate::{Kernel, LINE, Launch, MAX_SHARED, Scratch, VECTOR, WARP, alignment};

/// The largest item, in bytes.
pub const MAX_ITEM: usize = 256;
/// The most bytes that a function can capture.
pub const MAX_CAPTURES: usize = 64;
/// The most warps of a block.
pub(crate) const MAX_WARPS: usize = 16;

/// CUDA source that defines a type named `Function`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    /// The source.
    pub source: &'static str,
    /// The size of the items that it takes.
    pub item: u16,
    /// The size of its fields.
    pub captures: u8,
}

impl Function {
    /// The source in a namespace of its own, with its type under `name`.
    pub(crate) fn declare(&self, name: &str) -> String {
        let Self { source, item, captures } = self;
        format!(
            "namespace of{name} {{\n#line 1 \"Function\"\n{source}\n}}\n\
             using {name} = Checked<of{name}::Function, {item}, {captures}>::Type;\n"
        )
    }
}

/// What a policy asks of a tile.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// The most threads of a block.
    pub threads: usize,
    /// The most bytes of input that a thread takes, unless one item is more.
    pub thread_bytes: usize,
    /// The bytes under which an input is short, and the most that a thread then takes.
    pub short: (usize, usize),
    /// The most items that a thread takes.
    pub thread_items: usize,
    /// The part of a tile, in percent, for whose places a list has room.
    pub list_percent: usize,
    /// Nanoseconds between two polls of a look-back.
    pub delay: usize,
    /// How far ahead the input is brought into L2, in bytes.
    pub ahead: usize,
}

/// The division of an input into tiles.
#[derive(Clone, Copy)]
struct Tiling {
    blocks: usize,
    threads: usize,
    per_thread: usize,
    shared_bytes: usize,
    tiles_ahead: usize,
    list_room: usize,
}

impl Tiling {
    /// `items` has the size of an item of each input, or 0. Besides their images a block needs
    /// `fixed` bytes of shared memory, and a list with `entry` bytes for `percent` of the items.
    fn new(
        len: usize,
        items: [usize; 2],
        fixed: usize,
        (entry, percent): (usize, usize),
        tuning: Tuning,
    ) -> Self {
        let bytes = items[0] + items[1];
        let short = if len < tuning.short.0 / bytes { tuning.short.1 } else { usize::MAX };
        // A mask of 128 bits must hold a thread's items from any bit of a byte.
        let most = (tuning.thread_bytes.min(short) / bytes).min(tuning.thread_items).clamp(1, 120);
        // So many of the wider items fill whole vectors, and a thread takes an odd number of those.
        let unit = VECTOR / alignment(items[0].max(items[1]) as isize, VECTOR);
        let per_thread = if most < unit { most } else { ((most / unit - 1) | 1) * unit };

        let list_room = |threads: usize| (threads * per_thread * percent / 100).max(1);
        let shared_bytes = |threads: usize| {
            let image = |start: usize, (item, count): (usize, usize)| {
                (start + VECTOR + 2 * item).next_multiple_of(LINE) + arena([item * count + VECTOR])
            };
            let images = [
                (entry, list_room(threads)),
                (items[1], threads * per_thread),
                (items[0], threads * per_thread),
            ];
            images.into_iter().filter(|&(item, _)| item > 0).fold(fixed, image)
        };
        let mut threads = tuning.threads;
        while threads > WARP && shared_bytes(threads) > MAX_SHARED {
            threads -= WARP;
        }
        let blocks = len.div_ceil(threads * per_thread).max(1);
        let tiles_ahead = tuning.ahead / (threads * per_thread * bytes);
        Self {
            blocks,
            threads,
            per_thread,
            shared_bytes: shared_bytes(threads),
            tiles_ahead,
            list_room: list_room(threads),
        }
    }

    fn launch(&self, kernel: Kernel) -> Launch {
        Launch {
            kernel,
            blocks: self.blocks,
            threads: self.threads,
            shared_bytes: self.shared_bytes,
        }
    }

    /// The slots of a `Chain` of values of this size.
    fn chain(&self, value: usize) -> Scratch {
        let slots = if self.blocks == 1 { 0 } else { self.blocks + self.blocks / WARP };
        let bytes = slots.saturating_mul((8 * value.div_ceil(4)).next_multiple_of(LINE));
        Scratch::Tagged(bytes)
    }
}

/// What an `Arena` hands out for these sizes.
pub(crate) fn arena<const N: usize>(sizes: [usize; N]) -> usize {
    sizes.into_iter().map(|bytes| bytes.next_multiple_of(VECTOR)).sum()
}

/// The shared memory of a `BlockScan` of values of this size.
pub(crate) fn block_scan_bytes(value: usize) -> usize {
    MAX_WARPS * (value.next_multiple_of(4) + 4)
}
