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
    let coherent = || coherent_bytes(pair) >= policy.coherent_run;
    let sparse = || pair.dims().iter().all(|dim| dim.src.unsigned_abs() >= word + SECTOR);

    let (kernel, reason) = if pair.bytes() == 0 {
        (Memcpy, "there is nothing to copy")
    } else if policy.copy_kernel > 0 && !pair.dims().is_empty() {
        ([Memcpy, Transpose, Generic][policy.copy_kernel - 1], "the policy asks for it")
    } else if rows.is_empty() {
        (Memcpy, "both sides are one contiguous run")
    } else if run >= policy.long_run {
        (Memcpy, "both sides have the same long rows")
    } else if pair.bytes() < policy.tiny_bytes {
        (Generic, "the copy is too small to gain from tiles")
    } else if word < VECTOR && run == dst_run && run >= policy.gapped_run {
        (Memcpy, "both sides have the same rows, and the destination has gaps between them")
    } else if sparse() {
        (Generic, "no two words of the source share a sector")
    } else if dst_run < SECTOR && coherent() {
        (Generic, "both sides are in the same order, and the destination has no whole sectors")
    } else if (word >= 4 || target.multiprocessors.is_none()) && coherent() {
        (Generic, "both sides are in the same order over whole cache lines")
    } else if coherent() {
        (Transpose, "the words are narrow, and a tile gathers them into vectors")
    } else {
        (Transpose, "the two sides have different inner dimensions")
    };
    Choice { kernel, reason }
}

/// How far the destination's order goes through the source before it jumps.
fn coherent_bytes(pair: &Pair) -> usize {
    let mut reach = pair.element();
    for dim in pair.dims() {
        if dim.src.unsigned_abs() >= reach + SECTOR {
            return reach;
        }
        reach += (dim.extent - 1) * dim.src.unsigned_abs();
    }
    usize::MAX
}

/// Whether the destination's gaps leave sectors that no store of the copy completes.
pub(super) fn splits_sectors(pair: &Pair) -> bool {
    let (run, inner) = pair.dst_run();
    let outer = &pair.dims()[inner..];
    let ends = outer.iter().fold(pair.dst_offset() | run as isize, |bits, dim| bits | dim.dst);
    // A long run has many rows whose ends complete each other.
    !outer.is_empty() && ends % SECTOR as isize != 0 && run <= pair.shared_run().0.max(SECTOR)
}
