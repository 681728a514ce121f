//! How a GPU shares the loads of a broadcast among its stores.

use restride_kernels::gpu::{Fanout, Pieces};
use restride_kernels::{LINE, alignment};
use restride_layout::{Cut, Dim, Pair};

use super::choice::total_bytes;
use crate::base::policy::FanoutPolicy;

/// Cuts a broadcast dimension into equal parts, and gives the first with the offsets of them all.
/// Those are multiples of `unit` bytes. The last part moves back to end with the dimension.
#[inline]
pub(super) fn fan_out(
    pieces: &Pieces<'_>,
    unit: usize,
    policy: &FanoutPolicy,
) -> Option<(Pair, Fanout)> {
    let pair = pieces.pair;
    if pair.dims().iter().all(|dim| dim.src != 0) {
        return None;
    }
    let most = (total_bytes(pair) / policy.least_bytes.max(1)).min(policy.stores);
    if most < 2 {
        return None;
    }
    let broadcasts =
        pair.dims().iter().enumerate().filter(|&(k, dim)| dim.src == 0 && pieces.is_steady(k));
    let cuts = broadcasts.filter_map(|(k, &dim)| Some((k, cut(dim, most, unit, policy)?)));
    let (k, cut) = cuts.max_by_key(|(_, cut)| cut.count())?;
    let stride = pair.dims()[k].dst as usize;
    let [step, last] = [cut.step(), cut.last_start()].map(|indices| (indices * stride) as u64);
    Some((pair.clone().truncated(k, cut.length()), Fanout { step, last }))
}

/// Into several parts, and `most` at most, unless they would overlap much.
fn cut(dim: Dim, most: usize, unit: usize, policy: &FanoutPolicy) -> Option<Cut> {
    // This many indices make whole units.
    let quantum = unit / alignment(dim.dst, unit);
    let is_ragged = !dim.extent.wrapping_mul(dim.dst as usize).is_multiple_of(LINE);
    let least_run =
        policy.least_run.saturating_mul(if is_ragged { policy.ragged_times } else { 1 });
    let shortest = dim.extent.div_ceil(most).max(least_run.div_ceil(dim.dst as usize));
    let (step, halo) = (shortest.next_multiple_of(quantum), dim.extent % quantum);
    let cuts = [step, step + quantum].map(|step| Cut::new(dim.extent, step + halo, halo));
    let overlaps_little =
        |cut: &Cut| cut.count() * cut.length() <= dim.extent + dim.extent / policy.overlap_divisor;
    cuts.into_iter().find(|cut| cut.count() > 1 && overlaps_little(cut))
}
