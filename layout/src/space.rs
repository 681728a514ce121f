//! The iteration space of any number of operands, and the transformations that keep its offsets.

use std::array::from_fn;

use crate::dim::{Dim, Dimension, ZipDim, offsets_of};
use crate::passes::{self, Pass};
use crate::rank::PerDim;
use crate::{Layout, LayoutError};

/// The widest access that a thread can make, in bytes.
pub(crate) const WIDEST_WORD: usize = 16;

/// For each index of one shape, a byte offset in each of `N` operands, as in NumPy's `nditer`.
///
/// The last operand is the destination, whose strides order the dimensions, and the one before it is
/// the source. Any others, such as factors or keys, are only followed. It is used as a [`Zip`] or, with
/// two operands, as a [`Pair`](crate::Pair).
#[derive(Debug, PartialEq, Eq)]
pub struct Space<const N: usize, D> {
    pub(crate) dims: PerDim<D>,
    pub(crate) offsets: [isize; N],
    pub(crate) elements: [usize; N],
    pub(crate) batch: Dim,
    /// The product of the destination's element and the extents, which planners ask for often.
    pub(crate) bytes: usize,
}

/// The [`Space`] of `N` operands.
///
/// ```
/// use restride_layout::{Layout, Zip, ZipDim};
///
/// let (pixels, means) = (Layout::row_major([4, 5, 3])?, Layout::row_major([3])?);
/// let zip = Zip::new([(&means, 4), (&pixels, 1), (&pixels, 2)])?.normalize();
/// let channels = ZipDim { extent: 3, strides: [4, 1, 2] };
/// assert_eq!(zip.dims(), [channels, ZipDim { extent: 20, strides: [0, 3, 6] }]);
/// # Ok::<(), restride_layout::LayoutError>(())
/// ```
pub type Zip<const N: usize> = Space<N, ZipDim<N>>;

impl<const N: usize> Zip<N> {
    /// Takes each layout with the bytes of its element. All broadcast to the last one's shape.
    pub fn new(operands: [(&Layout, usize); N]) -> Result<Self, LayoutError> {
        let mut zip = Self::default();
        zip.set(operands)?;
        Ok(zip)
    }

    /// Runs every [`Pass`] but widening.
    #[must_use]
    pub fn normalize(mut self) -> Self {
        self.simplify_dims();
        self
    }
}

/// A derived one would copy the dimensions one by one.
impl<const N: usize, D: Copy> Clone for Space<N, D> {
    #[inline]
    fn clone(&self) -> Self {
        Self { dims: PerDim::from_slice(&self.dims), ..*self }
    }

    #[inline]
    fn clone_from(&mut self, other: &Self) {
        self.dims.clear();
        other.dims.iter().for_each(|&dim| self.dims.push(dim));
        (self.offsets, self.elements) = (other.offsets, other.elements);
        (self.batch, self.bytes) = (other.batch, other.bytes);
    }
}

/// One index, of one byte.
impl<const N: usize, D> Default for Space<N, D> {
    #[inline]
    fn default() -> Self {
        Self { dims: PerDim::new(), offsets: [0; N], elements: [1; N], batch: Dim::ONCE, bytes: 1 }
    }
}

impl<const N: usize, D: Dimension<N>> Space<N, D> {
    const SRC: usize = N.saturating_sub(2);
    const DST: usize = N - 1;

    /// Becomes the space of these layouts, each with the bytes of its element. It works in place, since
    /// a space takes as long to move as to make. A copy of no bytes gets one dimension of extent 0.
    pub fn set(&mut self, operands: [(&Layout, usize); N]) -> Result<(), LayoutError> {
        let (dst, elements) = (operands[Self::DST].0, operands.map(|(_, element)| element));
        let (shape, len) = (dst.shape(), dst.len());
        let is_empty = len == 0 || elements[Self::SRC].min(elements[Self::DST]) == 0;
        let mut broadcasts = [const { None }; N];
        for (&(layout, element), broadcast) in operands.iter().zip(&mut broadcasts) {
            if !layout.shape().iter().eq(shape) {
                *broadcast = Some(layout.broadcast_strides(shape)?);
            }
            let bytes = layout.span().end.max(len).checked_mul(element);
            if !is_empty && bytes.is_none_or(|bytes| bytes > isize::MAX as usize) {
                return Err(LayoutError::Overflow { shape: shape.into() });
            }
        }
        self.dims.clear();
        if is_empty {
            self.dims.push(D::new(0, [1; N]));
            (self.offsets, self.elements, self.batch, self.bytes) = ([0; N], [1; N], Dim::ONCE, 0);
            return Ok(());
        }

        let strides: [_; N] =
            from_fn(|k| broadcasts[k].as_deref().unwrap_or(operands[k].0.strides()));
        // Only a stride that is never taken can overflow now.
        let in_bytes =
            |k: usize, stride: isize| stride.checked_mul(elements[k] as isize).unwrap_or(0);
        for (axis, &extent) in shape.iter().enumerate() {
            self.dims.push(D::new(extent, from_fn(|k| in_bytes(k, strides[k][axis]))));
        }
        self.offsets = operands.map(|(layout, element)| (layout.offset() * element) as isize);
        (self.elements, self.batch, self.bytes) = (elements, Dim::ONCE, len * elements[Self::DST]);
        Ok(())
    }

    /// Puts index zero at these byte offsets, such as its addresses in memory.
    ///
    /// The copy is to be made `batch.extent` times, with each side moved by any multiple of its stride.
    /// Passes leave that dimension alone, and only keep accesses aligned along it.
    #[inline]
    pub fn place(&mut self, offsets: [isize; N], batch: Dim) {
        (self.offsets, self.batch) = (offsets, batch);
    }

