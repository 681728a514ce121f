//! Moves the same box for each of many pairs of rows, a run at a time.

use restride_layout::Pair;

use super::runs::{ByPieces, move_run};
use super::shape::Offsets;
use crate::host::simd::{Task, Vector, prefetch};
use crate::host::{Rows, Simd};

/// So many rows ahead of the one that is copied, memory is asked for another.
const AHEAD: usize = 16;

/// Copies `pair` at each of `rows`. With `rows_first`, all rows take a run before any takes the next,
/// which suits rows that lie between one another's runs.
///
/// # Safety
///
/// Moved by each of `rows`, the pair must be as [`copy`](super::copy) needs it, or copy to itself.
pub unsafe fn copy_rows(
    pair: &Pair,
    rows: &[Rows],
    rows_first: bool,
    simd: Simd,
    (src, dst): (*const u8, *mut u8),
) {
    let (src, dst) =
        (src.wrapping_offset(pair.src_offset()), dst.wrapping_offset(pair.dst_offset()));
    // SAFETY: the caller's promise carries over.
    unsafe { simd.min(Simd::best()).run(EachRow { pair, rows, rows_first, src, dst }) }
}

struct EachRow<'a> {
    pair: &'a Pair,
    rows: &'a [Rows],
    rows_first: bool,
    src: *const u8,
    dst: *mut u8,
}

impl Task for EachRow<'_> {
    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        let run = self.pair.shared_run().0;
        // SAFETY: the caller's promise carries over.
        unsafe { self.by_pieces_of(run) }
    }
}

impl ByPieces for EachRow<'_> {
    #[inline(always)]
    unsafe fn in_pieces<const BYTES: usize, const COUNT: usize>(self) {
        let Self { pair, rows, rows_first, src, dst } = self;
        let (run, dims) = pair.shared_run();
        let move_one = |row: &Rows, (from, to): (isize, isize)| {
            let (from, to) =
                (src.wrapping_offset(row.src + from), dst.wrapping_offset(row.dst + to));
            if from != to {
                // SAFETY: both are runs of their rows.
                unsafe { move_run::<BYTES, COUNT>(from, to, run, |_| {}) }
            }
        };
        if rows_first && !dims.is_empty() {
            return Offsets::new(dims)
                .for_each(|offsets| rows.iter().for_each(|row| move_one(row, offsets)));
        }
        for (k, row) in rows.iter().enumerate() {
            if let Some(later) = rows.get(k + AHEAD) {
                prefetch(src.wrapping_offset(later.src));
                prefetch(dst.wrapping_offset(later.dst));
            }
            match dims {
                [] => move_one(row, (0, 0)),
                _ => Offsets::new(dims).for_each(|offsets| move_one(row, offsets)),
            }
        }
    }
}
