//! The strided copy, and all that it can mean.

use restride_layout::{Layout, Pattern};

use super::items::Number;
use crate::base::error::Error;
use crate::base::scaling::Scaling;
use crate::exec::stream::Stream;
use crate::memory::buffer::BufferMut;
use crate::memory::view::{Untyped, View, ViewMut};
use crate::ops;
use crate::ops::options::{ConvertOptions, Factor};

/// Copies each element of `src` to the same index of `dst`.
///
/// The source broadcasts to the destination's shape by NumPy's rule. On a GPU the copy is queued,
/// and the first use of a kernel compiles it.
///
/// ```no_run
/// use restride::{View, ViewMut};
///
/// let stream = restride::cuda::open(0)?.default_stream();
/// let [n, h, w, c] = [8, 224, 224, 3];
/// let input = stream.alloc_zeros::<f32>(n * h * w * c)?;
/// let mut output = stream.alloc_zeros::<f32>(n * h * w * c)?;
///
/// let src = View::from_shape(&input, [n, h, w, c])?.permute([0, 3, 1, 2])?;
/// let dst = ViewMut::from_shape(&mut output, [n, c, h, w])?;
/// restride::copy(src, dst, &stream)?;
/// # Ok::<(), restride::Error>(())
/// ```
///
/// # Between the host and a GPU
///
/// Use the GPU's stream. With pinned memory the copy is queued like any other. With ordinary,
/// pageable memory the call returns when the copy is done, and a CUDA graph cannot capture it.
pub fn copy<T>(
    src: View<'_, T>,
    mut dst: ViewMut<'_, T>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    ops::copy::copy(src.erased(), dst.erased(), stream.backend())
}

/// Like [`copy`], and converts each number in the same pass.
///
/// The rules are those of Rust's `as`. A float result is the nearest one, with ties to even. A
/// float becomes an integer by truncating and saturating, and NaN becomes 0. Integers wrap. A
/// number becomes a `bool` by `!= 0`. The host and a GPU agree bit for bit: a NaN that is converted
/// or scaled becomes the positive quiet NaN.
///
/// What is too large for an fp8 type becomes its largest finite value. A real number becomes a
/// complex one, but a complex one no real number. Numbers may lie at any address.
///
/// ```
/// use restride::{Host, Scaling, View, ViewMut, convert};
///
/// let (pixels, mut planes) = ([0_u8, 64, 128, 255, 192, 32], [0_f32; 6]);
/// let src = View::from_shape(&pixels, [2, 3])?.permute([1, 0])?;
/// let dst = ViewMut::from_shape(&mut planes, [3, 2])?;
/// convert(src, dst, Some(Scaling::new(1.0 / 128.0, -1.0)), &Host::new())?;
/// assert_eq!(planes, [-1.0, 0.9921875, -0.5, 0.5, 0.0, -0.75]);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn convert<S: Number, D: Number>(
    src: View<'_, S>,
    dst: ViewMut<'_, D>,
    scaling: Option<Scaling>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    convert_with(src, dst, &scaling.map_or(ConvertOptions::new(), Into::into), stream)
}

/// [`convert`] with a scale, an offset and a divisor that may each be a view.
///
/// Broadcasting gives them for each tensor, channel or token. For one in each block, split the axes
/// of both views; a ragged last block is a second call.
///
/// ```
/// use restride::{ConvertOptions, F8E4M3, Host, View, ViewMut, convert_with};
///
/// let (tokens, mut cache) = ([1.0_f32, -8.0, 60.0, 1e6], [F8E4M3::ZERO; 4]);
/// let per_token = View::from_shape(&[0.5_f32, 10.0], [2, 1])?;
/// let src = View::from_shape(&tokens, [2, 2])?;
/// let dst = ViewMut::from_shape(&mut cache, [2, 2])?;
/// convert_with(src, dst, &ConvertOptions::new().divisor(per_token), &Host::new())?;
/// assert_eq!(cache.map(|number| number.to_f32()), [2.0, -16.0, 6.0, 448.0]);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn convert_with<S: Number, D: Number>(
    src: View<'_, S>,
    mut dst: ViewMut<'_, D>,
    options: &ConvertOptions<'_>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let dtypes = S::DTYPE.or(src.0.dtype).zip(D::DTYPE.or(dst.0.dtype)).ok_or(Error::NoDtype)?;
    ops::copy::convert(src.erased(), dst.erased(), dtypes, options, stream.backend())
}

