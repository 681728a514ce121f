//! A piece as `list.cuh` moves it.

use restride_layout::Dim;

use crate::conversion::Cast;
use crate::gpu::copy::flat::has_narrow_offsets;
use crate::gpu::core::index::{NarrowDivisor, NarrowOffsets, NarrowTerm, Span, carries};
use crate::gpu::pieces::part::Part;
use crate::hardware::{SECTOR, VECTOR, worst_misalignment};
use crate::kernel::Word;
use crate::operand::Operand;
use crate::twin::{Twin, twins};

pub(crate) const THREADS: usize = 256;
const MAX_RANK: usize = 4;
const THREAD_BYTES: usize = 32;
const MOST_WORDS: usize = 8;
const ROWS: u32 = 5;
const FILL: u32 = 6;
/// The last block counts past the end.
const MOST_ITEMS: usize = (1 << 31) - THREADS * MOST_WORDS;

twins! {
    #[derive(PartialEq)]
    pub(crate) struct Shape {
        way: u32,
        rank: u32,
        prefetch: u32,
        vectors: u32,
        vectors_per_row: u32,
        unused: u32,
        span: Span,
        terms: [NarrowTerm; MAX_RANK],
    }
}

/// A part, as the list kernel would take it.
pub struct Listed {
    pub(crate) ends: [Operand; 2],
    pub(crate) blocks: usize,
    pub(crate) items: usize,
    pub(crate) shape: Shape,
}

impl Shape {
    /// `None` if the dimensions are too many, or their strides too long.
    fn new(way: u32, dims: &[Dim], prefetch: bool) -> Option<Self> {
        let mut terms = [NarrowTerm::ZERO; MAX_RANK];
        let all = carries(dims.iter().copied());
        for (k, (inner_count, [src, dst])) in all.enumerate() {
            let carry = NarrowOffsets { src: src.try_into().ok()?, dst: dst.try_into().ok()? };
            *terms.get_mut(k)? = NarrowTerm { inner_count: NarrowDivisor::new(inner_count), carry };
        }
        Some(Self { way, rank: dims.len() as u32, prefetch: prefetch.into(), terms, ..Self::ZERO })
    }
}

impl Listed {
    /// A copy that goes an element at a time, unless it is beyond the kernel's 32 bits or its rank.
    pub fn by_words(part: &Part, prefetch: bool) -> Option<Self> {
        debug_assert!(!part.is_fill());
        let pair = &part.pair;
        let words = pair.bytes() / pair.element();
        if words > MOST_ITEMS || !has_narrow_offsets(pair.dims().iter().copied()) {
            return None;
        }
        let way = (pair.element() / usize::from(narrowest(part.cast()).bytes)).ilog2();
        let per_thread = (THREAD_BYTES / pair.element().min(pair.src_element())).min(MOST_WORDS);
        let shape = Shape::new(way, pair.dims(), prefetch)?;
        Some(Self {
            ends: ends(part),
            blocks: words.div_ceil(THREADS * per_thread),
            items: words,
            shape,
        })
    }

    /// The same for a fill, or a copy of bytes whose shared runs go a vector at a time.
    pub fn by_rows(part: &Part, prefetch: bool) -> Option<Self> {
        debug_assert!(part.conversion.is_none());
        let pair = &part.pair;
        let (row_bytes, rows) = pair.shared_run();
        let dst_steps = rows.iter().fold(0, |bits, dim| bits | dim.dst);
        let per_row =
            (worst_misalignment(pair.dst_offset(), dst_steps, SECTOR) + row_bytes).div_ceil(VECTOR);
        let vectors = rows.iter().fold(per_row, |vectors, dim| vectors.saturating_mul(dim.extent));
        if vectors.max(row_bytes) > MOST_ITEMS {
            return None;
        }
        // A single row needs no division and no count, so those of all lengths have one shape.
        let mut shape = Shape::new(if part.is_fill() { FILL } else { ROWS }, rows, prefetch)?;
        shape.vectors = u32::MAX;
        if !rows.is_empty() {
            let (span, origin) = (pair.src_span(), pair.src_offset());
            (shape.vectors, shape.vectors_per_row) = (vectors as u32, per_row as u32);
            shape.span = (span.start - origin..span.end - origin - row_bytes as isize).into();
            shape.terms[0].inner_count = NarrowDivisor::new(per_row);
        }
        let blocks = vectors.div_ceil(THREADS * THREAD_BYTES / VECTOR);
        Some(Self { ends: ends(part), blocks, items: row_bytes, shape })
    }
}

fn ends(Part { pair, src, dst, .. }: &Part) -> [Operand; 2] {
    [src.operand(pair.src_offset()), (*dst + pair.dst_offset()).into()]
}

/// The word of one number, or else of one byte.
pub(crate) fn narrowest(cast: Option<Cast>) -> Word {
    Word { bytes: cast.map_or(1, |cast| cast.to.dtype.size() as u8), copies: 1, cast }
}
