//! The twins of `dense.cuh`, `memcpy.cuh` and `strided.cuh`, whose threads take items by a flat index.

use restride_layout::Dimension;

use super::pieces::{Fanout, Pieces, ThreadGroups, with_max_rank};
use crate::conversion::Factors;
use crate::gpu::core::index::{Divisor, Indexer, IndexerOf, NarrowTerm, Offsets, Span, with_term};
use crate::gpu::element::factors::FactorOffsets;
use crate::gpu::element::scaled::Mapping;
use crate::hardware::{SECTOR, VECTOR, WARP, alignment, worst_misalignment};
use crate::kernel::{Mover, Word};
use crate::launch::{Launch, Params};
use crate::twin::{Twin, twins};

/// How the items are shared out.
#[derive(Clone, Copy, Debug)]
pub struct Flat {
    /// The threads of a block.
    pub threads: usize,
    /// The items of a thread.
    pub per_thread: usize,
    /// The most items for which 32-bit indices are used, where they are enough.
    pub narrow_items: usize,
    /// Whether to fetch the destination's partly written sectors early.
    pub prefetch: bool,
}

/// How the dense kernel loads.
#[derive(Clone, Copy, Debug)]
pub struct Packs {
    /// The words of a pack. See [`dense_pack`].
    pub times: usize,
    /// Whether the caches are to let go of the source first. A pack of it must then be a vector.
    pub evicts_source: bool,
}

twins! {
    pub(crate) struct DenseParams {
        origin: Offsets,
        words: u64,
    }

    pub(crate) struct MemcpyParams<const MAX_RANK: usize> {
        origin: Offsets,
        src_span: Span,
        row_bytes: u64,
        vectors: u64,
        vectors_per_row: u64,
        to_row: Divisor,
        prefetch: u64,
        rows: Indexer<MAX_RANK>,
    }

    pub(crate) struct StridedParams<const MAX_RANK: usize> for Term {
        origin: Offsets,
        words: u64,
        indexer: IndexerOf<MAX_RANK, Term>,
        fanout: Fanout,
        prefetch: u64,
    }

    pub(crate) struct StridedMap<const MAX_RANK: usize> {
        carries: [FactorOffsets; MAX_RANK],
    }
}

impl Flat {
    fn index_bytes(self, items: usize) -> u8 {
        // The last block counts past the end.
        let most = (1 << 31) - self.threads * self.per_thread;
        if items <= self.narrow_items.min(most) { 4 } else { 8 }
    }

    /// The same for a kernel whose offsets, along these dimensions, are as wide as its indices.
    #[inline]
    pub(crate) fn index_bytes_within<const N: usize>(
        self,
        items: usize,
        dims: impl IntoIterator<Item = impl Dimension<N>>,
    ) -> u8 {
        if has_narrow_offsets(dims) { self.index_bytes(items) } else { 8 }
    }

    /// A small copy gets a small thread group. That of one page among several may be less than a warp.
    fn thread_groups(self, mover: Mover, items: usize, pieces: &Pieces<'_>) -> ThreadGroups {
        let least = if pieces.pair.batch().extent > 1 { 1 } else { WARP };
        let size = items.div_ceil(self.per_thread).min(self.threads).next_power_of_two().max(least);
        ThreadGroups {
            kernel: mover.into(),
            count: items.div_ceil(size * self.per_thread),
            size,
            shared_bytes: 0,
        }
    }
}

/// The words of a pack of the dense kernel, if that can make the copy.
#[inline]
pub fn dense_pack(pieces: &Pieces<'_>) -> Option<usize> {
    let (pair, batch) = (pieces.pair, pieces.pair.batch());
    let times = VECTOR / pair.element().max(pair.src_element());
    let is_aligned = |starts: isize, word: usize| alignment(starts, VECTOR) >= times * word;
    let suits = pair.shared_run().1.is_empty()
        && pieces.copies == 1
        && pieces.has_plain_numbers()
        && is_aligned(pair.src_offset() | batch.src, pair.src_element())
        && is_aligned(pair.dst_offset() | batch.dst, pair.element());
    suits.then_some(times)
}

