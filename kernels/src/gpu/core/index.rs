//! The twins of `index.cuh`, `vector.cuh` and `column.cuh`: indexing without a divide instruction.

use std::ops::Range;

use restride_layout::Dimension;

use crate::operand::Column;
use crate::twin::{padded, twins};

twins! {
    pub(crate) struct Divisor {
        multiplier: u64,
        shift: u64,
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

    pub(crate) struct Indexer<const MAX_RANK: usize> {
        rank: u64,
        terms: [Term; MAX_RANK],
    }

    pub(crate) struct Term {
        inner_count: Divisor,
        carry: Offsets,
    }
}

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

impl<const MAX_RANK: usize> Indexer<MAX_RANK> {
    #[inline]
    pub fn new(dims: impl IntoIterator<Item = impl Dimension<2>>, index_bytes: u8) -> Self {
        let mut rank = 0;
        let terms = padded(carries(dims).inspect(|_| rank += 1).map(|(inner_count, carry)| Term {
            inner_count: Divisor::new(inner_count, index_bytes),
            carry: Offsets::new(carry),
        }));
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
