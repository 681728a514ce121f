//! The size and shape of the transpose kernel's tile.

use restride_kernels::copy::{Tile, transpose};
use restride_kernels::{Job, MAX_SHARED, SECTOR, WARP, alignment};
use restride_layout::{Cut, Dim, Pair, PerDim};

use super::choice::total_bytes;
use super::walk::plan_walk;
use crate::backend::check_grid;
use crate::{Error, Policy};

/// A small copy is cut finely enough to give each multiprocessor so many tiles.
const TILES_PER_MULTIPROCESSOR: usize = 4;

/// The tile's extents, and the launch.
pub(super) fn plan_transpose(
    pair: &Pair,
    multiprocessors: usize,
    policy: &Policy,
    job: &mut Job,
) -> Result<PerDim<usize>, Error> {
    let share =
        (total_bytes(pair) / (TILES_PER_MULTIPROCESSOR * multiprocessors)).next_power_of_two();
    let bytes = share.max(policy.least_tile_bytes).min(policy.tile_bytes).min(MAX_SHARED / 2);
    let mut capacity = (bytes / pair.element()).max(1);
    let tile = loop {
        let tile = Tile::new(pair, cuts(pair, capacity, policy), policy.brk);
        if tile.shared_bytes() <= MAX_SHARED {
            break tile;
        }
        capacity = capacity * 3 / 4;
    };
    check_grid(tile.count())?;
    let threads = tile.volume() * pair.element() / policy.tile_thread_bytes.max(1);
    let threads = threads.next_power_of_two().clamp(4 * WARP, 512);
    let (walk, grid) = (plan_walk(pair, &tile, threads, policy), grid(pair, &tile, policy));
    transpose(pair, &tile, &walk, &grid, threads, policy.plain, job);
    Ok(tile.cuts.iter().map(|cut| cut.length()).collect())
}

/// The order of blocks. It follows the destination, unless neighbours in the source share lines:
/// then both kinds of neighbour come first, so that L2 still holds what they share.
fn grid(pair: &Pair, tile: &Tile, policy: &Policy) -> PerDim<usize> {
    let (dims, cuts) = (pair.dims(), &tile.cuts[..]);
    let mut order: PerDim<usize> = (0..cuts.len()).filter(|&k| cuts[k].count() > 1).collect();
    let src_step = |k: usize| dims[k].src.unsigned_abs() * cuts[k].step();
    let nearest = order
        .iter()
        .copied()
        .enumerate()
        .filter(|&(_, k)| dims[k].src != 0)
        .min_by_key(|&(_, k)| src_step(k));
    if let Some((place @ 1.., k)) = nearest
        && tile.src.alignment < policy.grid_order
    {
        let patience = if tile.dst.alignment > tile.src.alignment.max(SECTOR) { 4 } else { 1 };
        let leads = cuts[k].count() < patience * cuts[order[0]].count();
        order[usize::from(!leads)..=place].rotate_right(1);
    }
    order
}

fn cuts(pair: &Pair, capacity: usize, policy: &Policy) -> PerDim<Cut> {
    let mut extents = pair.tile_extents(capacity, policy.aspect);
    let mut volume: usize = extents.iter().product();
    let limit = capacity * policy.whole_percent.min(200) / 100;
    for (dim, length) in pair.dims().iter().zip(&mut extents) {
        if *length < dim.extent
            && dim.extent <= 2 * *length + 1
            && volume * dim.extent <= limit * *length
        {
            (volume, *length) = (volume / *length * dim.extent, dim.extent);
        }
    }
    let dims = pair.dims().iter().zip(extents);
    let mut cuts: PerDim<Cut> =
        dims.map(|(dim, length)| Cut::new(dim.extent, balance(dim, length, policy), 0)).collect();
    if let Some(k) = (0..pair.dst_run().1).find(|&k| cuts[k].last_start() > 0) {
        let (step, halo) = (cuts[k].length(), halo(pair, k, cuts[k].length()));
        if 100 * halo <= policy.halo_percent.min(100) * step {
            cuts[k] = Cut::new(pair.dims()[k].extent, step + halo, halo);
        }
    }
    cuts
}

/// A length near `length` at which the last tile repeats little of the one before, and at which
/// tiles start on cache lines, or sectors, if that costs little more.
fn balance(dim: &Dim, length: usize, policy: &Policy) -> usize {
    if length == 1 || length == dim.extent {
        return length;
    }
    let even = dim.extent.div_ceil(dim.extent.div_ceil(length));
    let stride = |side: isize| if side == 0 { dim.dst } else { side };
    let aligned = [(4 * SECTOR, policy.line_slack), (2 * SECTOR, policy.line_slack), (SECTOR, 6)]
        .into_iter()
        .find_map(|(unit, slack)| {
            let quantum = unit / alignment(stride(dim.src) | dim.dst, unit);
            let above = even.next_multiple_of(quantum);
            [above, above - quantum].into_iter().find(|&candidate| {
                (length / 2 + 1..=length + length / 4).contains(&candidate)
                    && dim.extent.next_multiple_of(candidate) - dim.extent <= dim.extent / slack
            })
        });
    aligned.unwrap_or(even)
}

/// The indices past a cut of dimension `k` that a tile needs to finish the sector that it is in.
fn halo(pair: &Pair, k: usize, step: usize) -> usize {
    let stride = pair.dims()[k].dst;
    let first_cut = pair.dst_offset() | pair.batch().dst | step as isize * stride;
    let all_cuts = pair.dims()[k + 1..].iter().fold(first_cut, |bits, dim| bits | dim.dst);
    (SECTOR - alignment(all_cuts, SECTOR)).div_ceil(stride as usize)
}
