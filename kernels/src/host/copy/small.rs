//! Copies a box that needs no tiles, with its dimensions in any order.

use super::mover::{Mover, Way};
use super::runs::Runs;
use super::shape::{Shape, Site};
use crate::host::Simd;

impl Shape {
    /// Copies the box a run at a time.
    ///
    /// # Safety
    ///
    /// Its bytes must be valid to read from `src` and to write from `dst`, and none on both sides.
    #[inline]
    pub unsafe fn copy_runs(&self, src: *const u8, dst: *mut u8, simd: Simd) {
        // SAFETY: the site holds the box, and runs need no loose loads.
        unsafe { simd.min(Simd::best()).run(Runs(self, Site::new(src, dst, src))) }
    }

    /// Copies the box if register tiles or shuffles suit it, and gives whether they do.
    ///
    /// # Safety
    ///
    /// As for [`Shape::copy_runs`]. The source must lie in one allocation that reaches `src_end`.
    #[inline(never)]
    pub unsafe fn copy_permuted(
        &self,
        [src, src_end]: [*const u8; 2],
        dst: *mut u8,
        simd: Simd,
    ) -> bool {
        Mover::with(|mover| {
            let suits = mover.set(self, simd.min(Simd::best())) != Way::Runs;
            if suits {
                // SAFETY: the site holds the box.
                unsafe { mover.run(Site::new(src, dst, src_end)) };
            }
            suits
        })
    }
}