    /// What [`Space::place`] set, or else [`Dim::ONCE`].
    #[inline]
    pub fn batch(&self) -> Dim {
        self.batch
    }

    /// The dimensions. After [`Pass::Sort`] the destination's innermost comes first.
    #[inline]
    pub fn dims(&self) -> &[D] {
        &self.dims
    }

    /// The number of indices.
    pub fn count(&self) -> usize {
        self.dims.iter().map(|dim| dim.extent()).product()
    }

    /// The offsets of an index, where indices are counted with the first dimension fastest.
    pub fn offsets(&self, number: usize) -> [isize; N] {
        let from_zero = offsets_of(&self.dims, number);
        from_fn(|k| self.offsets[k] + from_zero[k])
    }

    /// The size of the source's element, in bytes.
    #[inline]
    pub fn src_element(&self) -> usize {
        self.elements[Self::SRC]
    }

    /// The size of the destination's element, in bytes.
    #[inline]
    pub fn element(&self) -> usize {
        self.elements[Self::DST]
    }

    /// The byte offset of index zero in the source.
    #[inline]
    pub fn src_offset(&self) -> isize {
        self.offsets[Self::SRC]
    }

    /// The byte offset of index zero in the destination.
    #[inline]
    pub fn dst_offset(&self) -> isize {
        self.offsets[Self::DST]
    }

    /// The number of bytes that the copy writes.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Runs every [`Pass`] but widening, and so keeps the elements.
    ///
    /// Law: the indices have the same offsets as before, in another order.
    #[inline]
    pub fn simplify_dims(&mut self) {
        Pass::ALL.iter().for_each(|&pass| passes::apply(pass, &mut self.dims, &mut self.offsets));
    }

    /// The part of the space in which dimension `k` has at most `extent` indices.
    #[must_use]
    pub fn truncated(mut self, k: usize, extent: usize) -> Self {
        self.dims[k] = D::new(self.dims[k].extent().min(extent), self.dims[k].strides());
        self.bytes = self.count() * self.element();
        self
    }

    /// The same offsets, with dimension `k` as two: `length` indices, and then their repeats.
    ///
    /// ```text
    /// (12,5):(5,1) -> (12,5):(1,12)    by 4 on 0    (4,3,5):(5,20,1) -> (4,3,5):(1,4,12)
    /// ```
    ///
    /// # Panics
    ///
    /// Unless `length` divides the extent.
    #[must_use]
    #[inline]
    pub fn divided(mut self, k: usize, length: usize) -> Self {
        let (whole, extent) = (self.dims[k], self.dims[k].extent());
        assert!(length > 0 && extent.is_multiple_of(length), "{length} does not divide {extent}");
        self.dims[k] = D::new(length, whole.strides());
        self.dims.insert(k + 1, whole.step_by(length));
        self
    }

    /// Makes each side's element as many of its neighbouring elements as keep both aligned, up to
    /// `widest` bytes, and gives their number.
    ///
    /// Unlike widening, this never splits an element, and so suits numbers that are converted.
    pub fn group(&mut self, widest: usize) -> usize {
        let Some((inner, outer)) = self.dims.split_first() else { return 1 };
        let (inner, [src, dst]) = (inner.sides(), [self.src_element(), self.element()]);
        let origin = Dim { extent: 1, src: self.src_offset(), dst: self.dst_offset() };
        let suits = |lanes: usize| {
            let is_aligned = |dim: Dim| {
                dim.src % (lanes * src) as isize == 0 && dim.dst % (lanes * dst) as isize == 0
            };
            lanes <= widest / src.max(dst)
                && inner.extent.is_multiple_of(lanes)
                && outer.iter().map(|dim| dim.sides()).chain([self.batch, origin]).all(is_aligned)
        };
        let mut lanes = 1;
        while inner.strides() == [src as isize, dst as isize] && suits(2 * lanes) {
            lanes *= 2;
        }
        (self.elements[Self::SRC], self.elements[Self::DST]) = (lanes * src, lanes * dst);
        self.take_from_first_dim(lanes)
    }

    /// Where only the destination moves along the first dimension, makes its element the widest
    /// aligned word of copies of one source element, and gives their number.
    ///
    /// ```text
    /// 2-byte  (12,5):(0,1) -> (12,5):(1,12)    becomes    2 to 8-byte  (3,5):(0,1) -> (3,5):(1,3)
    /// ```
    #[inline]
    pub fn splat(&mut self) -> usize {
        let element = self.element();
        let Some((inner, outer)) = self.dims.split_first() else { return 1 };
        if inner.strides() != from_fn(|k| if k == Self::DST { element as isize } else { 0 }) {
            return 1;
        }
        let first = self.dst_offset() | self.batch.dst;
        let starts = outer.iter().fold(first, |bits, dim| bits | dim.sides().dst) as usize;
        let word = 1 << (starts | (inner.extent() * element) | WIDEST_WORD).trailing_zeros();
        if word <= element || !element.is_power_of_two() {
            return 1;
        }
        self.elements[Self::DST] = word;
        self.take_from_first_dim(word / element)
    }

    /// The element now holds `indices` indices of the first dimension, which goes if it has no more.
    #[inline]
    fn take_from_first_dim(&mut self, indices: usize) -> usize {
        if indices > 1 {
            self.dims[0] = self.dims[0].step_by(indices);
            if self.dims[0].extent() == 1 {
                self.dims.remove(0);
            }
        }
        indices
    }
}
