//! Copies that indices or descriptors steer.

use dlpark::ffi::DLTensor;
use restride::Indexing;
use restride::untyped::{self, LazyList};

use crate::call::{CUstream_st, Call, call};
use crate::options::{Conversion, Options, RestrideConvertOptions};
use crate::status::RestrideStatus;
use crate::tensor::Tensor;

/// Which rows are copied. An index has any shape, and integers of 32 or 64 bits. An entry that is
/// negative or past the end is bad: the host refuses the call, and a GPU fails a device-side assertion.
#[repr(C)]
pub struct RestrideIndexOptions<'a> {
    size: usize,
    src_index: Option<&'a DLTensor>,
    dst_index: Option<&'a DLTensor>,
    /// The leading axes through which an entry counts, if more than one.
    src_axes: usize,
    dst_axes: usize,
    /// A count of the pairs with a bad entry, which are then skipped.
    skipped: Option<&'a DLTensor>,
    /// The most multiprocessors to take, if not all.
    max_sms: usize,
    /// Its tensors broadcast against the sources.
    convert: *const RestrideConvertOptions<'a>,
    /// Negative entries are padding: their pairs are skipped, and are not bad.
    skip_negative: bool,
    /// A promise that no row of a destination is named twice, or is also read. It saves the time of
    /// making sure. If it is false, such rows end with unspecified bytes.
    disjoint: bool,
}

// SAFETY: it has numbers, bools and pointers that may be null.
unsafe impl Options for RestrideIndexOptions<'_> {}

/// NumPy's `dst[dst_index] = src[src_index]` for `count` pairs, with any change of layout or type.
/// A source may be its own destination. Every read comes before every write, and the last entry that
/// names a row wins.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_copy_indexed(
    srcs: *const DLTensor,
    dsts: *const DLTensor,
    count: usize,
    options: *const RestrideIndexOptions<'_>,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    let body = |call: &mut Call| {
        let [srcs, dsts] = call.pairs([srcs, dsts], count)?;
        let options = RestrideIndexOptions::read(call, options)?;
        let src_index = call.optional("src_index", options.src_index)?;
        let dst_index = call.optional("dst_index", options.dst_index)?;
        let skipped = call.optional("skipped", options.skipped)?;
        let conversion = Conversion::new(call, options.convert)?;

        let mut indexing =
            Indexing::new().skip_negative(options.skip_negative).disjoint(options.disjoint);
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
        let options = LazyList::new(1, |_| conversion.options());
        call.run(|on| untyped::copy_indexed(srcs.views(), dsts.views_mut(), indexing, options, on))
    };
    // SAFETY: the caller answers for the pointers.
    unsafe { call(stream, body) }
}

/// CUB's batched memcpy between two dense tensors of one dimension. The three lists count elements.
/// A buffer that reaches outside is an error, which on a GPU is a device-side assertion. If `skipped` is
/// not NULL, such buffers are skipped and counted there.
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
        let ((src, dst), skipped) = (call.pair(src, dst)?, call.optional("skipped", skipped)?);
        let from = call.tensor("src_offsets", src_offsets)?;
        let (to, lengths) =
            (call.tensor("dst_offsets", dst_offsets)?, call.tensor("lengths", lengths)?);
        let lists = [from.view()?, to.view()?, lengths.view()?];
        let skipped = skipped.as_ref().map(Tensor::count).transpose()?;
        call.run(|on| untyped::copy_buffers(src.view()?, dst.view_mut()?, lists, skipped, on))
    };
    // SAFETY: the caller answers for the pointers.
    unsafe { call(stream, body) }
}
