//! The batched copies that take addresses.
#![expect(unsafe_code, reason = "their callers vouch for the addresses")]

use restride_layout::Layout;

use super::batch::Descriptors;
use super::items::Unsigned;
use crate::base::error::Error;
use crate::exec::stream::Stream;
use crate::memory::lease::Vouched;
use crate::memory::view::View;
use crate::ops::{buffers, pages};

/// Like [`copy_buffers`](crate::copy_buffers), with addresses for offsets, and lengths in
/// bytes.
///
/// # Safety
///
/// Until the work is done, each source that is not empty must be readable where `stream` runs, and
/// each destination writable and used by nothing else. No destination may meet a source or the
/// descriptors.
pub unsafe fn copy_buffers_raw<L: Unsigned>(
    descriptors: Descriptors<'_, u64, L>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    // SAFETY: the caller answers for the addresses.
    buffers::copy_buffers_at(descriptors.lists(), unsafe { Vouched::new() }, stream.backend())
}

/// Like [`copy_pages`](crate::copy_pages), with an address for each page, from which its layout
/// counts.
///
/// Elements have `element_size` bytes. Each address is a multiple of `alignment`; 32 or more gives
/// full speed.
///
/// # Safety
///
/// The addresses must have that alignment. Until the work is done, the span of each source must be
/// readable where `stream` runs, and the elements of each destination writable and used by nothing
/// else. No destination may meet a source, the lists, or another destination in part.
pub unsafe fn copy_pages_raw<'a>(
    (src, src_addresses): (&Layout, impl Into<View<'a, u64>>),
    (dst, dst_addresses): (&Layout, impl Into<View<'a, u64>>),
    element_size: usize,
    alignment: usize,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let (from, to) = (src_addresses.into(), dst_addresses.into());
    let (src, dst) = ((src, from.erased()), (dst, to.erased()));
    // SAFETY: the caller answers for the addresses.
    let vouched = unsafe { Vouched::new() };
    pages::copy_pages_at(src, dst, (element_size, alignment), vouched, stream.backend())
}
