//! The twins of `index.cuh`, `vector.cuh` and `column.cuh`: indexing without a divide instruction.

use std::ops::Range;

use restride_layout::Dimension;

use crate::operand::Column;
use crate::twin::{Twin, padded, twins};

twins! {
    pub(crate) struct Divisor {
        multiplier: u64,
        shift: u64,
    }

    #[derive(PartialEq)]
    pub(crate) struct NarrowDivisor {
        multiplier: u32,
        shift: u32,
    }

    pub(crate) struct Offsets {
        src: i64,
        dst: i64,
    }

    pub(crate) struct DependentLaunch {
        is_sibling: u64,
    }

    #[derive(PartialEq)]
    pub(crate) struct Span {
        begin: i64,
        end: i64,
    }

    pub(crate) struct Extent {
        length: u64,
        stride: i64,
    }

    pub(crate) struct IndexerOf<const MAX_RANK: usize> for T {
        rank: u64,
        terms: [T; MAX_RANK],
    }

    pub(crate) struct WideTerm {
        inner_count: Divisor,
        carry: Offsets,
    }

    #[derive(PartialEq)]
    pub(crate) struct NarrowTerm {
        inner_count: NarrowDivisor,
        carry: NarrowOffsets,
    }

    #[derive(PartialEq)]
    pub(crate) struct NarrowOffsets {
        src: i32,
        dst: i32,
    }
}

pub(crate) type Indexer<const MAX_RANK: usize> = IndexerOf<MAX_RANK, WideTerm>;

/// One dimension of an indexer.
pub(crate) trait Term: Twin {
    /// For indices of `index_bytes` bytes.
    fn new(inner_count: usize, carry: [isize; 2], index_bytes: u8) -> Self;
}

impl Term for WideTerm {
    #[inline]
    fn new(inner_count: usize, carry: [isize; 2], index_bytes: u8) -> Self {
        Self { inner_count: Divisor::new(inner_count, index_bytes), carry: Offsets::new(carry) }
    }
}

/// Its carries wrap, as the sums of 32 bits do.
impl Term for NarrowTerm {
    #[inline]
    fn new(inner_count: usize, [src, dst]: [isize; 2], index_bytes: u8) -> Self {
        debug_assert_eq!(index_bytes, 4);
        let carry = NarrowOffsets { src: src as i32, dst: dst as i32 };
        Self { inner_count: NarrowDivisor::new(inner_count), carry }
    }
}

/// Evaluates `$body` with the type `$term`, for a kernel whose indices and offsets have `$bytes` bytes.
macro_rules! with_term {
    ($bytes:expr, $term:ident => $body:expr) => {
        if $bytes == 4 {
            type $term = $crate::gpu::core::index::NarrowTerm;
            $body
        } else {
            type $term = $crate::gpu::core::index::WideTerm;
            $body
        }
    };
}
pub(crate) use with_term;

impl Divisor {
    /// For dividends of `index_bytes` bytes, whose top bit is clear.
    #[inline]
    pub fn new(divisor: usize, index_bytes: u8) -> Self {
        let shift = divisor.next_power_of_two().ilog2();
        let multiplier = match index_bytes {
            4 => (1_u64 << (31 + shift)).div_ceil(divisor as u64),
            _ => (1_u128 << (63 + shift)).div_ceil(divisor as u128) as u64,
        };
        Self { multiplier, shift: shift.into() }
    }
}

impl NarrowDivisor {
    #[inline]
    pub fn new(divisor: usize) -> Self {
        let Divisor { multiplier, shift } = Divisor::new(divisor, 4);
        Self { multiplier: multiplier as u32, shift: shift as u32 }
    }
}

impl Offsets {
    #[inline]
    pub fn new([src, dst]: [isize; 2]) -> Self {
        Self { src: src as i64, dst: dst as i64 }
    }
}

impl From<Range<isize>> for Span {
    fn from(range: Range<isize>) -> Self {
        Self { begin: range.start as i64, end: range.end as i64 }
    }
}

impl<Origin> From<Column<Origin>> for Extent {
    fn from(column: Column<Origin>) -> Self {
        Self { length: column.len as u64, stride: column.stride as i64 }
    }
}

impl<const MAX_RANK: usize, T: Term> IndexerOf<MAX_RANK, T> {
    #[inline]
    pub fn new(dims: impl IntoIterator<Item = impl Dimension<2>>, index_bytes: u8) -> Self {
        let mut rank = 0;
        let terms = carries(dims).inspect(|_| rank += 1);
        let terms =
            padded(terms.map(|(inner_count, carry)| T::new(inner_count, carry, index_bytes)));
        Self { rank, terms }
    }
}

/// The terms of an indexer over a box, whose innermost dimension comes first: for each dimension,
/// the count of the indices inside it, and its strides less the reach of the one before.
///
/// The box `(4,3):(1,10)` has the terms `(1, 1)` and `(4, 6)`, so index 9 lies at
/// `9 / 1 * 1 + 9 / 4 * 6`, which is 21.
pub(crate) fn carries<const N: usize>(
    dims: impl IntoIterator<Item = impl Dimension<N>>,
) -> impl Iterator<Item = (usize, [isize; N])> {
    dims.into_iter().scan((1, [0; N]), |(count, reach), dim| {
        let (extent, strides) = (dim.extent(), dim.strides());
        let term = (*count, std::array::from_fn(|k| strides[k].wrapping_sub(reach[k])));
        (*count, *reach) = (*count * extent, strides.map(|s| s.wrapping_mul(extent as isize)));
        Some(term)
    })
}
