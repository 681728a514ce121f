//! How a tile's narrow words are stored several at a time.

use restride_kernels::gpu::Pieces;
use restride_kernels::{Factors, VECTOR, alignment};
use restride_layout::Pair;

use super::choice::total_bytes;
use crate::base::policy::TransposePolicy;

/// A copy whose first dimension is one aligned word of the destination.
pub(super) struct Packed {
    pub pair: Pair,
    pub factors: Option<Factors>,
    /// Whether that is only a part of the given copy's first dimension.
    pub is_divided: bool,
}

/// The words of the destination's rows that can be stored as one. Words that shrink gain nothing:
/// their loads set the pace.
#[inline]
pub(super) fn pack_size(pieces: &Pieces<'_>, policy: &TransposePolicy) -> usize {
    let (pair, word) = (pieces.pair, pieces.pair.element());
    let Some((inner, outer)) = pair.dims().split_first() else { return 1 };
    let suits = total_bytes(pair) >= policy.pack_bytes
        && inner.dst == word as isize
        && pair.src_element() <= word
        && pieces.copies == 1
        && pieces.factors.is_none_or(|factors| factors.is_steady(0) && factors.lane == [0; 3]);
    if !suits {
        return 1;
    }
    let first_row = pair.dst_offset() | pair.batch().dst | (inner.extent * word) as isize;
    let aligned = alignment(outer.iter().fold(first_row, |bits, dim| bits | dim.dst), VECTOR);
    let size = (aligned.min(policy.pack_word) / word).max(1);
    // One more dimension must neither allocate nor outgrow a map of factors.
    if size == inner.extent || pair.dims().len() < Factors::MAX_TILED_RANK { size } else { 1 }
}

impl Packed {
    pub fn new(pieces: &Pieces<'_>, size: usize) -> Self {
        let (mut pair, mut factors) = (pieces.pair.clone(), pieces.factors.cloned());
        let is_divided = size < pair.dims()[0].extent;
        if is_divided {
            pair = pair.divided(0, size);
            factors = factors.map(|it| Factors { space: it.space.divided(0, size), ..it });
        }
        Self { pair, factors, is_divided }
    }
}
