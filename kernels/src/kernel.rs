//! The instances of the CUDA templates, and their source.

use crate::blocks::{Pass, Stored};
use crate::conversion::{Cast, FactorKind, PerFactor, Precision};
use crate::dtype::Dtype;
use crate::instance::{Accumulator, Emitter, Function, Marker, Segments};

macro_rules! headers {
    ($($folder:ident: $($name:ident)*;)*) => {
        &[$($((
            concat!(stringify!($folder), "/", stringify!($name), ".cuh"),
            include_str!(concat!("../cuda/", stringify!($folder), "/", stringify!($name), ".cuh")),
        )),*),*]
    };
}

/// The path and text of each file that a [`Kernel::source`] may include.
pub const HEADERS: &[(&str, &str)] = headers! {
    core: assertion entry index intrinsics types vector;
    element: cast convert divide format fp8 nibble scaled wide;
    copy: dense interleave memcpy rows simple_transpose strided thread_map transpose;
    pieces: batch gather list lookup paged repeated table track winners;
    blocks: axes edges fused maximum passes scales scatter storage tiles;
    routing: entries gather_sum group_by ragged;
    scan: accumulators column column_scan compact decode emitters function lookback
        markers numbers prefix reduce row_scan scan segments sequence;
};

/// A CUDA template with its arguments. It prints as the C++ type.
///
/// No argument depends on a shape's exact extents, so a program needs few kernels. Sizes are in
/// bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the templates explain their arguments")]
pub enum Kernel {
    Copy(Copying),
    Winners {
        pass: WinnersPass,
        entry: u8,
        max_rank: u8,
    },
    List {
        word: Word,
        table: Table,
    },
    Interleave(Word),
    Batch {
        offset: u8,
        length: u8,
        checked: bool,
        per_thread: u8,
        vectors_per_thread: u8,
    },
    Compact {
        marker: Marker,
        emitter: Emitter,
        key: u16,
        value: u16,
        per_thread: u8,
    },
    Scan {
        segments: Segments,
        per_thread: u8,
        has_lines: bool,
    },
    RowScan {
        segments: Segments,
        vector: u8,
        max_rank: u8,
    },
    ColumnScan {
        segments: Segments,
        vector: u8,
        rows: u8,
        max_rank: u8,
    },
    Reduce {
        accumulator: Accumulator,
        equality: Function,
        per_thread: u8,
    },
    Survey {
        length: u8,
        per_thread: u8,
    },
    Expand {
        key: u16,
        length: u8,
        per_thread: u8,
    },
    Maxima {
        src: Stored,
        lanes: Lanes,
        index: u8,
    },
    MakeScales {
        index: u8,
    },
    Recode {
        src: Stored,
        dst: Stored,
        pass: Pass,
        lanes: Lanes,
        index: u8,
    },
    FusedQuantize {
        src: Stored,
        dst: Stored,
        lanes: u8,
        held: u8,
        teams: Teams,
        scatters: bool,
    },
    BlockTiles {
        src: Stored,
        first: TileResult,
        second: Option<TileResult>,
    },
    GatherSum {
        src: Stored,
        dst: Stored,
        weight: Stored,
        real: Dtype,
        lanes: u8,
        batch: u8,
        index: u8,
    },
    GroupBy {
        places: bool,
    },
    RaggedIndex {
        to_padded: bool,
        entry: u8,
    },
    RaggedCopy {
        to_padded: bool,
        word: u8,
    },
}

/// A kernel of strided copies, as its parts from the outside in. Any choice of each works with any of the
/// others, with three exceptions. [`Mover::Gather`] looks its rows up by itself, and is never paged. Nor is
/// [`Mover::SimpleTranspose`]. That and [`Mover::Dense`] take no factors that vary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Copying {
    /// The sets of buffers that it runs on.
    pub sets: Sets,
    /// If it runs once for each pair of rows, how it lets the last win.
    pub paged: Option<Duplicates>,
    /// What scales its numbers.
    pub scaler: Option<Scaler>,
    /// What moves the data, and casts it.
    pub mover: Mover,
}

