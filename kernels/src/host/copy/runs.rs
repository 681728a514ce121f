//! Moves a box a run at a time. It serves any box.

use std::mem::MaybeUninit;

use restride_layout::Dim;

use super::shape::{Offsets, Shape, Site, split_inner};
use crate::host::CACHE_LINE;
use crate::host::simd::{LANE, Task, Vector, prefetch};

/// The shortest run that is left to the C library.
const LONG_RUN: usize = 128 << 10;

const UNROLLED: usize = 4;
/// What is stored at a time of a row that repeats one word.
const SPLAT_BYTES: usize = 2 * LANE;
/// Past this many lines of a row the processor fetches ahead by itself.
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
                33..64 => self.in_pieces::<32, 2>(),
                64 => self.in_pieces::<64, 1>(),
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
        // Rows may be short, so the dimension outside them has a plain loop too.
        let (row, others) = split_inner(dims);
        let (rows, outer) = split_inner(others);
        let is_splat = COUNT == 1 && is_splat(run, row);
        for offsets in Offsets::new(outer) {
            let mut site = site.moved(offsets);
            for _ in 0..rows.extent {
                // SAFETY: the site holds a row of the box.
                unsafe {
                    match is_splat {
                        true => splat::<BYTES>(site, row.extent),
                        false => move_row::<BYTES, COUNT>(site, run, row),
                    }
                }
                site = site.moved((rows.src, rows.dst));
            }
        }
    }
}

/// Moves the runs along one dimension, which the site must hold.
#[inline(always)]
unsafe fn move_row<const BYTES: usize, const COUNT: usize>(mut site: Site, run: usize, row: Dim) {
    let (ahead, mut left) = (site.ahead, row.extent);
    let fetches_each = ahead != 0 && row.src.unsigned_abs() > CACHE_LINE / 4;
    if ahead != 0 && !fetches_each {
        let (next, bytes) = (site.src.wrapping_offset(ahead), row.src * left as isize);
        let lines = (bytes.min(0)..=bytes.max(0)).step_by(CACHE_LINE);
        lines.take(FETCHED_LINES).for_each(|at| prefetch(next.wrapping_offset(at)));
    }
    // The loop's own instructions would take longer than a run of one piece does.
    while COUNT == 1 && left >= UNROLLED && !fetches_each {
        for k in 0..UNROLLED as isize {
            let Site { src, dst, .. } = site.moved((k * row.src, k * row.dst));
            // SAFETY: it is a run of the row.
            unsafe { move_run::<BYTES, COUNT>(src, dst, run, |_| {}) };
        }
        site = site.moved((UNROLLED as isize * row.src, UNROLLED as isize * row.dst));
        left -= UNROLLED;
    }
    let fetch_ahead = |piece: *const u8| {
        if fetches_each {
            prefetch(piece.wrapping_offset(ahead));
        }
    };
    for _ in 0..left {
        // SAFETY: it is a run of the row.
        unsafe { move_run::<BYTES, COUNT>(site.src, site.dst, run, fetch_ahead) };
        site = site.moved((row.src, row.dst));
    }
}

/// Whether a row is one word, repeated often enough to fill a piece.
#[inline(always)]
pub fn is_splat(run: usize, row: Dim) -> bool {
    let is_word = run.is_power_of_two() && run <= LANE;
    is_word && (row.src, row.dst) == (0, run as isize) && run * row.extent >= SPLAT_BYTES
}

/// Writes such a row. The last piece moves back to end with it.
#[inline(always)]
unsafe fn splat<const BYTES: usize>(site: Site, words: usize) {
    prefetch(site.src.wrapping_offset(site.ahead));
    // SAFETY: the caller answers for the word and the row.
    unsafe {
        let word = site.src.cast::<MaybeUninit<[u8; BYTES]>>().read();
        let fill = |at: usize| {
            let piece = site.dst.add(at).cast::<MaybeUninit<[u8; BYTES]>>();
            (0..SPLAT_BYTES / BYTES).for_each(|k| piece.add(k).write(word));
        };
        let last = words * BYTES - SPLAT_BYTES;
        fill(0);
        // Those between are aligned if the words are.
        let mut at = SPLAT_BYTES - site.dst.addr() % SPLAT_BYTES / BYTES * BYTES;
        while at < last {
            fill(at);
            at += SPLAT_BYTES;
        }
        fill(last);
    }
}
