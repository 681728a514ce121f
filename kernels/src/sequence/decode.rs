//! The parameters of `decode.cuh`.

use super::{Tiling, Tuning, arena, block_scan_bytes};
use crate::{Column, Job, Kernel, Launch, Scratch};

/// A run-length decoding.
#[derive(Clone, Copy, Debug)]
pub struct Decode {
    /// The key of each run.
    pub keys: Column,
    /// The length of each run.
    pub lengths: Column,
    /// The items.
    pub output: Column,
    /// The count.
    pub count: Column,
}

impl Decode {
    /// Writes the two launches.
    pub fn plan(&self, tuning: Tuning, job: &mut Job) {
        let Self { keys, lengths, output, count } = *self;
        let tiling =
            Tiling::new(lengths.len, [8, 0], arena([8, block_scan_bytes(8)]), (0, 0), tuning);
        let Tiling { blocks, threads, per_thread, shared_bytes, tiles_ahead, .. } = tiling;
        let ends_offset = tiling.chain(8).bytes();
        job.scratch = Scratch::Plain {
            zeroed: ends_offset,
            bytes: ends_offset.saturating_add(lengths.len.saturating_mul(8)),
        };
        job.buffers = [keys.origin, lengths.origin, output.origin, 0, count.origin, 0];

        let kernel = Kernel::RunEnds { length: lengths.item as u8, per_thread: per_thread as u8 };
        let params = job.push(Launch { kernel, blocks, threads, shared_bytes });
        params.extents([lengths]);
        params.wide([ends_offset]);
        params.narrow(tuning.delay, tiles_ahead);

        // Enough items that the search for a block's first run is a small part of its work.
        let kernel = Kernel::Expand { key: keys.item as u16 };
        let per_block = 32 * tuning.threads;
        let blocks = output.len.div_ceil(per_block).max(1);
        let params = job.push(Launch { kernel, blocks, threads: tuning.threads, shared_bytes: 0 });
        params.extents([keys, output]);
        params.wide([ends_offset, per_block]);
    }
}
