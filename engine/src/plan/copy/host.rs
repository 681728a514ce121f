//! The size and shape of a tile on the host.

use restride_kernels::VECTOR;
use restride_kernels::host::{CACHE_LINE, Tiling};
use restride_layout::{Dim, Pair, PerDim, even_length};

use super::choice::{streams, total_bytes};
use crate::base::names::CopyKernel;
use crate::base::policy::HostPolicy;

#[inline]
pub fn tiling(pair: &Pair, kernel: CopyKernel, converts: bool, policy: &HostPolicy) -> Tiling {
    let permutes = kernel == CopyKernel::Transpose;
    let streams = (converts || kernel != CopyKernel::Generic) && streams(pair, converts, policy);
    let stages = streams && (permutes || (converts && !has_long_lines(pair, policy)));
    let extents = match (permutes, stages) {
        (false, true) => in_order(pair, policy.tile_bytes.min(policy.converted_tile_bytes)),
        (false, false) => {
            let bytes = policy.piece_bytes.max(pair.bytes() / policy.pieces);
            in_order(pair, bytes.min(policy.thread_bytes))
        }
        _ if repeats_in_rows(pair, policy) => in_order(pair, policy.tile_bytes),
        (true, true) => {
            // The staging block holds the destination's elements, which may be the wider.
            let widening = (pair.element() / pair.src_element()).max(1);
            tile(pair, policy.staged_bytes / widening, policy.aspect, policy)
        }
        _ => tile(pair, policy.tile_bytes, 1, policy),
    };
    let is_scattered =
        permutes || stages || (streams && pair.shared_run().0 < policy.self_fetching_run);
    let prefetches = is_scattered && total_bytes(pair) >= policy.prefetch_bytes;
    let lead = if streams && permutes { lead(pair, &extents, policy) } else { 0 };
    Tiling { extents, lead, permutes, streams, stages, prefetches, simd: policy.simd() }
}

/// Whether a conversion goes along long, dense lines that do not repeat. It can stream those as it goes.
fn has_long_lines(pair: &Pair, policy: &HostPolicy) -> bool {
    let least = policy.self_fetching_run.min(policy.stream_bytes);
    let is_long = |dim: &Dim| dim.extent * pair.element() >= least;
    pair.shared_run().0 > pair.element()
        && pair.dims().first().is_some_and(is_long)
        && pair.dims().iter().all(|dim| dim.src != 0)
}

/// Streamed stores take as long in any order, and loads do not. So tiles follow the source's rows,
/// unless the lines that they leave unfinished along one would take much room.
fn lead(pair: &Pair, extents: &[usize], policy: &HostPolicy) -> usize {
    let is_cut = |&k: &usize| extents[k] < pair.dims()[k].extent;
    let Some(k) = pair.src_order().into_iter().find(is_cut) else { return 0 };
    let row_dims = Tiling::row_dims(pair, extents);
    let rows: usize = extents[row_dims..].iter().product();
    let tails = rows.saturating_mul(pair.dims()[k].extent.div_ceil(extents[k]));
    if tails <= policy.tail_bytes / CACHE_LINE { k } else { 0 }
}

/// Whether the source is read so little that only the destination's order matters.
fn repeats_in_rows(pair: &Pair, policy: &HostPolicy) -> bool {
    pair.dims()
        .first()
        .is_some_and(|dim| dim.src == 0 && dim.extent * pair.element() >= policy.repeated_row)
}

/// The destination's inner dimensions, up to `bytes` bytes.
#[inline]
fn in_order(pair: &Pair, bytes: usize) -> PerDim<usize> {
    let (mut extents, mut held) = (PerDim::new(), pair.element());
    for dim in pair.dims() {
        let length = if held * dim.extent <= bytes { dim.extent } else { (bytes / held).max(1) };
        extents.push(length);
        held *= dim.extent;
    }
    extents
}

/// A tile of up to `bytes` bytes, whose rows in the source tend to `aspect` times the others.
fn tile(pair: &Pair, bytes: usize, aspect: usize, policy: &HostPolicy) -> PerDim<usize> {
    let (dims, src_order, run) = (pair.dims(), pair.src_order(), pair.shared_run().0);
    let src_bytes = pair.bytes() / pair.element() * pair.src_element();
    let mut extents = if pair.bytes().max(src_bytes) <= bytes {
        dims.iter().map(|dim| dim.extent).collect()
    } else {
        pair.tile_extents(&src_order, (bytes / pair.src_element()).max(1), [aspect, 1])
    };
    let is_in_registers = run <= VECTOR && is_matrix(pair, &src_order, policy);
    for (length, dim) in extents.iter_mut().zip(dims) {
        if is_in_registers {
            *length = Tiling::MAX_SIDE.min(*length);
        }
        // No sliver at the edge, and whole vectors before it.
        if *length < dim.extent && dim.extent % *length != 0 {
            let runs_in_a_line = (CACHE_LINE / run).max(1).next_power_of_two();
            *length =
                even_length(dim.extent, *length).next_multiple_of(runs_in_a_line).min(*length);
        }
    }
    extents
}

/// Whether the two sides go on from their shared run along different dimensions, of which neither
/// is only a few channels. Those are shuffled, which takes rows of any length.
fn is_matrix(pair: &Pair, src_order: &[usize], policy: &HostPolicy) -> bool {
    let (dims, (run, outer)) = (pair.dims(), pair.shared_run());
    let dst_inner = dims.len() - outer.len();
    let src_inner = src_order.iter().copied().find(|&k| k >= dst_inner).unwrap_or(0);
    let is_long = |k: usize| {
        dims.get(k).is_some_and(|dim| dim.extent > policy.channels || dim.extent * run >= VECTOR)
    };
    dst_inner != src_inner && is_long(dst_inner) && is_long(src_inner)
}
