//! The layout type: its constructors and queries.

use std::ops::Range;

use crate::LayoutError;
use crate::rank::{MAX_RANK, PerAxis};

/// Where the elements of a tensor lie: index `i` is at address `offset + Σ i[k] * strides[k]`.
///
/// Strides, offsets and addresses count elements. Every address of a layout is in
/// `0..isize::MAX`, and so is its element count. Nothing is allocated up to rank 8.
///
/// Layouts print and parse as `(25,70):(1,25)+80`. In parsed text the offset may be left out, and
/// a shape alone means row-major.
#[derive(PartialEq, Eq, Hash)]
pub struct Layout {
    shape: PerAxis<usize>,
    strides: PerAxis<isize>,
    offset: usize,
}

/// A derived one would copy the axes one by one.
impl Clone for Layout {
    #[inline]
    fn clone(&self) -> Self {
        let (shape, strides) =
            (PerAxis::from_slice(&self.shape), PerAxis::from_slice(&self.strides));
        Self { shape, strides, offset: self.offset }
    }
}

impl Layout {
    /// A layout from its parts. Strides may be negative or zero.
    #[inline(always)]
    pub fn new(
        shape: impl AsRef<[usize]>,
        strides: impl AsRef<[isize]>,
        offset: usize,
    ) -> Result<Self, LayoutError> {
        Self::checked(shape.as_ref(), strides.as_ref(), offset)
    }

    /// The dense layout whose last axis is innermost, as in C: `(2,3)` gives `(2,3):(3,1)`.
    #[inline(always)]
    pub fn row_major(shape: impl AsRef<[usize]>) -> Result<Self, LayoutError> {
        let shape = shape.as_ref();
        let mut strides = zeros(shape.len());
        set_dense(shape.iter().zip(&mut strides).rev());
        Self::checked(shape, &strides, 0)
    }

    /// The dense layout whose first axis is innermost, as in Fortran: `(2,3)` gives `(2,3):(1,2)`.
    #[inline(always)]
    pub fn column_major(shape: impl AsRef<[usize]>) -> Result<Self, LayoutError> {
        let shape = shape.as_ref();
        let mut strides = zeros(shape.len());
        set_dense(shape.iter().zip(&mut strides));
        Self::checked(shape, &strides, 0)
    }

    /// The layout with these strides whose lowest address is 0: `(2,3):(-3,1)` gets the offset 3.
    ///
    /// Arrays of other libraries point at index zero. Their buffer starts `offset` elements before
    /// it.
    pub fn strided(
        shape: impl AsRef<[usize]>,
        strides: impl AsRef<[isize]>,
    ) -> Result<Self, LayoutError> {
        let (shape, strides) = (shape.as_ref(), strides.as_ref());
        let backwards = shape.iter().zip(strides).filter(|&(_, &stride)| stride < 0);
        let offset = backwards.fold(0_usize, |offset, (extent, stride)| {
            offset.saturating_add(extent.saturating_sub(1).saturating_mul(stride.unsigned_abs()))
        });
        Self::checked(shape, strides, if shape.contains(&0) { 0 } else { offset })
    }

    /// The same shape and strides at another offset.
    pub fn with_offset(&self, offset: usize) -> Result<Self, LayoutError> {
        Self::checked(&self.shape, &self.strides, offset)
    }

    /// The extent of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The extent of an axis, which must exist.
    pub fn extent(&self, axis: usize) -> Result<usize, LayoutError> {
        self.axis(axis).map(|(extent, _)| extent)
    }

    /// Refuses any other shape than its own.
    pub fn check_shape(&self, shape: &[usize]) -> Result<(), LayoutError> {
        if self.shape() == shape {
            return Ok(());
        }
        Err(LayoutError::shape(format_args!(
            "the shapes {:?} and {shape:?} must be the same",
            self.shape()
        )))
    }

    /// The stride of each axis.
    #[inline]
    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    /// The address of the index that is all zeros.
    #[inline]
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The number of axes.
    #[inline]
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of indices. A layout of rank 0 has one.
    #[inline]
    pub fn len(&self) -> usize {
        if self.is_empty() { 0 } else { self.shape.iter().product() }
    }

    /// Whether some extent is 0.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// The smallest range that holds every address, and `0..0` for an empty layout. A buffer
    /// needs `span().end` elements.
    #[inline]
    pub fn span(&self) -> Range<usize> {
        if self.is_empty() {
            return 0..0;
        }
        let (mut first, mut last) = (self.offset, self.offset);
        for (extent, stride) in self.axes() {
            let reach = (extent - 1) * stride.unsigned_abs();
            if stride < 0 { first -= reach } else { last += reach }
        }
        first..last + 1
    }

