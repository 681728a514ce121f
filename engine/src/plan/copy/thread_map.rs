//! How a block's threads share a tile: the walk that keeps shared memory's banks busiest.
//!
//! Each thread loops along one dimension, and the threads fill a box of the others. In a tile of
//! 64 x 64 single words, 256 threads share each line in 4 parts. Those come first in the box, so a warp
//! is 4 words of 8 rows, and is spread over the banks in both shared tiles.

use itertools::{Itertools, iproduct, izip};
use restride_kernels::gpu::{BATCH_WORDS, Groups, MAX_LAPS, Pieces, ThreadMap, Tile};
use restride_kernels::{BANK, Factors, LINE, VECTOR, WARP};
use restride_layout::{Dim, PerDim};

use super::choice::total_bytes;
use crate::base::policy::TransposePolicy;

const BANKS: usize = LINE / BANK;
/// The threads that go along a walk's own dimension first, where that comes first. With eight
/// rows beside them they cover all banks.
const LEADING_PARTS: usize = 4;

/// The instructions that start a walk, that each dimension of its box adds to that, and that start
/// a lap.
const WALK_CYCLES: usize = 3;
const DIMENSION_CYCLES: usize = 2;
const LAP_CYCLES: usize = 4;
/// A word takes this many times as long if it has factors of its own.
const UNSTEADY_COST: usize = 4;

/// The ways in which neighbouring threads can lie.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    /// Along the walk's own dimension first, and then as the destination does.
    Leading,
    Destination,
    Source,
    /// A few as the source does, and then as the destination does. It suits short dimensions.
    Mixed,
}

/// Makes `groups` the largest in which a tile's words lie aligned in the source's shared tile. They keep
/// out of the destination's first warp of words, which are better stored side by side.
#[inline(always)]
pub(super) fn find_groups(
    pieces: &Pieces<'_>,
    tile: &Tile,
    policy: &TransposePolicy,
    groups: &mut Groups,
) {
    let pair = pieces.pair;
    let most = if pieces.factors.is_none_or(Factors::is_uniform) { policy.group } else { 1 };
    for (cut, &src, &dst) in izip!(&tile.cuts, &tile.src.pitches, &tile.dst.pitches) {
        groups.dims.push(Dim { extent: cut.length(), src, dst });
    }
    let starts = pair.src_offset() | tile.src.alignment as isize;
    let mut bytes = pair.src_element() as isize;
    while bytes < VECTOR as isize && 2 * groups.size() <= most.min(BATCH_WORDS) {
        // Doubling needs one dimension that halves, and all others aligned.
        let dims = &mut groups.dims;
        let misaligned =
            (0..dims.len()).filter(|&k| dims[k].extent > 1 && dims[k].src & bytes != 0);
        let Ok(k) = misaligned.exactly_one() else { break };
        let Dim { extent, src, dst } = dims[k];
        if src != bytes || extent % 2 == 1 || starts % (2 * bytes) != 0 || volume(&dims[..k]) < WARP
        {
            break;
        }
        dims[k] = Dim { extent: extent / 2, src: 2 * src, dst: 2 * dst };
        groups.words.push(Dim { extent: 2, src, dst });
        bytes *= 2;
    }
    if tile.is_packed {
        groups.pack = groups.dims[0];
        groups.dims[0].extent = 1;
    }
}

