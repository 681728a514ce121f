//! Gathers rows that are one run each, straight from the entries of an index.

use restride_layout::Dim;

use super::runs::{ByPieces, move_run};
use crate::host::simd::{Simd, Task, Vector};

/// Row `k` of the destination is the row of the source that entry `k` names.
#[derive(Clone, Copy)]
pub struct RunGather {
    /// The first of some adjacent entries, at any alignment.
    pub entries: *const u8,
    /// Whether they have 64 bits or else 32. They are read as unsigned.
    pub has_wide_entries: bool,
    /// The entries, and the bytes from one row to the next on each side.
    pub pairs: Dim,
    /// The rows of the source.
    pub rows: usize,
    /// The bytes of a row.
    pub run: usize,
    /// The first row of the source and that of the destination.
    pub ends: (*const u8, *mut u8),
}

impl RunGather {
    /// Gives false, and writes nothing, if an entry names no row.
    ///
    /// # Safety
    ///
    /// The entries and the source's rows must be valid to read, and the destination's to write. Those
    /// share no byte with the others.
    pub unsafe fn run_if_in_range(self, simd: Simd) -> bool {
        // SAFETY: the caller's promise carries over.
        unsafe {
            let largest = simd.vectorise_widely(
                #[inline(always)]
                || (0..self.pairs.extent).fold(0, |most, k| self.entry(k).max(most)),
            );
            let is_in_range = largest < self.rows as u64;
            if is_in_range {
                simd.min(Simd::best()).run(self);
            }
            is_in_range
        }
    }

    #[inline(always)]
    unsafe fn entry(&self, k: usize) -> u64 {
        // SAFETY: the caller asks for an entry that exists.
        unsafe {
            match self.has_wide_entries {
                true => self.entries.cast::<u64>().add(k).read_unaligned(),
                false => self.entries.cast::<u32>().add(k).read_unaligned().into(),
            }
        }
    }
}

impl Task for RunGather {
    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        // SAFETY: the caller's promise carries over.
        unsafe { self.by_pieces_of(self.run) }
    }
}

impl ByPieces for RunGather {
    #[inline(always)]
    unsafe fn in_pieces<const BYTES: usize, const COUNT: usize>(self) {
        let Self { pairs, rows, run, ends: (src, dst), .. } = self;
        for k in 0..pairs.extent {
            // SAFETY: both rows exist, even if a thread of Python has changed the entry since its check.
            unsafe {
                let row = self.entry(k).min(rows as u64 - 1) as isize;
                let (from, to) = (src.offset(row * pairs.src), dst.offset(k as isize * pairs.dst));
                move_run::<BYTES, COUNT>(from, to, run, |_| {});
            }
        }
    }
}
