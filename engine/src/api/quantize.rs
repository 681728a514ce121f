//! Quantisation by blocks.

use restride_kernels::blocks::ScaleRounding;

use super::items::{AnyBytes, Number};
use crate::base::error::Error;
use crate::exec::stream::Stream;
use crate::memory::codes::{Codes, CodesMut};
use crate::memory::view::{View, ViewMut};
use crate::ops::blocks::{self, DequantizeOptions};
use crate::ops::indexed::Indexing;
use crate::ops::options::Factor;
use crate::ops::quantize::{self as op, QuantizeOptions, Quantized};
use crate::plan::blocks::Grid;

impl<'a> QuantizeOptions<'a> {
    /// No floor, no global scale, and scales that are the nearest of their type.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes a block's largest magnitude to be at least this.
    #[must_use]
    pub fn floor(self, floor: f32) -> Self {
        Self { floor, ..self }
    }

    /// Makes each scale a power of two. Scales of [`F8E8M0`](crate::F8E8M0) are rounded
    /// [up](ScaleRounding::Up) unless this says otherwise.
    #[must_use]
    pub fn scale_rounding(self, rounding: ScaleRounding) -> Self {
        Self { rounding: Some(rounding), ..self }
    }

    /// A second level of scale, as NVFP4 has: a positive number, or a view of one. It is never computed
    /// here; see [`abs_max`].
    #[must_use]
    pub fn global_scale(self, scale: impl Into<Factor<'a>>) -> Self {
        Self { global_scale: Some(scale.into()), ..self }
    }

    /// Whether the scales are a flat array in cuBLAS's tiles of 128 rows by 4 columns, whose padding is
    /// written as zeros. All axes but the last count as rows. See [`scales_shape`].
    #[must_use]
    pub fn tiled(self, are_tiled: bool) -> Self {
        Self { are_tiled, ..self }
    }

    /// Sends each row, with its scales, to where the [destination's index](Indexing::dst) says, by the rules
    /// of [`copy_indexed`](crate::copy_indexed).
    ///
    /// The source's leading axes broadcast to the index's shape, and a block has the extent 1 along them.
    /// On the host, and for blocks that a GPU reads twice, the rows pass through [scratch](crate::scratch_bytes).
    #[must_use]
    pub fn indexing(self, indexing: Indexing<'a>) -> Self {
        Self { indexing, ..self }
    }
}

impl<'a> DequantizeOptions<'a> {
    /// No zero points, and no global scale.
    pub fn new() -> Self {
        Self::default()
    }

    /// What is subtracted from each code: a number for each block, or one without axes for all.
    #[must_use]
    pub fn zero_points(self, zero_points: impl Into<Codes<'a>>) -> Self {
        Self { zero_points: Some(zero_points.into()), ..self }
    }

    /// See [`QuantizeOptions::global_scale`].
    #[must_use]
    pub fn global_scale(self, scale: impl Into<Factor<'a>>) -> Self {
        Self { global_scale: Some(scale.into()), ..self }
    }

    /// See [`QuantizeOptions::tiled`].
    #[must_use]
    pub fn tiled(self, are_tiled: bool) -> Self {
        Self { are_tiled, ..self }
    }
}

impl<'a> Quantized<'a> {
    /// Takes the arguments of [`quantize`].
    pub fn new<F: Number + AnyBytes>(
        dst: impl Into<CodesMut<'a>>,
        block: &[usize],
        scales: ViewMut<'a, F>,
    ) -> Self {
        Self { codes: dst.into(), block: block.into(), scales: scales.into_untyped() }
    }
}

