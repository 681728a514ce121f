//! The size and shape of the transpose kernel's tile.

use itertools::iproduct;
use restride_kernels::copy::{Grid, Tile, transpose};
use restride_kernels::{Job, LINE, MAX_SHARED, SECTOR, WARP, alignment};
use restride_layout::{Cut, Dim, Pair, PerDim};

use super::choice::total_bytes;
use super::walk::plan_walk;
use super::work::Setting;
use crate::backend::check_grid;
use crate::{Error, Policy};

/// A small copy is cut finely enough to give each multiprocessor so many tiles.
const TILES_PER_MULTIPROCESSOR: usize = 4;
/// A smaller predicted gain is as likely to be a loss.
const LEAST_GAIN: f64 = 0.02;

/// Writes the launch, and gives the tile's extents.
pub(super) fn plan_transpose(
    pair: &Pair,
    multiprocessors: usize,
    setting: &Setting<'_>,
    job: &mut Job,
) -> Result<PerDim<usize>, Error> {
    let (policy, word) = (setting.policy, (pair.src_element() + pair.element()) / 2);
    let share = total_bytes(pair) / (TILES_PER_MULTIPROCESSOR * multiprocessors);
    let bytes = share.next_power_of_two().max(policy.least_tile_bytes).min(policy.tile_bytes);
    let mut recipe = Recipe {
        capacity: (bytes.min(MAX_SHARED / 2) / word).max(1),
        lean: policy.tile_lean,
        halo_percent: policy.halo_percent,
    };
    let src_order = pair.src_order();
    let lay_out =
        |recipe: Recipe| Tile::new(pair, &src_order, recipe.cuts(pair, &src_order, policy));
    let mut tile = lay_out(recipe);
    while tile.shared_bytes() > MAX_SHARED {
        recipe.capacity = recipe.capacity * 3 / 4;
        tile = lay_out(recipe);
    }
    let lost_bytes = |tile: &Tile| ((cost(pair, tile) - 1.0) * total_bytes(pair) as f64) as usize;
    if tile.dst.alignment < SECTOR && lost_bytes(&tile) >= policy.ragged_bytes {
        let others =
            recipe.variants().map(lay_out).filter(|other| other.shared_bytes() <= MAX_SHARED);
        let to_beat = cost(pair, &tile) * (1.0 - LEAST_GAIN);
        let costed =
            others.map(|other| (cost(pair, &other), other)).filter(|other| other.0 < to_beat);
        tile = costed.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(tile, |best| best.1);
    }
    check_grid(tile.count())?;
    let threads = tile.volume() * word / policy.tile_thread_bytes.max(1);
    let threads = threads.next_power_of_two().clamp(4 * WARP, 512);
    let (walk, grid) = (plan_walk(pair, &tile, threads, policy), grid(pair, &tile, policy));
    transpose(pair, setting.conversion, &tile, &walk, &grid, threads, job);
    Ok(tile.cuts.iter().map(|cut| cut.length()).collect())
}

/// The order of blocks. It follows the destination, unless neighbours in the source share lines:
/// then both kinds of neighbour come first, so that L2 still holds what they share.
fn grid(pair: &Pair, tile: &Tile, policy: &Policy) -> Grid {
    let (dims, cuts) = (pair.dims(), &tile.cuts[..]);
    let mut order = PerDim::new();
    (0..cuts.len()).filter(|&k| cuts[k].count() > 1).for_each(|k| order.push(k));
    let src_step = |k: usize| dims[k].src.unsigned_abs() * cuts[k].step();
    let nearest = order
        .iter()
        .copied()
        .enumerate()
        .filter(|&(_, k)| dims[k].src != 0)
        .min_by_key(|&(_, k)| src_step(k));
    let mut is_abreast = false;
    if let Some((place @ 1.., k)) = nearest
        && tile.src.alignment < 2 * LINE
    {
        let patience = if tile.dst.alignment > tile.src.alignment.max(SECTOR) { 4 } else { 1 };
        let leads = cuts[k].count() < patience * cuts[order[0]].count();
        order[usize::from(!leads)..=place].rotate_right(1);
        // L2 fetches two lines at a time, and loses the second if its tile comes much later.
        is_abreast =
            !leads && src_step(k) < 2 * LINE && cuts[order[0]].count() >= policy.abreast_tiles;
    }
    Grid { order, is_abreast }
}

/// What decides a tile's cuts.
#[derive(Clone, Copy)]
struct Recipe {
    /// Roughly the elements of a tile.
    capacity: usize,
    /// The destination's rows tend to so many times the source's, in bytes.
    lean: usize,
    /// The most that a halo may add.
    halo_percent: usize,
}