/// Copies a pair that has a [`dense_pack`].
pub fn dense(pieces: &Pieces<'_>, packs: Packs, flat: Flat, params: &mut Params) -> Launch {
    let (pair, Packs { times, evicts_source }) = (pieces.pair, packs);
    debug_assert!(!evicts_source || times * pair.src_element() == VECTOR);
    let words = pair.bytes() / pair.element();
    let (word, packs_per_thread) = (pieces.word(), flat.per_thread as u8);
    let mover = Mover::Dense { word, times: times as u8, packs_per_thread, evicts_source };
    let origin = Offsets::new([pair.src_offset(), pair.dst_offset()]);
    let thread_groups = flat.thread_groups(mover, (words / times).max(1), pieces);
    pieces.launch_uniform(thread_groups, &DenseParams { origin, words: words as u64 }, params)
}

/// Copies the pair's shared runs, a vector at a time.
pub fn memcpy(pieces: &Pieces<'_>, flat: Flat, params: &mut Params) -> Launch {
    debug_assert!(pieces.fanout == Fanout::default() && pieces.copies == 1);
    let pair = pieces.pair;
    let ((row_bytes, rows), batch) = (pair.shared_run(), pair.batch());
    let dst_steps = rows.iter().fold(batch.dst, |bits, dim| bits | dim.dst);
    let per_row =
        (worst_misalignment(pair.dst_offset(), dst_steps, SECTOR) + row_bytes).div_ceil(VECTOR);
    let vectors = rows.iter().fold(per_row, |vectors, dim| vectors.saturating_mul(dim.extent));
    let shift = (pair.src_offset() ^ pair.dst_offset()) | batch.src | batch.dst;
    let shifts = rows.iter().fold(shift, |bits, dim| bits | (dim.src ^ dim.dst));
    let index = flat.index_bytes(vectors);

    with_max_rank!(rows.len(), MAX_RANK => {
        let mover = Mover::Memcpy {
            shifted: shifts % VECTOR as isize != 0,
            index,
            vectors_per_thread: flat.per_thread as u8,
            max_rank: MAX_RANK as u8,
        };
        let copy = MemcpyParams::<MAX_RANK> {
            origin: Offsets::new([pair.src_offset(), pair.dst_offset()]),
            src_span: pair.src_span().into(),
            row_bytes: row_bytes as u64,
            vectors: vectors as u64,
            vectors_per_row: per_row as u64,
            to_row: Divisor::new(per_row, index),
            prefetch: flat.prefetch.into(),
            rows: Indexer::new(rows.iter().copied(), index),
        };
        pieces.launch(flat.thread_groups(mover, vectors, pieces), &copy, params)
    })
}

/// Whether no operand's offset along these dimensions can pass 31 bits.
pub(crate) fn has_narrow_offsets<const N: usize>(
    dims: impl IntoIterator<Item = impl Dimension<N>>,
) -> bool {
    let reach = dims.into_iter().fold(0_usize, |reach, dim| {
        let longest = dim.strides().into_iter().map(isize::unsigned_abs).max().unwrap_or(0);
        reach.saturating_add(longest.saturating_mul(dim.extent() - 1))
    });
    reach <= i32::MAX as usize
}

/// Copies the pair, an element at a time.
pub fn strided(pieces: &Pieces<'_>, flat: Flat, params: &mut Params) -> Launch {
    let pair = pieces.pair;
    let words = pair.bytes() / pair.element();
    let index = flat.index_bytes_within(words, pieces.dims());

    with_max_rank!(pair.dims().len(), MAX_RANK => with_term!(index, Term => {
        let mover = Mover::Strided {
            word: pieces.word(),
            index,
            words_per_thread: flat.per_thread as u8,
            max_rank: MAX_RANK as u8,
        };
        let copy = StridedParams::<MAX_RANK, Term> {
            origin: Offsets::new([pair.src_offset(), pair.dst_offset()]),
            fanout: pieces.fanout,
            words: words as u64,
            prefetch: flat.prefetch.into(),
            indexer: IndexerOf::new(pair.dims().iter().copied(), index),
        };
        let mapping = |_: &Factors| {
            let carries = FactorOffsets::carries(pieces.dims());
            Mapping { map: StridedMap::<MAX_RANK> { carries }, step: None }
        };
        pieces.launch_converting(flat.thread_groups(mover, words, pieces), &copy, mapping, params)
    }))
}

/// Copies no words, whatever the pair is. Bad entries of an index are still reported.
pub fn nothing(pieces: &Pieces<'_>, params: &mut Params) -> Launch {
    let mover = Mover::Strided { word: Word::kept(1), index: 4, words_per_thread: 1, max_rank: 4 };
    let thread_groups = ThreadGroups { kernel: mover.into(), count: 1, size: 1, shared_bytes: 0 };
    pieces.launch(thread_groups, &StridedParams::<4, NarrowTerm>::ZERO, params)
}
