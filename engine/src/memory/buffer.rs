//! Borrowed memory, on the host or a GPU.

use std::marker::PhantomData;

use bytemuck::NoUninit;
use restride_layout::Layout;

use crate::base::error::Error;
use crate::base::place::Place;
use crate::device::buffer::{Access, Shared, Writable};
use crate::device::interface::Device;
use crate::device::pinned::address_on_gpu;

/// The way to a buffer's address.
pub(crate) enum Handle<'a> {
    Address(u64),
    Shared(&'a dyn Shared),
    Writable(Writable<'a>),
    /// It has none.
    Placeholder,
}

/// A buffer without its type.
pub(crate) struct Memory<'a> {
    pub handle: Handle<'a>,
    pub place: Place,
    pub bytes: usize,
    /// Whether all of it is borrowed, or else only the elements that a view names.
    pub owns_gaps: bool,
}

impl<'a> Memory<'a> {
    fn raw<T>(place: Place, start: *const T, len: usize) -> Self {
        let handle = Handle::Address(start.expose_provenance() as u64);
        let bytes = len.saturating_mul(size_of::<T>()).min(isize::MAX as usize);
        Self { handle, place, bytes, owns_gaps: false }
    }

    fn placeholder<T>(place: Place, len: usize) -> Self {
        let raw = Self::raw(place, std::ptr::null::<T>(), len);
        Self { handle: Handle::Placeholder, owns_gaps: true, ..raw }
    }

    fn of_slice<T>(start: *const T, len: usize) -> Self {
        Self { owns_gaps: true, ..Self::raw(Place::Host, start, len) }
    }

    /// Refuses a layout that leaves the buffer.
    #[inline(never)]
    pub fn check_holds(&self, element: usize, layout: &Layout) -> Result<(), Error> {
        let holds = element > 0 && layout.span().end.saturating_mul(element) <= self.bytes;
        if holds { Ok(()) } else { Err(self.too_small(element, layout)) }
    }

    #[cold]
    fn too_small(&self, element: usize, layout: &Layout) -> Error {
        let Some(len) = self.bytes.checked_div(element) else { return Error::EmptyElement };
        Error::OutOfBounds { layout: layout.to_string(), needed: layout.span().end, len }
    }

    /// The address of the first byte for work on `device` or else the host, and a guard to hold
    /// until that is queued. Whether the work can reach it is for the caller to check.
    #[inline]
    pub fn access<'s>(&'s self, device: Option<&'s dyn Device>) -> Result<Access<'s>, Error> {
        let cuda =
            device.filter(|device| device.place().reaches(self.place)).and_then(Device::cuda);
        let buffer = match (&self.handle, cuda) {
            // What the driver did not pin itself, a GPU reaches at the same address or not at all. An
            // empty buffer may start anywhere, and compute-sanitizer reports a look-up that fails.
            (&Handle::Address(address), Some(cuda))
                if self.place == Place::Pinned && self.bytes > 0 =>
            {
                return Ok((address_on_gpu(address, cuda).unwrap_or(address), None));
            }
            (&Handle::Address(address), _) => return Ok((address, None)),
            (Handle::Placeholder, _) => return Err(Error::Placeholder),
            (Handle::Shared(buffer), _) => *buffer,
            (Handle::Writable(buffer), _) => buffer.as_shared(),
        };
        cuda.map_or_else(|| Ok((buffer.address()?, None)), |cuda| buffer.use_on(cuda))
    }

