//! The size and shape of the transpose kernel's tile.

use restride_kernels::copy::{Tile, transpose};
use restride_kernels::{Launch, MAX_SHARED, SECTOR, alignment};
use restride_layout::{Cut, Dim, Pair, PerDim};

use super::walk::plan_walk;
use crate::Policy;

/// A small copy is cut finely enough to give each multiprocessor so many tiles.
const TILES_PER_MULTIPROCESSOR: usize = 4;

/// The tile's extents, and the launch.
pub(super) fn plan_transpose(
    pair: &Pair,
    multiprocessors: usize,
    policy: &Policy,
) -> (PerDim<usize>, Launch) {
    let share = (pair.bytes() / (TILES_PER_MULTIPROCESSOR * multiprocessors)).next_power_of_two();
    let mut capacity = share.max(policy.least_tile_bytes).min(policy.tile_bytes) / pair.element();
    let tile = loop {
        let tile = Tile::new(pair, cuts(pair, capacity, policy));
        if tile.shared_bytes() <= MAX_SHARED {
            break tile;
        }
        capacity = capacity * 3 / 4;
    };
    let walk = plan_walk(pair, &tile, policy);
    let extents = tile.cuts.iter().map(|cut| cut.length()).collect();
    (extents, transpose(pair, &tile, &walk, policy.tile_threads))
}

fn cuts(pair: &Pair, capacity: usize, policy: &Policy) -> PerDim<Cut> {
    let dims = pair.dims().iter().zip(pair.tile_extents(capacity));
    let mut cuts: PerDim<Cut> =
        dims.map(|(dim, length)| Cut::new(dim.extent, balance(dim, length), 0)).collect();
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
fn balance(dim: &Dim, length: usize) -> usize {
    if length == 1 || length == dim.extent {
        return length;
    }
    let even = dim.extent.div_ceil(dim.extent.div_ceil(length));
    let stride = |side: isize| if side == 0 { dim.dst } else { side };
    let aligned =
        [(4 * SECTOR, 16), (2 * SECTOR, 16), (SECTOR, 6)].into_iter().find_map(|(unit, slack)| {
            let quantum = unit / alignment(stride(dim.src) | dim.dst, unit);
            let above = even.next_multiple_of(quantum);
            [above, above - quantum].into_iter().find(|&candidate| {
                (length / 2 + 1..=length + length / 8).contains(&candidate)
                    && dim.extent.next_multiple_of(candidate) - dim.extent <= dim.extent / slack
            })
        });
    aligned.unwrap_or(even)
}

/// The indices past a cut of dimension `k` that a tile needs to finish the sector that it is in.
fn halo(pair: &Pair, k: usize, step: usize) -> usize {
    let stride = pair.dims()[k].dst;
    let first_cut = pair.dst_offset() | step as isize * stride;
    let all_cuts = pair.dims()[k + 1..].iter().fold(first_cut, |bits, dim| bits | dim.dst);
    (SECTOR - alignment(all_cuts, SECTOR)).div_ceil(stride as usize)
}
