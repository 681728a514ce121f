//! Moves the elements of a layout by a constant, as `memmove` does for bytes.

use std::ptr::with_exposed_provenance_mut;

use restride_layout::{Dim, PerDim};

use super::column::{Width, with_width};
use super::copy::shape::{Offsets, split_inner};
use crate::operand::{Addresses, ReadSlot, WriteSlot};

/// Runs, of which none is overwritten before it is read if they go in the order of `dims`.
#[derive(Clone, Debug)]
pub struct Shift {
    /// Where the first run is.
    pub src: ReadSlot,
    /// Where it goes.
    pub dst: WriteSlot,
    /// The bytes of a run. It may overlap its own destination.
    pub run: usize,
    /// The way to the others, innermost first.
    pub dims: PerDim<Dim>,
}

/// # Safety
///
/// The runs must lie at these addresses of the host, and be used by nothing else.
pub unsafe fn shift(work: &Shift, at: &Addresses<'_>) {
    let [src, dst] =
        [at.of(work.src), at.of(work.dst)].map(|it| with_exposed_provenance_mut::<u8>(it as usize));
    let (inner, outer) = split_inner(&work.dims);
    with_width!(work.run, width => for (from, to) in Offsets::new(outer) {
        for k in 0..inner.extent as isize {
            let (from, to) = (from + k * inner.src, to + k * inner.dst);
            // SAFETY: the caller answers for the run, and a width allows it to overlap itself.
            unsafe { width.store(dst.wrapping_offset(to), width.load(src.wrapping_offset(from))) };
        }
    });
}
