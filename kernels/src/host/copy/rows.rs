//! Moves the same box for each of many pairs of rows, a run at a time.

use restride_layout::Pair;

use super::runs::{ByPieces, move_run};
use super::shape::Offsets;
use crate::host::simd::{Task, Vector, prefetch};
use crate::host::{RowOffsets, Simd};

/// This many rows ahead of the one that is copied, memory is asked for another.
const AHEAD: usize = 16;

/// How [`copy_rows`] goes through its rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RowOrder {
    /// Whether all rows take a run before any takes the next, which suits rows that lie between one
    /// another's runs.
    pub rows_first: bool,
    /// Whether rows are fetched ahead, which only costs time if the caches hold them.
    pub prefetches: bool,
}

/// Copies `pair` at each of `rows`.
///
/// # Safety
///
/// Moved by each of `rows`, the pair must be as [`copy`](super::copy) needs it, or copy to itself.
pub unsafe fn copy_rows(
    pair: &Pair,
    rows: &RowOffsets,
    order: RowOrder,
    simd: Simd,
    (src, dst): (*const u8, *mut u8),
) {
    let (src, dst) =
        (src.wrapping_offset(pair.src_offset()), dst.wrapping_offset(pair.dst_offset()));
    // SAFETY: the caller's promise carries over.
    unsafe { simd.min(Simd::best()).run(EachRow { pair, rows, order, src, dst }) }
}

struct EachRow<'a> {
    pair: &'a Pair,
    rows: &'a RowOffsets,
    order: RowOrder,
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
        let Self { pair, rows, order: RowOrder { rows_first, prefetches }, src, dst } = self;
        let ((run, dims), [from, to]) = (pair.shared_run(), rows.sides());
        let move_one = |from: isize, to: isize| {
            let (from, to) = (src.wrapping_offset(from), dst.wrapping_offset(to));
            if from != to {
                // SAFETY: both are runs of their rows.
                unsafe { move_run::<BYTES, COUNT>(from, to, run, |_| {}) }
            }
        };
        let pairs = || from.iter().zip(to).map(|(&from, &to)| (from, to));
        let fetch_after = |k: usize| {
            if prefetches && let Some((&from, &to)) = from.get(k + AHEAD).zip(to.get(k + AHEAD)) {
                prefetch(src.wrapping_offset(from));
                prefetch(dst.wrapping_offset(to));
            }
        };
        if dims.is_empty() {
            for (k, (from, to)) in pairs().enumerate() {
                fetch_after(k);
                move_one(from, to);
            }
        } else if rows_first {
            for run in Offsets::new(dims) {
                pairs().for_each(|(from, to)| move_one(from + run.0, to + run.1));
            }
        } else {
            for (k, (from, to)) in pairs().enumerate() {
                fetch_after(k);
                Offsets::new(dims).for_each(|run| move_one(from + run.0, to + run.1));
            }
        }
    }
}
