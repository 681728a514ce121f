//! The order in which blocks take a transposition's tiles.

use restride_kernels::SECTOR;
use restride_kernels::gpu::{Grid, Tile};
use restride_layout::{Pair, PerDim};

use crate::base::policy::TransposePolicy;

/// Blocks follow the destination, unless neighbours in the source share what L2 fetches. Then both
/// kinds of neighbour come first, so that L2 still holds what they share.
pub(super) fn grid(pair: &Pair, tile: &Tile, policy: &TransposePolicy) -> Grid {
    let (dims, cuts) = (pair.dims(), &tile.cuts[..]);
    let mut order = PerDim::new();
    (0..cuts.len()).filter(|&k| cuts[k].count() > 1).for_each(|k| order.push(k));

    let src_step = |k: usize| dims[k].src.unsigned_abs() * cuts[k].step();
    let moving = order.iter().copied().enumerate().filter(|&(_, k)| dims[k].src != 0);
    let nearest_in_source = moving.min_by_key(|&(_, k)| src_step(k));
    let shares_fetches = tile.src.alignment < policy.fetch_bytes;
    let Some((place @ 1.., nearest)) = nearest_in_source.filter(|_| shares_fetches) else {
        return Grid { order, is_swizzled: false };
    };

    // The side with fewer tiles to a line goes first, since the other's neighbours wait for a line.
    let is_dst_aligned = tile.dst.alignment > tile.src.alignment.max(SECTOR);
    let ratio = if is_dst_aligned { policy.source_first_ratio } else { 1 };
    let dst_line = cuts[order[0]].count();
    let source_leads = cuts[nearest].count() < ratio * dst_line;
    order[usize::from(!source_leads)..=place].rotate_right(1);

    // L2 loses the second half of a fetch if its tile comes much later.
    let halves_fetches = src_step(nearest) < policy.fetch_bytes;
    Grid { order, is_swizzled: !source_leads && halves_fetches && dst_line >= policy.swizzle_tiles }
}

#[cfg(test)]
mod tests {
    use super::super::tile::tests::{pair_of, planned};

    fn order(src: &str, element: usize) -> (Vec<usize>, bool) {
        let grid = planned(&pair_of(src, element)).grid;
        (grid.order.to_vec(), grid.is_swizzled)
    }

    #[test]
    fn aligned_tiles_follow_the_destination() {
        assert_eq!(order("(4096,8192):(1,4096)", 4), (vec![0, 1], false));
    }

    #[test]
    fn a_short_line_of_ragged_source_rows_goes_first() {
        assert_eq!(order("(1001,65536):(1,1001)", 4), (vec![1, 0], false));
    }

    #[test]
    fn long_lines_of_narrow_source_rows_go_in_twos() {
        assert_eq!(order("(65536,65536):(1,65536)", 1), (vec![0, 1], true));
    }
}
