//! Which kernel suits a pair.

use std::fmt;

use restride_kernels::host::CACHE_LINE;
use restride_kernels::{SECTOR, VECTOR};
use restride_layout::Pair;

use super::host::streams;
use super::work::Setting;
use crate::Policy;

/// The ways to copy. They print as `memcpy`, `transpose`, `generic` and `dma`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CopyKernel {
    /// Moves runs that are contiguous on both sides, in vectors, at any alignment.
    Memcpy,
    /// Moves tiles, which it reads in the source's order and writes in the destination's.
    Transpose,
    /// Moves one word at a time, in the destination's order.
    Generic,
    /// No kernel: a GPU's copy engine moves rows to or from pinned memory.
    Dma,
}

impl fmt::Display for CopyKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Memcpy => "memcpy",
            Self::Transpose => "transpose",
            Self::Generic => "generic",
            Self::Dma => "dma",
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Choice {
    pub kernel: CopyKernel,
    pub reason: &'static str,
}

/// The first rule that fits a normalised pair decides.
#[inline]
pub(super) fn choose(pair: &Pair, setting: &Setting<'_>) -> Choice {
    use CopyKernel::{Generic, Memcpy};
    let converts = setting.conversion.is_some();
    let (kernel, reason) = match (setting.policy.forced_kernel(), setting.multiprocessors) {
        _ if pair.bytes() == 0 => (Memcpy, "there is nothing to copy"),
        (Some(asked), _) if !pair.dims().is_empty() => {
            (if converts && asked == Memcpy { Generic } else { asked }, "the policy asks for it")
        }
        (_, None) => on_host(pair, setting),
        (_, Some(_)) => on_gpu(pair, setting),
    };
    Choice { kernel, reason }
}

fn on_gpu(pair: &Pair, setting: &Setting<'_>) -> (CopyKernel, &'static str) {
    use CopyKernel::{Dma, Generic, Memcpy, Transpose};
    let policy = setting.policy;
    let word = pair.element();
    let keeps_bytes = setting.conversion.is_none();
    let ((run, rows), dst_run) = (pair.shared_run(), pair.dst_run().0);
    let is_sparse =
        || pair.dims().iter().all(|dim| dim.src.unsigned_abs() >= pair.src_element() + SECTOR);
    let is_pitch = |stride: isize| (run as isize..=i32::MAX as isize).contains(&stride);
    let is_plane =
        || matches!(rows, [dim] if run >= policy.dma_row && is_pitch(dim.src) && is_pitch(dim.dst));

    if keeps_bytes && setting.remote[0] != setting.remote[1] && (rows.is_empty() || is_plane()) {
        (Dma, "the copy engine takes long rows at one pitch, and leaves the multiprocessors free")
    } else if keeps_bytes && rows.is_empty() {
        (Memcpy, "both sides are one contiguous run")
    } else if keeps_bytes && run >= policy.long_run {
        (Memcpy, "both sides have the same long rows")
    } else if total_bytes(pair) < policy.tiny_bytes
        || pair.bytes() < policy.tiny_bytes / 16
        || pair.dims().is_empty()
    {
        (Generic, "the copy is too small to gain from tiles")
    } else if keeps_bytes && word < VECTOR && run == dst_run && run >= policy.gapped_run {
        (Memcpy, "both sides have the same rows, and the destination has gaps between them")
    } else if revisits_lines(pair, policy.line_bytes) {
        (Transpose, "the two sides have different inner dimensions")
    } else if word >= 4 || dst_run < SECTOR || is_sparse() {
        (Generic, "the destination's order reads each line of the source once")
    } else {
        (Transpose, "the words are narrow, and a tile gathers them into vectors")
    }
}

#[inline]
fn on_host(pair: &Pair, setting: &Setting<'_>) -> (CopyKernel, &'static str) {
    use CopyKernel::{Generic, Memcpy, Transpose};
    let (run, rows) = pair.shared_run();
    let by_rows = if setting.conversion.is_some() { Generic } else { Memcpy };
    if rows.is_empty() {
        (by_rows, "both sides are one contiguous run")
    } else if is_small(pair.bytes(), run, setting.policy) {
        (Generic, "the copy is too small to gain from tiles")
    } else if run >= setting.policy.host_long_run || (run >= CACHE_LINE && !streams(pair, setting))
    {
        (by_rows, "both sides have the same long rows")
    } else {
        (Transpose, "the runs are short, and a tile gathers them into vectors and lines")
    }
}

/// Whether the host moves these runs, in any order, sooner than it would fill a tile's tables.
#[inline]
pub(super) fn is_small(bytes: usize, run: usize, policy: &Policy) -> bool {
    const FEW_RUNS: usize = 64;
    bytes <= policy.host_small_bytes && (run >= CACHE_LINE || bytes <= run * FEW_RUNS)
}

/// The bytes of all copies of a batch.
pub(super) fn total_bytes(pair: &Pair) -> usize {
    pair.bytes().saturating_mul(pair.batch().extent)
}

/// Whether the destination's order comes back to a line of the source after a warp has left it.
fn revisits_lines(pair: &Pair, line_bytes: usize) -> bool {
    let mut inner_bytes = pair.src_element();
    pair.dims().iter().any(|dim| {
        let stride = dim.src.unsigned_abs();
        // Runs that end inside a line share it with the next. L1 bridges more for whole sectors.
        let near = if stride.is_multiple_of(2 * SECTOR) { line_bytes } else { 4 * line_bytes };
        let bridged = if stride.is_multiple_of(SECTOR) { 4 << 10 } else { 2 * SECTOR };
        let revisits = inner_bytes > bridged.max(stride) && (1..near).contains(&stride);
        inner_bytes *= dim.extent;
        revisits
    })
}

/// Whether the destination's gaps leave sectors that no store of the copy completes.
pub(super) fn splits_sectors(pair: &Pair) -> bool {
    let (run, inner) = pair.dst_run();
    let outer = &pair.dims()[inner..];
    let ends = outer.iter().fold(pair.dst_offset() | run as isize, |bits, dim| bits | dim.dst);
    // The kernels prefetch at the end of every shared run, which is waste inside a longer one.
    !outer.is_empty() && ends % SECTOR as isize != 0 && run <= pair.shared_run().0.max(SECTOR)
}