    /// Whether indices in row-major order have consecutive addresses.
    #[inline]
    pub fn is_row_major(&self) -> bool {
        self.is_empty() || is_dense(self.axes().rev())
    }

    /// Whether indices in column-major order have consecutive addresses.
    pub fn is_column_major(&self) -> bool {
        self.is_empty() || is_dense(self.axes())
    }

    /// Whether the addresses fill the span, once each, in any order of axes and directions.
    pub fn is_contiguous(&self) -> bool {
        let mut axes: PerAxis<_> = self.axes().map(|(n, s)| (n, s.wrapping_abs())).collect();
        axes.sort_unstable_by_key(|&(_, stride)| stride);
        self.is_empty() || is_dense(axes.into_iter())
    }

    /// Each axis as `(extent, stride)`.
    #[inline]
    pub(crate) fn axes(
        &self,
    ) -> impl DoubleEndedIterator<Item = (usize, isize)> + ExactSizeIterator + Clone {
        self.shape.iter().copied().zip(self.strides.iter().copied())
    }

    pub(crate) fn axis(&self, axis: usize) -> Result<(usize, isize), LayoutError> {
        self.axes().nth(axis).ok_or(LayoutError::NoSuchAxis { axis, rank: self.rank() })
    }

    pub(crate) fn from_axes(
        axes: impl Iterator<Item = (usize, isize)>,
        offset: usize,
    ) -> Result<Self, LayoutError> {
        let (mut shape, mut strides) = (PerAxis::new(), PerAxis::new());
        axes.for_each(|(extent, stride)| {
            shape.push(extent);
            strides.push(stride);
        });
        Self::checked(&shape, &strides, offset)
    }

    /// The one place where a layout is made, and so where its invariant is established.
    #[inline(always)]
    fn checked(shape: &[usize], strides: &[isize], offset: usize) -> Result<Self, LayoutError> {
        if shape.len() > MAX_RANK {
            return Err(LayoutError::RankTooHigh { rank: shape.len() });
        }
        if shape.len() != strides.len() {
            return Err(LayoutError::shape(format_args!(
                "the shape has {extents} extents but there are {strides} strides; give one per axis",
                extents = shape.len(),
                strides = strides.len()
            )));
        }
        if !shape.contains(&0) {
            match lowest_address(shape, strides, offset) {
                None => return Err(LayoutError::Overflow { shape: shape.to_vec() }),
                Some(0..) => {}
                Some(low) => return Err(LayoutError::NegativeAddress { by: low.unsigned_abs() }),
            }
        }
        Ok(Self {
            shape: PerAxis::from_slice(shape),
            strides: PerAxis::from_slice(strides),
            offset,
        })
    }
}

/// `None` if the count or the end of the span overflows. No extent may be 0.
#[inline]
fn lowest_address(shape: &[usize], strides: &[isize], offset: usize) -> Option<isize> {
    let mut low = isize::try_from(offset).ok()?;
    let (mut end, mut count) = (low.checked_add(1)?, 1_isize);
    for (&extent, &stride) in shape.iter().zip(strides) {
        let extent = isize::try_from(extent).ok()?;
        count = count.checked_mul(extent)?;
        let side = if stride < 0 { &mut low } else { &mut end };
        *side = side.checked_add((extent - 1).checked_mul(stride)?)?;
    }
    Some(low)
}

/// `from_elem` would be two calls, which take as long as the rest of making a small layout.
#[inline(always)]
fn zeros(len: usize) -> PerAxis<isize> {
    let inline = [0; _];
    if len <= inline.len() {
        PerAxis::from_buf_and_len(inline, len)
    } else {
        PerAxis::from_elem(0, len)
    }
}

/// Strides saturate only where the count overflows, which is refused, or the layout is empty.
#[inline(always)]
fn set_dense<'a>(innermost_first: impl Iterator<Item = (&'a usize, &'a mut isize)>) {
    let mut next = 1_usize;
    for (&extent, stride) in innermost_first {
        *stride = isize::try_from(next).unwrap_or(isize::MAX);
        next = next.saturating_mul(extent.max(1));
    }
}

fn is_dense(innermost_first: impl Iterator<Item = (usize, isize)>) -> bool {
    innermost_first
        .filter(|&(extent, _)| extent > 1)
        .try_fold(1, |inner, (extent, stride)| (stride == inner).then(|| inner * extent as isize))
        .is_some()
}
