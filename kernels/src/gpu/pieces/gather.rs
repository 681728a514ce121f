//! The twins of `gather.cuh`.

use restride_layout::{Dimension, PerDim, ZipDim};

use crate::conversion::Factors;
use crate::gpu::copy::flat::{Flat, StridedMap, StridedParams};
use crate::gpu::copy::pieces::{Fanout, Pieces, ThreadGroups};
use crate::gpu::core::index::{Divisor, IndexerOf, Offsets, Term, carries, with_term};
use crate::gpu::element::factors::FactorOffsets;
use crate::gpu::element::scaled::Mapping;
use crate::gpu::pieces::lookup::{ENTRIES, Indices, Lookups};
use crate::hardware::{VECTOR, WARP};
use crate::kernel::{Mover, Shares};
use crate::launch::{Launch, Params};
use crate::twin::{padded, twins};

/// How the words of all pairs are shared out.
#[derive(Clone, Copy, Debug)]
pub struct Gathering {
    /// This many dimensions of a row come before those of the pairs, and the others after them.
    pub inner_dims: usize,
    /// What they have in common.
    pub shares: Shares,
}

impl Gathering {
    /// The most dimensions, of a row and of the pairs together.
    pub const MAX_RANK: usize = 9;
}

twins! {
    pub(crate) struct GatherParams<const MAX_RANK: usize> for T {
        copy: StridedParams<MAX_RANK, T>,
        lookups: Lookups,
        shared_words: u64,
        to_stretch: Divisor,
        carries: [Carry; MAX_RANK],
    }

    pub(crate) struct Carry {
        entries: Offsets,
        place_in_row: i64,
    }
}

/// Copies each pair of rows, an element at a time.
pub fn gather(
    pieces: &Pieces<'_>,
    indices: &Indices,
    how: Gathering,
    flat: Flat,
    params: &mut Params,
) -> Launch {
    debug_assert!(pieces.fanout == Fanout::default());
    // No index moves along a row.
    let of_row =
        pieces.dims().map(|ZipDim { extent, strides: [scale, offset, divisor, src, dst] }| {
            ZipDim { extent, strides: [scale, offset, divisor, 0, 0, src, dst] }
        });
    let (inner, outer) = (of_row.clone().take(how.inner_dims), of_row.skip(how.inner_dims));
    let dims: PerDim<_> = inner.chain(indices.dims.iter().copied()).chain(outer).collect();
    let words = (pieces.pair.bytes() / pieces.pair.element()).saturating_mul(indices.pairs());
    let index = flat.index_bytes_within(words, dims.iter().copied());
    let of_rank = with_term!(index, T => match dims.len() {
        ..=4 => of_rank::<4, T>,
        _ => of_rank::<{ Gathering::MAX_RANK }, T>,
    } as fn(_, _, _, _, _, _) -> _);
    of_rank(pieces, indices, (&dims[..], words, index), how, flat, params)
}

/// The box of `dims` has so many `words`, whose indices have `index` bytes.
fn of_rank<const MAX_RANK: usize, T: Term>(
    pieces: &Pieces<'_>,
    indices: &Indices,
    (dims, words, index): (&[ZipDim<7>], usize, u8),
    Gathering { inner_dims, shares }: Gathering,
    flat: Flat,
    params: &mut Params,
) -> Launch {
    let (pair, pairs) = (pieces.pair, indices.pairs());
    let of_pairs = inner_dims..inner_dims + indices.dims.len();
    let of_indices = dims.iter().enumerate().map(|(k, dim)| {
        let ZipDim { extent, strides: [src, dst] } = dim.of(ENTRIES);
        ZipDim { extent, strides: [src, dst, isize::from(!of_pairs.contains(&k))] }
    });
    let carry = |(_, [src, dst, place]): (usize, [isize; 3])| Carry {
        entries: Offsets::new([src, dst]),
        place_in_row: place as i64,
    };
    let inner_words: usize = dims[..inner_dims].iter().map(|dim| dim.extent).product();
    debug_assert!(shares != Shares::Pair || inner_words.is_multiple_of(flat.per_thread));
    let stretch = (inner_words / flat.per_thread).max(1);
    let shared_words = match shares {
        Shares::Line | Shares::Columns => inner_words * pairs,
        Shares::Nothing | Shares::Pair => stretch,
    };
    let gather = GatherParams::<MAX_RANK, T> {
        copy: StridedParams {
            origin: Offsets::new([pair.src_offset(), pair.dst_offset()]),
            fanout: Fanout::default(),
            words: words as u64,
            prefetch: 0,
            indexer: IndexerOf::new(dims.iter().map(|dim| dim.sides()), index),
        },
        lookups: Lookups::new(indices),
        shared_words: shared_words as u64,
        to_stretch: Divisor::new(stretch, index),
        carries: padded(carries(of_indices).map(carry)),
    };
    let mapping = |_: &Factors| {
        let carries = FactorOffsets::carries(dims.iter().copied());
        Mapping { map: StridedMap::<MAX_RANK> { carries }, step: None }
    };

    let (words_per_thread, max_rank) = (flat.per_thread as u8, MAX_RANK as u8);
    let (word, duplicates) = (pieces.word(), indices.duplicates);
    let mover = Mover::Gather { word, index, words_per_thread, shares, duplicates, max_rank };
    let size = words.div_ceil(flat.per_thread).min(flat.threads).next_power_of_two().max(WARP);
    let (count, shared_bytes) = match (shares, &indices.src) {
        (Shares::Line, Some(lookup)) => {
            (words / pairs, (lookup.rows * pair.src_element()).next_multiple_of(VECTOR) + VECTOR)
        }
        (Shares::Columns, _) => (words / shared_words, shared_words * pair.src_element()),
        _ => (words.div_ceil(size * flat.per_thread), 0),
    };
    let thread_groups = ThreadGroups { kernel: mover.into(), count, size, shared_bytes };
    pieces.launch_converting(thread_groups, &gather, mapping, params)
}
