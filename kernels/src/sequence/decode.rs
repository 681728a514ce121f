//! The parameters of `decode.cuh`.

use super::{Tiling, Tuning, arena, block_scan_bytes};
use crate::{Column, Job, Kernel, Launch, Scratch, VECTOR};

/// The size of a `Milestone`.
const MILESTONE_BYTES: usize = 32;
/// The most items of a block, whose list of runs counts them in 16 bits.
const MOST_ITEMS: usize = 1 << 15;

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
    /// Writes the two launches. A block of the second writes up to `block_bytes`.
    pub fn plan(&self, survey: Tuning, expansion: Tuning, block_bytes: usize, job: &mut Job) {
        let Self { keys, lengths, output, count } = *self;
        let (runs, length) = (lengths.len, lengths.item as u8);
        let first = Tiling::new(runs, [8, 0], arena([8, block_scan_bytes(8)]), (0, 0), survey);
        let items = [keys.item, lengths.item];
        let second = Tiling::new(runs, items, arena([block_scan_bytes(4)]), (4, 100), expansion);

        let log_spacing = (block_bytes / keys.item).clamp(1, MOST_ITEMS).ilog2() as usize;
        // A tile must hold the runs between two milestones, and the few that align its loads.
        let toll = usize::div_ceil(1 << log_spacing, second.threads * second.per_thread - VECTOR);
        let steps = output.len.saturating_add(runs.saturating_mul(toll));
        let blocks = steps.div_ceil(1 << log_spacing).max(1);
        let (milestones, milestones_offset) = (blocks.saturating_add(1), first.chain(8).bytes());
        job.scratch = Scratch::Plain {
            zeroed: milestones_offset,
            bytes: milestones_offset.saturating_add(milestones.saturating_mul(MILESTONE_BYTES)),
        };
        job.buffers = [keys.origin, lengths.origin, output.origin, 0, count.origin, 0];

        let params =
            job.push(first.launch(Kernel::Survey { length, per_thread: first.per_thread as u8 }));
        params.extents([lengths]);
        params.wide([milestones_offset, milestones, toll, log_spacing]);
        params.narrow(survey.delay, first.tiles_ahead);

        let kernel =
            Kernel::Expand { key: keys.item as u16, length, per_thread: second.per_thread as u8 };
        let params = job.push(Launch { blocks, ..second.launch(kernel) });
        params.extents([keys, lengths, output]);
        params.wide([milestones_offset]);
    }
}
