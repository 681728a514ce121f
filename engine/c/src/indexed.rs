//! Copies that indices or descriptors steer.

use dlpark::ffi::DLTensor;
use restride::{Indexing, untyped};

use crate::call::{CUstream_st, Call, call};
use crate::lists::{check_pairs, views, views_mut};
use crate::options::{Conversion, Options, RestrideConvertOptions};
use crate::status::RestrideStatus;

/// Which rows are copied. An index has any shape, and integers of 32 or 64 bits. A negative entry is
/// padding, and one past the end touches no memory.
#[repr(C)]
pub struct RestrideIndexOptions<'a> {
    size: usize,
    src_index: Option<&'a DLTensor>,
    dst_index: Option<&'a DLTensor>,
    /// The leading axes through which an entry counts, if more than one.
    src_axes: usize,
    dst_axes: usize,
    /// A count of the entries past the end. Without it the host refuses those.
    skipped: Option<&'a DLTensor>,
    /// The most multiprocessors to take, if not all.
    max_sms: usize,
    /// Its tensors broadcast against the sources.
    convert: *const RestrideConvertOptions<'a>,
}

// SAFETY: it has numbers, and pointers that may be null.
unsafe impl Options for RestrideIndexOptions<'_> {}

/// NumPy's `dst[dst_index] = src[src_index]` for `count` pairs, with any change of layout or type.
/// A source may be its own destination.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_copy_indexed(
    srcs: *const DLTensor,
    dsts: *const DLTensor,
    count: usize,
    options: *const RestrideIndexOptions<'_>,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    let body = |call: &mut Call| {
        let (dsts, srcs) = (call.tensors("dsts", dsts, count)?, call.tensors("srcs", srcs, count)?);
        check_pairs(srcs.iter().zip(&dsts))?;
        let options = RestrideIndexOptions::read(call, options)?;
        let src_index = call.optional("src_index", options.src_index)?;
        let dst_index = call.optional("dst_index", options.dst_index)?;
        let skipped = call.optional("skipped", options.skipped)?;
        let conversion = Conversion::new(call, options.convert)?;

        let mut indexing = Indexing::new();
        if let Some(index) = &src_index {
            indexing = indexing.src(index.view()?, options.src_axes.max(1));
        }
        if let Some(index) = &dst_index {
            indexing = indexing.dst(index.view()?, options.dst_axes.max(1));
        }
        if let Some(skipped) = &skipped {
            indexing = indexing.skipped(skipped.count()?);
        }
        if options.max_sms > 0 {
            indexing = indexing.max_sms(options.max_sms);
        }
        call.run(|on| {
            restride::convert_indexed(
                &views(&srcs)?,
                &mut views_mut(&dsts)?,
                indexing,
                &[conversion.options()?],
                on,
            )
        })
    };
    // SAFETY: the caller answers for the pointers.
    unsafe { call(stream, body) }
}

/// CUB's batched memcpy between two dense tensors of one dimension. The three lists count elements.
/// Buffers that reach outside are skipped, and counted.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_copy_buffers(
    src: Option<&DLTensor>,
    dst: Option<&DLTensor>,
    src_offsets: Option<&DLTensor>,
    dst_offsets: Option<&DLTensor>,
    lengths: Option<&DLTensor>,
    skipped: Option<&DLTensor>,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    let body = |call: &mut Call| {
        let ((src, dst), skipped) = (call.pair(src, dst)?, call.tensor("skipped", skipped)?);
        let from = call.tensor("src_offsets", src_offsets)?;
        let (to, lengths) =
            (call.tensor("dst_offsets", dst_offsets)?, call.tensor("lengths", lengths)?);
        let (lists, skipped) = ([from.view()?, to.view()?, lengths.view()?], skipped.count()?);
        call.run(|on| untyped::copy_buffers(src.view()?, dst.view_mut()?, lists, skipped, on))
    };
    // SAFETY: the caller answers for the pointers.
    unsafe { call(stream, body) }
}
