//! How a block's threads share a tile: the walk that keeps shared memory's banks busiest.
//!
//! Each thread loops along one dimension, and the threads fill a box of the others. In a tile of
//! 64 x 64 words, 256 threads share each line in 4 parts. Those come first in the box, so a warp
//! is 4 words of 8 rows, and is spread over the banks in both images.

use itertools::iproduct;
use restride_kernels::WARP;
use restride_kernels::copy::{Tile, Walk};
use restride_layout::{Pair, PerDim};

use super::choice::total_bytes;
use crate::base::policy::TransposePolicy;

/// Shared memory serves one word of so many bytes from each of its banks in a cycle.
const BANK_BYTES: usize = 4;
const BANKS: usize = 32;
/// The threads that go along a walk's own dimension first, where that comes first. With eight
/// rows beside them they cover all banks.
const LEADING_PARTS: usize = 4;

/// The instructions that start a walk, that each dimension of its box adds to that, and that start
/// a lap.
const WALK_CYCLES: usize = 3;
const DIMENSION_CYCLES: usize = 2;
const LAP_CYCLES: usize = 4;

/// The ways in which neighbouring threads can lie.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    /// Along the walk's own dimension first, and then as the destination does.
    Leading,
    Destination,
    Source,
}

/// The usual walk goes along the longest dimension. A large copy tries some others.
pub(super) fn walk(pair: &Pair, tile: &Tile, threads: usize, policy: &TransposePolicy) -> Walk {
    let walker = Walker { pair, tile, threads };
    let longest = walker.longest(None).expect("a pair that is tiled has a dimension");
    let usual = walker.along(longest, Order::Leading);
    if is_matrix(&usual) || total_bytes(pair) < policy.search_bytes {
        return usual;
    }

    let length = |k: usize| tile.cuts[k].length();
    let is_long = |&k: &usize| LEADING_PARTS * length(k) >= length(longest).min(WARP);
    let dims = [longest].into_iter().chain(walker.longest(Some(longest)).filter(is_long));
    let orders = [Order::Leading, Order::Destination, Order::Source];
    let is_good =
        |cycles: usize| cycles * policy.good_bytes_per_cycle <= tile.volume() * pair.element();
    let mut best = walker.scored(usual);
    for (along, order) in iproduct!(dims, orders).skip(1) {
        if is_good(best.0) {
            break;
        }
        let other = walker.scored(walker.along(along, order));
        if other.0 < best.0 {
            best = other;
        }
    }
    best.1
}

/// A matrix with a warp's worth each way is what the usual walk is made for.
fn is_matrix(walk: &Walk) -> bool {
    matches!(walk.starts[..], [(LEADING_PARTS..=8, a), (WARP.., b)] if a == 0 || b == 0)
}

struct Walker<'a> {
    pair: &'a Pair,
    tile: &'a Tile,
    threads: usize,
}

