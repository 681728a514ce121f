//! The addresses of cudarc's buffers. It gives one out for a stream at a time, so that it can order
//! that stream's work after the buffer's other uses.

use std::mem::transmute;
use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::{
    CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DeviceRepr, DeviceSlice, HostSlice,
    PinnedHostSlice, ValidAsZeroBits,
};

use super::context::{BesideCapture, enter, is_capturing};
use super::order::Guard;
use super::pinned::address_on_gpu;
use crate::base::error::Error;

/// An address, and a guard to drop once the work that uses it is queued.
pub type Access<'a> = (u64, Option<Guard<'a>>);

/// A new buffer, whose items are whatever its memory held.
pub fn unwritten<T: Pod + DeviceRepr>(
    stream: &Arc<CudaStream>,
    len: usize,
) -> Result<CudaSlice<T>, Error> {
    enter(stream)?;
    // A broadcast may have more bytes than cudarc can count.
    len.checked_mul(size_of::<T>()).ok_or(Error::OutOfMemory)?;
    // SAFETY: any bytes are a `T`.
    Ok(if len == 0 { stream.null()? } else { unsafe { stream.alloc(len) }? })
}

/// A buffer that is used through a shared reference: one of a GPU that is only read, or a pinned
/// one. That has one event for reads and writes, and a GPU writes it through no reference of Rust's.
pub trait Shared: Send + Sync {
    fn use_on<'a>(&'a self, stream: &'a CudaStream) -> Result<Access<'a>, Error>;

    /// The address, for no stream. Pinned memory is first waited for.
    fn address(&self) -> Result<u64, Error>;
}

// Anyone may implement cudarc's traits, with any address, so only its own types are trusted.
macro_rules! on_device {
    ($($buffer:ty),*) => {$(
        impl<T: Send + Sync> Shared for $buffer {
            fn use_on<'a>(&'a self, stream: &'a CudaStream) -> Result<Access<'a>, Error> {
                let (address, sync) = self.device_ptr(stream);
                Ok((address, Guard::on_device(DeviceSlice::stream(self), stream, sync, false)?))
            }

            fn address(&self) -> Result<u64, Error> {
                Ok(self.device_ptr(self.stream()).0)
            }
        }
    )*};
}

on_device!(CudaSlice<T>, CudaView<'_, T>, CudaViewMut<'_, T>);

impl<T: ValidAsZeroBits> Shared for PinnedHostSlice<T> {
    fn use_on<'a>(&'a self, stream: &'a CudaStream) -> Result<Access<'a>, Error> {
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

/// The right to write a buffer of a GPU, or some of its elements.
pub struct Writable<'a> {
    bytes: CudaViewMut<'a, u8>,
    /// Whether nothing else can be recording the buffer's events.
    is_alone: bool,
    /// What `bytes` borrows from, if it is a part of a split.
    parent: Option<Arc<Parent>>,
}

/// A view that was split. cudarc's parts borrow from it, so it stays here, unused, while they live.
struct Parent {
    bytes: CudaViewMut<'static, u8>,
    _parent: Option<Arc<Parent>>,
}

impl<'a> Writable<'a> {
    pub fn of_slice<T>(slice: &'a mut CudaSlice<T>) -> Self {
        // SAFETY: only the address and the events are ever taken from the view.
        let bytes = unsafe { slice.transmute_mut(slice.num_bytes()) };
        Self { bytes: bytes.expect("a slice has its own bytes"), is_alone: true, parent: None }
    }

    /// The views of one slice share its events.
    pub fn of_view<T>(view: &'a mut CudaViewMut<'_, T>) -> Self {
        // SAFETY: as above.
        let bytes = unsafe { view.transmute_mut(view.num_bytes()) };
        Self { bytes: bytes.expect("a view has its own bytes"), is_alone: false, parent: None }
    }

    pub fn as_shared(&self) -> &dyn Shared {
        &self.bytes
    }

    pub fn reborrow(&mut self) -> Writable<'_> {
        Writable { bytes: self.bytes.slice_mut(..), is_alone: self.is_alone, parent: None }
    }

    /// Two rights, for holders that keep to different elements.
    pub fn split(self) -> [Self; 2] {
        // SAFETY: only the lifetime changes. The view is used only through its parts, which have the
        // true one.
        let bytes =
            unsafe { transmute::<CudaViewMut<'a, u8>, CudaViewMut<'static, u8>>(self.bytes) };
        let mut parent = Arc::new(Parent { bytes, _parent: self.parent });
        let whole = &raw mut Arc::get_mut(&mut parent).expect("it is new").bytes;
        // SAFETY: each part keeps the parent alive, and nothing else touches it.
        let whole: &'a mut CudaViewMut<'static, u8> = unsafe { &mut *whole };
        // Both start at the buffer's address. That and their events are all that is taken from them.
        let parts = <[_; 2]>::from(whole.split_at_mut(0));
        parts.map(|bytes| Self { bytes, is_alone: false, parent: Some(parent.clone()) })
    }

    pub fn write_on<'s>(&'s mut self, stream: &'s CudaStream) -> Result<Access<'s>, Error> {
        let home = self.bytes.stream().as_ref() as *const CudaStream;
        let (address, sync) = self.bytes.slice_mut(..).view_ptr_mut(stream);
        // SAFETY: the slice holds its stream, which lies outside the view, while it is borrowed.
        Ok((address, Guard::on_device(unsafe { &*home }, stream, sync, self.is_alone)?))
    }
}
