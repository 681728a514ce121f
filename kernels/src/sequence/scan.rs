//! The parameters of `scan.cuh`.

use super::{Function, MAX_CAPTURES, Tiling, Tuning, arena, block_scan_bytes};
use crate::{Column, Job, Kernel};

/// How each segment starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Start {
    /// With its first item.
    Inclusive,
    /// With the initial value and its first item.
    InclusiveFrom,
    /// With the initial value.
    Exclusive,
}

/// A scan. Each function comes with its fields.
#[derive(Clone, Copy, Debug)]
pub struct Scan<'a> {
    /// The operator.
    pub operator: (Function, &'a [u8]),
    /// The keys and their equality, if there are segments.
    pub keys: Option<(Column, Function, &'a [u8])>,
    /// How each segment starts, and the initial value.
    pub start: (Start, &'a [u8]),
    /// The input.
    pub values: Column,
    /// As many items.
    pub output: Column,
}

impl Scan<'_> {
    /// Writes the launch.
    pub fn plan(&self, tuning: Tuning, job: &mut Job) {
        let Self {
            operator: (operator, captures), start: (start, initial), values, output, ..
        } = *self;
        if values.len == 0 {
            return;
        }
        let keys = self.keys.map_or(Column::default(), |keys| keys.0);
        let fixed = arena([values.item, block_scan_bytes(values.item)]);
        let tiling = Tiling::new(values.len, [keys.item, values.item], fixed, (0, 0), tuning);
        let Tiling { per_thread, tiles_ahead, .. } = tiling;

        job.scratch = tiling.chain(values.item);
        job.buffers = [keys.origin, values.origin, output.origin, 0, 0, 0];
        let equality = self.keys.map(|keys| keys.1);
        let kernel = Kernel::Scan { operator, equality, start, per_thread: per_thread as u8 };
        let params = job.push(tiling.launch(kernel));
        params.extents([keys, values, output]);
        params.narrow(tuning.delay, tiles_ahead);
        params.raw(captures, MAX_CAPTURES);
        params.raw(self.keys.map_or(&[], |keys| keys.2), MAX_CAPTURES);
        params.raw(initial, values.item);
    }
}
