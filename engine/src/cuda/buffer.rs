//! cudarc's buffers as restride's.

use std::marker::PhantomData;

use bytemuck::NoUninit;
pub use cudarc::driver::CudaStream;
use cudarc::driver::{
    CudaSlice, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice, HostSlice,
    PinnedHostSlice, ValidAsZeroBits,
};

use super::context::{BesideCapture, is_capturing};
use super::order::Guard;
use super::pinned::address_on_gpu;
use crate::buffer::{Exclusive, Handle, Memory};
use crate::{Buffer, BufferMut, Error, Place};

/// An address, and a guard to drop once the work that uses it is queued.
pub type Access<'a> = (u64, Option<Guard<'a>>);

/// `DevicePtr` without its element type.
pub trait Readable: Send + Sync {
    fn read_on<'a>(&'a self, stream: &'a CudaStream) -> Result<Access<'a>, Error>;

    /// The address, for no stream. Pinned memory is first waited for.
    fn address(&self) -> Result<u64, Error>;
}

/// `DevicePtrMut` without its element type.
pub trait Writable: Readable {
    fn write_on<'a>(&'a mut self, stream: &'a CudaStream) -> Result<Access<'a>, Error>;
}

fn extent<T>(buffer: &impl DeviceSlice<T>) -> (Place, usize) {
    (Place::Gpu(buffer.stream().context().ordinal()), buffer.num_bytes())
}

// Anyone may implement cudarc's traits, with any address, so only its own types are trusted.
macro_rules! readable {
    ($($buffer:ty),*) => {$(
        impl<T: Send + Sync> Readable for $buffer {
            fn read_on<'a>(&'a self, stream: &'a CudaStream) -> Result<Access<'a>, Error> {
                let (address, sync) = self.device_ptr(stream);
                Ok((address, Guard::on_device(DeviceSlice::stream(self), stream, sync, false)?))
            }

            fn address(&self) -> Result<u64, Error> {
                Ok(self.device_ptr(self.stream()).0)
            }
        }

        impl<'a, T: NoUninit + Send + Sync> From<&'a $buffer> for Buffer<'a, T> {
            fn from(buffer: &'a $buffer) -> Self {
                let (place, bytes) = extent(buffer);
                Self(Memory { handle: Handle::Read(buffer), place, bytes, owns_gaps: true }, PhantomData)
            }
        }
    )*};
}

macro_rules! writable {
    ($($buffer:ty: $is_exclusive:literal),*) => {$(
        impl<T: Send + Sync> Writable for $buffer {
            fn write_on<'a>(&'a mut self, stream: &'a CudaStream) -> Result<Access<'a>, Error> {
                let home = DeviceSlice::stream(self).as_ref() as *const CudaStream;
                let (address, sync) = self.device_ptr_mut(stream);
                // SAFETY: the buffer holds its stream, which lies outside it, for as long as it is
                // borrowed.
                Ok((address, Guard::on_device(unsafe { &*home }, stream, sync, $is_exclusive)?))
            }
        }

        impl<'a, T: NoUninit + Send + Sync> From<&'a mut $buffer> for BufferMut<'a, T> {
            fn from(buffer: &'a mut $buffer) -> Self {
                let (place, bytes) = extent(buffer);
                let handle = Handle::Write(Exclusive::new(buffer));
                Self(Memory { handle, place, bytes, owns_gaps: true }, PhantomData)
            }
        }
    )*};
}

readable!(CudaSlice<T>, CudaView<'_, T>, CudaViewMut<'_, T>);
// The views of one slice share its events.
writable!(CudaSlice<T>: true, CudaViewMut<'_, T>: false);

impl<T: ValidAsZeroBits> Readable for PinnedHostSlice<T> {
    fn read_on<'a>(&'a self, stream: &'a CudaStream) -> Result<Access<'a>, Error> {
        // A graph cannot wait for the event, and its place in the order is that of its launch.
        if is_capturing(stream)? {
            return Ok((address_on_gpu(self.address()?, stream)?, None));
        }
        // SAFETY: only its address is taken, for work on this stream.
        let (items, sync) = unsafe { self.stream_synced_slice(stream) };
        let guard = Guard::pinned(stream, sync);
        Ok((address_on_gpu(items.as_ptr().expose_provenance() as u64, stream)?, guard))
    }

    fn address(&self) -> Result<u64, Error> {
        let _beside = BesideCapture::begin()?;
        Ok(self.as_ptr()?.expose_provenance() as u64)
    }
}

impl<T: ValidAsZeroBits> Writable for PinnedHostSlice<T> {
    /// It has one event for reads and writes, and a GPU writes through no reference of Rust's.
    fn write_on<'a>(&'a mut self, stream: &'a CudaStream) -> Result<Access<'a>, Error> {
        self.read_on(stream)
    }
}

impl<'a, T: NoUninit + ValidAsZeroBits> From<&'a PinnedHostSlice<T>> for Buffer<'a, T> {
    fn from(buffer: &'a PinnedHostSlice<T>) -> Self {
        let (place, bytes) = (Place::Pinned, buffer.num_bytes());
        Self(Memory { handle: Handle::Read(buffer), place, bytes, owns_gaps: true }, PhantomData)
    }
}

impl<'a, T: NoUninit + ValidAsZeroBits> From<&'a mut PinnedHostSlice<T>> for BufferMut<'a, T> {
    fn from(buffer: &'a mut PinnedHostSlice<T>) -> Self {
        let (place, bytes) = (Place::Pinned, buffer.num_bytes());
        Self(
            Memory { handle: Handle::Write(Exclusive::new(buffer)), place, bytes, owns_gaps: true },
            PhantomData,
        )
    }
}
