//! The three ways to move a box, behind one type.

use super::matrix::Matrix;
use super::runs::Runs;
use super::shape::{Shape, Site};
use super::shuffle::Shuffle;
use crate::host::Simd;
use crate::host::simd::LANE;

#[derive(Clone, Copy, Default)]
enum Way {
    #[default]
    Runs,
    Matrix,
    Shuffle,
}

/// Keeps the tables of the last shape that it moved. Only tiles at the edges have other shapes.
#[derive(Default)]
pub struct Mover {
    shape: Option<Shape>,
    way: Way,
    matrix: Matrix,
    shuffle: Shuffle,
}

impl Mover {
    /// Takes the first way that suits `shape`.
    pub fn set(&mut self, shape: Shape, simd: Simd) {
        let loads_loosely = simd != Simd::Portable;
        self.way = match self.matrix.set(&shape) {
            Some(LANE..) => Way::Matrix,
            _ if loads_loosely && self.shuffle.set(&shape) => Way::Shuffle,
            Some(side) if loads_loosely && shape.run <= 4 && side >= 3 * shape.run => Way::Matrix,
            _ => {
                self.shape = Some(shape);
                Way::Runs
            }
        };
    }

    /// The way, for people.
    pub fn name(&self) -> &'static str {
        ["runs", "register tiles", "shuffles"][self.way as usize]
    }

    /// # Safety
    ///
    /// The site must hold a box of the shape that was set, with the same `simd`, which the CPU has.
    pub unsafe fn run(&self, site: Site, simd: Simd) {
        // SAFETY: the caller's promise carries over.
        unsafe {
            match self.way {
                Way::Runs => self.shape.iter().for_each(|shape| simd.run(Runs(shape, site))),
                Way::Matrix => simd.run((&self.matrix, site)),
                Way::Shuffle => simd.run((&self.shuffle, site)),
            }
        }
    }
}