/// Where a copy kernel finds its buffers. See `repeated.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sets {
    /// It has one set, and a block for each part of the work.
    One,
    /// Its blocks loop over one or two sets.
    InParams,
    /// They loop over a table of sets.
    InMemory,
}

/// A way to move a pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the templates explain their arguments")]
pub enum Mover {
    Dense {
        word: Word,
        times: u8,
        packs_per_thread: u8,
        evicts_source: bool,
    },
    Memcpy {
        shifted: bool,
        index: u8,
        vectors_per_thread: u8,
        max_rank: u8,
    },
    Strided {
        word: Word,
        index: u8,
        words_per_thread: u8,
        max_rank: u8,
    },
    Gather {
        word: Word,
        index: u8,
        words_per_thread: u8,
        shares: Shares,
        duplicates: Duplicates,
        max_rank: u8,
    },
    Transpose {
        word: Word,
        group: u8,
        pack: u8,
        staged: bool,
        max_rank: u8,
    },
    SimpleTranspose {
        word: Word,
        scatters: bool,
        lanes: [u8; 2],
        words_per_thread: u8,
    },
}

/// What the gather kernel's words have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shares {
    /// Each looks up its own rows.
    Nothing,
    /// A thread's lie in one pair of rows. Their number must divide the words of the inner dimensions.
    Pair,
    /// A block takes all pairs at one place of a row, through shared memory. No dimension is then
    /// inner, and the source's rows are one word apart.
    Line,
    /// A block takes the inner dimensions of all pairs, and holds them in shared memory.
    Columns,
}

/// How a GPU's copy lets the last pair win, of those that name one row of the destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Duplicates {
    /// It does not. There are none, or the caller does not mind.
    Ignored,
    /// Each warp reads all entries. The pairs have one dimension, along which the destination's
    /// index runs upwards, within 2^31 bytes.
    LookedAhead,
    /// The launches just before have written the destination's index, and nothing else that it reads.
    JustResolved,
}

/// The kernels of `winners.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WinnersPass {
    /// All that a short index needs.
    ByTile,
    /// The first launch for a long one.
    Mark,
    /// The second.
    Strike,
}

/// The twin of the enum in `passes.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "its twin explains it")]
pub enum Lanes {
    Apart,
    Dense,
    InOneBlock,
    InRun,
    BlocksInRun,
    UnalignedInRun,
}

/// How the fused kernel finds its blocks. See `fused.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the templates explain their arguments")]
pub enum Teams {
    Rows,
    UnalignedRows,
    Boxes { index: u8 },
}

/// The twin of the enum in `tiles.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "its twin explains it")]
pub enum BlockLines {
    None,
    Rows,
    Columns,
}

/// One result of the kernel in `tiles.cuh`. It prints as the C++ type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TileResult {
    /// Its codes.
    pub dst: Stored,
    /// The lines of a tile along which its blocks lie.
    pub lines: BlockLines,
    /// Whether its codes are dense down the source's columns.
    pub is_transposed: bool,
}

/// Where the list kernel has its pieces. See `table.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the templates explain their arguments")]
pub enum Table {
    InParams { pieces: u8, shapes: u8 },
    InMemory,
}

/// What makes a word of the destination. It prints as the C++ type. See `convert.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Word {
    /// Its size.
    pub bytes: u8,
    /// It is this many copies of one word of the source.
    pub copies: u8,
    /// What becomes of each number.
    pub cast: Option<Cast>,
}

/// The steps between a conversion's two types. See `scaled.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scaler {
    /// The type in which each rounds.
    pub real: Precision,
    /// Where each factor comes from.
    pub kinds: PerFactor<FactorKind>,
    /// How often a thread must load them.
    pub varies: Varies,
}

/// The twin of the enum in `scaled.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "its twin explains it")]
pub enum Varies {
    Never,
    ByPlace,
    ByNumber,
}

impl Word {
    /// One that is only moved.
    pub const fn kept(bytes: u8) -> Self {
        Self { bytes, copies: 1, cast: None }
    }
}

