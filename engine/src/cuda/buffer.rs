//! cudarc's buffers as restride's.

use std::marker::PhantomData;

use bytemuck::NoUninit;
pub use cudarc::driver::{CudaSlice, CudaStream, SyncOnDrop};
use cudarc::driver::{CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice};

use crate::buffer::{Exclusive, Handle, Memory};
use crate::{Buffer, BufferMut, Error, Place};

/// An address, and a guard to drop once the work that uses it is queued.
pub type Access<'a> = (u64, Option<SyncOnDrop<'a>>);

/// `DevicePtr` without its element type.
pub trait Readable: Send + Sync {
    fn read_on<'a>(&'a self, stream: &'a CudaStream) -> Access<'a>;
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
                (address, Some(guard))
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
                (address, Some(guard))
            }
        }

        impl<'a, T: NoUninit + Send + Sync> From<&'a mut $buffer> for BufferMut<'a, T> {
            fn from(buffer: &'a mut $buffer) -> Self {
                let (place, bytes) = extent(buffer);
                Self(Memory { handle: Handle::Write(Exclusive::new(buffer)), place, bytes }, PhantomData)
            }
        }
    )*};
}

readable!(CudaSlice<T>, CudaView<'_, T>, CudaViewMut<'_, T>);
writable!(CudaSlice<T>, CudaViewMut<'_, T>);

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
