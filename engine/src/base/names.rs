//! The names under which plans are explained.

use std::fmt;

/// The kernels. Each prints as its name in lower case. The first four are the ways to copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CopyKernel {
    /// Moves runs that are contiguous on both sides, at any alignment.
    Memcpy,
    /// Moves tiles, which it reads in the source's order and writes in the destination's.
    Transpose,
    /// Moves one word at a time, in the destination's order.
    Generic,
    /// No kernel: a GPU's copy engine moves rows to or from pinned memory.
    Dma,
    /// Moves many buffers, which descriptors name.
    Batch,
    /// Marks items and writes something for each: a select or a run-length encoding.
    Compact,
    /// Writes a running fold.
    Scan,
    /// Repeats the key of each run.
    Decode,
    /// Moves many pieces, each with layouts of its own.
    List,
    /// Moves pieces that interleave, some rows of all at a time.
    Interleave,
    /// Writes the running folds of many lines, which do not lie end to end.
    RowScan,
    /// Writes the running folds of long lines that lie side by side, as a matrix's columns do.
    ColumnScan,
    /// Writes the fold of each run of keys.
    Reduce,
    /// Finds the last entry of an index that names each row.
    Winners,
    /// Finds the largest magnitude of each block, or makes scales of those.
    Maxima,
    /// Converts numbers that have a scale for each block, or only 4 bits.
    Recode,
    /// Finds each block's scale and divides by it, in one read.
    Quantize,
    /// Makes an index: from keys, from the offsets of a ragged batch, or from positions.
    Index,
    /// Adds up weighted rows that an index names.
    GatherSum,
    /// No kernel: messages go to other ranks, and come from them.
    Wire,
}

impl fmt::Display for CopyKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Memcpy => "memcpy",
            Self::Transpose => "transpose",
            Self::Generic => "generic",
            Self::Dma => "dma",
            Self::Batch => "batch",
            Self::Compact => "compact",
            Self::Scan => "scan",
            Self::Decode => "decode",
            Self::List => "list",
            Self::Interleave => "interleave",
            Self::RowScan => "row-scan",
            Self::ColumnScan => "column-scan",
            Self::Reduce => "reduce",
            Self::Winners => "winners",
            Self::Maxima => "maxima",
            Self::Recode => "recode",
            Self::Quantize => "quantize",
            Self::Index => "index",
            Self::GatherSum => "gather-sum",
            Self::Wire => "wire",
        })
    }
}

/// The ways between two views. Each prints as its name in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Route {
    /// One kernel, on memory of its own device.
    Direct,
    /// Into temporary memory and out again.
    Scratch,
    /// The GPU's copy engine, to or from pinned memory.
    Dma,
    /// One kernel of the GPU, which reaches into pinned memory.
    Mapped,
    /// In chunks, which pass between pinned memory and scratch on the GPU, and are permuted there.
    Relayed,
    /// In chunks, which the host moves between pageable and pinned memory.
    Staged,
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["direct", "scratch", "dma", "mapped", "relayed", "staged"][*self as usize])
    }
}
