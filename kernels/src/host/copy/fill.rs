//! Writes a pattern to the runs of a box.

use super::shape::{Offsets, Shape, split_inner};
use crate::host::CACHE_LINE;
use crate::host::simd::{LANE, Task, Vector};

/// The shortest run that is left to the C library.
const MEMSET_RUN: usize = 2048;

/// The byte at address `a` becomes that at place `a % 8` of the pattern.
pub struct Fill<'a> {
    pub shape: &'a Shape,
    pub dst: *mut u8,
    pub pattern: [u8; 8],
    /// Whether whole lines bypass the caches.
    pub streams: bool,
}

impl Task for Fill<'_> {
    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        // SAFETY: the destination holds the box, and no run is shorter than its pieces.
        unsafe {
            match self.shape.run {
                1 => self.in_pieces::<V, 1>(),
                2..4 => self.in_pieces::<V, 2>(),
                4..8 => self.in_pieces::<V, 4>(),
                8..16 => self.in_pieces::<V, 8>(),
                16..CACHE_LINE => self.in_pieces::<V, 16>(),
                _ => self.in_pieces::<V, CACHE_LINE>(),
            }
        }
    }
}

impl Fill<'_> {
    /// A run is a piece at each of its ends, and aligned ones between those.
    #[inline(always)]
    unsafe fn in_pieces<V: Vector, const BYTES: usize>(self) {
        let Self { shape: &Shape { run, ref dims }, dst, pattern, streams } = self;
        let repeated: [u8; CACHE_LINE + 8] = std::array::from_fn(|k| pattern[k % 8]);
        let piece_for = |at: *mut u8| -> [u8; BYTES] {
            *repeated[at.addr() % 8..].first_chunk().expect("a piece is at most a line")
        };
        let is_memset = !streams && run >= MEMSET_RUN && pattern == [pattern[0]; 8];
        let (inner, outer) = split_inner(dims);
        for (_, offset) in Offsets::new(outer) {
            for k in 0..inner.extent as isize {
                // SAFETY: each piece is inside a run of the box.
                unsafe {
                    let first = dst.offset(offset + k * inner.dst);
                    if is_memset {
                        first.write_bytes(pattern[0], run);
                        continue;
                    }
                    let (last, mut at) =
                        (first.add(run - BYTES), first.add(BYTES - first.addr() % BYTES));
                    first.cast::<[u8; BYTES]>().write(piece_for(first));
                    let aligned = piece_for(at);
                    // A run of pieces under 8 bytes has at most one between its ends.
                    while at < last {
                        if BYTES == CACHE_LINE && streams {
                            for k in (0..BYTES).step_by(V::LANES * LANE) {
                                V::load(aligned.as_ptr().add(k)).stream(at.add(k));
                            }
                        } else {
                            at.cast::<[u8; BYTES]>().write(aligned);
                        }
                        at = at.add(BYTES);
                    }
                    last.cast::<[u8; BYTES]>().write(piece_for(last));
                }
            }
        }
    }
}
