//! The size and shape of a tile on the host.

use restride_kernels::host::{Simd, Tiling};
use restride_layout::{Pair, PerDim};

use super::choice::{CopyKernel, total_bytes};
use super::work::Setting;

/// What a thread copies at a time where there is nothing to permute.
const PIECE_BYTES: usize = 128 << 10;
/// Along runs of this length the processor fetches ahead better by itself.
const SELF_FETCHING_RUN: usize = 16 << 10;
/// Rows of the destination that are shorter have few whole lines.
const LEAST_STREAMED_ROW: usize = 256;

/// Whether the destination is too large to stay in the caches, and can be written past them.
pub(super) fn streams(pair: &Pair, setting: &Setting<'_>) -> bool {
    total_bytes(pair) >= setting.policy.host_stream_bytes
        && pair.dst_run().0 >= LEAST_STREAMED_ROW.min(setting.policy.host_stream_bytes)
        && setting.conversion.is_none()
        && setting.policy.simd() != Simd::Portable
}

#[inline]
pub(super) fn plan_host(pair: &Pair, kernel: CopyKernel, setting: &Setting<'_>) -> Tiling {
    let (policy, permutes) = (setting.policy, kernel == CopyKernel::Transpose);
    let streams = kernel != CopyKernel::Generic && streams(pair, setting);
    let extents = if permutes {
        tile(pair, streams, setting)
    } else {
        in_order(pair, PIECE_BYTES.min(policy.host_thread_bytes))
    };
    let is_scattered = permutes || (streams && pair.shared_run().0 < SELF_FETCHING_RUN);
    let prefetches = is_scattered && total_bytes(pair) >= policy.host_prefetch_bytes;
    Tiling { extents, permutes, streams, prefetches, simd: setting.policy.simd() }
}

/// The destination's inner dimensions, up to so many bytes.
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

fn tile(pair: &Pair, streams: bool, setting: &Setting<'_>) -> PerDim<usize> {
    let (policy, dims, src_order) = (setting.policy, pair.dims(), pair.src_order());
    let (bytes, lean) = match (streams, setting.conversion) {
        (true, _) => (policy.host_staged_bytes, policy.host_lean),
        (_, Some(_)) => (policy.host_tile_bytes.min(Tiling::MAX_CONVERTED), 1),
        _ => (policy.host_tile_bytes, 1),
    };
    let mut extents =
        match pair.bytes().max(pair.bytes() / pair.element() * pair.src_element()) <= bytes {
            true => dims.iter().map(|dim| dim.extent).collect(),
            false => pair.tile_extents(&src_order, (bytes / pair.src_element()).max(1), [lean, 1]),
        };
    // A few channels are shuffled, which takes rows of any length.
    let ((run, outer), rank) = (pair.shared_run(), dims.len());
    let inner = [
        rank - outer.len(),
        src_order.iter().copied().find(|&k| k >= rank - outer.len()).unwrap_or(0),
    ];
    let is_matrix = inner[0] != inner[1]
        && inner
            .iter()
            .all(|&k| dims.get(k).is_some_and(|dim| dim.extent > 4 || dim.extent * run >= 16));
    for (length, dim) in extents.iter_mut().zip(dims) {
        *length = if is_matrix && run <= 16 { Tiling::MAX_SIDE.min(*length) } else { *length };
        // No sliver at the edge, and whole vectors before it.
        if *length < dim.extent && dim.extent % *length != 0 {
            let even = dim.extent.div_ceil(dim.extent.div_ceil(*length));
            *length = even.next_multiple_of((64 / run).max(1).next_power_of_two()).min(*length);
        }
    }
    extents
}
