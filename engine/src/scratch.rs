//! Temporary memory of the host, or from the caller.

use std::cell::RefCell;

use crate::backend::Backend;
use crate::buffer::Memory;
use crate::{BufferMut, Error, Stream, Target, explain};

/// Gives `work` the address of so many bytes of the host.
pub(crate) fn with_host_memory(
    bytes: usize,
    work: &dyn Fn(u64) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut memory = Vec::<u8>::new();
    memory.try_reserve_exact(bytes).map_err(|_| Error::OutOfMemory)?;
    work(memory.as_mut_ptr().expose_provenance() as u64)
}

pub(crate) trait Lender {
    /// Gives `work` the address of `bytes` that `backend` may use.
    fn lend(
        &self,
        backend: Backend<'_>,
        bytes: usize,
        work: &dyn Fn(u64) -> Result<(), Error>,
    ) -> Result<(), Error>;
}

impl Lender for RefCell<Memory<'_>> {
    fn lend(
        &self,
        backend: Backend<'_>,
        needed: usize,
        work: &dyn Fn(u64) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut memory = self.borrow_mut();
        if needed > memory.bytes {
            return Err(Error::ScratchTooSmall { needed, len: memory.bytes });
        }
        if memory.place != backend.place() {
            return Err(Error::out_of_reach(memory.place, backend.place()));
        }
        let (address, _guard) = memory.address_on(backend)?;
        work(address)
    }
}

/// A stream whose calls take their scratch from the caller's buffer.
///
/// Otherwise a call takes it from a pool in the stream's order. Inside a CUDA graph that makes
/// allocation nodes, which this avoids. [`scratch_bytes`] says how much is needed.
///
/// It does not replace the pinned memory through which pageable memory is staged, or the small
/// blocks in which the host's threads work. Calls still allocate those.
pub struct WithScratch<'a, S> {
    stream: S,
    memory: RefCell<Memory<'a>>,
}

impl<'a, S: Stream> WithScratch<'a, S> {
    /// Lends `scratch` to each call on `stream`. It needs no alignment and no clearing.
    pub fn new(stream: S, scratch: impl Into<BufferMut<'a, u8>>) -> Self {
        Self { stream, memory: RefCell::new(scratch.into().0) }
    }
}

impl<S: Stream> Stream for WithScratch<'_, S> {
    fn backend(&self) -> Backend<'_> {
        Backend { lender: Some(&self.memory), ..self.stream.backend() }
    }
}

/// The scratch that is enough for each of `calls`. On the stream that they are given, calls are
/// checked and planned for `stream`, and then do nothing.
///
/// ```no_run
/// use restride::functions::Sum;
/// use restride::{Scan, Stream, WithScratch, in_place, scan, scratch_bytes};
///
/// let stream = restride::cuda::open(0)?.default_stream();
/// let mut items = stream.alloc_zeros::<f32>(1 << 24)?;
/// let mut sum = |on: &dyn Stream| scan(in_place(&mut items), Sum, Scan::Inclusive, on);
/// let bytes = scratch_bytes(&stream, &mut sum)?;
/// let mut scratch = stream.alloc_zeros::<u8>(bytes)?;
/// sum(&WithScratch::new(&stream, &mut scratch))?;
/// # Ok::<(), restride::Error>(())
/// ```
pub fn scratch_bytes(
    stream: &(impl Stream + ?Sized),
    calls: impl FnOnce(&dyn Stream) -> Result<(), Error>,
) -> Result<usize, Error> {
    Ok(explain(&Target::of(stream)?, calls)?.scratch_bytes())
}