/// The usual walk goes along the longest dimension. A large copy tries some others.
pub(super) fn walk(
    pieces: &Pieces<'_>,
    tile: &Tile,
    groups: &Groups,
    threads: usize,
    policy: &TransposePolicy,
) -> ThreadMap {
    let (pair, dims) = (pieces.pair, &groups.dims[..]);
    let walker = Walker {
        pieces,
        dims,
        group: groups.size(),
        pack: groups.pack.extent,
        is_staged: tile.is_staged,
        threads,
    };
    if !tile.is_staged {
        return walker.direct();
    }
    let longest = walker.longest(None).expect("a pair that is tiled has a dimension");
    let goes_by_words = walker.group * walker.pack == 1;
    let usual =
        walker.along(longest, if goes_by_words { Order::Leading } else { Order::Destination });
    if (goes_by_words && is_matrix(&usual)) || total_bytes(pair) < policy.search_bytes {
        return usual;
    }

    let length = |k: usize| dims[k].extent;
    let is_long = |&k: &usize| LEADING_PARTS * length(k) >= length(longest).min(WARP);
    let long = [longest].into_iter().chain(walker.longest(Some(longest)).filter(is_long));
    let orders = [Order::Leading, Order::Destination, Order::Source, Order::Mixed];
    let is_good =
        |cycles: usize| cycles * policy.good_bytes_per_cycle <= tile.volume() * pair.element();
    let mut best = walker.scored(usual);
    for (along, order) in iproduct!(long, orders) {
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
fn is_matrix(walk: &ThreadMap) -> bool {
    matches!(walk.starts[..], [(LEADING_PARTS..=8, a), (WARP.., b)] if a == 0 || b == 0)
}

struct Walker<'a> {
    pieces: &'a Pieces<'a>,
    /// The box of a tile's groups, with the strides of its shared tiles.
    dims: &'a [Dim],
    /// The words of a group.
    group: usize,
    /// The groups of a step.
    pack: usize,
    is_staged: bool,
    threads: usize,
}

impl Walker<'_> {
    fn longest(&self, except: Option<usize>) -> Option<usize> {
        let worth = |&k: &usize| self.dims[k].extent * UNSTEADY_COST / self.word_cost(k);
        (0..self.dims.len()).filter(|&k| Some(k) != except).max_by_key(worth)
    }

    /// That of a walk along dimension `k`.
    fn word_cost(&self, k: usize) -> usize {
        if self.pieces.is_steady(k) { 1 } else { UNSTEADY_COST }
    }

    /// The threads that take turns on a dimension, so as to fill the block. The dimensions before
    /// it have the volume `inside`, and all but itself have `others`.
    #[inline]
    fn parts(&self, length: usize, [inside, others]: [usize; 2], order: Order) -> usize {
        let least = match order {
            // A warp's stores to global memory must lie side by side.
            _ if !self.is_staged && inside < WARP => WARP.div_ceil(inside),
            Order::Leading => LEADING_PARTS,
            _ => 1,
        };
        let to_fill = if others < self.threads { self.threads / others } else { 1 };
        to_fill.max(least).min(length)
    }

    #[inline]
    fn along(&self, along: usize, order: Order) -> ThreadMap {
        let (dims, leads) = (self.dims, order == Order::Leading);
        let inside = volume(&dims[..along]);
        let volumes = [inside, inside * volume(&dims[along + 1..])];
        let parts = self.parts(dims[along].extent, volumes, order);

        let mut starts = PerDim::new();
        for (k, dim) in dims.iter().enumerate() {
            match if k == along { parts } else { dim.extent } {
                1 => {}
                extent if k == along && leads => starts.insert(0, (extent, k)),
                extent => starts.push((extent, k)),
            }
        }
        if matches!(order, Order::Source | Order::Mixed) {
            starts.sort_unstable_by_key(|&(_, k)| dims[k].src.unsigned_abs());
        }
        if order == Order::Mixed {
            let (mut leading, mut threads) = (0, 1);
            while leading < starts.len() && threads < LEADING_PARTS {
                (leading, threads) = (leading + 1, threads * starts[leading].0);
            }
            starts[leading..].sort_unstable_by_key(|&(_, k)| k);
        }
        ThreadMap { along, parts, laps: PerDim::new(), starts }
    }

    /// Threads lie as the destination does, and walk where they have the fewest walks to start.
    fn direct(&self) -> ThreadMap {
        let (all, mut inside) = (volume(self.dims), 1);
        let (mut along, mut least_cycles) = (0, usize::MAX);
        for (k, &Dim { extent, .. }) in self.dims.iter().enumerate() {
            let others = all / extent;
            let parts = self.parts(extent, [inside, others], Order::Destination);
            let words = extent.div_ceil(parts) * self.group * self.pack * self.word_cost(k);
            let cycles = (others * parts).div_ceil(self.threads) * (WALK_CYCLES + words);
            if cycles <= least_cycles {
                (along, least_cycles) = (k, cycles);
            }
            inside *= extent;
        }
        let mut walk = self.along(along, Order::Destination);
        self.add_laps(&mut walk);
        walk
    }

    /// The walk with its laps, and its cycles.
    fn scored(&self, mut walk: ThreadMap) -> (usize, ThreadMap) {
        self.add_laps(&mut walk);
        (self.cycles(&walk), walk)
    }

    /// A thread that takes further dimensions whole starts fewer walks. This gives it the longest
    /// that lie outside the first warp, and leave walks for three quarters of the block.
    fn add_laps(&self, walk: &mut ThreadMap) {
        loop {
            let (walks, laps, mut inside) = (count(walk), self.laps(walk), 1);
            let spare = walk.starts.iter().enumerate().filter(|&(_, &(extent, k))| {
                let is_outside_the_warp = inside >= WARP;
                inside *= extent;
                let fits = laps * extent <= MAX_LAPS && 4 * walks >= 3 * self.threads * extent;
                is_outside_the_warp && k != walk.along && self.pieces.is_steady(k) && fits
            });
            let Some((place, _)) = spare.max_by_key(|&(_, &(extent, _))| extent) else { return };
            walk.laps.push(walk.starts.remove(place).1);
        }
    }

    fn laps(&self, walk: &ThreadMap) -> usize {
        walk.laps.iter().map(|&k| self.dims[k].extent).product()
    }

    fn steps(&self, walk: &ThreadMap) -> usize {
        self.dims[walk.along].extent.div_ceil(walk.parts)
    }

    /// Roughly the cycles that a multiprocessor spends on one tile's walks.
    fn cycles(&self, walk: &ThreadMap) -> usize {
        let lanes = || walk.starts.iter().map(|&(extent, k)| (extent, self.dims[k]));
        let load = self.pack
            * bank_cycles(
                lanes().map(|(n, dim)| (n, dim.src)),
                self.group * self.pieces.pair.src_element(),
            );
        let store = self.group
            * bank_cycles(
                lanes().map(|(n, dim)| (n, dim.dst)),
                self.pack * self.pieces.pair.element(),
            );
        let (steps, laps) = (self.steps(walk) * self.word_cost(walk.along), self.laps(walk));
        let start = WALK_CYCLES + DIMENSION_CYCLES * walk.starts.len();
        count(walk).div_ceil(WARP) * (start + laps * (LAP_CYCLES + steps * (load + store)))
    }
}

fn volume(dims: &[Dim]) -> usize {
    dims.iter().map(|dim| dim.extent).product()
}

/// The walks of a tile.
fn count(walk: &ThreadMap) -> usize {
    walk.starts.iter().map(|&(extent, _)| extent).product()
}

/// The cycles of one access by the first warp of a box of `(extent, pitch)`.
fn bank_cycles(dims: impl Iterator<Item = (usize, isize)>, word: usize) -> usize {
    // Wide words take several banks each, and are served a part of the warp at a time.
    let unit = word.max(BANK);
    let lanes = LINE / unit;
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
        assert_eq!((how.walk.parts, count(&how.walk)), (16, 256));
        for shared_tile in [&how.tile.src, &how.tile.dst] {
            let dims = how.walk.starts.iter().map(|&(extent, k)| (extent, shared_tile.pitches[k]));
            assert!(bank_cycles(dims, 4) <= 2);
        }
    }
}
