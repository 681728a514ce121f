//! Division of a pair into tiles.

use crate::rank::{MAX_RANK, PerDim};
use crate::{Dim, Pair};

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

/// The shortest length at which `extent` takes no more tiles than it does at `most`. The last tile
/// is then no sliver: 100 at 48 would leave 4, and at 34 leaves 32.
#[inline]
pub fn even_length(extent: usize, most: usize) -> usize {
    extent.div_ceil(extent.div_ceil(most.max(1)).max(1))
}

impl Pair {
    /// The dimensions that move through the source, as indices into [`Pair::dims`], innermost
    /// first. Broadcast dimensions are left out.
    #[inline]
    pub fn src_order(&self) -> PerDim<usize> {
        let (dims, mut order) = (self.dims(), PerDim::new());
        (0..dims.len()).filter(|&k| dims[k].src != 0).for_each(|k| order.push(k));
        order.sort_unstable_by_key(|&k| dims[k].src.unsigned_abs());
        order
    }

    /// The extents of a tile of a sorted pair that is long on both sides, within `capacity`
    /// elements. `src_order` is [`Pair::src_order`].
    ///
    /// The tile starts as one element, and the side whose rows are shorter doubles them, from its
    /// innermost dimension out. A dimension goes in whole if it nearly fits. The source's rows and
    /// the destination's, in elements, tend to the ratio `lean`.
    ///
    /// ```text
    /// extents (100,3,50), of which the source has the last two innermost, within 256 elements:
    /// (2,1,1)  (2,3,1)  (4,3,1)  (4,3,2)  (8,3,2)  (8,3,4)  (16,3,4)  (16,3,5)  (17,3,5)
    /// ```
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
        let mut dst = Row { whole: lean[0], open: &IN_ORDER[..dims.len()] };
        let mut src = Row { whole: lean[1], open: src_order };
        loop {
            let (src_length, dst_length) = (src.length(dims, extents), dst.length(dims, extents));
            // While neither side is twice as long they double by turns, which this does at once.
            if let (&[a, ..], &[b, ..]) = (src.open, dst.open)
                && a != b
                && dst_length <= 2 * src_length
                && src_length < 2 * dst_length
            {
                let spare = |k: usize| least_doublings(2 * extents[k], dims[k].extent);
                let turns = spare(a).min(spare(b)).min(least_doublings(volume, capacity) / 2);
                if turns > 0 {
                    extents[a] <<= turns;
                    extents[b] <<= turns;
                    volume <<= 2 * turns;
                    continue;
                }
            }
            let shorter = if src_length < dst_length { &mut src } else { &mut dst };
            let Some(&k) = shorter.open.first() else { return result };

            let (extent, length) = (dims[k].extent, extents[k]);
            // Most turns are of this kind, and need no division.
            if extent >= 4 * length && 2 * volume <= capacity {
                (extents[k], volume) = (2 * length, 2 * volume);
                continue;
            }
            let others = volume / length;
            let room = capacity / others;
            extents[k] = if extent <= room { extent } else { room.min(2 * length) };
            volume = others * extents[k];
            debug_assert!(volume <= capacity);
            if extents[k] < extent.min(2 * length) {
                shorter.open = &[];
            }
        }
    }
}

/// A lower bound on how often `from` can double and stay within `most`.
#[inline]
fn least_doublings(from: usize, most: usize) -> u32 {
    most.max(1).ilog2().saturating_sub(from.next_power_of_two().ilog2())
}

/// The dimensions of a sorted pair, in the destination's order.
const IN_ORDER: [usize; MAX_RANK + 1] = {
    let (mut order, mut k) = ([0; MAX_RANK + 1], 0);
    while k < order.len() {
        order[k] = k;
        k += 1;
    }
    order
};

/// One side's rows, in a tile that is growing.
struct Row<'a> {
    /// The elements of the dimensions that the tile has whole, times this side's weight.
    whole: usize,
    /// The dimensions along which rows may yet grow, innermost first.
    open: &'a [usize],
}

impl Row<'_> {
    /// The weighted length of a row, or the greatest number if it cannot grow.
    #[inline]
    fn length(&mut self, dims: &[Dim], extents: &[usize]) -> usize {
        while let [k, rest @ ..] = self.open {
            if extents[*k] < dims[*k].extent {
                return self.whole * extents[*k];
            }
            (self.whole, self.open) = (self.whole * extents[*k], rest);
        }
        usize::MAX
    }
}
