//! Moves a matrix whose source has gaps between its words, such as every other column.
//!
//! Registers transpose only words that lie side by side. So a first pass closes the gaps, reading the
//! source in its own order, and the matrix is taken from the block that this leaves.

use restride_layout::{Dim, PerDim};

use super::Readable;
use super::matrix::Matrix;
use super::runs::Runs;
use super::shape::{Shape, Site};
use crate::host::simd::LANE;
use crate::host::{CACHE_LINE, Simd};

#[derive(Default)]
pub struct Stepped {
    /// From the source into the block.
    closing: Option<Shape>,
    matrix: Matrix,
    block: Vec<u8>,
}

impl Stepped {
    /// Gives whether the box is such a matrix, and has several words in each line of the source.
    pub fn set(&mut self, shape: &Shape) -> bool {
        let step = |k: usize| shape.dims[k].src.unsigned_abs();
        let mut order: PerDim<_> = (0..shape.dims.len()).filter(|&k| step(k) > 0).collect();
        order.sort_unstable_by_key(|&k| step(k));
        if !order
            .first()
            .is_some_and(|&k| k > 0 && (shape.run + 1..CACHE_LINE / 2).contains(&step(k)))
        {
            return false;
        }
        let (mut closed, mut closing, mut bytes) = (shape.clone(), PerDim::new(), shape.run);
        for k in order {
            closing.push(Dim { dst: bytes as isize, ..shape.dims[k] });
            closed.dims[k].src = bytes as isize;
            bytes *= shape.dims[k].extent;
        }
        if !matches!(self.matrix.set(&closed), Some(LANE..)) {
            return false;
        }
        self.closing = Some(Shape::new(shape.run, closing.into_iter()));
        self.block.resize(self.block.len().max(bytes), 0);
        true
    }

    /// # Safety
    ///
    /// The site must hold a box of the shape that was set, and the CPU must have these instructions.
    pub unsafe fn run(&mut self, site: Site, simd: Simd) {
        let (closing, block) =
            (self.closing.as_ref().expect("it was set"), self.block.as_mut_ptr_range());
        let closed =
            Site { src: block.start, readable: Readable::up_to(block.end), ahead: 0, ..site };
        // SAFETY: the caller's promise carries over, and the block has room for the box.
        unsafe {
            simd.run(Runs(closing, site.staged_at(block.start)));
            simd.run((&mut self.matrix, closed));
        }
    }
}
