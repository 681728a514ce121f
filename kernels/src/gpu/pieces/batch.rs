//! The twins of `batch.cuh`.

use crate::gpu::core::index::Extent;
use crate::gpu::scan::tiles::{arena, block_scan_bytes};
use crate::hardware::VECTOR;
use crate::kernel::Kernel;
use crate::launch::{Launch, Params};
use crate::operand::{Column, ReadSlot, WriteSlot};
use crate::scratch::Scratch;
use crate::twin::{Operands, operands, twins};

const THREADS: usize = 256;
/// The most descriptors that a thread reads.
const PER_THREAD: usize = 4;
/// The most descriptors of a tile.
pub const MAX_TILE: usize = THREADS * PER_THREAD;
/// The sizes of the `WorkQueue`, of one of its entries, and of a `TileStats`.
const WORK_QUEUE: usize = 256;
const ENTRY: usize = 16;
const TILE_STATS: usize = 24;

/// A copy of many buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Batch {
    /// Where each starts in the source.
    pub src_offsets: Column<ReadSlot>,
    /// As many of the same size, for the destination.
    pub dst_offsets: Column<ReadSlot>,
    /// As many lengths.
    pub lengths: Column<ReadSlot>,
    /// Without bounds, offsets are addresses and lengths count bytes.
    pub bounds: Option<Bounds>,
}

/// What a batch's buffers must lie in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bounds {
    /// Dense.
    pub src: Column<ReadSlot>,
    /// Dense, and of the same items.
    pub dst: Column<WriteSlot>,
    /// Where the buffers that do not are counted. Without it a GPU fails an assertion on one, and the
    /// host must have checked them before.
    pub skipped: Option<WriteSlot>,
}

impl Bounds {
    /// All of memory, as bytes.
    pub(crate) fn anywhere() -> Self {
        fn bytes<Origin: Default>() -> Column<Origin> {
            Column { origin: Origin::default(), len: usize::MAX, stride: 1, item: 1 }
        }
        Self { src: bytes(), dst: bytes(), skipped: None }
    }
}

/// How blocks share a batch.
#[derive(Clone, Copy, Debug)]
pub struct Sharing {
    /// The descriptors of a tile: a power of two up to [`MAX_TILE`].
    pub tile_size: usize,
    /// The blocks that share the heavy tiles.
    pub helpers: usize,
    /// The bytes above which a tile is heavy.
    pub heavy: usize,
    /// The bytes of a heavy tile that a helper takes at a time; whole sectors.
    pub piece: usize,
    /// The vectors that a thread has in flight.
    pub vectors_per_thread: usize,
    /// The mean length up to which scattered buffers go by 4-byte words.
    pub word_mean: usize,
    /// The same for bytes.
    pub byte_mean: usize,
}

operands! {
    pub(crate) struct BatchOperands {
        src: ReadSlot,
        dst: WriteSlot,
        src_offsets: ReadSlot,
        dst_offsets: ReadSlot,
        lengths: ReadSlot,
        skipped: WriteSlot,
        scratch: WriteSlot,
    }
}

twins! {
    pub(crate) struct BatchParams {
        src_offsets: Extent,
        dst_offsets: Extent,
        lengths: Extent,
        src_length: u64,
        dst_length: u64,
        element: u64,
        tiles: u32,
        tile_size: u32,
        heavy: u32,
        piece: u32,
        word_mean: u32,
        byte_mean: u32,
    }
}

impl Batch {
    /// The launch, which allocates what it needs of `scratch`.
    pub fn launch(&self, sharing: &Sharing, params: &mut Params, scratch: &mut Scratch) -> Launch {
        let Self { src_offsets, dst_offsets, lengths, bounds } = *self;
        let Bounds { src, dst, skipped } = bounds.unwrap_or_else(Bounds::anywhere);
        let tile_size = sharing.tile_size;
        let tiles = lengths.len.div_ceil(tile_size);
        let operands = BatchOperands {
            src: src.origin,
            dst: dst.origin,
            src_offsets: src_offsets.origin,
            dst_offsets: dst_offsets.origin,
            lengths: lengths.origin,
            skipped: skipped.unwrap_or_default(),
            scratch: scratch.alloc_zeroed(WORK_QUEUE + ENTRY * tiles),
        };
        let track = [4 * tile_size, 4 * tile_size, VECTOR * tile_size];
        Launch {
            kernel: Kernel::Batch {
                offset: src_offsets.item as u8,
                length: lengths.item as u8,
                checked: bounds.is_some(),
                per_thread: if tile_size > THREADS { PER_THREAD as u8 } else { 1 },
                vectors_per_thread: sharing.vectors_per_thread as u8,
            },
            blocks: tiles + sharing.helpers,
            threads: THREADS,
            shared_bytes: arena([8, block_scan_bytes(TILE_STATS)]) + arena(track),
            operands: operands.list(),
            params: params.push(&BatchParams {
                src_offsets: src_offsets.into(),
                dst_offsets: dst_offsets.into(),
                lengths: lengths.into(),
                src_length: src.len as u64,
                dst_length: dst.len as u64,
                element: src.item as u64,
                tiles: tiles as u32,
                tile_size: tile_size as u32,
                heavy: sharing.heavy as u32,
                piece: sharing.piece as u32,
                word_mean: sharing.word_mean as u32,
                byte_mean: sharing.byte_mean as u32,
            }),
        }
    }
}
