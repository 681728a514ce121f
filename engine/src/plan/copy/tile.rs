//! The size and shape of the transpose kernel's tile.

use itertools::iproduct;
use restride_kernels::gpu::{Groups, Pieces, Tile, Transposition};
use restride_kernels::{LINE, MAX_SHARED, SECTOR, VECTOR, alignment};
use restride_layout::{Cut, Dim, Pair, PerDim, even_length};

use super::choice::{is_cached, total_bytes};
use super::grid::grid;
use super::thread_map::walk;
use crate::base::policy::{Policy, TileCost, TransposePolicy};

/// The tile of a normalised pair that has a dimension. If `is_packed`, the first is one word of the
/// destination.
#[inline(always)]
pub(super) fn tile(pair: &Pair, is_packed: bool, multiprocessors: usize, policy: &Policy) -> Tile {
    let is_direct = is_direct(pair, policy);
    let (is_small, policy) = (is_direct || is_cached(pair, &policy.choice), &policy.transpose);
    let tiler = Tiler { pair, src_order: pair.src_order(), is_direct, is_packed, policy };
    let most_bytes = if is_small { policy.direct_tile_bytes } else { policy.tile_bytes };
    let recipe = tiler.usual_recipe(most_bytes, multiprocessors);
    let mut tile = tiler.lay_out(recipe);
    if tile.shared_bytes() > MAX_SHARED || tiler.is_worth_a_search(&tile) {
        tiler.improve(recipe, &mut tile);
    }
    tile
}

/// How blocks and their threads share such tiles.
#[inline]
pub(super) fn transposition<'a>(
    pieces: &Pieces<'_>,
    (tile, groups): (&'a Tile, &'a Groups),
    prefetch: bool,
    policy: &Policy,
) -> Transposition<'a> {
    let (pair, policy, is_cached) =
        (pieces.pair, &policy.transpose, is_cached(pieces.pair, &policy.choice));
    let thread_bytes = match tile.is_staged {
        false => policy.direct_thread_bytes,
        true if is_cached => policy.direct_thread_bytes.saturating_mul(2),
        true => policy.thread_bytes,
    };
    let threads = tile.volume() * mean_element(pair) / thread_bytes.max(1);
    let threads = threads.next_power_of_two().clamp(policy.threads.0, policy.threads.1);
    Transposition {
        tile,
        // Only DRAM gains from longer fetches.
        is_dense: !is_cached && is_dense(pair, policy),
        prefetch,
        walk: walk(pieces, tile, groups, threads, policy),
        groups,
        grid: grid(pair, tile, policy),
        threads,
    }
}

/// A second shared tile buys vector stores with a barrier. That is no gain where the copy is bound by
/// the latency of its few blocks, or where rows are too short for many whole sectors. But even in L2
/// sectors that are written in part are slow, and a walk that was searched for makes up for the rest.
fn is_direct(pair: &Pair, policy: &Policy) -> bool {
    let own = &policy.transpose;
    let gains_in_l2 = || total_bytes(pair) >= own.search_bytes && has_ragged_rows(pair, own);
    (is_cached(pair, &policy.choice) && !gains_in_l2()) || pair.dst_run().0 < own.direct_run
}

/// Whether the destination's innermost dimension is long, and starts inside vectors.
fn has_ragged_rows(pair: &Pair, policy: &TransposePolicy) -> bool {
    let Some((inner, outer)) = pair.dims().split_first() else { return false };
    let starts = outer.iter().fold(pair.dst_offset(), |bits, dim| bits | dim.dst);
    inner.extent * pair.element() >= policy.least_ragged_row && alignment(starts, VECTOR) < VECTOR
}

