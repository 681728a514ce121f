//! The pairs of rows that indices name, and the twins of `lookup.cuh`.

use restride_layout::{Dim, Dimension, PerDim, ZipDim};

use crate::conversion::FACTORS;
use crate::gpu::core::index::{Divisor, Offsets, carries};
use crate::gpu::element::factors::FactorOffsets;
use crate::kernel::Duplicates;
use crate::operand::{ReadSlot, WriteSlot};
use crate::twin::{Twin, operands, padded, twins};

/// The places of the source's index and the destination's among the operands of [`Indices::dims`].
pub const ENTRIES: [usize; 2] = [3, 4];
/// The places of the source and the destination.
pub const ROWS: [usize; 2] = [5, 6];

/// Which rows of a source go to which rows of a destination. A row is all that one entry of an index
/// names, and one pair of layouts says how each is copied. Strides count bytes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Indices {
    /// The source's index, if it has one.
    pub src: Option<Lookup>,
    /// The destination's.
    pub dst: Option<Lookup>,
    /// The dimensions that count the pairs, innermost first. The host copies in this order.
    ///
    /// Their operands are the [`FACTORS`], the [`ENTRIES`] and the [`ROWS`]. A side has a stride here only
    /// if no index moves its rows, and the factors only if none moves the source's.
    pub dims: PerDim<ZipDim<7>>,
    /// Whether a pair with a negative entry is padding. It is then skipped, and is not bad.
    pub skips_negative: bool,
    /// What becomes of any other pair with an entry that names no row.
    pub bad_pairs: BadPairs,
    /// How a GPU lets the last pair of a row win.
    pub duplicates: Duplicates,
}

/// What becomes of pairs with an entry that names no row. None touches any memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BadPairs {
    /// A GPU fails an assertion. The host must have checked them before.
    Refused,
    /// Their number goes here. A GPU adds to it.
    Counted(WriteSlot),
    /// Another step reports them.
    Skipped,
}

impl BadPairs {
    /// The place of their number, if they have one.
    pub fn count(self) -> Option<WriteSlot> {
        if let Self::Counted(count) = self { Some(count) } else { None }
    }
}

/// One side's index.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lookup {
    /// Where its first entry is.
    pub entries: ReadSlot,
    /// 4 or 8.
    pub entry_bytes: usize,
    /// Whether an entry with its top bit set is negative.
    pub is_signed: bool,
    /// How far the first entry is past the start of a sector, if that is no multiple of its size. Only the
    /// host can read such entries.
    pub misalignment: Option<usize>,
    /// An entry under this names a row.
    pub rows: usize,
    /// The axes that an entry counts through, innermost first, with their strides in the
    /// [`FACTORS`] and then in the side. There are at most [`Lookup::MAX_AXES`].
    pub axes: smallvec::SmallVec<[ZipDim<4>; Lookup::MAX_AXES]>,
}

impl Indices {
    /// The most dimensions of pairs that every kernel takes.
    pub const MAX_DIMS: usize = 4;

    /// The number of pairs.
    pub fn pairs(&self) -> usize {
        self.dims.iter().map(|dim| dim.extent).product()
    }

    /// The source's index and the destination's.
    pub fn lookups(&self) -> [Option<&Lookup>; 2] {
        [self.src.as_ref(), self.dst.as_ref()]
    }

    /// For each side, a number of which every row's offset is a multiple, as far as powers of two go.
    pub fn steps(&self) -> [isize; 2] {
        [0, 1].map(|side| {
            let of_axes = self.lookups()[side].into_iter().flat_map(Lookup::row_strides);
            let of_pairs = self.dims.iter().map(|dim| dim.strides[ROWS[side]]);
            of_axes.chain(of_pairs).fold(0, |bits, stride| bits | stride)
        })
    }

    /// Whether some pairs have other factors than others.
    pub(crate) fn move_factors(&self) -> bool {
        let axes = self.src.iter().flat_map(|lookup| &lookup.axes).map(|axis| axis.of(FACTORS));
        axes.chain(self.dims.iter().map(|dim| dim.of(FACTORS))).any(|dim| dim.strides != [0; 3])
    }
}

impl Lookup {
    /// The most axes that an entry counts through.
    pub const MAX_AXES: usize = 4;

    /// The side's stride along each of the axes.
    pub fn row_strides(&self) -> impl Iterator<Item = isize> {
        self.axes.iter().map(|axis| axis.sides().dst)
    }

    /// The same entries, which only say whether their pair is copied, and move no row.
    pub fn as_mask(&self) -> Self {
        Self { axes: Default::default(), ..*self }
    }
}

operands! {
    pub(crate) struct IndexedEnds {
        src: ReadSlot,
        dst: WriteSlot,
        src_index: ReadSlot,
        dst_index: ReadSlot,
        skipped: WriteSlot,
    }
}

twins! {
    pub(crate) struct Lookups {
        src: LookupParams,
        dst: LookupParams,
        skips_negative: u32,
        asserts: u32,
        pairs: u64,
        steps: Offsets,
    }

    pub(crate) struct LookupParams {
        entry_bytes: u32,
        is_signed: u32,
        axes: u32,
        unused: u32,
        rows: u64,
        terms: [LookupTerm; Lookup::MAX_AXES],
    }

    pub(crate) struct LookupTerm {
        inner_count: Divisor,
        carry: i64,
        factors: FactorOffsets,
    }
}

impl IndexedEnds {
    pub fn new(src: ReadSlot, dst: WriteSlot, indices: &Indices) -> Self {
        let [src_index, dst_index] =
            indices.lookups().map(|lookup| lookup.map(|it| it.entries).unwrap_or_default());
        let skipped = indices.bad_pairs.count().unwrap_or_default();
        Self { src, dst, src_index, dst_index, skipped }
    }
}

impl Lookups {
    pub fn new(indices: &Indices) -> Self {
        let [src, dst] = indices.lookups().map(|lookup| match lookup {
            Some(lookup) => LookupParams::new(lookup),
            None => LookupParams { rows: 1, ..LookupParams::ZERO },
        });
        let ahead = match (indices.duplicates, &indices.dims[..]) {
            (Duplicates::LookedAhead, &[dim]) => dim.of(ENTRIES).sides(),
            (Duplicates::LookedAhead, _) => unreachable!("a warp looks along one dimension"),
            _ => Dim { extent: 0, ..Dim::ONCE },
        };
        Self {
            src,
            dst,
            skips_negative: indices.skips_negative.into(),
            asserts: (indices.bad_pairs == BadPairs::Refused).into(),
            pairs: ahead.extent as u64,
            steps: Offsets::new(ahead.strides()),
        }
    }
}

impl LookupParams {
    pub fn new(lookup: &Lookup) -> Self {
        assert!(lookup.misalignment.is_none(), "the planner has copied an unaligned index");
        let term = |(inner_count, [factors @ .., carry]): (usize, [isize; 4])| LookupTerm {
            inner_count: Divisor::new(inner_count.max(1), 8),
            carry: carry as i64,
            factors: FactorOffsets::of(factors, 1),
        };
        Self {
            entry_bytes: lookup.entry_bytes as u32,
            is_signed: lookup.is_signed.into(),
            axes: lookup.axes.len() as u32,
            unused: 0,
            rows: lookup.rows as u64,
            terms: padded(carries(lookup.axes.iter().copied()).map(term)),
        }
    }
}
