//! What the planner decides about a copy on the host.

use restride_layout::{Dim, Pair, PerDim};

use super::matrix;
use super::mover::{Mover, Way};
use super::readable::Readable;
use super::shape::{Shape, dense};
use super::tiles::Course;
use crate::host::Simd;

/// How a pair is copied.
#[derive(Clone, Debug, PartialEq)]
pub struct Tiling {
    /// The lengths of a tile along the pair's dimensions.
    pub extents: PerDim<usize>,
    /// The dimension along which one tile follows another. The others come in their order.
    pub lead: usize,
    /// Whether a tile's elements change order, or else it is only runs.
    pub permutes: bool,
    /// Whether stores bypass the caches.
    pub streams: bool,
    /// Whether a tile is then first built in a staging block. One that permutes or repeats must be.
    pub stages: bool,
    /// Whether each tile fetches the next one's source.
    pub prefetches: bool,
    /// The widest instruction set to use.
    pub simd: Simd,
}

impl Tiling {
    /// The longest that a tile may be along a dimension of a matrix.
    pub const MAX_SIDE: usize = matrix::MAX_SIDE;

    /// How many of a pair's first dimensions make one row of the destination, in a tile of `extents`.
    pub fn row_dims(pair: &Pair, extents: &[usize]) -> usize {
        let run_dims = pair.dst_run().1;
        (0..run_dims).find(|&k| extents[k] < pair.dims()[k].extent).map_or(run_dims, |k| k + 1)
    }

    #[inline]
    pub(super) fn course<'a>(&'a self, pair: &'a Pair) -> Course<'a> {
        Course::new(pair.dims(), &self.extents, self.lead)
    }

    /// How the first tile is moved if the source's gaps may be read, for people.
    pub fn describe(&self, pair: &Pair) -> &'static str {
        let dims =
            pair.dims().iter().zip(&self.extents).map(|(&dim, &extent)| Dim { extent, ..dim });
        let shape = Shape::new(pair.src_element(), dense(pair.src_element(), dims));
        let way = if self.permutes {
            Mover::with(|mover| mover.set(&shape, self.simd, Readable::up_to(std::ptr::null())))
        } else {
            Way::Runs
        };
        match way {
            Way::Runs | Way::Splats => "runs",
            Way::Matrix | Way::Stepped => "register tiles",
            Way::Shuffle => "shuffles",
        }
    }
}
