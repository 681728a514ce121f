//! The three ways to move a box, behind one type.

use std::cell::RefCell;

use super::matrix::Matrix;
use super::runs::Runs;
use super::shape::{Shape, Site};
use super::shuffle::Shuffle;
use crate::host::Simd;
use crate::host::simd::LANE;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Way {
    #[default]
    Runs,
    Matrix,
    Shuffle,
}

/// Keeps the tables of the last shape that it moved. Only tiles at the edges have other shapes.
#[derive(Default)]
pub struct Mover {
    ready_for: Option<(Shape, Simd)>,
    way: Way,
    matrix: Matrix,
    shuffle: Shuffle,
}

impl Mover {
    /// Lends the thread's own. A new one takes as long to set up as a small copy does.
    #[inline]
    pub fn with<R>(mut work: impl FnMut(&mut Self) -> R) -> R {
        thread_local!(static OWN: RefCell<Mover> = RefCell::default());
        // A thread that is ending may have lost it.
        let outcome = OWN.try_with(|own| work(&mut own.borrow_mut()));
        outcome.unwrap_or_else(|_| work(&mut Box::default()))
    }

    /// Gets ready for boxes of `shape`, by the first way that suits them.
    #[inline]
    pub fn set(&mut self, shape: &Shape, simd: Simd) -> Way {
        if self.ready_for.as_ref().is_none_or(|ready| (&ready.0, ready.1) != (shape, simd)) {
            self.way = self.choose(shape, simd);
            self.ready_for = Some((shape.clone(), simd));
        }
        self.way
    }

    fn choose(&mut self, shape: &Shape, simd: Simd) -> Way {
        let loads_loosely = simd != Simd::Portable;
        match self.matrix.set(shape) {
            Some(LANE..) => Way::Matrix,
            _ if loads_loosely && self.shuffle.set(shape) => Way::Shuffle,
            Some(side) if loads_loosely && shape.run <= 4 && side >= 3 * shape.run => Way::Matrix,
            _ => Way::Runs,
        }
    }

    /// # Safety
    ///
    /// The site must hold a box of the shape that was set, and the CPU must have its instructions.
    pub unsafe fn run(&self, site: Site) {
        let (shape, simd) = self.ready_for.as_ref().expect("a shape was set");
        // SAFETY: the caller's promise carries over.
        unsafe {
            match self.way {
                Way::Runs => simd.run(Runs(shape, site)),
                Way::Matrix => simd.run((&self.matrix, site)),
                Way::Shuffle => simd.run((&self.shuffle, site)),
            }
        }
    }
}