    /// The same for work that writes it.
    #[inline]
    pub fn access_mut<'s>(
        &'s mut self,
        device: Option<&'s dyn Device>,
    ) -> Result<Access<'s>, Error> {
        let cuda = device.filter(|device| device.place() == self.place).and_then(Device::cuda);
        match (self, cuda) {
            (Self { handle: Handle::Writable(buffer), .. }, Some(cuda)) => buffer.write_on(cuda),
            (memory, _) => memory.access(device),
        }
    }

    /// The same memory, to read.
    pub fn share(&self) -> Memory<'_> {
        match &self.handle {
            Handle::Writable(buffer) => {
                Memory { handle: Handle::Shared(buffer.as_shared()), ..*self }
            }
            _ => self.duplicate(),
        }
    }

    pub fn reborrow(&mut self) -> Memory<'_> {
        match *self {
            Self { handle: Handle::Writable(ref mut buffer), place, bytes, owns_gaps } => {
                Memory { handle: Handle::Writable(buffer.reborrow()), place, bytes, owns_gaps }
            }
            _ => self.duplicate(),
        }
    }

    /// The same memory twice, for views that have no element in common.
    pub fn split(self) -> [Self; 2] {
        let Self { place, bytes, .. } = self;
        let handles = match self.handle {
            Handle::Writable(buffer) => buffer.split().map(Handle::Writable),
            _ => [self.duplicate().handle, self.handle],
        };
        handles.map(|handle| Self { handle, place, bytes, owns_gaps: false })
    }

    /// A copy of memory whose handle is not [`Writable`], as that of no [`Buffer`] is.
    #[inline]
    pub fn duplicate(&self) -> Self {
        let handle = match self.handle {
            Handle::Address(address) => Handle::Address(address),
            Handle::Shared(buffer) => Handle::Shared(buffer),
            Handle::Placeholder => Handle::Placeholder,
            Handle::Writable(_) => unreachable!("the right to write is reborrowed or split"),
        };
        Self { handle, ..*self }
    }
}

/// Memory that a [`View`](crate::View) can read.
///
/// References to slices, arrays, vectors and cudarc's device and pinned buffers convert to this.
pub struct Buffer<'a, T>(pub(crate) Memory<'a>, pub(crate) PhantomData<&'a [T]>);

/// Memory that a [`ViewMut`](crate::ViewMut) can write.
///
/// Mutable references to the same containers as for [`Buffer`] convert to this.
pub struct BufferMut<'a, T>(pub(crate) Memory<'a>, pub(crate) PhantomData<&'a mut [T]>);

impl<T: NoUninit> Buffer<'_, T> {
    /// The `len` elements at `start`, which need not be aligned.
    ///
    /// # Safety
    ///
    /// They must lie in one allocation at `place`. It must stay alive, and nothing but the call
    /// itself may write the elements that a view names, until the work of each call that is given
    /// the view is done. A call that is only [explained](crate::explain) needs none of this.
    ///
    /// The host reads nothing between a view's elements. A GPU may load and discard such bytes, so
    /// there they must be mapped.
    pub unsafe fn from_raw(place: Place, start: *const T, len: usize) -> Self {
        Self(Memory::raw(place, start, len), PhantomData)
    }

    /// Stands for `len` elements at `place`, in a call that is only [explained](crate::explain) or
    /// [planned](crate::Plans). It is aligned as a GPU's allocations are, and meets no other buffer.
    pub fn placeholder(place: Place, len: usize) -> Self {
        Self(Memory::placeholder::<T>(place, len), PhantomData)
    }
}

impl<T: NoUninit> BufferMut<'_, T> {
    /// The `len` elements at `start`, which need not be aligned.
    ///
    /// # Safety
    ///
    /// They must lie in one allocation at `place`. It must stay alive, and nothing else may read
    /// or write the elements that a view names, until the work of each call that is given the view
    /// is done. A call that is only [explained](crate::explain) needs none of this.
    pub unsafe fn from_raw(place: Place, start: *mut T, len: usize) -> Self {
        Self(Memory::raw(place, start, len), PhantomData)
    }

    /// See [`Buffer::placeholder`].
    pub fn placeholder(place: Place, len: usize) -> Self {
        Self(Memory::placeholder::<T>(place, len), PhantomData)
    }
}

macro_rules! host_buffers {
    ($($container:ty $(where const $n:ident)?),*) => {$(
        impl<'a, T: NoUninit $(, const $n: usize)?> From<&'a $container> for Buffer<'a, T> {
            fn from(items: &'a $container) -> Self {
                Self(Memory::of_slice(items.as_ptr(), items.len()), PhantomData)
            }
        }

        impl<'a, T: NoUninit $(, const $n: usize)?> From<&'a mut $container> for BufferMut<'a, T> {
            fn from(items: &'a mut $container) -> Self {
                Self(Memory::of_slice(items.as_mut_ptr(), items.len()), PhantomData)
            }
        }
    )*};
}

host_buffers!([T], Vec<T>, [T; N] where const N);
