//! The parameters of `batch.cuh`.

use crate::sequence::{arena, block_scan_bytes};
use crate::{Column, Job, Kernel, Launch, Scratch, VECTOR};

const THREADS: usize = 256;
/// The most descriptors that a thread reads.
const PER_THREAD: usize = 4;
/// In a tile of so few descriptors, a search is short and registers are better spent on loads.
const FEW: usize = 8;
/// The size of the `Board`, and of a `Census`.
const BOARD: usize = 256;
const CENSUS: usize = 24;

/// A copy of many buffers.
#[derive(Clone, Copy, Debug)]
pub struct Batch {
    /// The source offsets, the destination offsets and the lengths.
    pub descriptors: [Column; 3],
    /// The source, the destination and the skipped count. Without them offsets are
    /// addresses.
    pub bounds: Option<(Column, Column, Column)>,
}

/// What a policy asks of a batched copy.
#[derive(Clone, Copy, Debug)]
pub struct BatchTuning {
    /// The tiles to aim for, if there are so many descriptors.
    pub tiles: usize,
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

impl Batch {
    /// Writes the launch.
    pub fn plan(&self, tuning: BatchTuning, job: &mut Job) {
        let [src_offsets, dst_offsets, lengths] = self.descriptors;
        let anywhere = Column { item: 1, ..Column::default() };
        let (src, dst, skipped) = self.bounds.unwrap_or((anywhere, anywhere, anywhere));
        let tile_size =
            (lengths.len / tuning.tiles).clamp(1, THREADS * PER_THREAD).next_power_of_two();
        let tiles = lengths.len.div_ceil(tile_size);

        // Tiles too few to fill the GPU leave it the helpers' work sooner.
        let heavy =
            if tiles < tuning.helpers { tuning.heavy.min(tuning.piece) } else { tuning.heavy };
        let vectors = tuning.vectors_per_thread * if tile_size <= FEW { 2 } else { 1 };

        job.scratch = Scratch::Plain { zeroed: BOARD, bytes: BOARD + 16 * tiles };
        job.buffers = [
            src.origin,
            dst.origin,
            src_offsets.origin,
            dst_offsets.origin,
            lengths.origin,
            skipped.origin,
        ];
        let params = job.push(Launch {
            kernel: Kernel::Batch {
                offset: src_offsets.item as u8,
                length: lengths.item as u8,
                checked: self.bounds.is_some(),
                per_thread: if tile_size > THREADS { PER_THREAD as u8 } else { 1 },
                vectors_per_thread: vectors as u8,
            },
            blocks: tiles + tuning.helpers,
            threads: THREADS,
            shared_bytes: arena([
                8,
                block_scan_bytes(CENSUS),
                4 * tile_size,
                4 * tile_size,
                VECTOR * tile_size,
            ]),
        });
        params.extents(self.descriptors);
        params.wide([src.len, dst.len, src.item]);
        params.narrow(tiles, tile_size);
        params.narrow(heavy, tuning.piece);
        params.narrow(tuning.word_mean, tuning.byte_mean);
    }
}
