//! Any number of layouts that are walked together.

use crate::passes::{self, Dimension, Pass};
use crate::rank::PerDim;
use crate::{Dim, Layout, LayoutError, Pair};

/// For each index of one shape, a byte offset in each of `N` operands. The last operand is the
/// destination, and the others broadcast to it.
///
/// This is a [`Pair`](crate::Pair) with more sources, and no element to widen.
///
/// ```
/// use restride_layout::{Layout, Zip};
///
/// let (pixels, means) = (Layout::row_major([4, 5, 3])?, Layout::row_major([3])?);
/// let zip = Zip::new([(&pixels, 1), (&means, 4), (&pixels, 2)])?.normalize();
/// assert_eq!(zip.dims(), [(3, [1, 4, 2]), (20, [3, 0, 6])]);
/// # Ok::<(), restride_layout::LayoutError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Zip<const N: usize> {
    dims: PerDim<(usize, [isize; N])>,
    offsets: [isize; N],
    elements: [usize; N],
}

impl<const N: usize> Dimension<N> for (usize, [isize; N]) {
    fn new(extent: usize, strides: [isize; N]) -> Self {
        (extent, strides)
    }

    fn extent(self) -> usize {
        self.0
    }

    fn strides(self) -> [isize; N] {
        self.1
    }
}

impl<const N: usize> Zip<N> {
    /// Takes each layout with the bytes of its element. An empty shape becomes one dimension of
    /// extent 0.
    pub fn new(operands: [(&Layout, usize); N]) -> Result<Self, LayoutError> {
        const { assert!(N > 0, "a zip needs a destination") };
        let shape = operands[N - 1].0.shape();
        let mut dims: PerDim<_> = shape.iter().map(|&extent| (extent, [0; N])).collect();
        let (mut offsets, elements) = ([0; N], operands.map(|(_, element)| element));
        for (k, (layout, element)) in operands.into_iter().enumerate() {
            let strides = layout.broadcast_strides(shape)?;
            let bytes = layout.span().end.checked_mul(element);
            if bytes.is_none_or(|bytes| bytes > isize::MAX as usize) {
                return Err(LayoutError::Overflow { shape: shape.into() });
            }
            // Only a stride or an offset that is never taken can overflow now.
            let in_bytes = |elements: isize| elements.checked_mul(element as isize).unwrap_or(0);
            offsets[k] = in_bytes(layout.offset() as isize);
            dims.iter_mut().zip(strides).for_each(|(dim, stride)| dim.1[k] = in_bytes(stride));
        }
        if shape.contains(&0) {
            return Ok(Self { dims: PerDim::from_elem((0, [0; N]), 1), offsets: [0; N], elements });
        }
        Ok(Self { dims, offsets, elements })
    }

    /// Each dimension's extent, and its strides in bytes.
    pub fn dims(&self) -> &[(usize, [isize; N])] {
        &self.dims
    }

    /// The number of indices.
    pub fn count(&self) -> usize {
        self.dims.iter().map(|&(extent, _)| extent).product()
    }

    /// The offsets of an index, where indices are counted with the first dimension fastest.
    pub fn offsets(&self, mut number: usize) -> [isize; N] {
        let mut offsets = self.offsets;
        for &(extent, strides) in self.dims.iter().filter(|&&(extent, _)| extent > 1) {
            let index = (number % extent) as isize;
            offsets.iter_mut().zip(strides).for_each(|(offset, stride)| *offset += index * stride);
            number /= extent;
        }
        offsets
    }

    /// The copy from operand `src` to the destination, along these very dimensions. `None` if there
    /// is no such operand, or the copy has no bytes or too many.
    pub fn pair(&self, src: usize) -> Option<Pair> {
        let elements = [*self.elements.get(src)?, self.elements[N - 1]];
        let bytes = elements.map(|element| self.count().saturating_mul(element));
        let dim = |&(extent, strides): &(usize, [isize; N])| {
            Dim::new(extent, [strides[src], strides[N - 1]])
        };
        bytes.iter().all(|bytes| (1..=isize::MAX as usize).contains(bytes)).then(|| {
            Pair::along(self.dims.iter().map(dim).collect(), elements)
                .at(self.offsets[src], self.offsets[N - 1])
        })
    }

    /// Runs every [`Pass`] but widening.
    ///
    /// Law: the indices have the same offsets as before, in another order.
    #[must_use]
    pub fn normalize(mut self) -> Self {
        Pass::ALL.iter().for_each(|&pass| passes::apply(pass, &mut self.dims, &mut self.offsets));
        self
    }
}
