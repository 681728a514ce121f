//! Writes a line of converted numbers with non-temporal stores.

use super::passes::Line;
use crate::host::simd::{LANE, Task, Vector, prefetch};
use crate::host::{CACHE_LINE, Simd};

/// The bytes that are converted into L1 and then streamed out. So few that the processor converts the
/// next ones while these are still on their way.
const STAGED_BYTES: usize = 1024;
/// The source is fetched this many such pieces ahead.
const PIECES_AHEAD: usize = 8;

/// Has `convert` write `count` numbers of `src` to `dst`, where each has `size` bytes. It is given
/// the index of a first number, their count, and where to put them. A fence must follow.
///
/// # Safety
///
/// The CPU must have `simd`. `dst` must be valid to write, and so must a chunk at `staging`.
#[inline]
pub unsafe fn stream_line(
    [src, dst]: [Line; 2],
    (count, size): (usize, usize),
    (staging, simd): (*mut u8, Simd),
    mut convert: impl FnMut(usize, usize, Line),
) {
    if dst.pitch != size as isize || !dst.start.addr().is_multiple_of(size) {
        return convert(0, count, dst);
    }
    let head = count.min(dst.start.addr().wrapping_neg() % CACHE_LINE / size);
    let end = count - (count - head) % (CACHE_LINE / size);
    let per_line = (CACHE_LINE / src.pitch.unsigned_abs().max(1)).max(1);
    convert(0, head, dst);
    for first in (head..end).step_by(STAGED_BYTES / size) {
        let numbers = (end - first).min(STAGED_BYTES / size);
        let ahead = src.skip(first + PIECES_AHEAD * STAGED_BYTES / size);
        (0..numbers).step_by(per_line).for_each(|k| prefetch(ahead.skip(k).start));
        convert(first, numbers, Line { start: staging, ..dst });
        // SAFETY: those numbers are whole cache lines of the destination.
        unsafe {
            simd.run(WholeLines { from: staging, to: dst.skip(first).start, bytes: numbers * size })
        };
    }
    convert(end, count - end, dst.skip(end));
}

struct WholeLines {
    from: *const u8,
    to: *mut u8,
    bytes: usize,
}

impl Task for WholeLines {
    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        for at in (0..self.bytes).step_by(V::LANES * LANE) {
            // SAFETY: the caller answers for both sides, and for the destination's alignment.
            unsafe { V::load(self.from.add(at)).stream(self.to.add(at)) };
        }
    }
}
