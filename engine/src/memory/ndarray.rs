//! ndarray's views as restride's.
//!
//! Such a view owns its elements, but not the gaps between them, where another may be at work. So
//! no slice is made of its span, and it enters as a raw buffer, of which the host's kernels read
//! and write only what a view names.

use bytemuck::NoUninit;
use ndarray::{ArrayBase, ArrayView, ArrayViewMut, Data, DataMut, Dim, Dimension, IxDyn};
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

/// With the feature `ndarray`, for arrays and views of a fixed rank.
///
/// ```
/// use ndarray::{Array2, array};
/// use restride::functions::Sum;
/// use restride::{Host, Scan, copy, scan_along};
///
/// let (input, mut sums, mut columns) = (array![[1, 2, 3], [4, 5, 6]], Array2::zeros((2, 3)), Array2::zeros((3, 2)));
/// scan_along((&input, &mut sums), 1, Sum, Scan::Inclusive, &Host::new())?;
/// copy((&sums.t()).into(), (&mut columns).into(), &Host::new())?;
/// assert_eq!(columns, array![[1, 4], [3, 9], [6, 15]]);
/// # Ok::<(), restride::Error>(())
/// ```
impl<'a, T: NoUninit, S: Data<Elem = T>, const N: usize> From<&'a ArrayBase<S, Dim<[usize; N]>>>
    for View<'a, T>
where
    Dim<[usize; N]>: Dimension,
{
    fn from(array: &'a ArrayBase<S, Dim<[usize; N]>>) -> Self {
        const { assert!(size_of::<T>() > 0, "an element must have a size") };
        array.view().try_into().expect("ndarray keeps the limits of a layout")
    }
}

/// With the feature `ndarray`, for arrays and views of a fixed rank.
impl<'a, T: NoUninit, S: DataMut<Elem = T>, const N: usize>
    From<&'a mut ArrayBase<S, Dim<[usize; N]>>> for ViewMut<'a, T>
where
    Dim<[usize; N]>: Dimension,
{
    fn from(array: &'a mut ArrayBase<S, Dim<[usize; N]>>) -> Self {
        const { assert!(size_of::<T>() > 0, "an element must have a size") };
        array.view_mut().try_into().expect("ndarray's axes nest, and so never overlap")
    }
}

/// With the feature `ndarray`. More than 64 axes are an error.
impl<'a, T: NoUninit, S: Data<Elem = T>> TryFrom<&'a ArrayBase<S, IxDyn>> for View<'a, T> {
    type Error = Error;

    fn try_from(array: &'a ArrayBase<S, IxDyn>) -> Result<Self, Error> {
        array.view().try_into()
    }
}

/// With the feature `ndarray`. More than 64 axes are an error.
impl<'a, T: NoUninit, S: DataMut<Elem = T>> TryFrom<&'a mut ArrayBase<S, IxDyn>>
    for ViewMut<'a, T>
{
    type Error = Error;

    fn try_from(array: &'a mut ArrayBase<S, IxDyn>) -> Result<Self, Error> {
        array.view_mut().try_into()
    }
}
