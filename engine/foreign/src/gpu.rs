//! The GPUs of this process, and the one that is current.

use std::collections::BTreeMap;
use std::ptr::{null_mut, with_exposed_provenance_mut};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use restride::cuda::cudarc::driver::sys;
use restride::cuda::cudarc::driver::{CudaContext, CudaStream, result};
use restride::{Count, Error};

/// What is kept of a GPU that has been used.
pub struct Gpu {
    /// One that was let go would take the current device with it, and perhaps the driver's context.
    context: Arc<CudaContext>,
    /// Those that no call is using.
    counts: Mutex<Vec<Count>>,
    /// The handle of [`Gpu::relay`].
    relay: OnceLock<usize>,
}

impl Gpu {
    /// This may make it the current device.
    pub fn open(ordinal: usize) -> Result<&'static Self, Error> {
        static OPEN: Mutex<BTreeMap<usize, &'static Gpu>> = Mutex::new(BTreeMap::new());
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(gpu) = open.get(&ordinal) {
            return Ok(gpu);
        }
        let (counts, relay) = Default::default();
        let gpu = Self { context: restride::cuda::open(ordinal)?, counts, relay };
        Ok(open.entry(ordinal).or_insert(Box::leak(gpu.into())))
    }

    /// A stream that the binding's caller has named.
    pub fn stream(&self, handle: usize) -> Arc<CudaStream> {
        // SAFETY: frameworks use the primary context, and the caller holds the stream.
        unsafe { self.context.wrap_borrowed_stream(with_exposed_provenance_mut(handle)) }
    }

    /// The handle of a stream that is never destroyed, and runs nothing. Once it has waited for another
    /// stream, an allocator can watch it in place of that one, which may be gone by then.
    pub fn relay(&self) -> Result<usize, Error> {
        if let Some(&handle) = self.relay.get() {
            return Ok(handle);
        }
        self.context.bind_to_thread()?;
        // cudarc's own streams would turn on its tracking of buffers.
        let stream = result::stream::create(result::stream::StreamKind::NonBlocking)?;
        Ok(*self.relay.get_or_init(|| stream.expose_provenance()))
    }

    /// Lends `work` a count of this GPU, and then waits for `stream` and reads it.
    pub fn counting(
        &self,
        stream: &CudaStream,
        work: impl FnOnce(&mut Count) -> Result<(), Error>,
    ) -> Result<u64, Error> {
        let idle = || self.counts.lock().unwrap_or_else(PoisonError::into_inner);
        let found = idle().pop();
        let mut count = found.map_or_else(|| Count::new(stream), Ok)?;
        let outcome = work(&mut count).and_then(|()| count.get(stream));
        idle().push(count);
        outcome
    }
}

/// Starts the driver. Opening a GPU that cannot exist does so, and touches none that does.
fn start_driver() -> Result<(), Error> {
    static STARTED: OnceLock<()> = OnceLock::new();
    if STARTED.get().is_none() {
        match restride::cuda::open(usize::MAX) {
            Ok(_) | Err(Error::NoSuchGpu { .. }) => STARTED.get_or_init(|| ()),
            Err(error) => return Err(error),
        };
    }
    Ok(())
}

/// Runs `work`, and then makes the thread's current device what it was before.
pub fn keeping_current<R>(work: impl FnOnce() -> Result<R, Error>) -> Result<R, Error> {
    start_driver()?;
    let before = result::ctx::get_current()?;
    let outcome = work();
    if result::ctx::get_current()? != before {
        // SAFETY: it was current a moment ago.
        unsafe { result::ctx::set_current(before.unwrap_or(null_mut())) }?;
    }
    outcome
}

/// The GPU for which managed memory was allocated.
pub(crate) fn owner_of(address: usize) -> Result<usize, Error> {
    // An empty array need have no memory.
    if address == 0 {
        return Ok(0);
    }
    start_driver()?;
    let (mut gpu, attribute) =
        (0_i32, sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
    // SAFETY: the attribute is an `int`.
    unsafe { sys::cuPointerGetAttribute((&raw mut gpu).cast(), attribute, address as u64) }
        .result()?;
    Ok(gpu as usize)
}
