//! Work that makes an index or sums through one. The host and a GPU take the same description.

use restride_layout::PerDim;
use smallvec::SmallVec;

use crate::blocks::{Axis, MAX_AXES, Side, Stored};
use crate::conversion::Format;
use crate::dtype::Dtype;
use crate::gpu::Lookup;
use crate::hardware::VECTOR;
use crate::operand::{Column, ReadSlot, WriteSlot};

/// Integers of 32 or 64 bits along one axis.
#[derive(Clone, Debug, Hash)]
pub struct Entries {
    /// Where the first is, and how each is read. It has no axes.
    pub lookup: Lookup,
    /// Their number.
    pub count: usize,
    /// In bytes.
    pub stride: isize,
}

/// What becomes of an entry that names no row. It is always left out.
#[derive(Clone, Copy, Debug, Hash)]
pub struct BadEntries {
    /// Whether a negative one is padding.
    pub skips_negative: bool,
    /// Whether a GPU fails an assertion for any other. The host must have checked them before.
    pub asserts: bool,
}

/// A stable counting sort. Its outputs are aligned `i32`.
#[derive(Clone, Debug)]
pub struct Grouping {
    /// Their lookup's rows are the groups.
    pub keys: Entries,
    /// Keys that name no group.
    pub bad_keys: BadEntries,
    /// Each group starts at a multiple of this.
    pub align: usize,
    /// The entry of each row, or -1.
    pub order: Column<WriteSlot>,
    /// The row of each entry, or -1.
    pub places: Column<WriteSlot>,
    /// Where each group starts, and where the last ends.
    pub offsets: Column<WriteSlot>,
}

impl Grouping {
    /// The most groups.
    pub const MAX_GROUPS: usize = 4096;
}

/// A copy between packed rows and a padded batch of sequences, or the indices for one.
#[derive(Clone, Debug, Hash)]
pub struct Ragged {
    /// One more than the sequences. Their lookup's rows are the packed rows.
    pub offsets: Entries,
    /// The rows of a padded sequence.
    pub length: usize,
    /// Whether the padding comes before a sequence.
    pub pads_left: bool,
    /// Whether the destination is the padded side.
    pub to_padded: bool,
    /// What is written.
    pub output: RaggedOutput,
}

/// See [`Ragged`].
#[derive(Clone, Copy, Debug, Hash)]
pub enum RaggedOutput {
    /// The rows themselves.
    Rows(DenseRows),
    /// Two indices, each with an entry for every row of the destination.
    Indices {
        /// The source's row, or -1 for padding. Those of the padded side count through both its axes.
        rows: WriteSlot,
        /// 0 for padding, and otherwise -1.
        padding: WriteSlot,
        /// The size of the entries, which lie side by side: 4 or 8.
        entry_bytes: usize,
    },
}

/// Two sides whose rows lie end to end, and keep their bytes.
#[derive(Clone, Copy, Debug, Hash)]
pub struct DenseRows {
    /// Its first row.
    pub src: ReadSlot,
    /// The same for the destination.
    pub dst: WriteSlot,
    /// Those of a row, which has some.
    pub row_bytes: usize,
    /// A power of two that divides the addresses of all rows, and after which the padding repeats.
    pub word: usize,
    /// The first bytes of any padding.
    pub padding: [u8; VECTOR],
}

impl Ragged {
    /// The number of sequences.
    pub fn batch(&self) -> usize {
        self.offsets.count - 1
    }

    /// The rows of the destination.
    pub fn count(&self) -> usize {
        if self.to_padded { self.batch() * self.length } else { self.offsets.lookup.rows }
    }
}

/// Turns flat positions into a coordinate on each axis. All are aligned integers of 64 bits.
#[derive(Clone, Debug)]
pub struct Unravel {
    /// They lie side by side.
    pub positions: ReadSlot,
    /// How many of them there are, if not more than `room`.
    pub count: ReadSlot,
    /// That of the positions and of the destination.
    pub room: usize,
    /// The shape through which they count. No extent is 0.
    pub shape: PerDim<usize>,
    /// The first coordinate of the first position.
    pub dst: WriteSlot,
    /// The bytes to the next position's, and to the next coordinate.
    pub strides: [isize; 2],
}

/// Each row of the destination is the weighted sum of some rows of the source.
#[derive(Clone, Debug)]
pub struct GatherSum {
    /// Those of the destination. A block is a row, so the operands that move with blocks are the weights
    /// and the index. The source moves only within a row.
    pub axes: SmallVec<[Axis; MAX_AXES]>,
    /// What it reads.
    pub src: Side<ReadSlot>,
    /// The elements from one of its rows to the next.
    pub row_stride: isize,
    /// What it writes.
    pub dst: Side<WriteSlot>,
    /// The entries of the first row's terms.
    pub terms: Entries,
    /// Entries that name no row.
    pub bad_entries: BadEntries,
    /// With the elements from one term's weight to the next.
    pub weights: Option<(Side<ReadSlot>, isize)>,
}

impl GatherSum {
    /// The type in which it multiplies and adds.
    pub fn real(&self) -> Dtype {
        let is_double =
            |side: Stored| matches!(side, Stored::Number(Format { dtype: Dtype::F64, .. }));
        if is_double(self.src.stored) || is_double(self.dst.stored) {
            Dtype::F64
        } else {
            Dtype::F32
        }
    }

    /// The elements of the destination.
    pub fn count(&self) -> usize {
        self.axes.iter().map(|axis| axis.extent).product()
    }
}
