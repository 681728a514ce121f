//! Many copies in one call, and the operations that are made of them.

use bytemuck::NoUninit;
use restride_layout::Boundary;

use super::items::{AnyBytes, Number};
use crate::base::error::Error;
use crate::exec::stream::Stream;
use crate::memory::view::{Untyped, View, ViewMut};
use crate::ops::{lists, remaps};
use crate::plan::remaps::Margin;

impl<'a, T: Number> View<'a, T> {
    /// The same view with its type known only at run time. Such views of any types can be in one
    /// list, and convert as they do for [`assign`](crate::assign).
    pub fn into_untyped(self) -> View<'a, Untyped> {
        self.erased_as(T::DTYPE)
    }
}

impl<'a, T: Number + AnyBytes> ViewMut<'a, T> {
    /// See [`View::into_untyped`].
    pub fn into_untyped(self) -> ViewMut<'a, Untyped> {
        self.erased_as(T::DTYPE)
    }
}

/// Makes the copy from each source to the destination at its position, in one kernel launch unless
/// a piece is large enough to be faster in its own.
///
/// Each pair has its own shape, strides and alignment, and is copied as by
/// [`assign`](crate::assign). Pieces that interleave in one buffer are moved together. There may be
/// up to 2^22 pairs.
///
/// ```
/// use restride::{Host, View, ViewMut, copy_many};
///
/// let (mut wide, mut narrow) = ([0.0_f64; 2], [0_u8; 3]);
/// let srcs = [View::from(&[1_i16, -2]).into_untyped(), View::from(&[7.9_f32]).into_untyped()];
/// let mut dsts = [ViewMut::from(&mut wide).into_untyped(), ViewMut::from(&mut narrow).into_untyped()];
/// copy_many(&srcs, &mut dsts, &Host::new())?;
/// assert_eq!((wide, narrow), ([1.0, -2.0], [7, 7, 7]));
/// # Ok::<(), restride::Error>(())
/// ```
///
/// # Errors
///
/// All pairs are checked before anything is written. [`Error::Piece`] names one that is wrong, and
/// [`Error::PiecesOverlap`] a destination that shares memory with either side of another pair.
pub fn copy_many<T>(
    srcs: &[View<'_, T>],
    dsts: &mut [ViewMut<'_, T>],
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    lists::copy_many(
        &mut View::all_erased(srcs),
        &mut ViewMut::all_erased(dsts),
        &mut &[][..],
        stream.backend(),
    )
}

/// Joins the sources along `axis`, by one [`copy_many`]. On the other axes they have the
/// destination's extents.
///
/// ```
/// use restride::{Host, Layout, View, ViewMut, concat};
///
/// let column = |letters| View::new(letters, Layout::row_major([2, 1])?);
/// let mut pixels = [0; 6];
/// let dst = ViewMut::from_shape(&mut pixels, [2, 3])?;
/// concat(&[column(b"rR")?, column(b"gG")?, column(b"bB")?], dst, 1, &Host::new())?;
/// assert_eq!(&pixels, b"rgbRGB");
/// # Ok::<(), restride::Error>(())
/// ```
pub fn concat<T>(
    srcs: &[View<'_, T>],
    mut dst: ViewMut<'_, T>,
    axis: usize,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    lists::concat(&mut View::all_erased(srcs), dst.erased(), axis, &mut &[][..], stream.backend())
}

/// The opposite of [`concat`](fn@concat): each destination takes as much of `axis` as it has room
/// for, and together they take it all.
pub fn split<T>(
    src: View<'_, T>,
    dsts: &mut [ViewMut<'_, T>],
    axis: usize,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    lists::split(src.erased(), &mut ViewMut::all_erased(dsts), axis, &mut &[][..], stream.backend())
}

/// Sets each element to `value`. A CUDA graph that captures this keeps the value.
pub fn fill<T: NoUninit>(
    mut dst: ViewMut<'_, T>,
    value: T,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    remaps::fill(dst.erased(), bytemuck::bytes_of(&value), stream.backend())
}

/// What [`pad`] puts around its source. These are NumPy's modes, and the examples extend `1 2 3` by
/// two on each side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Padding<T> {
    /// `0 0 | 1 2 3 | 0 0`, for a value of 0.
    Constant(T),
    /// `1 1 | 1 2 3 | 3 3`
    Edge,
    /// `3 2 | 1 2 3 | 2 1`
    Reflect,
    /// `2 1 | 1 2 3 | 3 2`
    Symmetric,
    /// `2 3 | 1 2 3 | 1 2`
    Wrap,
}

impl<T> Padding<T> {
    pub(crate) fn margin<'a>(&'a self, bytes_of: impl FnOnce(&'a T) -> &'a [u8]) -> Margin<'a> {
        match self {
            Self::Constant(value) => Margin::Value(bytes_of(value)),
            Self::Edge => Margin::Extension(Boundary::Edge),
            Self::Reflect => Margin::Extension(Boundary::Reflect),
            Self::Symmetric => Margin::Extension(Boundary::Symmetric),
            Self::Wrap => Margin::Extension(Boundary::Wrap),
        }
    }
}

/// Copies `src` to index `before` of `dst`, and writes all around it. The widths may be larger than
/// the source.
///
/// ```
/// use restride::{Host, Padding, pad};
///
/// let mut padded = [0; 11];
/// pad((&[1, 2, 3]).into(), (&mut padded).into(), &[1], Padding::Reflect, &Host::new())?;
/// assert_eq!(padded, [2, 1, 2, 3, 2, 1, 2, 3, 2, 1, 2]);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn pad<T: NoUninit>(
    src: View<'_, T>,
    mut dst: ViewMut<'_, T>,
    before: &[usize],
    padding: Padding<T>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let margin = padding.margin(bytemuck::bytes_of);
    remaps::pad(src.erased(), dst.erased(), before, margin, stream.backend())
}

/// Moves each element up along each of `axes` by its shift, and those that leave an axis back in at
/// its other end. The shifts of an axis that is named twice add up.
///
/// Views of raw buffers may overlap. That takes [scratch](crate::scratch_bytes) of the destination's
/// size, and so does moving over six axes.
///
/// ```
/// use restride::{Host, roll};
///
/// let mut rolled = [0; 5];
/// roll(b"abcde".into(), (&mut rolled).into(), &[2], &[0], &Host::new())?;
/// assert_eq!(&rolled, b"deabc");
/// # Ok::<(), restride::Error>(())
/// ```
pub fn roll<T>(
    src: View<'_, T>,
    mut dst: ViewMut<'_, T>,
    shifts: &[isize],
    axes: &[usize],
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    remaps::roll(src.erased(), dst.erased(), shifts, axes, stream.backend())
}
