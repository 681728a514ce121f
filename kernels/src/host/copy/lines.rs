//! Writes rows as whole cache lines that bypass the caches, which saves reading them first.

use std::ptr::null_mut;

use restride_layout::Dim;

use super::fetch::{Fetch, Source};
use super::shape::{Offsets, Shape, Site};
use crate::host::CACHE_LINE;
use crate::host::simd::{LANE, Task, Vector, prefetch, unrolled};

/// A line that is written in part must be read, and holds up all later stores until it is there. So
/// it is fetched this many rows early.
const EDGES_AHEAD: usize = 8;
/// With no other source to fetch, a row fetches its own this far ahead. The processor's own
/// prefetching falls behind at the end of each page.
const BYTES_AHEAD: usize = 2048;
/// So many bytes are loaded before any is stored. A load waits for a recent store whose address has the
/// same low bits, and two allocations of one size often differ by only 16 in those.
const BURST: usize = 4 * CACHE_LINE;

/// Rows of `bytes` at each index of `dims`.
pub struct Lines<'a> {
    pub site: Site,
    pub bytes: usize,
    pub dims: &'a [Dim],
    /// This many bytes before each row were left unwritten if they share its first line. The
    /// source must then be writable, with a line of room before each row.
    pub held: usize,
    /// Whether to leave the bytes of each row's last line for the row that will continue it. That
    /// needs the same room.
    pub holds: bool,
    /// A line for each row, which ends with the bytes that are held.
    pub tails: *mut u8,
    /// A line of this is fetched for each that is written, so that memory works both ways at once.
    pub next: Option<Source>,
}

impl<'a> Lines<'a> {
    /// Rows of which nothing was held, or will be.
    pub fn whole(site: Site, Shape { run, dims }: &'a Shape, next: Option<Source>) -> Self {
        Self { site, bytes: *run, dims, held: 0, holds: false, tails: null_mut(), next }
    }
}

impl Task for Lines<'_> {
    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        let Self { site, bytes, dims, held, holds, mut tails, next } = self;
        let mut fetch = next.as_ref().map(Source::fetch);
        let mut later = Offsets::new(dims).skip(EDGES_AHEAD).map(|offsets| site.moved(offsets).dst);
        for offsets in Offsets::new(dims) {
            let Site { src, dst, .. } = site.moved(offsets);
            let back = held.min(dst.addr() % CACHE_LINE);
            // SAFETY: all accesses are to the row and to what was held before it.
            unsafe {
                if let Some(row) = later.next() {
                    for (edge, is_open) in [(row, held == 0), (row.wrapping_add(bytes), !holds)] {
                        if is_open && !edge.addr().is_multiple_of(CACHE_LINE) {
                            prefetch(edge);
                        }
                    }
                }
                if back > 0 {
                    src.sub(CACHE_LINE).cast_mut().copy_from_nonoverlapping(tails, CACHE_LINE);
                }
                let mut from = src.sub(back);
                let mut to = dst.sub(back);
                let mut left = bytes + back;
                let head = to.addr().wrapping_neg() % CACHE_LINE;
                if (1..=left).contains(&head) {
                    to.copy_from_nonoverlapping(from, head);
                    (from, to, left) = (from.add(head), to.add(head), left - head);
                }
                while left >= BURST {
                    stream::<V, BURST>(from, to, &mut fetch);
                    (from, to, left) = (from.add(BURST), to.add(BURST), left - BURST);
                }
                while left >= CACHE_LINE {
                    stream::<V, CACHE_LINE>(from, to, &mut fetch);
                    (from, to, left) =
                        (from.add(CACHE_LINE), to.add(CACHE_LINE), left - CACHE_LINE);
                }
                if left > 0 && holds {
                    tails.copy_from_nonoverlapping(src.add(bytes).sub(CACHE_LINE), CACHE_LINE);
                } else if left > 0 {
                    to.copy_from_nonoverlapping(from, left);
                }
                tails = tails.wrapping_add(CACHE_LINE);
            }
        }
    }
}

/// Moves whole lines, and fetches as many.
#[inline(always)]
unsafe fn stream<V: Vector, const BYTES: usize>(
    from: *const u8,
    to: *mut u8,
    fetch: &mut Option<Fetch<'_>>,
) {
    for line in (0..BYTES).step_by(CACHE_LINE) {
        match fetch {
            Some(fetch) => fetch.line(),
            None => prefetch(from.wrapping_add(line + BYTES_AHEAD)),
        }
    }
    // SAFETY: the caller answers for the bytes on both sides.
    unsafe {
        let mut vectors = [V::load(from); BURST / LANE];
        let place = |k: usize| k * V::LANES * LANE;
        unrolled!(k in 0..BYTES / LANE / V::LANES => vectors[k] = V::load(from.add(place(k))));
        unrolled!(k in 0..BYTES / LANE / V::LANES => vectors[k].stream(to.add(place(k))));
    }
}

/// Must follow a thread's last non-temporal store.
pub struct Fence;

impl Task for Fence {
    unsafe fn run<V: Vector>(self) {
        // SAFETY: the caller answers for the instruction set.
        unsafe { V::fence() }
    }
}