/// Finds a scale for each block of `src`, and writes each number divided by it to `dst`.
///
/// `block` has an extent for each axis, which may be [`WHOLE_AXIS`](crate::WHOLE_AXIS). The last block of
/// an axis may be shorter. `scales` has an entry for each block, and holds `f32`, `bf16`, `f16`,
/// [`F8E8M0`](crate::F8E8M0) or [`F8E4M3`](crate::F8E4M3). `dst` holds `F8E4M3`, `F8E5M2` or `i8`, or is
/// [packed](ViewMut::packed) as e2m1 or i4. With `Q` as its largest value, `g` as the global scale or 1,
/// and all arithmetic in `f32`:
///
/// 1. A block's scale `s` is `max(largest magnitude, floor) / Q / g`, or a power of two near that.
/// 2. `s` is kept between the least normal number of its type and the largest, and rounded to that type.
/// 3. Each code is `x / (s * g)`, rounded to nearest even and clamped to `Q`.
///
/// A block with a NaN or an infinity gets the scale NaN, so that all of it decodes to NaN.
///
/// ```
/// use restride::{F8E8M0, Host, Nibble, QuantizeOptions, View, ViewMut, quantize};
///
/// let (mut codes, mut scales) = ([0_u8; 2], [F8E8M0(0)]);
/// let (src, dst) = (View::from(&[0.5_f32, 6.0, 1.25, -2.5]), ViewMut::from(&mut codes));
/// quantize(src, dst.packed(Nibble::E2M1, 0)?, &[32], (&mut scales).into(), QuantizeOptions::new(), &Host::new())?;
/// assert_eq!((codes, scales), ([0x71, 0xc2], [F8E8M0(127)]));
/// # Ok::<(), restride::Error>(())
/// ```
pub fn quantize<'a, F: Number + AnyBytes>(
    src: impl Into<Codes<'a>>,
    dst: impl Into<CodesMut<'a>>,
    block: &[usize],
    scales: ViewMut<'a, F>,
    options: QuantizeOptions<'_>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    quantize_many(src, &mut [Quantized::new(dst, block, scales)], options, stream)
}

/// [`quantize`] with up to 64 results, such as by rows and by columns. All are checked before any is
/// written. Each reads the source anew.
pub fn quantize_many<'a>(
    src: impl Into<Codes<'a>>,
    results: &mut [Quantized<'_>],
    mut options: QuantizeOptions<'_>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    op::quantize(&src.into(), results, &mut options, stream.backend())
}

/// Writes `(code - zero_point) * (scale * global_scale)` for each code. That is computed in `f32`, and
/// then converted to the destination. Blocks and scales are as for [`quantize`], and the codes may be of
/// any real type.
///
/// ```
/// use restride::{DequantizeOptions, Host, View, ViewMut, dequantize};
///
/// let (codes, scales, mut numbers) = (View::from(&[1_i8; 5]), View::from(&[2.0_f32, 3.0]), [0.0_f32; 5]);
/// dequantize(codes, scales, &[4], ViewMut::from(&mut numbers), &DequantizeOptions::new(), &Host::new())?;
/// assert_eq!(numbers, [2.0, 2.0, 2.0, 2.0, 3.0]);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn dequantize<'a, F: Number>(
    src: impl Into<Codes<'a>>,
    scales: View<'_, F>,
    block: &[usize],
    dst: impl Into<CodesMut<'a>>,
    options: &DequantizeOptions<'_>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let inputs = (&src.into(), &scales.into_untyped());
    blocks::dequantize(inputs, block, &mut dst.into(), options, stream.backend())
}

/// Writes the largest magnitude of each block as an `f32`, converted to the destination. That is NaN if
/// the block has one, and 0 if it is empty. Blocks are as for [`quantize`].
pub fn abs_max<'a>(
    src: impl Into<Codes<'a>>,
    block: &[usize],
    dst: impl Into<CodesMut<'a>>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    blocks::abs_max(&src.into(), block, &mut dst.into(), stream.backend())
}

/// The shape of the scales of numbers of this shape, which is flat if they are
/// [tiled](QuantizeOptions::tiled).
///
/// ```
/// use restride::{WHOLE_AXIS, scales_shape};
///
/// assert_eq!(scales_shape(&[5, 300], &[WHOLE_AXIS, 128], false)?, [1, 3]);
/// assert_eq!(scales_shape(&[5, 300], &[1, 32], true)?, [128 * 12]);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn scales_shape(
    shape: &[usize],
    block: &[usize],
    are_tiled: bool,
) -> Result<Vec<usize>, Error> {
    Ok(Grid::new(shape, block)?.scales_shape(are_tiled)?.to_vec())
}
