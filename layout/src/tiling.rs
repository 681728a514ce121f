//! Division of a pair into tiles.

use crate::{Pair, PerDim};

/// The division of one dimension into tiles that all have the same length.
///
/// No tile hangs over the end: the last one moves back instead, and overlaps the one before it.
/// So code that moves a tile needs no bounds checks.
///
/// ```text
/// extent 10, length 4, halo 0:  0..4  4..8  6..10
/// extent 10, length 4, halo 1:  0..4  3..7  6..10
/// ```
///
/// Law: the tiles lie inside the extent and cover it, and neighbours share at least the halo.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cut {
    extent: usize,
    length: usize,
    step: usize,
}

impl Cut {
    /// Tiles of `length` indices, clamped to the extent, of which the last `halo` are also the
    /// first of the next tile. The halo is clamped to leave a step of 1.
    pub fn new(extent: usize, length: usize, halo: usize) -> Self {
        let length = length.max(1).min(extent);
        Self { extent, length, step: length.saturating_sub(halo).max(1) }
    }

    /// The number of indices in a tile.
    pub fn length(self) -> usize {
        self.length
    }

    /// The distance between the starts of neighbours, other than the last two.
    pub fn step(self) -> usize {
        self.step
    }

    /// The number of tiles.
    pub fn count(self) -> usize {
        (self.extent - self.length).div_ceil(self.step) + 1
    }

    /// The first index of the last tile. Tile `k` starts at `min(k * step, last_start)`.
    pub fn last_start(self) -> usize {
        self.extent - self.length
    }
}

impl Pair {
    /// The dimensions that move through the source, as indices into [`Pair::dims`], innermost
    /// first. Broadcast dimensions are left out.
    pub fn src_order(&self) -> PerDim<usize> {
        let dims = self.dims();
        let mut order: PerDim<usize> = (0..dims.len()).filter(|&k| dims[k].src != 0).collect();
        order.sort_unstable_by_key(|&k| (dims[k].src.unsigned_abs(), k));
        order
    }

    /// The extents of a tile of a sorted pair that is long on both sides: it takes dimensions
    /// from the inside out, by turns in destination and source order, while it stays within
    /// `capacity` elements. A dimension goes in whole if it nearly fits.
    ///
    /// Law: each extent is between 1 and its dimension's, and their product is within `capacity`.
    pub fn tile_extents(&self, capacity: usize) -> PerDim<usize> {
        let orders = [(0..self.dims().len()).collect(), self.src_order()];
        let mut extents = PerDim::from_elem(1, self.dims().len());
        let mut volume = 1;
        // The elements that each side has in a row, and the place in its order where it grows.
        let mut sides = [Some((1, 0)); 2];
        loop {
            let mut shortest: Option<(usize, usize, usize)> = None;
            for (side, order) in orders.iter().enumerate() {
                let Some((whole, place)) = &mut sides[side] else { continue };
                while let Some(&k) = order.get(*place) {
                    if extents[k] < self.dims()[k].extent {
                        let run = *whole * extents[k];
                        if shortest.is_none_or(|(least, ..)| run < least) {
                            shortest = Some((run, side, k));
                        }
                        break;
                    }
                    (*whole, *place) = (*whole * extents[k], *place + 1);
                }
            }
            let Some((_, side, k)) = shortest else { return extents };
            let (extent, others) = (self.dims()[k].extent, volume / extents[k]);
            let (room, doubled) = (capacity / others, 2 * extents[k]);
            let grown = if extent <= room && extent < 2 * doubled { extent } else { doubled };
            if grown > room {
                sides[side] = None;
                extents[k] = extents[k].max(room.min(extent));
            } else {
                extents[k] = grown.min(extent);
            }
            volume = others * extents[k];
        }
    }
}
