//! The size and shape of the transpose kernel's tile.

use restride_kernels::copy::{Tile, transpose};
use restride_kernels::{Job, LINE, MAX_SHARED, SECTOR, WARP, alignment};
use restride_layout::{Cut, Dim, Pair, PerDim};

use super::choice::total_bytes;
use super::walk::plan_walk;
use super::work::Setting;
use crate::backend::check_grid;
use crate::{Error, Policy};

/// A small copy is cut finely enough to give each multiprocessor so many tiles.
const TILES_PER_MULTIPROCESSOR: usize = 4;

/// Writes the launch, and gives the tile's extents.
pub(super) fn plan_transpose(
    pair: &Pair,
    multiprocessors: usize,
    setting: &Setting<'_>,
    job: &mut Job,
) -> Result<PerDim<usize>, Error> {
    let (policy, word) = (setting.policy, (pair.src_element() + pair.element()) / 2);
    // Rows are as long on both sides, in bytes, or longer across the bus.
    let [src, dst] = setting.remote.map(|is_remote| if is_remote { policy.pinned_lean } else { 1 });
    let narrower = pair.element().min(pair.src_element());
    let lean =
        [src * pair.element() / narrower, dst * policy.tile_lean * pair.src_element() / narrower];
    let share =
        (total_bytes(pair) / (TILES_PER_MULTIPROCESSOR * multiprocessors)).next_power_of_two();
    let bytes = share.max(policy.least_tile_bytes).min(policy.tile_bytes).min(MAX_SHARED / 2);
    let mut capacity = (bytes / word).max(1);
    let src_order = pair.src_order();
    let lay_out =
        |capacity| Tile::new(pair, &src_order, cuts(pair, &src_order, capacity, lean, policy));
    let mut tile = lay_out(capacity);
    while tile.shared_bytes() > MAX_SHARED {
        capacity = capacity * 3 / 4;
        tile = lay_out(capacity);
    }
    check_grid(tile.count())?;
    let threads = tile.volume() * word / policy.tile_thread_bytes.max(1);
    let threads = threads.next_power_of_two().clamp(4 * WARP, 512);
    let (walk, grid) = (plan_walk(pair, &tile, threads, policy), grid(pair, &tile));
    transpose(pair, setting.conversion, &tile, &walk, &grid, threads, job);
    Ok(tile.cuts.iter().map(|cut| cut.length()).collect())
}

/// The order of blocks. It follows the destination, unless neighbours in the source share lines:
/// then both kinds of neighbour come first, so that L2 still holds what they share.
fn grid(pair: &Pair, tile: &Tile) -> PerDim<usize> {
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
    if let Some((place @ 1.., k)) = nearest
        && tile.src.alignment < 2 * LINE
    {
        let patience = if tile.dst.alignment > tile.src.alignment.max(SECTOR) { 4 } else { 1 };
        let leads = cuts[k].count() < patience * cuts[order[0]].count();
        order[usize::from(!leads)..=place].rotate_right(1);
    }
    order
}

fn cuts(
    pair: &Pair,
    src_order: &[usize],
    capacity: usize,
    lean: [usize; 2],
    policy: &Policy,
) -> PerDim<Cut> {
    let limit = capacity * policy.whole_percent / 100;
    let mut cuts = even_cuts(pair, &pair.tile_extents(src_order, capacity, lean), limit);
    // Short rows that end inside sectors are the slowest thing to write. Make them longer.
    if add_halo(pair, &mut cuts, policy).is_err_and(|row_bytes| row_bytes < policy.ragged_row)
        && total_bytes(pair) >= policy.search_bytes
    {
        cuts = even_cuts(
            pair,
            &pair.tile_extents(src_order, limit.max(1), [lean[0], lean[1] * policy.ragged_lean]),
            limit,
        );
        add_halo(pair, &mut cuts, policy).ok();
    }
    cuts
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

/// Lets each tile finish the sector in which its rows are cut. If that would add too much, the
/// error is the length of those rows.
fn add_halo(pair: &Pair, cuts: &mut [Cut], policy: &Policy) -> Result<(), usize> {
    let Some(k) = (0..pair.dst_run().1).find(|&k| cuts[k].count() > 1) else { return Ok(()) };
    let (Dim { extent, dst: stride, .. }, step) = (pair.dims()[k], cuts[k].step());
    let first_cut = pair.dst_offset() | pair.batch().dst | (step as isize * stride);
    let all_cuts = pair.dims()[k + 1..].iter().fold(first_cut, |bits, dim| bits | dim.dst);
    let halo = (SECTOR - alignment(all_cuts, SECTOR)).div_ceil(stride as usize);
    if 100 * halo > policy.halo_percent * step {
        return Err(step * stride as usize);
    }
    cuts[k] = Cut::new(extent, step + halo, halo);
    Ok(())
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
