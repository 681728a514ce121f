//! Borrowed memory, on the host or a GPU.

use std::fmt;
use std::marker::PhantomData;
use std::ptr::NonNull;

use bytemuck::NoUninit;

use crate::backend::Backend;
use crate::cuda::buffer::{Access, Readable, Writable};
use crate::cuda::pinned::address_on_gpu;
use crate::{Error, Layout};

/// Where memory lies, or a stream runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Place {
    /// The CPU, and its ordinary memory.
    Host,
    /// Page-locked memory of the host that GPUs can reach. Its address is the host's.
    Pinned,
    /// The GPU with this CUDA ordinal.
    Gpu(usize),
}

impl Place {
    /// Whether code that runs here can touch memory at `memory`.
    pub(crate) fn reaches(self, memory: Self) -> bool {
        memory == self || memory == Self::Pinned
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => f.write_str("the host"),
            Self::Pinned => f.write_str("the host (pinned)"),
            Self::Gpu(ordinal) => write!(f, "GPU {ordinal}"),
        }
    }
}

/// The way to a buffer's address. cudarc gives it out for one stream at a time, so that it can
/// order that stream's work after the buffer's other uses.
pub(crate) enum Handle<'a> {
    Address(u64),
    Read(&'a dyn Readable),
    Write(Exclusive<'a>),
}

/// `&'a mut dyn Writable`, but covariant, so that views of different lifetimes can meet in a call.
pub(crate) struct Exclusive<'a>(NonNull<dyn Writable + 'a>);

// SAFETY: it is a reference to something that is `Send` and `Sync`.
unsafe impl Send for Exclusive<'_> {}
// SAFETY: as above.
unsafe impl Sync for Exclusive<'_> {}

impl<'a> Exclusive<'a> {
    pub fn new(buffer: &'a mut dyn Writable) -> Self {
        Self(buffer.into())
    }

    fn get(&self) -> &dyn Writable {
        // SAFETY: the buffer is borrowed for `'a`.
        unsafe { self.0.as_ref() }
    }

    fn get_mut(&mut self) -> &mut dyn Writable {
        // SAFETY: likewise, and nothing of a shorter life can be stored through a trait object.
        unsafe { self.0.as_mut() }
    }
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

    fn of_slice<T>(start: *const T, len: usize) -> Self {
        Self { owns_gaps: true, ..Self::raw(Place::Host, start, len) }
    }

    /// Refuses a layout that leaves the buffer.
    #[inline]
    pub fn check_holds(&self, element: usize, layout: &Layout) -> Result<(), Error> {
        match layout.span().end {
            _ if element == 0 => Err(Error::EmptyElement),
            needed if needed.saturating_mul(element) <= self.bytes => Ok(()),
            needed => Err(Error::OutOfBounds {
                layout: layout.to_string(),
                needed,
                len: self.bytes / element,
            }),
        }
    }

    /// The address of the first byte for work on `backend`, and a guard to hold until that is
    /// queued. Whether the work can reach it is for the caller to check.
    pub fn address_on<'s>(&'s mut self, backend: Backend<'s>) -> Result<Access<'s>, Error> {
        let is_usable = backend.place().reaches(self.place);
        let cuda = backend.device().and_then(|device| device.cuda()).filter(|_| is_usable);
        match (&mut self.handle, cuda) {
            // What the driver did not pin itself, a GPU reaches at the same address or not at all.
            (&mut Handle::Address(address), Some(cuda)) if self.place == Place::Pinned => {
                Ok((address_on_gpu(address, cuda).unwrap_or(address), None))
            }
            (Handle::Address(address), _) => Ok((*address, None)),
            (Handle::Read(buffer), Some(cuda)) => buffer.read_on(cuda),
            (Handle::Write(buffer), Some(cuda)) => buffer.get_mut().write_on(cuda),
            (Handle::Read(buffer), None) => Ok((buffer.address()?, None)),
            (Handle::Write(buffer), None) => Ok((buffer.get().address()?, None)),
        }
    }

    pub fn share(&self) -> Memory<'_> {
        let handle = match &self.handle {
            Handle::Address(address) => Handle::Address(*address),
            Handle::Read(buffer) => Handle::Read(*buffer),
            Handle::Write(buffer) => Handle::Read(buffer.get()),
        };
        Memory { handle, ..*self }
    }

    pub fn reborrow(&mut self) -> Memory<'_> {
        let handle = match &mut self.handle {
            Handle::Address(address) => Handle::Address(*address),
            Handle::Read(buffer) => Handle::Read(*buffer),
            Handle::Write(buffer) => Handle::Write(Exclusive::new(buffer.get_mut())),
        };
        Memory { handle, place: self.place, bytes: self.bytes, owns_gaps: self.owns_gaps }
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
