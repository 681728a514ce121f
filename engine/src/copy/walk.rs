//! How a block's threads share a tile: the walk that keeps shared memory's banks busiest.

use restride_kernels::WARP;
use restride_kernels::copy::{Tile, Walk};
use restride_layout::{Cut, Pair, PerDim};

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
    let (cuts, volume, word) = (&tile.cuts[..], tile.volume(), pair.element());
    let longest =
        |skip| (0..cuts.len()).filter(|&k| Some(k) != skip).max_by_key(|&k| cuts[k].length());
    let first = longest(None).expect("a pair that is tiled has a dimension");
    let mut best = new_walk(cuts, first, threads * cuts[first].length() / volume, true);
    // A matrix with a warp's worth each way is what that walk is made for.
    let is_matrix =
        matches!(best.starts[..], [(LEADING_PARTS..=8, a), (WARP.., b)] if a == 0 || b == 0);
    if is_matrix || total_bytes(pair) < policy.search_bytes {
        return best;
    }

    let score = |walk: &mut Walk| {
        add_laps(walk, threads);
        cost(walk, tile, [pair.src_element(), word])
    };
    let mut least = score(&mut best);
    let second =
        longest(Some(first)).filter(|&k| 4 * cuts[k].length() >= cuts[first].length().min(WARP));
    let dims = [first].into_iter().chain(second);
    for (along, order) in dims
        .flat_map(|along| {
            [Order::Leading, Order::Destination, Order::Source].map(|order| (along, order))
        })
        .skip(1)
    {
        if least * GOOD_BYTES_PER_CYCLE <= volume * word {
            break;
        }
        let mut walk =
            new_walk(cuts, along, threads * cuts[along].length() / volume, order == Order::Leading);
        if order == Order::Source {
            walk.starts.sort_unstable_by_key(|&(_, k)| tile.src.pitches[k].unsigned_abs());
        }
        let cycles = score(&mut walk);
        if cycles < least {
            (best, least) = (walk, cycles);
        }
    }
    best
}

/// The ways in which neighbouring threads can lie.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    /// Along the walk's own dimension first, and then as the destination does.
    Leading,
    Destination,
    Source,
}

fn new_walk(cuts: &[Cut], along: usize, parts: usize, leads: bool) -> Walk {
    let parts = parts.max(if leads { LEADING_PARTS } else { 1 }).min(cuts[along].length());
    let mut starts = PerDim::new();
    for (k, cut) in cuts.iter().enumerate() {
        match if k == along { parts } else { cut.length() } {
            1 => {}
            extent if k == along && leads => starts.insert(0, (extent, k)),
            extent => starts.push((extent, k)),
        }
    }
    Walk { along, parts, laps: None, starts }
}

/// Gives each thread the longest dimension that leaves the first warp and the block full.
fn add_laps(walk: &mut Walk, threads: usize) {
    let (walks, mut inner): (usize, _) = (walk.starts.iter().map(|start| start.0).product(), 1);
    let spare = walk.starts.iter().enumerate().filter(|&(_, &(extent, k))| {
        inner *= extent;
        inner >= extent * WARP && k != walk.along && 3 * threads * extent <= 4 * walks
    });
    if let Some((place, _)) = spare.max_by_key(|&(_, start)| start.0) {
        walk.laps = Some(walk.starts.remove(place).1);
    }
}

/// Roughly the cycles that a multiprocessor spends on one tile's walks.
fn cost(walk: &Walk, tile: &Tile, words: [usize; 2]) -> usize {
    let (walks, rank) =
        walk.starts.iter().copied().fold((1, 0), |(n, rank), (extent, _)| (n * extent, rank + 1));
    let steps = tile.cuts[walk.along].length().div_ceil(walk.parts);
    let per_step = [(&tile.src, words[0]), (&tile.dst, words[1])].map(|(image, word)| {
        bank_cycles(walk.starts.iter().copied().map(|(extent, k)| (extent, image.pitches[k])), word)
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
