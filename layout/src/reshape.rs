//! Reshaping without moving data.

use crate::layout::PerAxis;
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
            return Err(LayoutError::CountMismatch { from: self.shape().into(), to: shape.into() });
        }
        if self.is_empty() {
            return dense.with_offset(self.offset());
        }

        // From the inside out, each new axis takes a factor of the run that it falls in.
        let mut old = self.axes().rev().filter(|&(extent, _)| extent > 1).peekable();
        let (mut left, mut stride) = (1, 1);
        let mut strides = PerAxis::new();
        for &extent in shape.iter().rev() {
            if left == 1 && extent > 1 {
                (left, stride) = old.next().unwrap_or((1, 1));
                while let Some((outer, _)) =
                    old.next_if(|&(_, outer)| stride.checked_mul(left as isize) == Some(outer))
                {
                    left *= outer;
                }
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
}