impl Mover {
    /// Whether it looks rows up by itself.
    #[inline]
    pub(crate) fn takes_indices(self) -> bool {
        matches!(self, Self::Gather { .. })
    }

    fn header(self) -> &'static str {
        match self {
            Self::Dense { .. } => "copy/dense",
            Self::Memcpy { .. } => "copy/memcpy",
            Self::Strided { .. } => "copy/strided",
            Self::Gather { .. } => "pieces/gather",
            Self::Transpose { .. } => "copy/transpose",
            Self::SimpleTranspose { .. } => "copy/simple_transpose",
        }
    }
}

impl Kernel {
    /// Whether a launch's operands are too many for parameters. They are then put in the GPU's
    /// memory, and the kernel's one operand is their address.
    #[inline]
    pub fn has_table(&self) -> bool {
        matches!(
            self,
            Self::List { table: Table::InMemory, .. }
                | Self::Copy(Copying { sets: Sets::InMemory, .. })
        )
    }

    /// The functions that its template takes as `First` and `Second`.
    pub fn functions(&self) -> [Option<Function>; 2] {
        match *self {
            Self::Compact { marker, .. } => [marker.function(), None],
            Self::Scan { segments, .. }
            | Self::RowScan { segments, .. }
            | Self::ColumnScan { segments, .. } => {
                [Some(segments.accumulator.operator), segments.equality]
            }
            Self::Reduce { accumulator, equality, .. } => {
                [Some(accumulator.operator), Some(equality)]
            }
            _ => [None, None],
        }
    }

    /// The translation unit, whose one kernel is named `entry`.
    pub fn source(&self) -> String {
        let header = match *self {
            Self::Copy(copy) => copy.mover.header(),
            Self::Winners { .. } => "pieces/winners",
            Self::List { .. } => "pieces/list",
            Self::Interleave(_) => "copy/interleave",
            Self::Batch { .. } => "pieces/batch",
            Self::Compact { .. } => "scan/compact",
            Self::Scan { .. } => "scan/scan",
            Self::RowScan { .. } => "scan/row_scan",
            Self::ColumnScan { .. } => "scan/column_scan",
            Self::Reduce { .. } => "scan/reduce",
            Self::Survey { .. } | Self::Expand { .. } => "scan/decode",
            Self::Maxima { .. } | Self::MakeScales { .. } | Self::Recode { .. } => "blocks/passes",
            Self::FusedQuantize { scatters: false, .. } => "blocks/fused",
            Self::FusedQuantize { scatters: true, .. } => "blocks/scatter",
            Self::BlockTiles { .. } => "blocks/tiles",
            Self::GatherSum { .. } => "routing/gather_sum",
            Self::GroupBy { .. } => "routing/group_by",
            Self::RaggedIndex { .. } | Self::RaggedCopy { .. } => "routing/ragged",
        };
        let named = self.functions().into_iter().zip(["First", "Second"]);
        let functions: String = named.filter_map(|(f, name)| Some(f?.declare(name))).collect();
        let wrappers = if let Self::Copy(copy) = self { copy.wrappers() } else { [None; 3] };
        let headers = [header].into_iter().chain(wrappers.into_iter().flatten());
        let includes: String =
            headers.map(|header| format!("#include \"{header}.cuh\"\n")).collect();
        format!("{includes}{functions}using Kernel = {self};\n#include \"core/entry.cuh\"\n")
    }
}

impl Copying {
    /// The header of each template that is put around the mover.
    fn wrappers(&self) -> [Option<&'static str>; 3] {
        [
            self.scaler.map(|_| "element/scaled"),
            self.paged.map(|_| "pieces/paged"),
            (self.sets != Sets::One).then_some("pieces/repeated"),
        ]
    }
}

/// The mover by itself.
impl From<Mover> for Copying {
    #[inline]
    fn from(mover: Mover) -> Self {
        Self { sets: Sets::One, paged: None, scaler: None, mover }
    }
}
