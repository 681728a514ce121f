//! Quantisation, and numbers of 4 bits.

use dlpark::ffi::DLTensor;
use restride::{
    Codes, CodesMut, DequantizeOptions, Indexing, Nibble, QuantizeOptions, ScaleRounding,
    WHOLE_AXIS,
};

use crate::call::{CUstream_st, Call, call};
use crate::options::{Options, RestrideFactor, named};
use crate::status::{Failure, RestrideStatus};

/// The nibble of a tensor that is not packed.
pub const RESTRIDE_NIBBLE_NONE: u32 = 0;
/// The float of MXFP4 and NVFP4.
pub const RESTRIDE_NIBBLE_E2M1: u32 = 1;
/// Integers from -8 to 7.
pub const RESTRIDE_NIBBLE_INT4: u32 = 2;
/// Integers from 0 to 15.
pub const RESTRIDE_NIBBLE_UINT4: u32 = 3;

/// The rounding that leaves a scale the nearest of its type, but rounds e8m0 up.
pub const RESTRIDE_SCALE_ROUNDING_DEFAULT: u32 = 0;
/// To the least power of two that is not below it.
pub const RESTRIDE_SCALE_ROUNDING_UP: u32 = 1;
/// To a power of two, as the OCP's specification of MX formats says.
pub const RESTRIDE_SCALE_ROUNDING_OCP: u32 = 2;

/// A tensor of real numbers, or of integers that hold 4-bit numbers along an axis, low nibble first.
#[repr(C)]
pub struct RestrideCodes<'a> {
    tensor: Option<&'a DLTensor>,
    nibble: u32,
    axis: usize,
}

impl RestrideCodes<'_> {
    fn nibble(&self) -> Result<Option<Nibble>, Failure> {
        let choices = [
            (RESTRIDE_NIBBLE_NONE, None),
            (RESTRIDE_NIBBLE_E2M1, Some(Nibble::E2M1)),
            (RESTRIDE_NIBBLE_INT4, Some(Nibble::I4)),
            (RESTRIDE_NIBBLE_UINT4, Some(Nibble::U4)),
        ];
        named("type of nibble", &choices, self.nibble)
    }

    fn read(&self, call: &mut Call, name: &str) -> Result<Codes<'static>, Failure> {
        let view = call.tensor(name, self.tensor)?.raw.view()?;
        let Some(nibble) = self.nibble()? else { return Ok(view.into()) };
        Ok(view.packed(nibble, self.axis)?)
    }

    fn written(&self, call: &mut Call) -> Result<CodesMut<'static>, Failure> {
        let view = call.tensor("the destination", self.tensor)?.raw.view_mut()?;
        let Some(nibble) = self.nibble()? else { return Ok(view.into()) };
        Ok(view.packed(nibble, self.axis)?)
    }

    /// The extents of a block of this tensor, which has been checked.
    fn block(&self, call: &Call, block: *const i64) -> Result<Vec<usize>, Failure> {
        let block = call.items("the block", block, self.tensor.map_or(0, |it| it.ndim as usize))?;
        let extent =
            |&given: &i64| if given == -1 { Some(WHOLE_AXIS) } else { given.try_into().ok() };
        let problem = || {
            Failure::invalid("each extent of a block must be positive, or -1 for the whole axis")
        };
        block.iter().map(extent).collect::<Option<_>>().ok_or_else(problem)
    }
}

/// How scales are made, and where the results go.
#[repr(C)]
pub struct RestrideQuantizeOptions<'a> {
    size: usize,
    /// A second level of scale, as NVFP4 has.
    global_scale: RestrideFactor<'a>,
    /// Sends each row with its scales to a slot, as in `restride_copy_indexed`. The source's leading axes
    /// broadcast to its shape, and blocks lie within rows.
    dst_index: Option<&'a DLTensor>,
    /// A count of the rows with a bad entry, which are then skipped.
    skipped: Option<&'a DLTensor>,
    /// The least that a block's largest magnitude is taken to be.
    floor: f32,
    scale_rounding: u32,
    /// The scales are a flat array in cuBLAS's tiles of 128 by 4, whose padding is written as zeros.
    tiled: bool,
    skip_negative: bool,
    disjoint: bool,
}

// SAFETY: it has numbers, bools and pointers that may be null.
unsafe impl Options for RestrideQuantizeOptions<'_> {}

