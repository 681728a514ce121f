//! NCCL as a wire.

use std::sync::Arc;

use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop};
use cudarc::nccl::result::NcclError;
use cudarc::nccl::{Comm, group_end, group_start};
use libloading::Library;

use super::wire::{Message, Wire};
use crate::base::error::Error;

/// Checks that cudarc will find NCCL, where its first use would otherwise panic.
///
/// cudarc looks on the loader's path for `libnccl.so`, which PyTorch's wheels lack. Link that name to
/// their `libnccl.so.2`.
pub fn load_nccl() -> Result<(), Error> {
    // SAFETY: it is the library that cudarc is about to load.
    let library = unsafe { Library::new(libloading::library_filename("nccl")) };
    library.map(std::mem::forget).map_err(|error| Error::NoNccl { cause: error.to_string() })
}

impl From<NcclError> for Error {
    fn from(NcclError(status): NcclError) -> Self {
        Self::Nccl { code: status as u32, message: format!("{status:?}") }
    }
}

/// The messages go on the communicator's stream.
pub struct Nccl<'a> {
    pub comm: &'a Comm,
    /// The one that packs and unpacks.
    pub stream: &'a CudaStream,
}

impl Nccl<'_> {
    /// Every rank's word. It waits for them.
    pub fn gather(&self, word: u64) -> Result<Vec<u64>, Error> {
        let stream = self.comm.stream();
        let mut all = stream.alloc_zeros(self.comm.world_size())?;
        self.comm.all_gather(&stream.clone_htod(&[word])?, &mut all)?;
        let words = stream.clone_dtoh(&all)?;
        stream.synchronize()?;
        Ok(words)
    }
}

impl Wire for Nccl<'_> {
    fn rank(&self) -> (usize, usize) {
        (self.comm.rank(), self.comm.world_size())
    }

    unsafe fn start(&self, messages: &[Message<u64>]) -> Result<(), Error> {
        let own = self.comm.stream();
        own.join(self.stream)?;
        group_start()?;
        let queued = messages.iter().try_for_each(|&message| {
            let (mut bytes, peer) = (Bytes(message, &own), message.peer as i32);
            match message.is_sent {
                true => self.comm.send(&bytes, peer),
                false => self.comm.recv(&mut bytes, peer).map(drop),
            }
        });
        // A group that stayed open would take in the thread's later calls.
        let ended = group_end();
        Ok(queued.and(ended).map(drop)?)
    }

    fn finish(&self) -> Result<(), Error> {
        Ok(self.stream.join(&self.comm.stream())?)
    }
}

/// A message as one of cudarc's buffers. The call's leases order its uses.
struct Bytes<'a>(Message<u64>, &'a Arc<CudaStream>);

impl DeviceSlice<u8> for Bytes<'_> {
    fn len(&self) -> usize {
        self.0.bytes
    }

    fn stream(&self) -> &Arc<CudaStream> {
        self.1
    }
}

impl DevicePtr<u8> for Bytes<'_> {
    fn device_ptr<'a>(&'a self, _: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        (self.0.origin, SyncOnDrop::Record(None))
    }
}

impl DevicePtrMut<u8> for Bytes<'_> {
    fn device_ptr_mut<'a>(&'a mut self, _: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        (self.0.origin, SyncOnDrop::Record(None))
    }
}
