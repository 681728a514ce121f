//! Moves a box a run at a time. It serves any box.

use std::mem::MaybeUninit;

use super::shape::{Offsets, Shape, Site, split_inner};
use crate::host::CACHE_LINE;
use crate::host::simd::{Task, Vector, prefetch};

/// The shortest run that is left to the C library.
pub const LONG_RUN: usize = 2048;

const UNROLLED: usize = 4;
/// Past so many lines of a row the processor fetches ahead by itself.
const FETCHED_LINES: usize = 16;

/// Work on runs of one length. A run is `COUNT` pieces of `BYTES`, or any number if that is 0.
pub trait ByPieces: Sized {
    unsafe fn in_pieces<const BYTES: usize, const COUNT: usize>(self);

    /// No run is shorter than its pieces.
    #[inline(always)]
    unsafe fn by_pieces_of(self, run: usize) {
        // SAFETY: the caller's promise carries over.
        unsafe {
            match run {
                1 => self.in_pieces::<1, 1>(),
                2 => self.in_pieces::<2, 1>(),
                3 => self.in_pieces::<2, 2>(),
                4 => self.in_pieces::<4, 1>(),
                5..8 => self.in_pieces::<4, 2>(),
                8 => self.in_pieces::<8, 1>(),
                9..16 => self.in_pieces::<8, 2>(),
                16 => self.in_pieces::<16, 1>(),
                17..=32 => self.in_pieces::<16, 2>(),
                33..=64 => self.in_pieces::<32, 2>(),
                65..=128 => self.in_pieces::<64, 2>(),
                _ => self.in_pieces::<64, 0>(),
            }
        }
    }
}

/// The last piece moves back to end with the run. `before` is given each piece's source.
#[inline(always)]
pub unsafe fn move_run<const BYTES: usize, const COUNT: usize>(
    src: *const u8,
    dst: *mut u8,
    run: usize,
    before: impl Fn(*const u8),
) {
    let last = if COUNT == 1 { 0 } else { run - BYTES };
    // SAFETY: each piece is inside the run, for which the caller answers.
    unsafe {
        let move_piece = |at: usize| {
            before(src.add(at));
            let piece = src.add(at).cast::<MaybeUninit<[u8; BYTES]>>().read();
            dst.add(at).cast::<MaybeUninit<[u8; BYTES]>>().write(piece);
        };
        match COUNT {
            0 if run >= LONG_RUN && !is_just_ahead(src, dst) => {
                dst.copy_from_nonoverlapping(src, run)
            }
            0 => {
                // Stores that straddle two lines take twice as long.
                move_piece(0);
                let mut at = BYTES - dst.addr() % BYTES;
                while at < last {
                    move_piece(at);
                    at += BYTES;
                }
            }
            2 => move_piece(0),
            _ => {}
        }
        move_piece(last);
    }
}

/// Whether the destination is less than a line past the source, modulo a page. Two allocations of one
/// size often are, and on Zen 3 the C library's copy then runs several times slower than a plain loop.
#[inline(always)]
fn is_just_ahead(src: *const u8, dst: *mut u8) -> bool {
    const PAGE: usize = 4096;
    (1..CACHE_LINE).contains(&(dst.addr().wrapping_sub(src.addr()) % PAGE))
}

pub struct Runs<'a>(pub &'a Shape, pub Site);

impl Task for Runs<'_> {
    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        let run = self.0.run;
        // SAFETY: the site holds the box.
        unsafe { self.by_pieces_of(run) }
    }
}

impl ByPieces for Runs<'_> {
    #[inline(always)]
    unsafe fn in_pieces<const BYTES: usize, const COUNT: usize>(self) {
        let Self(&Shape { run, ref dims }, site) = self;
        let (inner, outer) = split_inner(dims);
        let fetches = site.ahead != 0 && inner.src.unsigned_abs() >= CACHE_LINE / 4;
        let fetch_ahead = |piece: *const u8| {
            if fetches {
                prefetch(piece.wrapping_offset(site.ahead));
            }
        };
        for offsets in Offsets::new(outer) {
            let mut site = site.moved(offsets);
            let mut left = inner.extent;
            if site.ahead != 0 && !fetches {
                let (row, bytes) =
                    (site.src.wrapping_offset(site.ahead), inner.src * left as isize);
                let lines = (bytes.min(0)..=bytes.max(0)).step_by(CACHE_LINE);
                lines.take(FETCHED_LINES).for_each(|at| prefetch(row.wrapping_offset(at)));
            }
            // The loop's own instructions would take longer than a run of one piece does.
            while COUNT == 1 && left >= UNROLLED && !fetches {
                for k in 0..UNROLLED as isize {
                    let Site { src, dst, .. } = site.moved((k * inner.src, k * inner.dst));
                    // SAFETY: it is a run of the box.
                    unsafe { move_run::<BYTES, COUNT>(src, dst, run, |_| {}) };
                }
                site = site.moved((UNROLLED as isize * inner.src, UNROLLED as isize * inner.dst));
                left -= UNROLLED;
            }
            for _ in 0..left {
                // SAFETY: it is a run of the box.
                unsafe { move_run::<BYTES, COUNT>(site.src, site.dst, run, fetch_ahead) };
                site = site.moved((inner.src, inner.dst));
            }
        }
    }
}