/// Codes are decoded as `(code - zero_point) * (scale * global_scale)`.
#[repr(C)]
pub struct RestrideDequantizeOptions<'a> {
    size: usize,
    /// One for each block, or none if the tensor is NULL.
    zero_points: RestrideCodes<'a>,
    global_scale: RestrideFactor<'a>,
    tiled: bool,
}

// SAFETY: as above.
unsafe impl Options for RestrideDequantizeOptions<'_> {}

/// Finds a scale for each block, and writes each number divided by it. `block` has an extent for each
/// axis, and -1 is the whole axis. Codes are e4m3, e5m2, int8, e2m1 or int4, and scales f32, bf16, f16,
/// e8m0 or e4m3.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_quantize(
    src: RestrideCodes<'_>,
    dst: RestrideCodes<'_>,
    block: *const i64,
    scales: Option<&DLTensor>,
    options: *const RestrideQuantizeOptions<'_>,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    let body = |call: &mut Call| {
        let (dst, scales) = (dst.written(call)?, call.tensor("the scales", scales)?);
        let (numbers, block) = (src.read(call, "the source")?, src.block(call, block)?);
        let given = RestrideQuantizeOptions::read(call, options)?;
        let global_scale = given.global_scale.checked(call, "the global scale")?;
        let index = call.optional("dst_index", given.dst_index)?;
        let skipped = call.optional("skipped", given.skipped)?;
        let roundings = [
            (RESTRIDE_SCALE_ROUNDING_DEFAULT, None),
            (RESTRIDE_SCALE_ROUNDING_UP, Some(ScaleRounding::Up)),
            (RESTRIDE_SCALE_ROUNDING_OCP, Some(ScaleRounding::Ocp)),
        ];
        let rounding = named("rounding of scales", &roundings, given.scale_rounding)?;

        let mut indexing =
            Indexing::new().skip_negative(given.skip_negative).disjoint(given.disjoint);
        if let Some(index) = &index {
            indexing = indexing.dst(index.view()?, 1);
        }
        if let Some(skipped) = &skipped {
            indexing = indexing.skipped(skipped.count()?);
        }
        let options =
            QuantizeOptions::new().floor(given.floor).tiled(given.tiled).indexing(indexing);
        let options = rounding.into_iter().fold(options, QuantizeOptions::scale_rounding);
        let options = global_scale.get()?.into_iter().fold(options, QuantizeOptions::global_scale);
        call.run(|on| restride::quantize(numbers, dst, &block, scales.view_mut()?, options, on))
    };
    // SAFETY: the caller answers for the pointers.
    unsafe { call(stream, body) }
}

/// The inverse of `restride_quantize`, for codes of any real type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_dequantize(
    src: RestrideCodes<'_>,
    scales: Option<&DLTensor>,
    block: *const i64,
    dst: RestrideCodes<'_>,
    options: *const RestrideDequantizeOptions<'_>,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    let body = |call: &mut Call| {
        let (dst, scales) = (dst.written(call)?, call.tensor("the scales", scales)?);
        let (codes, block) = (src.read(call, "the source")?, src.block(call, block)?);
        let given = RestrideDequantizeOptions::read(call, options)?;
        let global_scale = given.global_scale.checked(call, "the global scale")?;
        let options = DequantizeOptions::new().tiled(given.tiled);
        let mut options =
            global_scale.get()?.into_iter().fold(options, DequantizeOptions::global_scale);
        if given.zero_points.tensor.is_some() {
            options = options.zero_points(given.zero_points.read(call, "the zero points")?);
        }
        call.run(|on| restride::dequantize(codes, scales.view()?, &block, dst, &options, on))
    };
    // SAFETY: the caller answers for the pointers.
    unsafe { call(stream, body) }
}

/// Writes the largest magnitude of each block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_abs_max(
    src: RestrideCodes<'_>,
    block: *const i64,
    dst: RestrideCodes<'_>,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    let body = |call: &mut Call| {
        let (dst, numbers) = (dst.written(call)?, src.read(call, "the source")?);
        let block = src.block(call, block)?;
        call.run(|on| restride::abs_max(numbers, &block, dst, on))
    };
    // SAFETY: the caller answers for the pointers.
    unsafe { call(stream, body) }
}

/// `restride_copy` for sides that may be packed, and share no memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_copy_packed(
    src: RestrideCodes<'_>,
    dst: RestrideCodes<'_>,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    let body = |call: &mut Call| {
        let (dst, src) = (dst.written(call)?, src.read(call, "the source")?);
        call.run(|on| restride::convert_packed(src, dst, on))
    };
    // SAFETY: the caller answers for the pointers.
    unsafe { call(stream, body) }
}
