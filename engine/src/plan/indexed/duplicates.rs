//! How a GPU, whose pairs all run at once, lets the last one win of those that name one row.

use restride_kernels::gpu::{BadPairs, ENTRIES, Indices, Winners};
use restride_kernels::{Duplicates, WARP};

use super::launches::{Launcher, normalized_row};
use super::pairs::{all_indices, lay_densely};
use crate::base::error::Error;
use crate::base::names::CopyKernel;
use crate::base::policy::IndexedPolicy;
use crate::plan::copy::bound::BoundCopy;
use crate::plan::copy::rows::{RowCopy, RowIndices, inner_dims};
use crate::plan::steps::{Choice, Plan};

/// The entries that a warp compares with one of its pairs at a time. See `lookup.cuh`.
const ENTRIES_OF_A_ROUND: usize = 4 * WARP;

/// Has a small copy look ahead through the index by itself. For any other it adds the steps that
/// write an index without duplicates, and gives the copies that one.
pub fn let_the_last_win(
    copies: &mut [RowCopy<'_>],
    launcher: &mut Launcher<'_>,
    plan: &mut Plan,
) -> Result<(), Error> {
    let Some((_, Some(RowIndices { indices: given, .. }))) = copies.first() else { return Ok(()) };
    if given.dst.is_none() || given.pairs() < 2 {
        return Ok(());
    }
    let policy = &launcher.context.policy.indexed;
    if can_look_ahead(copies, policy)? {
        all_indices(copies).for_each(|indices| indices.duplicates = Duplicates::LookedAhead);
        return Ok(());
    }

    let what = "entries in a destination's index that is not promised to be disjoint";
    Error::check_limit(what, given.pairs(), Winners::MAX_PAIRS)?;
    let bad_pairs = std::mem::replace(&mut launcher.bad_pairs, BadPairs::Skipped);
    let given = Indices { bad_pairs, ..given.clone() };
    let winners = Winners::new(&given, &mut plan.scratch);
    let choice = |reason| Choice { kernel: CopyKernel::Winners, reason };
    if given.pairs() <= policy.tiled_pairs {
        let launch = winners.by_tiles(policy.tile_pairs, launcher.most_blocks, &mut plan.params);
        plan.launch(choice("each block looks for its entries among all later ones"), launch)?;
    } else {
        let [mark, strike] =
            winners.by_marks(launcher.most_blocks, &mut plan.params, &mut plan.scratch);
        plan.launch(choice("a bitmap shows which rows may be named twice"), mark)?;
        plan.launch(choice("the entries of those rows meet in a hash table"), strike)?;
    }

    for indices in all_indices(copies) {
        let lookup = winners.lookup(indices.dst.as_ref().expect("all have the first one's index"));
        lay_densely(&mut indices.dims, lookup.entry_bytes as isize, ENTRIES[1]);
        (indices.dst, indices.duplicates) = (Some(lookup), Duplicates::JustResolved);
    }
    Ok(())
}

/// Whether the indices allow it, and it costs less than another launch would.
fn can_look_ahead(copies: &[RowCopy<'_>], policy: &IndexedPolicy) -> Result<bool, Error> {
    let mut rounds_left = policy.lookahead_rounds;
    for (copy, rows) in copies {
        let Some(RowIndices { indices, .. }) = rows else { continue };
        let [dim] = indices.dims[..] else { return Ok(false) };
        let reach = dim.strides[ENTRIES[1]].saturating_mul(dim.extent as isize);
        if dim.extent > policy.lookahead_pairs || !(1..=i32::MAX as isize).contains(&reach) {
            return Ok(false);
        }
        match rounds_left.checked_sub(rounds(copy, indices)?) {
            Some(left) => rounds_left = left,
            None => return Ok(false),
        }
    }
    Ok(true)
}

/// The rounds of comparisons that all warps make. Each makes some for each pair that it has words of.
fn rounds(copy: &BoundCopy<'_>, indices: &Indices) -> Result<usize, Error> {
    let (pair, pairs) = (&normalized_row(copy, indices)?, indices.pairs());
    let inner = pair.dims()[..inner_dims(pair, indices)].iter().map(|dim| dim.extent);
    let words = (pair.bytes() / pair.element()).saturating_mul(pairs);
    let pairs_in_warps = words.div_ceil(inner.product::<usize>().clamp(1, WARP));
    Ok(pairs_in_warps.saturating_mul(pairs.div_ceil(ENTRIES_OF_A_ROUND)))
}
