//! A dimension of an iteration space: an extent, and a stride for each operand.

use std::array::from_fn;

use crate::rank::PerDim;

/// A dimension with strides, in bytes, for `N` operands. The last operand is the destination, and
/// the one before it the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ZipDim<const N: usize> {
    /// The number of indices.
    pub extent: usize,
    /// Each operand's stride.
    pub strides: [isize; N],
}

/// A [`ZipDim`] of two operands, with their names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dim {
    /// The number of indices.
    pub extent: usize,
    /// The source's stride, in bytes.
    pub src: isize,
    /// The destination's stride, in bytes.
    pub dst: isize,
}

/// The arithmetic of dimensions, written once for [`ZipDim`] and [`Dim`].
pub trait Dimension<const N: usize>: Copy {
    /// The dimension with this extent and these strides.
    fn new(extent: usize, strides: [isize; N]) -> Self;

    /// The number of indices.
    fn extent(self) -> usize;

    /// Each operand's stride.
    fn strides(self) -> [isize; N];

    /// The same indices for some of the operands.
    #[inline]
    fn of<const M: usize>(self, operands: [usize; M]) -> ZipDim<M> {
        ZipDim { extent: self.extent(), strides: operands.map(|k| self.strides()[k]) }
    }

    /// The same indices for the source and the destination alone.
    #[inline]
    fn sides(self) -> Dim {
        let strides = self.strides();
        Dim { extent: self.extent(), src: strides[N.saturating_sub(2)], dst: strides[N - 1] }
    }

    /// Takes every `step`th index, which must divide the extent.
    #[inline]
    fn step_by(self, step: usize) -> Self {
        Self::new(self.extent() / step, self.strides().map(|it| it.wrapping_mul(step as isize)))
    }

    /// The offsets that lie `indices` indices on from `offsets`.
    #[inline(always)]
    fn advance(self, offsets: [isize; N], indices: isize) -> [isize; N] {
        let strides = self.strides();
        from_fn(|k| offsets[k].wrapping_add(strides[k].wrapping_mul(indices)))
    }

    /// This dimension and `outer` as one, if `outer` continues it for every operand.
    ///
    /// Law: index `i + j * self.extent()` of the result has the offsets of index `(i, j)` of the two.
    #[inline(always)]
    fn merge(self, outer: Self) -> Option<Self> {
        let (extent, strides, next) = (self.extent(), self.strides(), outer.strides());
        let continues = (0..N).all(|k| strides[k].checked_mul(extent as isize) == Some(next[k]));
        continues.then(|| Self::new(extent.saturating_mul(outer.extent()), strides))
    }
}

impl<const N: usize> Dimension<N> for ZipDim<N> {
    #[inline(always)]
    fn new(extent: usize, strides: [isize; N]) -> Self {
        Self { extent, strides }
    }

    #[inline(always)]
    fn extent(self) -> usize {
        self.extent
    }

    #[inline(always)]
    fn strides(self) -> [isize; N] {
        self.strides
    }
}

impl Dimension<2> for Dim {
    #[inline(always)]
    fn new(extent: usize, [src, dst]: [isize; 2]) -> Self {
        Self { extent, src, dst }
    }

    #[inline(always)]
    fn extent(self) -> usize {
        self.extent
    }

    #[inline(always)]
    fn strides(self) -> [isize; 2] {
        [self.src, self.dst]
    }
}

impl Dim {
    /// One index, which moves neither side.
    pub const ONCE: Self = Self { extent: 1, src: 0, dst: 0 };
}

/// The fewest dimensions that list the same offsets in the same order. Both have the innermost first.
#[inline]
pub fn merged<const N: usize, D: Dimension<N>>(dims: impl IntoIterator<Item = D>) -> PerDim<D> {
    let mut dims = dims.into_iter().filter(|dim| dim.extent() != 1).collect();
    coalesce(&mut dims);
    dims
}

/// Merges each dimension that continues the one before it.
#[inline]
pub(crate) fn coalesce<const N: usize, D: Dimension<N>>(dims: &mut PerDim<D>) {
    dims.dedup_by(|outer, inner| inner.merge(*outer).map(|both| *inner = both).is_some());
}

/// The offsets of index `number` from those of index zero. The first dimension counts fastest.
#[inline]
pub fn offsets_of<const N: usize>(dims: &[impl Dimension<N>], mut number: usize) -> [isize; N] {
    dims.iter().filter(|dim| dim.extent() > 1).fold([0; N], |offsets, dim| {
        let index = number % dim.extent();
        number /= dim.extent();
        dim.advance(offsets, index as isize)
    })
}
