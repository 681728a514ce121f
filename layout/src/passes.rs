//! The passes of normalisation, for any number of operands.

use crate::dim::{Dimension, coalesce};
use crate::rank::PerDim;

/// A step of [`Pair::normalize`](crate::Pair::normalize).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pass {
    /// Removes the dimensions of extent 1.
    DropUnitDims,
    /// Walks backwards, on both sides, the dimensions whose destination stride is negative.
    FlipNegativeStrides,
    /// Orders the dimensions by destination stride, innermost first.
    Sort,
    /// Merges each dimension that continues the one before it on both sides.
    Coalesce,
    /// Makes the element the widest word that keeps every access aligned. See
    /// [`Pair::widen`](crate::Pair::widen).
    Widen,
}

impl Pass {
    /// The passes in the order in which they run.
    pub const ALL: &[Self] =
        &[Self::DropUnitDims, Self::FlipNegativeStrides, Self::Sort, Self::Coalesce, Self::Widen];

    /// A name for people.
    pub fn name(self) -> &'static str {
        match self {
            Self::DropUnitDims => "drop 1-sized",
            Self::FlipNegativeStrides => "flip",
            Self::Sort => "sort",
            Self::Coalesce => "coalesce",
            Self::Widen => "widen",
        }
    }
}

/// Runs a pass on `dims`, whose index zero is at `offsets`. Widening is left to the caller, who
/// knows the elements.
#[inline]
pub(crate) fn apply<const N: usize, D: Dimension<N>>(
    pass: Pass,
    dims: &mut PerDim<D>,
    offsets: &mut [isize; N],
) {
    match pass {
        Pass::DropUnitDims => dims.retain(|dim| dim.extent() != 1),
        Pass::FlipNegativeStrides => flip_negative_strides(dims, offsets),
        Pass::Sort => dims.sort_unstable_by_key(|dim| dim.sides().dst.unsigned_abs()),
        Pass::Coalesce => coalesce(dims),
        Pass::Widen => {}
    }
}

#[inline]
fn flip_negative_strides<const N: usize>(dims: &mut [impl Dimension<N>], offsets: &mut [isize; N]) {
    for dim in dims.iter_mut().filter(|dim| dim.sides().dst < 0 && dim.extent() > 1) {
        *offsets = dim.advance(*offsets, dim.extent() as isize - 1);
        *dim = Dimension::new(dim.extent(), dim.strides().map(|stride| -stride));
    }
}
