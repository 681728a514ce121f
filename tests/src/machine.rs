//! The host, the emulator and the GPU behind one trait, so that one test runs on each.

use std::any::Any;
use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, PinnedHostSlice};
use restride::{Buffer, BufferMut, Host, Place, Stream};

/// Exactly sized memory of a [`Machine`].
pub struct Block {
    pub(crate) place: Place,
    pub(crate) start: *mut u8,
    pub(crate) len: usize,
    pub(crate) owner: Box<dyn Any>,
}

/// Pinned memory of a GPU's tests. It is borrowed raw, so its stream must be waited for.
struct Pinned {
    stream: Arc<CudaStream>,
    _slice: PinnedHostSlice<u8>,
}

impl Drop for Pinned {
    fn drop(&mut self) {
        self.stream.synchronize().ok();
    }
}

impl Block {
    /// Host memory that holds `bytes`, `skew` bytes past a multiple of 256.
    pub fn on_host(bytes: &[u8], skew: usize) -> Self {
        let mut owner = vec![0; 256 + skew + bytes.len()];
        let first = owner.as_ptr().align_offset(256) + skew;
        owner[first..][..bytes.len()].copy_from_slice(bytes);
        let start = owner.as_mut_ptr().wrapping_add(first);
        Self { place: Place::Host, start, len: bytes.len(), owner: Box::new(owner) }
    }

    /// Where it lies.
    pub fn place(&self) -> Place {
        self.place
    }

    /// The address of its first byte.
    pub fn address(&self) -> u64 {
        self.start.expose_provenance() as u64
    }

    /// The block, to read.
    pub fn buffer<T: Pod>(&self) -> Buffer<'_, T> {
        // SAFETY: the block owns the bytes, and its machine has one stream.
        unsafe { Buffer::from_raw(self.place, self.start.cast(), self.len / size_of::<T>()) }
    }

    /// The block, to write.
    pub fn buffer_mut<T: Pod>(&mut self) -> BufferMut<'_, T> {
        // SAFETY: the block owns the bytes, and its machine has one stream.
        unsafe { BufferMut::from_raw(self.place, self.start.cast(), self.len / size_of::<T>()) }
    }

    /// Replaces what a block of a GPU holds, in the order of its stream.
    pub fn overwrite(&mut self, bytes: &[u8]) {
        let slice = self.owner.downcast_mut::<CudaSlice<u8>>().expect("a block of a GPU");
        let (stream, skew) = (slice.stream().clone(), slice.len() - self.len);
        stream.memcpy_htod(bytes, &mut slice.slice_mut(skew..)).expect("a copy to the GPU");
    }

    /// What the block holds once the work on it is done.
    pub fn download<T: Pod>(&self) -> Vec<T> {
        if let Some(pinned) = self.owner.downcast_ref::<Pinned>() {
            pinned.stream.synchronize().expect("the GPU should have had no fault");
        }
        let Some(slice) = self.owner.downcast_ref::<CudaSlice<u8>>() else {
            // SAFETY: the block owns these bytes of the host.
            return bytemuck::pod_collect_to_vec(unsafe {
                std::slice::from_raw_parts(self.start, self.len)
            });
        };
        let bytes = slice.stream().clone_dtoh(slice).expect("the GPU should have had no fault");
        bytemuck::pod_collect_to_vec(&bytes[bytes.len() - self.len..])
    }
}

/// Something that tests can run on.
pub trait Machine: Stream {
    /// Memory that holds `bytes`, `skew` bytes past a multiple of 256.
    fn upload(&self, bytes: &[u8], skew: usize) -> Block;

    /// The same in pinned memory.
    fn upload_pinned(&self, bytes: &[u8], skew: usize) -> Block {
        Block { place: Place::Pinned, ..Block::on_host(bytes, skew) }
    }

    /// Which bytes of `block` were stored to, if the machine can tell.
    fn written(&self, _block: &Block) -> Option<Vec<bool>> {
        None
    }
}

impl Machine for Host {
    fn upload(&self, bytes: &[u8], skew: usize) -> Block {
        Block::on_host(bytes, skew)
    }
}

/// A machine whose buffers all lie in pinned memory.
pub struct AllPinned<M>(pub M);

impl<M: Machine> Stream for AllPinned<M> {
    fn backend(&self) -> restride::backend::Backend<'_> {
        self.0.backend()
    }
}

impl<M: Machine> Machine for AllPinned<M> {
    fn upload(&self, bytes: &[u8], skew: usize) -> Block {
        self.0.upload_pinned(bytes, skew)
    }
}

impl Machine for Arc<CudaStream> {
    fn upload(&self, bytes: &[u8], skew: usize) -> Block {
        let skew = if skew + bytes.len() == 0 { 256 } else { skew };
        let slice =
            self.clone_htod(&[&vec![0; skew], bytes].concat()).expect("the GPU should have room");
        let start = (slice.device_ptr(self).0 as usize + skew) as *mut u8;
        Block { place: Place::Gpu(0), start, len: bytes.len(), owner: Box::new(slice) }
    }

    fn upload_pinned(&self, bytes: &[u8], skew: usize) -> Block {
        // SAFETY: the bytes that the block has are written here.
        let mut slice =
            unsafe { self.context().alloc_pinned_with_flags((skew + bytes.len()).max(1), 0) }
                .expect("pinned memory");
        let items = &mut slice.as_mut_slice().expect("pinned memory")[skew..][..bytes.len()];
        items.copy_from_slice(bytes);
        let start = items.as_mut_ptr();
        Block {
            place: Place::Pinned,
            start,
            len: bytes.len(),
            owner: Box::new(Pinned { stream: self.clone(), _slice: slice }),
        }
    }
}

/// A new stream on the first GPU.
pub fn gpu() -> Arc<CudaStream> {
    restride::cuda::open(0).expect("this test needs a GPU").new_stream().expect("a stream")
}

/// Makes a test for each machine from a function of one, and the number of inputs to try there.
#[macro_export]
macro_rules! on_every_machine {
    ($test:ident, host: $host:expr, emulator: $emulator:expr, gpu: $gpu:expr) => {
        mod $test {
            #[test]
            fn host() {
                super::$test(&restride::Host::new(), $host);
            }

            #[test]
            fn emulator() {
                super::$test(&$crate::emulator::Emulator::new(), $emulator);
            }

            #[test]
            #[ignore = "needs a GPU"]
            fn gpu() {
                super::$test(&$crate::machine::gpu(), $gpu);
            }
        }
    };
}
