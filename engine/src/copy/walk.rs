//! How a block's threads share a tile: the walk that keeps shared memory's banks busiest.

use restride_kernels::WARP;
use restride_kernels::copy::{Tile, Walk};
use restride_layout::{Pair, PerDim};

use super::choice::total_bytes;
use crate::Policy;

/// Shared memory serves one 4-byte word from each of its banks in a cycle.
const BANKS: usize = 32;
/// The threads that go along a walk's own dimension first, where that comes first. With eight
/// rows beside them they cover all banks.
const LEADING_PARTS: usize = 4;

/// A walk this fast is hidden behind the traffic to global memory.
const GOOD_BYTES_PER_CYCLE: usize = 14;

pub(super) fn plan_walk(pair: &Pair, tile: &Tile, threads: usize, policy: &Policy) -> Walk {
    let length = |k: usize| tile.cuts[k].length();
    let dst_order: PerDim<usize> = (0..tile.cuts.len()).collect();
    let longest =
        |skip| dst_order.iter().copied().filter(|&k| Some(k) != skip).max_by_key(|&k| length(k));
    let first = longest(None).expect("a pair that is tiled has a dimension");
    let volume = tile.volume();

    let walk = |along: usize, order: &[usize], leads: bool| {
        let mut order = PerDim::from_slice(order);
        let mut parts = (threads * length(along) / volume).max(1);
        if leads {
            order.retain(|k| *k != along);
            order.insert(0, along);
            parts = parts.max(LEADING_PARTS);
        }
        let mut walk = Walk { along, parts: parts.min(length(along)), laps: None, order };
        if policy.use_laps == 1 {
            walk.laps = laps(&walk, tile, volume / length(along) * walk.parts, threads);
        }
        walk
    };
    let usual = walk(first, &dst_order, true);
    if total_bytes(pair) < policy.search_bytes
        || cost(&usual, tile, pair.element()) * GOOD_BYTES_PER_CYCLE <= volume * pair.element()
    {
        return usual;
    }
    let mut src_order = dst_order.clone();
    src_order.sort_unstable_by_key(|&k| tile.src.pitches[k].unsigned_abs());
    let second = longest(Some(first)).filter(|&k| 4 * length(k) >= length(first).min(WARP));
    let candidates = [first].into_iter().chain(second).flat_map(|along| {
        [(&dst_order, true), (&dst_order, false), (&src_order, false)]
            .map(|(order, leads)| walk(along, order, leads))
    });
    candidates.min_by_key(|walk| cost(walk, tile, pair.element())).expect("there are candidates")
}

/// The longest dimension that a thread can take over while the first warp and the block stay full.
fn laps(walk: &Walk, tile: &Tile, walks: usize, threads: usize) -> Option<usize> {
    let mut inner = 1;
    let outside_warp = walk.starts(tile).filter(|&(extent, _)| {
        inner *= extent;
        inner >= extent * WARP
    });
    let spare =
        outside_warp.filter(|&(extent, k)| k != walk.along && 3 * threads * extent <= 4 * walks);
    spare.max().map(|(_, k)| k)
}

/// Roughly the cycles that a multiprocessor spends on one tile's walks.
fn cost(walk: &Walk, tile: &Tile, word: usize) -> usize {
    let (walks, rank) =
        walk.starts(tile).fold((1, 0), |(n, rank), (extent, _)| (n * extent, rank + 1));
    let steps = tile.cuts[walk.along].length().div_ceil(walk.parts);
    let per_step = [&tile.src, &tile.dst].map(|image| {
        bank_cycles(walk.starts(tile).map(|(extent, k)| (extent, image.pitches[k])), word)
    });
    let laps = walk.laps.map_or(1, |k| tile.cuts[k].length());
    walks.div_ceil(WARP) * (3 + 2 * rank + laps * (4 + steps * (per_step[0] + per_step[1])))
}

/// The cycles of one access by the first warp of a box of `(extent, pitch)`.
fn bank_cycles(dims: impl Iterator<Item = (usize, isize)>, word: usize) -> usize {
    // Wide words are served a part of the warp at a time, and take several banks each.
    let unit = word.max(4);
    let lanes = 4 * BANKS / unit;
    let (mut offsets, mut filled) = ([0_isize; WARP], 1);
    for (extent, pitch) in dims {
        let end = (filled * extent).min(lanes);
        (filled..end).for_each(|lane| offsets[lane] = offsets[lane - filled] + pitch);
        filled = end;
    }
    let (mut last, mut cycles) = ([isize::MIN; BANKS], [0_u8; BANKS]);
    for index in offsets[..filled].iter().map(|offset| offset >> unit.ilog2()) {
        let bank = index as usize & (lanes - 1);
        cycles[bank] += u8::from(last[bank] != index);
        last[bank] = index;
    }
    WARP / lanes * usize::from(cycles.into_iter().fold(0, u8::max))
}