impl<'a, T: Number> From<View<'a, T>> for Factor<'a> {
    fn from(view: View<'a, T>) -> Self {
        Self::of_view(view.into_untyped())
    }
}

/// Copies the elements of `src` to those of `dst` in row-major order. The views may have any shapes
/// and strides, but need as many elements.
///
/// If the layouts have a [common refinement](Layout::refine) this is one ordinary copy. Otherwise
/// it goes through [scratch](crate::scratch_bytes) of the size of the data.
///
/// ```
/// use restride::{Host, Layout, View, ViewMut, copy_reshaped};
///
/// let mut output = [0; 6];
/// let src = View::new(b"abcdef", Layout::column_major([2, 3])?)?;
/// let dst = ViewMut::from_shape(&mut output, [3, 2])?;
/// copy_reshaped(src, dst, &Host::new())?;
/// assert_eq!(&output, b"acebdf");
/// # Ok::<(), restride::Error>(())
/// ```
pub fn copy_reshaped<T>(
    src: View<'_, T>,
    mut dst: ViewMut<'_, T>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    ops::copy::copy_reshaped(src.erased(), dst.erased(), stream.backend())
}

/// Copies `src` to `dst` as an einops [`Pattern`] says, in one pass. `dst` must have the shape of
/// the result, and may have any strides.
///
/// ```
/// use restride::{Host, Pattern, View, ViewMut, rearrange};
///
/// let (heads_first, mut output) = (Pattern::new("s (h d) -> h s d")?.with("h", 2)?, [0; 8]);
/// let src = View::from_shape(b"abcdefgh", [2, 4])?;
/// let dst = ViewMut::from_shape(&mut output, [2, 2, 2])?;
/// rearrange(src, &heads_first, dst, &Host::new())?;
/// assert_eq!(&output, b"abefcdgh");
/// # Ok::<(), restride::Error>(())
/// ```
///
/// To convert on the way, give [`convert`] the layouts of [`Pattern::align`].
pub fn rearrange<T>(
    mut src: View<'_, T>,
    pattern: &Pattern,
    mut dst: ViewMut<'_, T>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    [src.0.layout, dst.0.layout] = pattern.align(src.layout(), dst.layout())?;
    copy(src, dst, stream)
}

/// Copies from one layout of `buffer` to another, as if the whole source were read first.
///
/// Layouts that provably share no element, such as even and odd columns, take one ordinary copy.
/// Others go through [scratch](crate::scratch_bytes) of the size of the source.
///
/// ```
/// use restride::{Host, Layout, copy_within};
///
/// let (mut matrix, rows) = ([1, 2, 3, 4], Layout::row_major([2, 2])?);
/// copy_within(&mut matrix, &rows.permute([1, 0])?, &rows, &Host::new())?;
/// assert_eq!(matrix, [1, 3, 2, 4]);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn copy_within<'a, T: 'a>(
    buffer: impl Into<BufferMut<'a, T>>,
    src: &Layout,
    dst: &Layout,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    ops::copy::copy_within(src, ViewMut::new(buffer, dst.clone())?.erased(), stream.backend())
}

/// NumPy's `dst[...] = src`, for bindings whose arrays are known only at run time.
///
/// It [converts](convert) if both views have a [`Dtype`](crate::Dtype), and otherwise
/// [copies](copy). Views of raw buffers may overlap, with the result of [`copy_within`]. A
/// view that is assigned to itself is left alone.
pub fn assign(
    src: View<'_, Untyped>,
    mut dst: ViewMut<'_, Untyped>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    ops::copy::assign(src, &mut dst, &ConvertOptions::new(), stream.backend())
}