impl Walker<'_> {
    fn longest(&self, except: Option<usize>) -> Option<usize> {
        let cuts = &self.tile.cuts[..];
        (0..cuts.len()).filter(|&k| Some(k) != except).max_by_key(|&k| cuts[k].length())
    }

    /// A walk on which enough threads take turns to fill the block.
    fn along(&self, along: usize, order: Order) -> Walk {
        let (cuts, leads) = (&self.tile.cuts[..], order == Order::Leading);
        let length = cuts[along].length();
        let to_fill = self.threads * length / self.tile.volume();
        let parts = to_fill.max(if leads { LEADING_PARTS } else { 1 }).min(length);

        let mut starts = PerDim::new();
        for (k, cut) in cuts.iter().enumerate() {
            match if k == along { parts } else { cut.length() } {
                1 => {}
                extent if k == along && leads => starts.insert(0, (extent, k)),
                extent => starts.push((extent, k)),
            }
        }
        if order == Order::Source {
            starts.sort_unstable_by_key(|&(_, k)| self.tile.src.pitches[k].unsigned_abs());
        }
        Walk { along, parts, laps: None, starts }
    }

    /// The walk with its laps, and its cycles.
    fn scored(&self, mut walk: Walk) -> (usize, Walk) {
        self.add_laps(&mut walk);
        (self.cycles(&walk), walk)
    }

    /// A thread that takes a further dimension whole starts fewer walks. This gives it the longest
    /// that lies outside the first warp, and leaves walks for three quarters of the block.
    fn add_laps(&self, walk: &mut Walk) {
        let (walks, mut inside) = (count(walk), 1);
        let spare = walk.starts.iter().enumerate().filter(|&(_, &(extent, k))| {
            let is_outside_the_warp = inside >= WARP;
            inside *= extent;
            is_outside_the_warp && k != walk.along && 4 * walks >= 3 * self.threads * extent
        });
        if let Some((place, _)) = spare.max_by_key(|&(_, &(extent, _))| extent) {
            walk.laps = Some(walk.starts.remove(place).1);
        }
    }

    /// Roughly the cycles that a multiprocessor spends on one tile's walks.
    fn cycles(&self, walk: &Walk) -> usize {
        let Self { pair, tile, .. } = *self;
        let images = [(&tile.src, pair.src_element()), (&tile.dst, pair.element())];
        let [load, store] = images.map(|(image, word)| {
            bank_cycles(walk.starts.iter().map(|&(extent, k)| (extent, image.pitches[k])), word)
        });
        let steps = tile.cuts[walk.along].length().div_ceil(walk.parts);
        let laps = walk.laps.map_or(1, |k| tile.cuts[k].length());
        let start = WALK_CYCLES + DIMENSION_CYCLES * walk.starts.len();
        count(walk).div_ceil(WARP) * (start + laps * (LAP_CYCLES + steps * (load + store)))
    }
}

/// The walks of a tile.
fn count(walk: &Walk) -> usize {
    walk.starts.iter().map(|&(extent, _)| extent).product()
}

/// The cycles of one access by the first warp of a box of `(extent, pitch)`.
fn bank_cycles(dims: impl Iterator<Item = (usize, isize)>, word: usize) -> usize {
    // Wide words take several banks each, and are served a part of the warp at a time.
    let unit = word.max(BANK_BYTES);
    let lanes = BANKS * BANK_BYTES / unit;
    debug_assert!(unit.is_power_of_two() && lanes <= WARP);

    let (mut offsets, mut filled) = ([0_isize; WARP], 1);
    for (extent, pitch) in dims {
        let end = (filled * extent).min(lanes);
        (filled..end).for_each(|lane| offsets[lane] = offsets[lane - filled] + pitch);
        filled = end;
    }
    // Lanes that follow each other into the same unit share its cycle.
    let (mut last_unit, mut cycles) = ([isize::MIN; BANKS], [0_u8; BANKS]);
    for index in offsets[..filled].iter().map(|offset| offset >> unit.ilog2()) {
        let bank = index as usize & (lanes - 1);
        cycles[bank] += u8::from(last_unit[bank] != index);
        last_unit[bank] = index;
    }
    WARP / lanes * usize::from(cycles.into_iter().fold(0, u8::max))
}

#[cfg(test)]
mod tests {
    use super::super::tile::tests::{pair_of, planned};
    use super::*;

    #[test]
    fn a_column_of_a_matrix_meets_one_bank_unless_its_rows_are_padded() {
        let cycles = |pitch, word| bank_cycles([(64, pitch)].into_iter(), word);
        assert_eq!([cycles(4, 4), cycles(128, 4), cycles(132, 4), cycles(0, 4)], [1, 32, 1, 1]);
        assert_eq!([cycles(1, 1), cycles(16, 16)], [1, 4]);
    }

    #[test]
    fn the_usual_walk_of_a_matrix_is_spread_over_the_banks() {
        let how = planned(&pair_of("(8192,8192):(1,8192)", 4));
        assert_eq!((how.walk.parts, count(&how.walk)), (4, 256));
        for image in [&how.tile.src, &how.tile.dst] {
            let dims = how.walk.starts.iter().map(|&(extent, k)| (extent, image.pitches[k]));
            assert!(bank_cycles(dims, 4) <= 2);
        }
    }
}
