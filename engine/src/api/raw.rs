//! The batched copy that takes addresses.
#![expect(unsafe_code, reason = "its callers vouch for the addresses")]

use super::batch::Descriptors;
use super::items::Unsigned;
use crate::base::error::Error;
use crate::exec::stream::Stream;
use crate::memory::lease::Vouched;
use crate::ops::buffers;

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
