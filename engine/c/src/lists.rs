//! Many copies in one call, and the operations that are made of them.

use std::ffi::c_void;
use std::ptr::null;

use dlpark::ffi::DLTensor;
use restride::{Padding, untyped};

use crate::call::{CUstream_st, Call, call};
use crate::options::{Conversions, RestrideConvertOptions, named};
use crate::status::RestrideStatus;

/// NumPy's mode of padding with a value.
pub const RESTRIDE_PAD_CONSTANT: u32 = 0;
/// With the nearest element.
pub const RESTRIDE_PAD_EDGE: u32 = 1;
/// With a mirror image that leaves out the edge.
pub const RESTRIDE_PAD_REFLECT: u32 = 2;
/// With one that repeats it.
pub const RESTRIDE_PAD_SYMMETRIC: u32 = 3;
/// With the other end.
pub const RESTRIDE_PAD_WRAP: u32 = 4;

/// Makes `count` copies, each with its own shape, strides and types. Small ones share a kernel launch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_copy_many(
    srcs: *const DLTensor,
    dsts: *const DLTensor,
    count: usize,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    // SAFETY: the caller answers for the pointers.
    unsafe { restride_copy_many_with(srcs, dsts, count, null(), 0, stream) }
}

/// The same with factors. `options` points to `option_count` pointers: none, one for all pieces, or one
/// for each.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_copy_many_with(
    srcs: *const DLTensor,
    dsts: *const DLTensor,
    count: usize,
    options: *const *const RestrideConvertOptions<'_>,
    option_count: usize,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    let body = |call: &mut Call| {
        let [srcs, dsts] = call.pairs([srcs, dsts], count)?;
        if count == 0 {
            return Ok(());
        }
        let conversions = Conversions::new(call, options, option_count)?;
        call.run(|on| untyped::copy_many(srcs.views(), dsts.views_mut(), conversions.options(), on))
    };
    // SAFETY: the caller answers for the pointers.
    unsafe { call(stream, body) }
}

/// Joins `count` sources along an axis.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_concat(
    srcs: *const DLTensor,
    count: usize,
    dst: Option<&DLTensor>,
    axis: usize,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    // SAFETY: the caller answers for the pointers.
    unsafe { restride_concat_with(srcs, count, dst, axis, null(), 0, stream) }
}

/// The same with the options of `restride_copy_many_with`. The factors of a piece broadcast against that
/// piece, and those that all share against the whole.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_concat_with(
    srcs: *const DLTensor,
    count: usize,
    dst: Option<&DLTensor>,
    axis: usize,
    options: *const *const RestrideConvertOptions<'_>,
    option_count: usize,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    let body = |call: &mut Call| {
        let dst = call.tensor("dst", dst)?;
        let srcs = call.tensors("srcs", (srcs, count), |_, src| src.check_suits(&dst))?;
        let conversions = Conversions::new(call, options, option_count)?;
        call.run(|on| {
            untyped::concat(srcs.views(), dst.view_mut()?, axis, conversions.options(), on)
        })
    };
    // SAFETY: the caller answers for the pointers.
    unsafe { call(stream, body) }
}

/// Cuts a source along an axis into `count` destinations.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_split(
    src: Option<&DLTensor>,
    dsts: *const DLTensor,
    count: usize,
    axis: usize,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    // SAFETY: the caller answers for the pointers.
    unsafe { restride_split_with(src, dsts, count, axis, null(), 0, stream) }
}

/// The same with the options of `restride_concat_with`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_split_with(
    src: Option<&DLTensor>,
    dsts: *const DLTensor,
    count: usize,
    axis: usize,
    options: *const *const RestrideConvertOptions<'_>,
    option_count: usize,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    let body = |call: &mut Call| {
        let src = call.tensor("src", src)?;
        let dsts = call.tensors("dsts", (dsts, count), |_, dst| src.check_suits(dst))?;
        let conversions = Conversions::new(call, options, option_count)?;
        call.run(|on| {
            untyped::split(src.view()?, dsts.views_mut(), axis, conversions.options(), on)
        })
    };
    // SAFETY: the caller answers for the pointers.
    unsafe { call(stream, body) }
}

/// Sets each element to a value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_fill(
    dst: Option<&DLTensor>,
    value: *const c_void,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    let body = |call: &mut Call| {
        let dst = call.tensor("dst", dst)?;
        let value = call.value(value, &dst)?;
        call.run(|on| untyped::fill(dst.view_mut()?, value, on))
    };
    // SAFETY: the caller answers for the pointers.
    unsafe { call(stream, body) }
}

/// NumPy's `pad`. `before` has a width for each axis, and the destination's shape gives the rest.
/// Only `RESTRIDE_PAD_CONSTANT` needs a value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_pad(
    src: Option<&DLTensor>,
    dst: Option<&DLTensor>,
    before: *const usize,
    mode: u32,
    value: *const c_void,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    let body = |call: &mut Call| {
        let (src, dst) = call.pair(src, dst)?;
        let before = call.items("before", before, src.layout().rank())?;
        let others = [
            (RESTRIDE_PAD_EDGE, Padding::Edge),
            (RESTRIDE_PAD_REFLECT, Padding::Reflect),
            (RESTRIDE_PAD_SYMMETRIC, Padding::Symmetric),
            (RESTRIDE_PAD_WRAP, Padding::Wrap),
        ];
        let padding = match mode {
            RESTRIDE_PAD_CONSTANT => Padding::Constant(call.value(value, &dst)?),
            _ => named("mode of padding", &others, mode)?,
        };
        call.run(|on| untyped::pad(src.view()?, dst.view_mut()?, before, padding, on))
    };
    // SAFETY: the caller answers for the pointers.
    unsafe { call(stream, body) }
}

/// NumPy's `roll`, with a shift for each axis.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_roll(
    src: Option<&DLTensor>,
    dst: Option<&DLTensor>,
    shifts: *const isize,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    let body = |call: &mut Call| {
        let (src, dst) = call.pair(src, dst)?;
        let shifts = call.items("shifts", shifts, src.layout().rank())?;
        let axes: Vec<_> = (0..shifts.len()).collect();
        call.run(|on| restride::roll(src.view()?, dst.view_mut()?, shifts, &axes, on))
    };
    // SAFETY: the caller answers for the pointers.
    unsafe { call(stream, body) }
}
