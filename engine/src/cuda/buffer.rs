//! cudarc's buffers as restride's.

use std::marker::PhantomData;

use bytemuck::NoUninit;
use cudarc::driver::{CudaSlice, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice};
pub use cudarc::driver::{CudaStream, SyncOnDrop};

use crate::buffer::{Handle, Memory};
use crate::{Buffer, BufferMut, Place};

/// An address, and a guard to drop once the work that uses it is queued.
type Access<'a> = (u64, Option<SyncOnDrop<'a>>);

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
                Self(Memory { handle: Handle::Write(buffer), place, bytes }, PhantomData)
            }
        }
    )*};
}

readable!(CudaSlice<T>, CudaView<'_, T>, CudaViewMut<'_, T>);
writable!(CudaSlice<T>, CudaViewMut<'_, T>);
