//! Reshaping without moving data.

use crate::rank::PerAxis;
use crate::{Layout, LayoutError};

impl Layout {
    /// The same elements in another shape, where strides exist that say so.
    ///
    /// Law: the result has the same addresses in row-major order. The error is
    /// [`LayoutError::NoView`] only if no layout of this shape has them.
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Result<Self, LayoutError> {
        let shape = shape.as_ref();
        let dense = Self::row_major(shape)?;
        if dense.len() != self.len() {
            return Err(LayoutError::count_mismatch(self.shape(), shape));
        }
        if self.is_empty() {
            return dense.with_offset(self.offset());
        }

        // From the inside out, each new axis takes a factor of the run that it falls in.
        let mut old = self.runs().into_iter().map(|run| (run.extent, run.strides[0]));
        let (mut left, mut stride) = (1, 1);
        let mut strides = PerAxis::new();
        for &extent in shape.iter().rev() {
            if left == 1 && extent > 1 {
                (left, stride) = old.next().unwrap_or((1, 1));
            }
            if !left.is_multiple_of(extent) {
                return Err(LayoutError::NoView { layout: self.to_string(), to: shape.into() });
            }
            strides.push(stride);
            (left, stride) = (left / extent, stride.saturating_mul(extent as isize));
        }
        strides.reverse();
        Self::new(shape, strides, self.offset())
    }

    /// Both layouts in one shape, if there is a shape that both can be [reshaped](Self::reshape)
    /// to. `(6,4)` and `(2,12)` have `(2,3,4)` whatever their strides; `(2,3)` and `(3,2)` may have
    /// none.
    ///
    /// Law: each result has the addresses of its layout in row-major order.
    pub fn refine(&self, other: &Self) -> Result<Option<(Self, Self)>, LayoutError> {
        if self.len() != other.len() {
            return Err(LayoutError::count_mismatch(self.shape(), other.shape()));
        }
        let mut counts: PerAxis<_> = self.breaks().chain(other.breaks()).chain([1]).collect();
        counts.sort_unstable_by(|a, b| b.cmp(a));
        counts.dedup();
        counts.insert(0, self.len());
        let extents = counts.windows(2).map(|n| n[0].is_multiple_of(n[1]).then(|| n[0] / n[1]));
        let shape = extents.collect::<Option<PerAxis<_>>>();
        shape.map(|shape| Ok((self.reshape(&shape)?, other.reshape(&shape)?))).transpose()
    }

    /// The element counts, from the inside out, after which the next axis does not go on evenly.
    fn breaks(&self) -> impl Iterator<Item = usize> {
        let mut runs = self.runs();
        runs.pop();
        runs.into_iter().scan(1, |count, run| {
            *count *= run.extent;
            Some(*count)
        })
    }
}