/// Whether a fetch around a run of the source brings mostly bytes that the copy wants.
fn is_dense(pair: &Pair, policy: &TransposePolicy) -> bool {
    let mut run = pair.src_element();
    for dim in pair.src_order().iter().map(|&k| pair.dims()[k]) {
        let stride = dim.src.unsigned_abs();
        if stride >= run + 2 * SECTOR {
            return run >= 2 * policy.fetch_bytes;
        }
        run += (dim.extent - 1) * stride;
    }
    true
}

/// What an element takes in each of the two shared tiles, on average.
fn mean_element(pair: &Pair) -> usize {
    (pair.src_element() + pair.element()) / 2
}

/// What decides a tile's cuts.
#[derive(Clone, Copy)]
struct Recipe {
    /// Roughly the elements of a tile.
    capacity: usize,
    /// The destination's rows tend to this many times the source's, in bytes.
    aspect: usize,
    /// The most that a halo may add.
    halo_percent: usize,
}

struct Tiler<'a> {
    pair: &'a Pair,
    src_order: PerDim<usize>,
    is_direct: bool,
    is_packed: bool,
    policy: &'a TransposePolicy,
}

impl Tiler<'_> {
    /// A tile of `most` bytes, or a smaller one if the copy would not fill the GPU with those.
    fn usual_recipe(&self, most: usize, multiprocessors: usize) -> Recipe {
        let policy = self.policy;
        let share = total_bytes(self.pair) / (policy.tiles_per_multiprocessor * multiprocessors);
        let bytes = share.next_power_of_two().max(policy.least_tile_bytes).min(most);
        let capacity = (bytes.min(MAX_SHARED / 2) / mean_element(self.pair)).max(1);
        let (near, times) = policy.early_broadcast;
        let repeats_early = |dim: &Dim| dim.src == 0 && dim.extent > 1 && (dim.dst as usize) < near;
        let stretch = if self.pair.dims().iter().any(repeats_early) { times } else { 1 };
        Recipe { capacity, aspect: stretch * policy.aspect, halo_percent: policy.halo_percent }
    }

    fn lay_out(&self, recipe: Recipe) -> Tile {
        let pair = self.pair;
        let weights = [pair.element(), recipe.aspect * pair.src_element()];
        let extents = pair.tile_extents(&self.src_order, recipe.capacity, weights);
        let mut cuts = self.cuts_near(&extents, recipe.capacity * self.policy.whole_percent / 100);
        let reaches =
            pair.dims().iter().zip(&cuts).map(|(dim, cut)| (cut.length() - 1) * dim.dst as usize);
        let is_staged = !self.is_direct || reaches.sum::<usize>() > u32::MAX as usize;
        if is_staged {
            add_halo(pair, &mut cuts, recipe.halo_percent);
        }
        // Something must be left to walk along.
        let is_packed = self.is_packed && cuts.len() > 1 && cuts[0].count() == 1;
        Tile::new(pair, &self.src_order, cuts, is_staged, is_packed)
    }

    /// A dimension of about two tiles goes in whole, while the tile stays within `limit` elements.
    #[inline(always)]
    fn cuts_near(&self, extents: &[usize], limit: usize) -> PerDim<Cut> {
        let mut volume: usize = extents.iter().product();
        let mut cuts = PerDim::new();
        for (dim, &length) in self.pair.dims().iter().zip(extents) {
            let is_about_two = length < dim.extent && dim.extent <= 2 * length + 1;
            let length = if is_about_two && volume * dim.extent <= limit * length {
                volume = volume / length * dim.extent;
                dim.extent
            } else {
                balance(dim, length, self.policy)
            };
            cuts.push(Cut::new(dim.extent, length, 0));
        }
        cuts
    }

    /// Makes `tile` fit, and then searches if that is worth it.
    #[inline(never)]
    fn improve(&self, mut recipe: Recipe, tile: &mut Tile) {
        // Padding and the tables of rows can make a tile much larger than its payload.
        while tile.shared_bytes() > MAX_SHARED {
            debug_assert!(recipe.capacity > 1, "one element always fits");
            recipe.capacity = recipe.capacity * 3 / 4;
            *tile = self.lay_out(recipe);
        }
        if self.is_worth_a_search(tile) {
            self.search(recipe, tile);
        }
    }

    /// Rows that end inside sectors are the slowest thing to write, but a search takes the host
    /// some microseconds.
    fn is_worth_a_search(&self, tile: &Tile) -> bool {
        let lost_bytes = || ((self.cost(tile) - 1.0) * total_bytes(self.pair) as f64) as usize;
        tile.is_staged && tile.dst.alignment < SECTOR && lost_bytes() >= self.policy.ragged_bytes
    }

    /// Replaces `best` by the cheapest of some tiles around it. Longer rows have fewer ragged ends,
    /// and a halo trades those for loads.
    fn search(&self, recipe: Recipe, best: &mut Tile) {
        let policy = self.policy;
        let capacities = policy.search_sixths.map(|sixths| sixths_of(recipe.capacity, sixths));
        let mut to_beat = self.cost(best) * (1.0 - policy.least_gain);
        for (capacity, aspect, halo_percent) in
            iproduct!(capacities, policy.search_aspects, [0, 100])
        {
            let tile = self.lay_out(Recipe { capacity, aspect, halo_percent });
            let cost = self.cost(&tile);
            if tile.shared_bytes() <= MAX_SHARED && cost < to_beat {
                (to_beat, *best) = (cost, tile);
            }
        }
    }

    /// The predicted time of the copy, over that of a memcpy.
    fn cost(&self, tile: &Tile) -> f64 {
        let TileCost { base, ragged_row, src_row, loaded_byte, element, shared_byte } =
            self.policy.cost;
        let ragged_share = 1.0 - tile.dst.alignment.min(SECTOR) as f64 / SECTOR as f64;
        // With a halo only the last tile of a row ends inside a sector.
        let with_halo = tile.cuts.iter().find(|cut| cut.length() > cut.step());
        let tiles_per_end = with_halo.map_or(1, |cut| cut.count());
        let ragged_rows = ragged_share * tile.dst.count as f64 / tiles_per_end as f64;
        let of_tile = ragged_row * ragged_rows
            + src_row * tile.src.count as f64
            + loaded_byte * tile.loaded_bytes() as f64
            + element * tile.volume() as f64
            + shared_byte * tile.shared_bytes() as f64;
        let tiles_per_byte = tile.count() as f64 / self.pair.bytes() as f64;
        // Shared memory permutes about one element in the time that a memcpy takes for a byte.
        let permuting = tile.volume() as f64 * tiles_per_byte;
        (base + of_tile * tiles_per_byte).max(permuting)
    }
}

