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
    count: usize,
}

impl Cut {
    /// Tiles of `length` indices, clamped to the extent, of which the last `halo` are also the
    /// first of the next tile. The halo is clamped to leave a step of 1.
    #[inline]
    pub fn new(extent: usize, length: usize, halo: usize) -> Self {
        let length = length.max(1).min(extent);
        let step = length.saturating_sub(halo).max(1);
        Self { extent, length, step, count: (extent - length).div_ceil(step) + 1 }
    }

    /// The number of indices in a tile.
    #[inline]
    pub fn length(self) -> usize {
        self.length
    }

    /// The distance between the starts of neighbours, other than the last two.
    #[inline]
    pub fn step(self) -> usize {
        self.step
    }

    /// The number of tiles.
    #[inline]
    pub fn count(self) -> usize {
        self.count
    }

    /// The first index of the last tile. Tile `k` starts at `min(k * step, last_start)`.
    #[inline]
    pub fn last_start(self) -> usize {
        self.extent - self.length
    }

    /// How far the last tile moves back.
    #[inline]
    pub fn overshoot(self) -> usize {
        (self.count - 1) * self.step - self.last_start()
    }
}

impl Pair {
    /// The dimensions that move through the source, as indices into [`Pair::dims`], innermost
    /// first. Broadcast dimensions are left out.
    pub fn src_order(&self) -> PerDim<usize> {
        let (dims, mut order) = (self.dims(), PerDim::new());
        (0..dims.len()).filter(|&k| dims[k].src != 0).for_each(|k| order.push(k));
        order.sort_unstable_by_key(|&k| dims[k].src.unsigned_abs());
        order
    }

    /// The extents of a tile of a sorted pair that is long on both sides: it takes dimensions
    /// from the inside out, by turns in destination and source order, while it stays within
    /// `capacity` elements. A dimension goes in whole if it nearly fits. The lengths of the
    /// source's and the destination's rows, in elements, tend to the ratio of `lean`. `src_order`
    /// is [`Pair::src_order`].
    ///
    /// Law: each extent is between 1 and its dimension's, and their product is within `capacity`.
    pub fn tile_extents(
        &self,
        src_order: &[usize],
        capacity: usize,
        lean: [usize; 2],
    ) -> PerDim<usize> {
        let dims = self.dims();
        let mut result = PerDim::from_elem(1, dims.len());
        let (extents, mut volume) = (&mut result[..], 1);
        let (mut dst_order, mut src_order) = (0..dims.len(), src_order.iter().copied());
        // For each side, the elements of its whole dimensions, and the dimension that comes next.
        let mut dst = (lean[0], dst_order.next());
        let mut src = (lean[1], src_order.next());
        loop {
            while let Some(k) = dst.1.filter(|&k| extents[k] == dims[k].extent) {
                dst = (dst.0 * extents[k], dst_order.next());
            }
            while let Some(k) = src.1.filter(|&k| extents[k] == dims[k].extent) {
                src = (src.0 * extents[k], src_order.next());
            }
            let run = |(whole, next): (usize, Option<usize>)| {
                next.map_or(usize::MAX, |k| whole * extents[k])
            };
            let shorter = if run(src) < run(dst) { &mut src } else { &mut dst };
            let Some(k) = shorter.1 else { return result };
            let (extent, length) = (dims[k].extent, extents[k]);
            if extent >= 4 * length && 2 * volume <= capacity {
                (extents[k], volume) = (2 * length, 2 * volume);
                continue;
            }
            let others = volume / length;
            extents[k] = (capacity / others).min(extent);
            if extents[k] < extent {
                extents[k] = extents[k].min(2 * length);
                shorter.1 = shorter.1.filter(|_| extents[k] == 2 * length);
            }
            volume = others * extents[k];
        }
    }
}
