//! One copy.

use std::ffi::c_char;

use dlpark::ffi::DLTensor;
use restride::untyped;

use crate::call::{CUstream_st, Call, call};
use crate::options::{Conversion, RestrideConvertOptions};
use crate::status::{Failure, RestrideStatus};

/// NumPy's `dst[...] = src`. The source broadcasts, numbers convert, and the two may overlap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_copy(
    src: Option<&DLTensor>,
    dst: Option<&DLTensor>,
    options: *const RestrideConvertOptions<'_>,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    let body = |call: &mut Call| {
        let ((src, dst), conversion) = (call.pair(src, dst)?, Conversion::new(call, options)?);
        call.run(|on| untyped::assign(src.view()?, dst.view_mut()?, &conversion.options()?, on))
    };
    // SAFETY: the caller answers for the pointers.
    unsafe { call(stream, body) }
}

/// The same between two shapes, whose elements are matched in row-major order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_copy_reshaped(
    src: Option<&DLTensor>,
    dst: Option<&DLTensor>,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    let body = |call: &mut Call| {
        let (src, dst) = call.pair(src, dst)?;
        call.run(|on| untyped::assign_reshaped(src.view()?, dst.view_mut()?, on))
    };
    // SAFETY: the caller answers for the pointers.
    unsafe { call(stream, body) }
}

/// Says how `restride_copy` would run, for people. It writes as much as fits `size` bytes, and a zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_explain(
    src: Option<&DLTensor>,
    dst: Option<&DLTensor>,
    options: *const RestrideConvertOptions<'_>,
    text: *mut c_char,
    size: usize,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    let body = |call: &mut Call| {
        if text.is_null() || size == 0 {
            return Err(Failure::invalid("there is no room for the text"));
        }
        let ((src, dst), conversion) = (call.pair(src, dst)?, Conversion::new(call, options)?);
        let whole = call.explain(|on| {
            untyped::assign(src.view()?, dst.view_mut()?, &conversion.options()?, on)
        })?;
        let len = whole.len().min(size - 1);
        // SAFETY: the caller answers for that many bytes.
        unsafe {
            text.copy_from(whole.as_ptr().cast(), len);
            text.add(len).write(0);
        }
        Ok(())
    };
    // SAFETY: the caller answers for the pointers.
    unsafe { call(stream, body) }
}