/// Rounded towards `capacity`, and so never to 0.
fn sixths_of(capacity: usize, sixths: usize) -> usize {
    if sixths < 6 { (capacity * sixths).div_ceil(6) } else { capacity * sixths / 6 }
}

/// Lets each tile finish the sector in which its rows are cut, unless that adds over `percent`.
///
/// Rows of 4-byte words that are cut after 64, anywhere in a sector, need 7 words more.
fn add_halo(pair: &Pair, cuts: &mut [Cut], percent: usize) {
    let cuts_rows = (0..pair.dst_run().1).find(|&k| cuts[k].count() > 1);
    let Some(k) = cuts_rows else { return };
    let (Dim { extent, dst: stride, .. }, step) = (pair.dims()[k], cuts[k].step());
    debug_assert!(stride > 0, "the dimensions of a run go forwards");

    // Every address at which a row is cut is a sum of these.
    let first_row = pair.dst_offset() | pair.batch().dst | (step as isize * stride);
    let all_rows = pair.dims()[k + 1..].iter().fold(first_row, |bits, dim| bits | dim.dst);
    let halo = (SECTOR - alignment(all_rows, SECTOR)).div_ceil(stride as usize);
    if 100 * halo <= percent * step {
        cuts[k] = Cut::new(extent, step + halo, halo);
    }
}

