//! Which kernel suits a pair.

use std::fmt;

use restride_kernels::{SECTOR, VECTOR};
use restride_layout::Pair;

use crate::Target;

/// The ways to copy. They print as `memcpy`, `transpose` and `generic`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CopyKernel {
    /// Moves runs that are contiguous on both sides, in vectors, at any alignment.
    Memcpy,
    /// Moves tiles, which it reads in the source's order and writes in the destination's.
    Transpose,
    /// Moves one word at a time, in the destination's order.
    Generic,
}

impl fmt::Display for CopyKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Memcpy => "memcpy",
            Self::Transpose => "transpose",
            Self::Generic => "generic",
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Choice {
    pub kernel: CopyKernel,
    pub reason: &'static str,
}

/// The first rule that fits a normalised pair decides.
pub(super) fn choose(pair: &Pair, target: &Target) -> Choice {
    use CopyKernel::{Generic, Memcpy, Transpose};
    let (policy, word) = (&target.policy, pair.element());
    let ((run, rows), dst_run) = (pair.shared_run(), pair.dst_run().0);
    let is_sparse = || pair.dims().iter().all(|dim| dim.src.unsigned_abs() >= word + SECTOR);

    let (kernel, reason) = if pair.bytes() == 0 {
        (Memcpy, "there is nothing to copy")
    } else if policy.copy_kernel > 0 && !pair.dims().is_empty() {
        ([Memcpy, Transpose, Generic][policy.copy_kernel - 1], "the policy asks for it")
    } else if rows.is_empty() {
        (Memcpy, "both sides are one contiguous run")
    } else if run >= policy.long_run {
        (Memcpy, "both sides have the same long rows")
    } else if total_bytes(pair) < policy.tiny_bytes || pair.bytes() < policy.tiny_bytes / 16 {
        (Generic, "the copy is too small to gain from tiles")
    } else if word < VECTOR && run == dst_run && run >= policy.gapped_run {
        (Memcpy, "both sides have the same rows, and the destination has gaps between them")
    } else if revisits_lines(pair, policy.line_bytes) {
        (Transpose, "the two sides have different inner dimensions")
    } else if word >= 4 || dst_run < SECTOR || target.multiprocessors.is_none() || is_sparse() {
        (Generic, "the destination's order reads each line of the source once")
    } else {
        (Transpose, "the words are narrow, and a tile gathers them into vectors")
    };
    Choice { kernel, reason }
}

/// The bytes of all copies of a batch.
pub(super) fn total_bytes(pair: &Pair) -> usize {
    pair.bytes().saturating_mul(pair.batch().extent)
}

/// Whether the destination's order comes back to a line of the source after a warp has left it.
fn revisits_lines(pair: &Pair, line_bytes: usize) -> bool {
    let mut inner_bytes = pair.element();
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
