//! Which kernel suits a pair.

use restride_kernels::host::{CACHE_LINE, Simd};
use restride_kernels::{SECTOR, VECTOR};
use restride_layout::Pair;

use super::bound::BoundCopy;
use super::normal::Normal;
use crate::base::names::CopyKernel;
use crate::base::policy::{ChoicePolicy, HostPolicy, Policy};
use crate::base::target::PlanContext;
use crate::plan::steps::Choice;

/// The first rule that fits a normalised pair decides.
#[inline]
pub(super) fn choose(normal: &Normal, copy: &BoundCopy<'_>, context: PlanContext<'_>) -> Choice {
    use CopyKernel::{Generic, Memcpy};
    let (pair, policy, converts) = (&normal.pair, context.policy, !normal.keeps_bytes());
    let (kernel, reason) = match policy.choice.forced_kernel() {
        _ if pair.bytes() == 0 => (Memcpy, "there is nothing to copy"),
        _ if !context.is_host() && !normal.can_be_tiled() => {
            (Generic, "the numbers are not aligned, or their factors have too many dimensions")
        }
        Some(asked) if !pair.dims().is_empty() => {
            (if converts && asked == Memcpy { Generic } else { asked }, "the policy asks for it")
        }
        _ if context.is_host() => on_host(pair, converts, &policy.host),
        _ => on_gpu(pair, !converts, copy, policy),
    };
    Choice { kernel, reason }
}

fn on_gpu(
    pair: &Pair,
    keeps_bytes: bool,
    copy: &BoundCopy<'_>,
    policy: &Policy,
) -> (CopyKernel, &'static str) {
    use CopyKernel::{Dma, Generic, Memcpy, Transpose};
    let (dma_row, policy) = (policy.transfer.dma_row, &policy.choice);
    let word = pair.element();
    let crosses_the_bus = copy.src.residence != copy.dst.residence;
    let ((run, rows), dst_run) = (pair.shared_run(), pair.dst_run().0);
    let is_sparse =
        || pair.dims().iter().all(|dim| dim.src.unsigned_abs() >= pair.src_element() + SECTOR);
    let is_pitch = |stride: isize| (run as isize..=i32::MAX as isize).contains(&stride);
    let is_plane =
        || matches!(rows, [dim] if run >= dma_row && is_pitch(dim.src) && is_pitch(dim.dst));

    if keeps_bytes && crosses_the_bus && (rows.is_empty() || is_plane()) {
        (Dma, "the copy engine takes long rows at one pitch, and leaves the multiprocessors free")
    } else if keeps_bytes && rows.is_empty() {
        (Memcpy, "both sides are one contiguous run")
    } else if keeps_bytes && run >= policy.long_run {
        (Memcpy, "both sides have the same long rows")
    } else if total_bytes(pair) < policy.tiny_bytes
        || pair.bytes() < policy.tiny_bytes / policy.tiny_page_divisor
        || pair.dims().is_empty()
    {
        (Generic, "the copy is too small to gain from tiles")
    } else if keeps_bytes && word < VECTOR && run == dst_run && run >= policy.gapped_run {
        (Memcpy, "both sides have the same rows, and the destination has gaps between them")
    } else if revisits_lines(pair, policy) {
        (Transpose, "the two sides have different inner dimensions")
    } else if word >= policy.wide_word || dst_run < SECTOR || is_sparse() {
        (Generic, "the destination's order reads each line of the source once")
    } else {
        (Transpose, "the words are narrow, and a tile gathers them into vectors")
    }
}

#[inline]
pub fn on_host(pair: &Pair, converts: bool, policy: &HostPolicy) -> (CopyKernel, &'static str) {
    use CopyKernel::{Generic, Memcpy, Transpose};
    let (run, rows) = pair.shared_run();
    let by_rows = if converts { Generic } else { Memcpy };
    if rows.is_empty() {
        (by_rows, "both sides are one contiguous run")
    } else if is_small(pair.bytes(), run, policy) {
        (Generic, "the copy is too small to gain from tiles")
    } else if run >= policy.long_run || (run >= CACHE_LINE && !streams(pair, converts, policy)) {
        (by_rows, "both sides have the same long rows")
    } else {
        (Transpose, "the runs are short, and a tile gathers them into vectors and lines")
    }
}

/// Whether the host moves these runs, in any order, sooner than it would fill a tile's tables.
#[inline]
pub fn is_small(bytes: usize, run: usize, policy: &HostPolicy) -> bool {
    bytes <= policy.small_bytes && (run >= CACHE_LINE || bytes <= run * policy.few_runs)
}

/// Whether the destination is too large to stay in the host's caches, and can be written past them.
pub(super) fn streams(pair: &Pair, converts: bool, policy: &HostPolicy) -> bool {
    total_bytes(pair) >= policy.stream_bytes
        && pair.dst_run().0 >= policy.least_streamed_row.min(policy.stream_bytes)
        && !converts
        && policy.simd() != Simd::Portable
}

/// The bytes of all copies of a batch.
pub(super) fn total_bytes(pair: &Pair) -> usize {
    pair.bytes().saturating_mul(pair.batch().extent)
}

/// Whether the destination's order comes back to a line of the source after a warp has left it.
fn revisits_lines(pair: &Pair, policy: &ChoicePolicy) -> bool {
    let mut inner_bytes = pair.src_element();
    pair.dims().iter().any(|dim| {
        let stride = dim.src.unsigned_abs();
        // Runs that end inside a line share it with the next. L1 bridges more for whole sectors.
        let lines = if stride.is_multiple_of(2 * SECTOR) { 1 } else { policy.shared_lines };
        let near = lines * policy.line_bytes;
        let bridged = if stride.is_multiple_of(SECTOR) { policy.l1_bridges } else { 2 * SECTOR };
        let revisits = inner_bytes > bridged.max(stride) && (1..near).contains(&stride);
        inner_bytes *= dim.extent;
        revisits
    })
}

/// Whether the destination's gaps leave sectors that no store of the copy completes.
pub(super) fn has_partial_sectors(pair: &Pair) -> bool {
    let (run, inner) = pair.dst_run();
    let outer = &pair.dims()[inner..];
    let ends = outer.iter().fold(pair.dst_offset() | run as isize, |bits, dim| bits | dim.dst);
    !outer.is_empty() && ends % SECTOR as isize != 0
}

/// The kernels prefetch at the end of every shared run, which is waste inside a longer one.
pub fn splits_sectors(pair: &Pair) -> bool {
    has_partial_sectors(pair) && pair.dst_run().0 <= pair.shared_run().0.max(SECTOR)
}
