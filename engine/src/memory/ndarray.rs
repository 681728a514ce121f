//! ndarray's views as restride's.
//!
//! Such a view owns its elements, but not the gaps between them, where another may be at work. So
//! no slice is made of its span, and it enters as a raw buffer, of which the host's kernels read
//! and write only what a view names.

use bytemuck::NoUninit;
use ndarray::{ArrayView, ArrayViewMut, Dimension};
use restride_layout::Layout;

use super::buffer::{Buffer, BufferMut};
use super::view::{View, ViewMut};
use crate::base::error::Error;
use crate::base::place::Place;

/// With the feature `ndarray`. Any strides will do; more than 64 axes are an error.
///
/// ```
/// use ndarray::{Array2, array, s};
///
/// let (input, mut output) = (array![[1, 2, 3], [4, 5, 6]], Array2::zeros((3, 2)));
/// let src = input.slice(s![.., ..;-1]).reversed_axes().try_into()?;
/// restride::copy(src, output.view_mut().try_into()?, &restride::Host::new())?;
/// assert_eq!(output, array![[3, 6], [2, 5], [1, 4]]);
/// # Ok::<(), restride::Error>(())
/// ```
impl<'a, T: NoUninit, D: Dimension> TryFrom<ArrayView<'a, T, D>> for View<'a, T> {
    type Error = Error;

    fn try_from(array: ArrayView<'a, T, D>) -> Result<Self, Error> {
        let layout = Layout::strided(array.shape(), array.strides())?;
        let start = array.as_ptr().wrapping_sub(layout.offset());
        // SAFETY: an array's span lies in one allocation, and its elements are borrowed for `'a`.
        Self::new(unsafe { Buffer::from_raw(Place::Host, start, layout.span().end) }, layout)
    }
}

/// With the feature `ndarray`. Views that interleave, as from `multi_slice_mut`, may be written by
/// different threads at once.
impl<'a, T: NoUninit, D: Dimension> TryFrom<ArrayViewMut<'a, T, D>> for ViewMut<'a, T> {
    type Error = Error;

    fn try_from(mut array: ArrayViewMut<'a, T, D>) -> Result<Self, Error> {
        let layout = Layout::strided(array.shape(), array.strides())?;
        let start = array.as_mut_ptr().wrapping_sub(layout.offset());
        // SAFETY: as above, and nothing else may touch its elements for `'a`.
        Self::new(unsafe { BufferMut::from_raw(Place::Host, start, layout.span().end) }, layout)
    }
}
