//! The passes of normalisation, for any number of operands.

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

/// An extent, with a stride for each of `N` operands. The last operand is the destination.
pub(crate) trait Dimension<const N: usize>: Copy {
    fn new(extent: usize, strides: [isize; N]) -> Self;

    fn extent(self) -> usize;

    fn strides(self) -> [isize; N];

    #[inline]
    fn dst_stride(self) -> isize {
        self.strides()[N - 1]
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
        Pass::Sort => dims.sort_unstable_by_key(|dim| dim.dst_stride().unsigned_abs()),
        Pass::Coalesce => coalesce(dims),
        Pass::Widen => {}
    }
}

#[inline]
fn flip_negative_strides<const N: usize>(dims: &mut [impl Dimension<N>], offsets: &mut [isize; N]) {
    for dim in dims.iter_mut().filter(|dim| dim.dst_stride() < 0 && dim.extent() > 1) {
        let last = dim.extent() as isize - 1;
        for (offset, stride) in offsets.iter_mut().zip(dim.strides()) {
            *offset += last * stride;
        }
        *dim = Dimension::new(dim.extent(), dim.strides().map(|stride| -stride));
    }
}

#[inline]
fn coalesce<const N: usize, D: Dimension<N>>(dims: &mut PerDim<D>) {
    dims.dedup_by(|outer, inner| {
        let reach = |k: usize| inner.strides()[k].checked_mul(inner.extent() as isize);
        let continues = (0..N).all(|k| reach(k) == Some(outer.strides()[k]));
        if continues {
            *inner = D::new(inner.extent() * outer.extent(), inner.strides());
        }
        continues
    });
}
