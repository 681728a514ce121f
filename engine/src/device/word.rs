//! One number in a GPU's memory.

use cudarc::driver::{CudaSlice, CudaStream, result};

use super::buffer::Shared;
use super::context::{BesideCapture, enter};
use crate::base::error::Error;

/// It is `None` only while it is dropped.
#[derive(Debug)]
pub struct Word(Option<CudaSlice<u64>>);

impl Word {
    /// A zero, ready for any stream of the GPU on which `stream` runs.
    pub fn new(stream: &CudaStream) -> Result<Self, Error> {
        enter(stream)?;
        let _beside = BesideCapture::begin()?;
        let owner = stream.context().default_stream();
        let word = Self(Some(owner.alloc_zeros(1)?));
        Ok(owner.synchronize().map(|()| word)?)
    }

    pub fn slice(&self) -> &CudaSlice<u64> {
        self.0.as_ref().expect("a word has its memory")
    }

    pub fn slice_mut(&mut self) -> &mut CudaSlice<u64> {
        self.0.as_mut().expect("a word has its memory")
    }

    /// Reads it once the work on `stream` is done.
    pub fn download(&self, stream: &CudaStream) -> Result<u64, Error> {
        let mut value = [0];
        enter(stream)?;
        let _beside = BesideCapture::begin()?;
        let (address, _guard) = self.slice().use_on(stream)?;
        enter(stream)?;
        // SAFETY: the word is live, and `value` outlasts the synchronisation.
        unsafe { result::memcpy_dtoh_async(&mut value, address, stream.cu_stream())? };
        Ok(stream.synchronize().map(|()| value[0])?)
    }
}

impl Drop for Word {
    fn drop(&mut self) {
        let _beside = BesideCapture::begin();
        self.0 = None;
    }
}
