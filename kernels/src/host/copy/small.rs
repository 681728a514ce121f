//! Copies a box that needs no tiles, with its dimensions in any order.

use super::Readable;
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
        // SAFETY: the site holds the box, and runs are read exactly.
        unsafe { simd.min(Simd::best()).run(Runs(self, Site::new(src, dst, Readable::up_to(src)))) }
    }

    /// Copies the box if register tiles or shuffles suit it, and gives whether they do.
    ///
    /// # Safety
    ///
    /// As for [`Shape::copy_runs`]. If there is a `src_end`, the source's gaps must be valid to read
    /// up to it.
    #[inline(never)]
    pub unsafe fn copy_permuted(
        &self,
        (src, src_end): (*const u8, Option<*const u8>),
        dst: *mut u8,
        simd: Simd,
    ) -> bool {
        let readable =
            src_end.map_or_else(|| Readable::elements(src, self.run, &self.dims), Readable::up_to);
        Mover::with(|mover| {
            let way = mover.set(self, simd.min(Simd::best()), readable);
            let suits = !matches!(way, Way::Runs | Way::Splats);
            if suits {
                // SAFETY: the site holds the box.
                unsafe { mover.run(Site::new(src, dst, readable)) };
            }
            suits
        })
    }
}
