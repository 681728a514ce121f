//! View operations: new layouts over the addresses of an old one.

use crate::rank::PerAxis;
use crate::{Layout, LayoutError, Slice};

impl Layout {
    /// Reorders the axes, like NumPy's `transpose`: axis `k` of the result is `axes[k]`.
    ///
    /// Law: `result(i) == self(j)` where `j[axes[k]] == i[k]`.
    pub fn permute(&self, axes: impl AsRef<[usize]>) -> Result<Self, LayoutError> {
        let (axes, rank) = (axes.as_ref(), self.rank());
        if axes.len() != rank || !(0..rank).all(|axis| axes.contains(&axis)) {
            return Err(LayoutError::shape(format_args!(
                "axes {axes:?} must name each of the {rank} axes once"
            )));
        }
        Self::from_axes(axes.iter().map(|&k| (self.shape()[k], self.strides()[k])), self.offset())
    }

    /// Keeps the indices of one axis that `slice` names: `(10):(1)` by `8:2:-3` is `(2):(-3)+8`.
    ///
    /// Law: `result(.., i, ..) == self(.., start + i * step, ..)`.
    pub fn slice(&self, axis: usize, slice: impl Into<Slice>) -> Result<Self, LayoutError> {
        let (extent, stride) = self.axis(axis)?;
        let (start, count, step) = slice.into().resolve(extent)?;
        // A stride can only overflow where it is never taken.
        let sliced = (count, stride.checked_mul(step).unwrap_or(stride));
        self.replace(axis, [sliced], if count == 0 { 0 } else { start })
    }

    /// Fixes one axis at an index, and removes the axis.
    ///
    /// Law: `result(.., ..) == self(.., index, ..)`.
    pub fn select(&self, axis: usize, index: usize) -> Result<Self, LayoutError> {
        match self.axis(axis)? {
            (extent, _) if index >= extent => Err(LayoutError::no_such_index(format_args!(
                "index {index} is outside axis {axis}, of extent {extent}"
            ))),
            _ => self.replace(axis, [], index),
        }
    }

    /// Reverses one axis.
    ///
    /// Law: `result(.., i, ..) == self(.., extent - 1 - i, ..)`.
    pub fn flip(&self, axis: usize) -> Result<Self, LayoutError> {
        self.slice(axis, Slice::from(..).step(-1))
    }

    /// Repeats along new leading axes and along axes of extent 1, by NumPy's rule.
    ///
    /// Law: `result(i) == self(j)` where `j` is the end of `i`, with 0 on the axes of extent 1.
    pub fn broadcast(&self, shape: impl AsRef<[usize]>) -> Result<Self, LayoutError> {
        let shape = shape.as_ref();
        Self::new(shape, self.broadcast_strides(shape)?, self.offset())
    }

    /// Removes an axis of extent 1.
    ///
    /// Law: `result(.., ..) == self(.., 0, ..)`.
    pub fn squeeze(&self, axis: usize) -> Result<Self, LayoutError> {
        match self.axis(axis)? {
            (1, _) => self.select(axis, 0),
            (extent, _) => Err(LayoutError::shape(format_args!(
                "axis {axis} has extent {extent}, and only an extent of 1 can be squeezed"
            ))),
        }
    }

    /// Inserts an axis of extent 1, which becomes axis `axis`.
    ///
    /// Law: `result(.., 0, ..) == self(.., ..)`.
    pub fn unsqueeze(&self, axis: usize) -> Result<Self, LayoutError> {
        if axis > self.rank() {
            return Err(LayoutError::NoSuchAxis { axis, rank: self.rank() + 1 });
        }
        let axes = self.axes().take(axis).chain([(1, 0)]).chain(self.axes().skip(axis));
        Self::from_axes(axes, self.offset())
    }

    /// Splits one axis into several, outermost first: `(6):(5)` by `[2, 3]` is `(2,3):(15,5)`.
    ///
    /// Law: `result(.., i, j, ..) == self(.., i * extents[1] + j, ..)`, and likewise for more.
    pub fn split(&self, axis: usize, extents: impl AsRef<[usize]>) -> Result<Self, LayoutError> {
        let (extent, stride) = self.axis(axis)?;
        let parts = Self::row_major(&extents)?;
        if parts.len() != extent {
            return Err(LayoutError::count_mismatch(&[extent], extents.as_ref()));
        }
        self.replace(axis, parts.axes().map(|(n, inner)| (n, inner.saturating_mul(stride))), 0)
    }

    /// Replaces two axes by their diagonal, which comes last, as in NumPy.
    ///
    /// Law: `result(.., i) == self(j)` where `j[first] == j[second] == i`.
    pub fn diagonal(&self, first: usize, second: usize) -> Result<Self, LayoutError> {
        let (a, b) = (self.axis(first)?, self.axis(second)?);
        if first == second {
            return Err(LayoutError::shape(format_args!(
                "a diagonal needs two different axes, but both are {first}"
            )));
        }
        let others = self.axes().enumerate().filter(|&(k, _)| k != first && k != second);
        let diagonal = (a.0.min(b.0), a.1.saturating_add(b.1));
        Self::from_axes(others.map(|(_, axis)| axis).chain([diagonal]), self.offset())
    }

    pub(crate) fn broadcast_strides(&self, to: &[usize]) -> Result<PerAxis<isize>, LayoutError> {
        let mismatch = || {
            LayoutError::shape(format_args!(
                "shape {from:?} does not broadcast to {to:?}: matched from the last axis, \
                 each extent must be equal or 1",
                from = self.shape()
            ))
        };
        let added = to.len().checked_sub(self.rank()).ok_or_else(mismatch)?;
        let mut strides = PerAxis::from_elem(0, added);
        for ((extent, stride), &wanted) in self.axes().zip(&to[added..]) {
            strides.push(match extent {
                _ if extent == wanted => stride,
                1 => 0,
                _ => return Err(mismatch()),
            });
        }
        Ok(strides)
    }

    /// Puts `axes` in the place of `axis`, with their origin at its index `start`.
    fn replace(
        &self,
        axis: usize,
        axes: impl IntoIterator<Item = (usize, isize)>,
        start: usize,
    ) -> Result<Self, LayoutError> {
        let shift = if self.is_empty() { 0 } else { start as isize * self.strides()[axis] };
        let axes = self.axes().take(axis).chain(axes).chain(self.axes().skip(axis + 1));
        Self::from_axes(axes, self.offset().wrapping_add_signed(shift))
    }
}
