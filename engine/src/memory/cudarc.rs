//! cudarc's buffers as restride's.

use std::marker::PhantomData;

use bytemuck::NoUninit;
use cudarc::driver::{
    CudaSlice, CudaView, CudaViewMut, DeviceSlice, PinnedHostSlice, ValidAsZeroBits,
};

use super::buffer::{Buffer, BufferMut, Handle, Memory};
use crate::base::place::Place;
use crate::device::buffer::Writable;

/// Where a buffer of a GPU lies, and its bytes.
fn extent<T>(buffer: &impl DeviceSlice<T>) -> (Place, usize) {
    (Place::Gpu(buffer.stream().context().ordinal()), buffer.num_bytes())
}

fn memory((place, bytes): (Place, usize), handle: Handle<'_>) -> Memory<'_> {
    Memory { handle, place, bytes, owns_gaps: true }
}

macro_rules! readable {
    ($($buffer:ty),*) => {$(
        impl<'a, T: NoUninit + Send + Sync> From<&'a $buffer> for Buffer<'a, T> {
            fn from(buffer: &'a $buffer) -> Self {
                Self(memory(extent(buffer), Handle::Shared(buffer)), PhantomData)
            }
        }
    )*};
}

readable!(CudaSlice<T>, CudaView<'_, T>, CudaViewMut<'_, T>);

impl<'a, T: NoUninit + Send + Sync> From<&'a mut CudaSlice<T>> for BufferMut<'a, T> {
    fn from(buffer: &'a mut CudaSlice<T>) -> Self {
        Self(memory(extent(buffer), Handle::Writable(Writable::of_slice(buffer))), PhantomData)
    }
}

impl<'a, T: NoUninit + Send + Sync> From<&'a mut CudaViewMut<'_, T>> for BufferMut<'a, T> {
    fn from(buffer: &'a mut CudaViewMut<'_, T>) -> Self {
        Self(memory(extent(buffer), Handle::Writable(Writable::of_view(buffer))), PhantomData)
    }
}

impl<'a, T: NoUninit + ValidAsZeroBits> From<&'a PinnedHostSlice<T>> for Buffer<'a, T> {
    fn from(buffer: &'a PinnedHostSlice<T>) -> Self {
        Self(memory((Place::Pinned, buffer.num_bytes()), Handle::Shared(buffer)), PhantomData)
    }
}

impl<'a, T: NoUninit + ValidAsZeroBits> From<&'a mut PinnedHostSlice<T>> for BufferMut<'a, T> {
    fn from(buffer: &'a mut PinnedHostSlice<T>) -> Self {
        Self(Buffer::from(&*buffer).0, PhantomData)
    }
}
