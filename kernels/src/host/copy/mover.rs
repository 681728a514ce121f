//! The ways to move a box, behind one type.

use std::cell::RefCell;

use super::Readable;
use super::matrix::Matrix;
use super::runs::{Runs, is_splat};
use super::shape::{Shape, Site, split_inner};
use super::shuffle::Shuffle;
use super::stepped::Stepped;
use crate::host::Simd;
use crate::host::convert::Workspace;
use crate::host::simd::LANE;

/// A row of so few runs takes less time than its loop's start.
const SHORT_ROW: usize = 4;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Way {
    #[default]
    Runs,
    /// By runs too, but always in the destination's order, since each row repeats one word.
    Splats,
    Matrix,
    Shuffle,
    Stepped,
}

/// Keeps the tables of the last shape that it moved. Only tiles at the edges have other shapes.
///
/// All that is large in it lies on the heap, since a thread's stack may be small.
#[derive(Default)]
pub struct Mover {
    /// The shape, the instruction set, and the largest stride whose gaps may be read.
    ready_for: Option<(Shape, Simd, usize)>,
    way: Way,
    matrix: Matrix,
    shuffle: Shuffle,
    stepped: Stepped,
    /// Holds a tile between its permutation and its conversion.
    pub block: Vec<u8>,
    /// Holds it after its conversion, if its rows are short.
    pub converted: Vec<u8>,
    /// It is made for the thread's first conversion.
    pub workspace: Option<Workspace>,
}

impl Mover {
    /// Lends the thread's own. A new one takes as long to set up as a small copy does.
    #[inline]
    pub fn with<R>(mut work: impl FnMut(&mut Self) -> R) -> R {
        thread_local!(static OWN: RefCell<Box<Mover>> = Mover::boxed().into());
        // A thread that is ending may have lost it.
        let outcome = OWN.try_with(|own| work(&mut own.borrow_mut()));
        outcome.unwrap_or_else(|_| work(&mut Self::boxed()))
    }

    /// Not inlined, so that no caller's frame keeps room for a mover.
    #[cold]
    #[inline(never)]
    fn boxed() -> Box<Self> {
        Box::default()
    }

    /// Gets ready for boxes of `shape`, by the first way that suits them.
    #[inline]
    pub fn set(&mut self, shape: &Shape, simd: Simd, readable: Readable) -> Way {
        let wanted = (shape, simd, readable.block());
        if self.ready_for.as_ref().is_none_or(|ready| (&ready.0, ready.1, ready.2) != wanted) {
            self.way = self.choose(shape, simd, readable);
            self.ready_for = Some((shape.clone(), simd, readable.block()));
        }
        self.way
    }

    /// Shuffles and thin matrices use only a part of each lane that they load. That pays if most
    /// lanes may be loaded whole, or else if the CPU can leave bytes out.
    fn choose(&mut self, shape: &Shape, simd: Simd, readable: Readable) -> Way {
        let loads_parts =
            |stride| simd.masks_loads() || (simd != Simd::Portable && readable.bridges(stride));
        if is_splat(shape.run, split_inner(&shape.dims).0) {
            return Way::Splats;
        }
        match self.matrix.set(shape) {
            Some(LANE..) => Way::Matrix,
            _ if simd != Simd::Portable
                && self.shuffle.set(shape)
                && loads_parts(self.shuffle.src_step()) =>
            {
                Way::Shuffle
            }
            Some(side) if shape.run <= 4 && side >= 3 * shape.run && loads_parts(isize::MAX) => {
                Way::Matrix
            }
            None if self.stepped.set(shape) => Way::Stepped,
            _ => Way::Runs,
        }
    }

    /// # Safety
    ///
    /// The site must hold a box of the shape that was set, and the CPU must have its instructions.
    pub unsafe fn run(&mut self, site: Site) {
        let (shape, simd, _) = self.ready_for.as_ref().expect("a shape was set");
        let has_short_rows = split_inner(&shape.dims).0.extent <= SHORT_ROW;
        // SAFETY: the caller's promise carries over.
        unsafe {
            match self.way {
                Way::Runs if site.is_staged || has_short_rows => {
                    simd.run(Runs(&shape.along_the_source(), site))
                }
                Way::Runs | Way::Splats => simd.run(Runs(shape, site)),
                Way::Matrix => simd.run((&mut self.matrix, site)),
                Way::Shuffle => simd.run((&self.shuffle, site)),
                Way::Stepped => self.stepped.run(site, *simd),
            }
        }
    }
}