/// A length near `length` at which the last tile repeats little of the one before, and at which
/// tiles start on cache lines, or sectors, if that costs little more.
fn balance(dim: &Dim, length: usize, policy: &TransposePolicy) -> usize {
    if length == 1 || length == dim.extent {
        return length;
    }
    let even = even_length(dim.extent, length);
    let is_near = |&candidate: &usize| {
        let near = length / 2 + 1..=length + length / policy.stretch_divisor;
        let repeated = || dim.extent.next_multiple_of(candidate) - dim.extent;
        near.contains(&candidate) && repeated() <= dim.extent / policy.repeat_divisor
    };
    let aligned = [LINE, LINE / 2, SECTOR].into_iter().find_map(|unit| {
        // This many indices make whole units on both sides.
        let quantum = unit / alignment(dim.src | dim.dst, unit);
        let above = even.next_multiple_of(quantum);
        [above, above - quantum].into_iter().find(is_near)
    });
    aligned.unwrap_or(even)
}

#[cfg(test)]
pub(super) mod tests {
    use super::super::thread_map::find_groups;
    use super::*;

    const POLICY: &TransposePolicy = &Policy::DEFAULT.transpose;

    /// A copy to row-major.
    pub fn pair_of(src: &str, element: usize) -> Pair {
        let src: restride_layout::Layout = src.parse().unwrap();
        let dst = restride_layout::Layout::row_major(src.shape()).unwrap();
        Pair::new(&src, &dst, element).unwrap().normalize()
    }

    pub fn planned(pair: &Pair) -> Transposition<'static> {
        let pieces = Pieces::plain(pair, Default::default(), Default::default());
        let tile = Box::leak(tile(pair, false, 132, &Policy::DEFAULT).into());
        let groups = Box::leak(Groups::default().into());
        find_groups(&pieces, tile, POLICY, groups);
        transposition(&pieces, (tile, groups), false, &Policy::DEFAULT)
    }

    fn lengths(src: &str) -> Vec<usize> {
        planned(&pair_of(src, 4)).tile.cuts.iter().map(|cut| cut.length()).collect()
    }

    #[test]
    fn a_large_matrix_gets_the_policys_tile_and_a_small_one_the_least() {
        assert_eq!(lengths("(8192,8192):(1,8192)"), [64, 64]);
        assert_eq!(lengths("(512,512):(1,512)"), [32, 32]);
    }

    #[test]
    fn a_dimension_of_about_two_tiles_goes_in_whole() {
        assert_eq!(lengths("(100,1048576):(1,100)")[1], 100);
    }

    #[test]
    fn in_l2_only_long_ragged_rows_of_a_large_copy_get_a_second_shared_tile() {
        let is_staged = |src| planned(&pair_of(src, 2)).tile.is_staged;
        let sources = ["(2048,2047):(1,2048)", "(2048,2048):(1,2048)", "(512,511):(1,512)"];
        assert_eq!(sources.map(is_staged), [true, false, false]);
    }

    #[test]
    fn rows_of_the_destination_go_on_along_an_early_broadcast() {
        assert_eq!(lengths("(1000,197,32,22):(4400,1,0,200)")[..2], [22, 8]);
    }

    #[test]
    fn a_halo_reaches_the_next_sector_from_any_word() {
        let cut = planned(&pair_of("(8191,8193):(1,8191)", 4)).tile.cuts[0];
        assert_eq!(cut.length() - cut.step(), 7);
    }

    #[test]
    fn a_length_starts_tiles_on_lines_unless_the_last_would_repeat_much() {
        let dim = |extent| Dim { extent, src: 4096, dst: 4 };
        assert_eq!(balance(&dim(1000), 60, POLICY), 64);
        assert_eq!(balance(&dim(140), 64, POLICY), 48);
    }
}
