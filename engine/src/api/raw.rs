//! The batched copy that takes addresses.
#![expect(unsafe_code, reason = "its callers vouch for the addresses")]

use std::ops::Range;

use super::batch::Descriptors;
use super::items::Unsigned;
use crate::base::error::Error;
use crate::exec::recording::{Recorder, Recording};
use crate::exec::stream::{Backend, Stream};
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

impl Recording {
    /// A plan depends on its addresses modulo this many bytes.
    pub const ALIGNMENT: usize = restride_kernels::SECTOR;

    /// Makes `calls` on `stream`, as usual. Gives their recording, unless they have used memory outside
    /// the regions, sent messages, or run an operator or a predicate on the host.
    pub fn of(
        regions: &[Range<usize>],
        stream: &dyn Stream,
        calls: impl FnOnce(&dyn Stream) -> Result<(), Error>,
    ) -> Result<Option<Self>, Error> {
        let (recorder, backend) = (Recorder::new(regions), stream.backend());
        calls(&Backend { recorder: Some(&recorder), ..backend })?;
        Ok(recorder.finish(backend.place()))
    }

    /// Does what the calls did, with each region moved to its new start. Of their errors, it can only
    /// give those that depend on the memory's contents, or on the driver.
    ///
    /// # Safety
    ///
    /// Each region must keep its place and its address modulo [`Self::ALIGNMENT`], and none may overlap
    /// another. The buffers of the calls, moved with their regions, must be as
    /// [`Buffer::from_raw`](crate::Buffer::from_raw) and
    /// [`BufferMut::from_raw`](crate::BufferMut::from_raw) need them.
    ///
    /// # Panics
    ///
    /// If there are fewer starts than regions, or if `stream` runs on another device than the calls did.
    #[inline]
    pub unsafe fn replay(&self, starts: &[usize], stream: &dyn Stream) -> Result<(), Error> {
        let backend = stream.backend();
        // SAFETY: the caller's promise carries over.
        unsafe { self.run(starts, backend.place(), backend.runner()) }
    }
}