impl Recipe {
    fn cuts(self, pair: &Pair, src_order: &[usize], policy: &Policy) -> PerDim<Cut> {
        let lean = [pair.element(), self.lean * pair.src_element()];
        let extents = pair.tile_extents(src_order, self.capacity, lean);
        let mut cuts = even_cuts(pair, &extents, self.capacity * policy.whole_percent / 100);
        add_halo(pair, &mut cuts, self.halo_percent);
        cuts
    }

    /// Rows that end inside sectors are the slowest thing to write. Longer rows have fewer such
    /// ends, and a halo trades them for loads.
    fn variants(self) -> impl Iterator<Item = Self> {
        let capacities = [self.capacity, (self.capacity * 2).div_ceil(3), self.capacity * 3 / 2];
        iproduct!(capacities, [1, 2, 4, 16], [0, 100]).map(|(capacity, lean, halo_percent)| Self {
            capacity,
            lean,
            halo_percent,
        })
    }
}

/// The predicted time of a copy, over that of a memcpy. The weights are a least-squares fit to
/// 1,800 tiles of ragged permutations on an H100, which they predict within 12%.
fn cost(pair: &Pair, tile: &Tile) -> f64 {
    let ragged_share = 1.0 - tile.dst.alignment.min(SECTOR) as f64 / SECTOR as f64;
    // With a halo only the last tile of a row ends inside a sector.
    let with_halo = tile.cuts.iter().find(|cut| cut.length() > cut.step());
    let ragged_rows =
        ragged_share * tile.dst.count as f64 / with_halo.map_or(1, |cut| cut.count()) as f64;
    let bytes = 92.0 * ragged_rows
        + 4.7 * tile.src.count as f64
        + 0.33 * tile.loaded_bytes() as f64
        + 0.09 * tile.volume() as f64
        + 0.012 * tile.shared_bytes() as f64;
    let tiles_per_byte = tile.count() as f64 / pair.bytes() as f64;
    // Shared memory permutes about one element in the time that a memcpy takes for a byte.
    (0.57 + bytes * tiles_per_byte).max(tile.volume() as f64 * tiles_per_byte)
}

/// Cuts near `extents`. A dimension of about two tiles goes in whole, within `limit` elements.
fn even_cuts(pair: &Pair, extents: &[usize], limit: usize) -> PerDim<Cut> {
    let mut volume: usize = extents.iter().product();
    let mut cuts = PerDim::new();
    for (dim, &length) in pair.dims().iter().zip(extents) {
        let is_near = length < dim.extent && dim.extent <= 2 * length + 1;
        let goes_whole = is_near && volume * dim.extent <= limit * length;
        volume = if goes_whole { volume / length * dim.extent } else { volume };
        cuts.push(Cut::new(
            dim.extent,
            if goes_whole { dim.extent } else { balance(dim, length) },
            0,
        ));
    }
    cuts
}

/// Lets each tile finish the sector in which its rows are cut, unless that adds over `percent`.
fn add_halo(pair: &Pair, cuts: &mut [Cut], percent: usize) {
    let Some(k) = (0..pair.dst_run().1).find(|&k| cuts[k].count() > 1) else { return };
    let (Dim { extent, dst: stride, .. }, step) = (pair.dims()[k], cuts[k].step());
    let first_cut = pair.dst_offset() | pair.batch().dst | (step as isize * stride);
    let all_cuts = pair.dims()[k + 1..].iter().fold(first_cut, |bits, dim| bits | dim.dst);
    let halo = (SECTOR - alignment(all_cuts, SECTOR)).div_ceil(stride as usize);
    if 100 * halo <= percent * step {
        cuts[k] = Cut::new(extent, step + halo, halo);
    }
}

/// A length near `length` at which the last tile repeats little of the one before, and at which
/// tiles start on cache lines, or sectors, if that costs little more.
fn balance(dim: &Dim, length: usize) -> usize {
    if length == 1 || length == dim.extent {
        return length;
    }
    let even = dim.extent.div_ceil(dim.extent.div_ceil(length));
    let stride = |side: isize| if side == 0 { dim.dst } else { side };
    let aligned = [LINE, LINE / 2, SECTOR].into_iter().find_map(|unit| {
        let quantum = unit / alignment(stride(dim.src) | dim.dst, unit);
        let above = even.next_multiple_of(quantum);
        [above, above - quantum].into_iter().find(|&candidate| {
            (length / 2 + 1..=length + length / 4).contains(&candidate)
                && dim.extent.next_multiple_of(candidate) - dim.extent <= dim.extent / 6
        })
    });
    aligned.unwrap_or(even)
}
