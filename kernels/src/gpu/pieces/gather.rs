//! The twins of `gather.cuh`.

use restride_layout::{Dim, PerDim};

use crate::conversion::{Factors, PerFactor};
use crate::gpu::copy::flat::{Flat, StridedMap, StridedParams};
use crate::gpu::copy::indices::{Indices, Lookups, PairDim};
use crate::gpu::copy::pieces::{Fanout, Pieces, ThreadGroups};
use crate::gpu::copy::scaled::Mapping;
use crate::gpu::core::index::{Divisor, Indexer, Offsets, carries};
use crate::gpu::element::factors::FactorOffsets;
use crate::hardware::{VECTOR, WARP};
use crate::kernel::{Copier, Shares};
use crate::launch::{Launch, Params};
use crate::twin::{padded, twins};

/// How the words of all pairs are shared out.
#[derive(Clone, Copy, Debug)]
pub struct Gathering {
    /// So many dimensions of a row come before those of the pairs, and the others after them.
    pub inner_dims: usize,
    /// What they have in common.
    pub shares: Shares,
}

impl Gathering {
    /// The most dimensions, of a row and of the pairs together.
    pub const MAX_RANK: usize = 9;
}

twins! {
    pub(crate) struct GatherParams<const MAX_RANK: usize> {
        copy: StridedParams<MAX_RANK>,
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

/// A dimension of a row or of the pairs.
#[derive(Clone, Copy)]
struct Joint {
    dim: Dim,
    entries: [isize; 2],
    factors: PerFactor<isize>,
    is_of_row: bool,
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
    let of_row = pieces.pair.dims().iter().enumerate().map(|(k, &dim)| {
        let factors = pieces.factors.map_or([0; 3], |factors| factors.strides[k]);
        Joint { dim, entries: [0; 2], factors, is_of_row: true }
    });
    let of_pairs =
        indices.dims.iter().map(|&PairDim { extent, entries, rows: [src, dst], factors }| Joint {
            dim: Dim { extent, src, dst },
            entries,
            factors,
            is_of_row: false,
        });
    let (inner, outer) = (of_row.clone().take(how.inner_dims), of_row.skip(how.inner_dims));
    let dims: PerDim<_> = inner.chain(of_pairs).chain(outer).collect();
    match dims.len() {
        ..=4 => of_rank::<4>(pieces, indices, &dims, how, flat, params),
        _ => of_rank::<{ Gathering::MAX_RANK }>(pieces, indices, &dims, how, flat, params),
    }
}

fn of_rank<const MAX_RANK: usize>(
    pieces: &Pieces<'_>,
    indices: &Indices,
    dims: &[Joint],
    Gathering { inner_dims, shares }: Gathering,
    flat: Flat,
    params: &mut Params,
) -> Launch {
    let (pair, pairs) = (pieces.pair, indices.pairs());
    let words = (pair.bytes() / pair.element()).saturating_mul(pairs);
    let strides = |joint: &Joint| {
        [joint.dim.src, joint.dim.dst].into_iter().chain(joint.entries).chain(joint.factors)
    };
    let index =
        flat.index_bytes_within(words, dims.iter().map(|joint| (joint.dim.extent, strides(joint))));

    let of_indices = |&Joint { dim, entries: [src, dst], is_of_row, .. }: &Joint| {
        (dim.extent, [src, dst, is_of_row.into()])
    };
    let carry = |(_, [src, dst, place]): (usize, [isize; 3])| Carry {
        entries: Offsets::new([src, dst]),
        place_in_row: place as i64,
    };
    let inner_words: usize = dims[..inner_dims].iter().map(|joint| joint.dim.extent).product();
    debug_assert!(shares != Shares::Pair || inner_words.is_multiple_of(flat.per_thread));
    let stretch = (inner_words / flat.per_thread).max(1);
    let shared_words = match shares {
        Shares::Line | Shares::Columns => inner_words * pairs,
        Shares::Nothing | Shares::Pair => stretch,
    };
    let gather = GatherParams::<MAX_RANK> {
        copy: StridedParams {
            origin: Offsets::new([pair.src_offset(), pair.dst_offset()]),
            fanout: Fanout::default(),
            words: words as u64,
            prefetch: 0,
            indexer: Indexer::new(
                &dims.iter().map(|joint| joint.dim).collect::<PerDim<_>>(),
                index,
            ),
        },
        lookups: Lookups::new(indices),
        shared_words: shared_words as u64,
        to_stretch: Divisor::new(stretch, index),
        carries: padded(carries(dims.iter().map(of_indices)).map(carry)),
    };
    let mapping = |_: &Factors| {
        let terms = carries(dims.iter().map(|joint| (joint.dim.extent, joint.factors)));
        let carries = padded(terms.map(|(_, carry)| FactorOffsets::of(carry, 1)));
        Mapping { map: StridedMap::<MAX_RANK> { carries }, step: None }
    };

    let (words_per_thread, max_rank) = (flat.per_thread as u8, MAX_RANK as u8);
    let (word, duplicates) = (pieces.word(), indices.duplicates);
    let copier = Copier::Gather { word, index, words_per_thread, shares, duplicates, max_rank };
    let size = words.div_ceil(flat.per_thread).min(flat.threads).next_power_of_two().max(WARP);
    let thread_groups = match indices.src.as_ref().filter(|_| shares == Shares::Line) {
        Some(lookup) => {
            let line = (lookup.rows * pair.src_element()).next_multiple_of(VECTOR);
            ThreadGroups { copier, count: words / pairs, size, shared_bytes: line + VECTOR }
        }
        None if shares == Shares::Columns => {
            let shared_bytes = shared_words * pair.src_element();
            ThreadGroups { copier, count: words / shared_words, size, shared_bytes }
        }
        None => ThreadGroups {
            copier,
            count: words.div_ceil(size * flat.per_thread),
            size,
            shared_bytes: 0,
        },
    };
    pieces.launch_converting(thread_groups, &gather, mapping, params)
}
