//! cudarc's buffers as restride's.

use std::marker::PhantomData;
use std::sync::Mutex;

use bytemuck::NoUninit;
pub use cudarc::driver::{CudaSlice, CudaStream};
use cudarc::driver::{
    CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice, HostSlice, PinnedHostSlice,
    SyncOnDrop, ValidAsZeroBits,
};

use crate::buffer::{Exclusive, Handle, Memory};
use crate::{Buffer, BufferMut, Error, Place};

/// An address, and a guard to drop once the work that uses it is queued.
pub type Access<'a> = (u64, Option<Guard<'a>>);

/// Records on a buffer's event that a stream uses it.
pub enum Guard<'a> {
    /// cudarc does so only once a context has several streams.
    Device { _guard: SyncOnDrop<'a> },
    /// The host too waits for the event of pinned memory, so this always does.
    Pinned(SyncOnDrop<'a>),
}

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        if let Self::Pinned(SyncOnDrop::Record(target)) = self
            && let Some((event, stream)) = target.take()
        {
            // Another thread may have recorded a read since this one waited.
            static RECORDING: Mutex<()> = Mutex::new(());
            let _alone = RECORDING.lock();
            stream.context().record_err(stream.wait(event).and_then(|()| event.record(stream)));
        }
    }
}

/// `DevicePtr` without its element type.
pub trait Readable: Send + Sync {
    fn read_on<'a>(&'a self, stream: &'a CudaStream) -> Access<'a>;

    /// The address, for no stream. Pinned memory is first waited for.
    fn address(&self) -> Result<u64, Error>;
}

/// `DevicePtrMut` without its element type.
pub trait Writable: Readable {
    fn write_on<'a>(&'a mut self, stream: &'a CudaStream) -> Access<'a>;
}

fn extent<T>(buffer: &impl DeviceSlice<T>) -> (Place, usize) {
    (Place::Gpu(buffer.stream().context().ordinal()), buffer.num_bytes())
}

// Anyone may implement cudarc's traits, with any address, so only its own types are trusted.
macro_rules! readable {
    ($($buffer:ty),*) => {$(
        impl<T: Send + Sync> Readable for $buffer {
            fn read_on<'a>(&'a self, stream: &'a CudaStream) -> Access<'a> {
                let (address, guard) = self.device_ptr(stream);
                (address, Some(Guard::Device { _guard: guard }))
            }

            fn address(&self) -> Result<u64, Error> {
                Ok(self.device_ptr(self.stream()).0)
            }
        }

        impl<'a, T: NoUninit + Send + Sync> From<&'a $buffer> for Buffer<'a, T> {
            fn from(buffer: &'a $buffer) -> Self {
                let (place, bytes) = extent(buffer);
                Self(Memory { handle: Handle::Read(buffer), place, bytes }, PhantomData)
            }
        }
    )*};
}

macro_rules! writable {
    ($($buffer:ty),*) => {$(
        impl<T: Send + Sync> Writable for $buffer {
            fn write_on<'a>(&'a mut self, stream: &'a CudaStream) -> Access<'a> {
                let (address, guard) = self.device_ptr_mut(stream);
                (address, Some(Guard::Device { _guard: guard }))
            }
        }

        impl<'a, T: NoUninit + Send + Sync> From<&'a mut $buffer> for BufferMut<'a, T> {
            fn from(buffer: &'a mut $buffer) -> Self {
                let (place, bytes) = extent(buffer);
                let handle = Handle::Write(Exclusive::new(buffer));
                Self(Memory { handle, place, bytes }, PhantomData)
            }
        }
    )*};
}

readable!(CudaSlice<T>, CudaView<'_, T>, CudaViewMut<'_, T>);
writable!(CudaSlice<T>, CudaViewMut<'_, T>);

impl<T: ValidAsZeroBits> Readable for PinnedHostSlice<T> {
    fn read_on<'a>(&'a self, stream: &'a CudaStream) -> Access<'a> {
        // SAFETY: only its address is taken, for work on this stream.
        let (items, guard) = unsafe { self.stream_synced_slice(stream) };
        (items.as_ptr().expose_provenance() as u64, Some(Guard::Pinned(guard)))
    }

    fn address(&self) -> Result<u64, Error> {
        Ok(self.as_ptr()?.expose_provenance() as u64)
    }
}

impl<T: ValidAsZeroBits> Writable for PinnedHostSlice<T> {
    fn write_on<'a>(&'a mut self, stream: &'a CudaStream) -> Access<'a> {
        // SAFETY: as above.
        let (items, guard) = unsafe { self.stream_synced_mut_slice(stream) };
        (items.as_mut_ptr().expose_provenance() as u64, Some(Guard::Pinned(guard)))
    }
}

impl<'a, T: NoUninit + ValidAsZeroBits> From<&'a PinnedHostSlice<T>> for Buffer<'a, T> {
    fn from(buffer: &'a PinnedHostSlice<T>) -> Self {
        let (place, bytes) = (Place::Pinned, buffer.num_bytes());
        Self(Memory { handle: Handle::Read(buffer), place, bytes }, PhantomData)
    }
}

impl<'a, T: NoUninit + ValidAsZeroBits> From<&'a mut PinnedHostSlice<T>> for BufferMut<'a, T> {
    fn from(buffer: &'a mut PinnedHostSlice<T>) -> Self {
        let (place, bytes) = (Place::Pinned, buffer.num_bytes());
        Self(Memory { handle: Handle::Write(Exclusive::new(buffer)), place, bytes }, PhantomData)
    }
}

/// A word of zero, ready for any stream of the GPU on which `stream` runs.
pub fn new_word(stream: &CudaStream) -> Result<CudaSlice<u64>, Error> {
    let owner = stream.context().default_stream();
    let word = owner.alloc_zeros(1)?;
    Ok(owner.synchronize().map(|()| word)?)
}

/// Reads a word once the work on `stream` is done.
pub fn download_word(word: &CudaSlice<u64>, stream: &CudaStream) -> Result<u64, Error> {
    let mut value = [0];
    stream.context().bind_to_thread()?;
    let (address, _guard) = word.device_ptr(stream);
    // SAFETY: the word is live, and `value` outlasts the synchronisation.
    unsafe { cudarc::driver::result::memcpy_dtoh_async(&mut value, address, stream.cu_stream())? };
    Ok(stream.synchronize().map(|()| value[0])?)
}
