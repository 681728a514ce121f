//! Whether the aligned transpose kernel takes a copy, and with what tile.

use restride_kernels::gpu::{AlignedTile, Orientation, Pieces};
use restride_kernels::{LINE, SECTOR, VECTOR, alignment};
use restride_layout::{Pair, even_length};

use super::choice::is_cached;
use crate::base::policy::{AlignedPolicy, Policy};

/// The one with the widest vectors. Of two such, the one that scatters has the better stores.
#[inline]
pub(super) fn tile(pieces: &Pieces<'_>, policy: &Policy) -> Option<AlignedTile> {
    let (pair, own) = (pieces.pair, &policy.aligned);
    let is_broadcast = || pair.dims().iter().any(|dim| dim.src == 0);
    let is_plain = pieces.indices.is_none() && pieces.is_plain_for_each_word();
    if !is_plain || pair.bytes() > own.most_bytes || is_broadcast() {
        return None;
    }
    let is_cached = is_cached(pair, &policy.choice);
    let times = if is_cached { 1 } else { 2 };
    let gains = |tile: &AlignedTile| match is_cached {
        true => {
            stores_whole_sectors(pair, tile) || dst_row(pair) >= policy.transpose.least_ragged_row
        }
        false => stores_whole_sectors(pair, tile) && loads_whole_lines(pair, tile.orientation),
    };
    [false, true]
        .into_iter()
        .filter_map(|scatters| Some(shaped(pair, Orientation::new(pair, scatters)?, times, own)))
        .filter(|tile| tile.fits(pair) && bytes_of(tile) >= own.least_tile_bytes && gains(tile))
        .max_by_key(|tile| tile.orientation.lanes * tile.orientation.other_word)
}

fn dst_row(pair: &Pair) -> usize {
    pair.dims()[0].extent * pair.element()
}

/// Nearly all, that is. Unlike the general kernel, this one has no halo by which to mend the others.
fn stores_whole_sectors(pair: &Pair, tile: &AlignedTile) -> bool {
    let Orientation { scatters, are_rows_joined, .. } = tile.orientation;
    let starts = pair.dims()[1..].iter().fold(pair.dst_offset(), |bits, dim| bits | dim.dst);
    (scatters && are_rows_joined && tile.columns == pair.dims()[0].extent)
        || alignment(starts | dst_row(pair) as isize, SECTOR) == SECTOR
}

/// Whether the source is read in whole vectors, and in runs that suit DRAM.
fn loads_whole_lines(pair: &Pair, orientation: Orientation) -> bool {
    let Orientation { scatters, along, down, lanes, other_word, are_rows_joined, .. } = orientation;
    let src_row = pair.dims()[along.max(down)].extent * pair.src_element();
    lanes * other_word == VECTOR && (src_row >= LINE || (are_rows_joined && !scatters))
}

fn bytes_of(tile: &AlignedTile) -> usize {
    tile.slabs * tile.orientation.lanes * tile.columns * tile.orientation.word
}

/// The other side gets rows of the usual length, and the image's rows take up the rest of a tile. Where
/// those are shorter, or must stay whole, the slabs make up for it. All sizes are `times` the policy's.
fn shaped(
    pair: &Pair,
    orientation: Orientation,
    times: usize,
    policy: &AlignedPolicy,
) -> AlignedTile {
    let Orientation { along, down, word, other_word, lanes, .. } = orientation;
    let (row, all_slabs) = (pair.dims()[along].extent, pair.dims()[down].extent / lanes);
    let (vector, per_thread) = (lanes * other_word, policy.per_thread);
    let (usual_row, least_row) = policy.row_bytes;
    let vectors = (times * policy.tile_bytes / (lanes * word.max(other_word)))
        .min(per_thread * AlignedTile::MAX_THREADS);
    let slabs_within = |most: usize| in_sectors(all_slabs, 1 << most.max(1).ilog2(), vector);

    let usual_slabs = slabs_within(times * usual_row / vector);
    let in_vector = VECTOR / word;
    let columns = match orientation.can_cut_rows {
        true => in_vector * in_sectors(row / in_vector, vectors / usual_slabs / in_vector, VECTOR),
        false => row,
    };
    let slabs = match columns == row {
        true => slabs_within((vectors / row).max(times * least_row / vector)),
        false => usual_slabs,
    };
    AlignedTile { orientation, columns, slabs, per_thread }
}

/// The length of even parts of `extent` items of `bytes` each. They are about `most` long, and whole
/// sectors unless there is only one.
fn in_sectors(extent: usize, most: usize, bytes: usize) -> usize {
    even_length(extent, most).next_multiple_of(SECTOR / bytes).min(extent)
}
