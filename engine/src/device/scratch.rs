//! Temporary device memory.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use cudarc::driver::{CudaStream, result, sys};

use super::context::{BesideCapture, is_capturing};
use super::{graph, pool};
use crate::base::error::Error;

/// The scratch that a stream keeps, or a graph for one call. Calls that need more run long enough to hide an allocation.
const RESIDENT_BYTES: usize = 1 << 20;
/// The streams that keep scratch. Nothing tells when a stream is gone, so later ones do without.
const RESIDENT_STREAMS: usize = 32;
/// An epoch is a part of a 32-bit tag.
const LAST_EPOCH: u32 = (1 << 31) - 1;

/// An address and its last epoch, by a stream's identifier. Unlike a handle, that is never reused
/// or shared between threads' default streams.
static RESIDENT: Mutex<BTreeMap<u64, (u64, u32)>> = Mutex::new(BTreeMap::new());

fn allocate_on(stream: &CudaStream, bytes: usize) -> Result<u64, Error> {
    // SAFETY: the stream is live.
    unsafe { pool::allocate(stream.context().ordinal(), stream.cu_stream(), bytes) }
}

/// See [`Device::with_memory`](super::interface::Device::with_memory).
pub fn with_memory(
    stream: &CudaStream,
    bytes: usize,
    work: &dyn Fn(u64) -> Result<(), Error>,
) -> Result<(), Error> {
    let _beside = BesideCapture::begin()?;
    if !stream.context().has_async_alloc() {
        return without_pool(stream, bytes, work);
    }
    if bytes <= RESIDENT_BYTES && is_capturing(stream)? {
        return work(graph::own_memory(stream, bytes, &|_, _| Ok(()))?);
    }
    let address = allocate_on(stream, bytes)?;
    let outcome = work(address);
    // SAFETY: it is freed after all that `work` queued on this stream.
    let freed = unsafe { result::free_async(address, stream.cu_stream()) };
    outcome.and(freed.map_err(Error::from))
}

/// See [`Device::with_table`](super::interface::Device::with_table).
pub fn with_table(
    stream: &CudaStream,
    words: &[u64],
    work: &dyn Fn(u64) -> Result<(), Error>,
) -> Result<(), Error> {
    // SAFETY: the memory holds the words, which the driver has taken when it returns.
    let upload = |address, stream| unsafe { result::memcpy_htod_async(address, words, stream) };
    if is_capturing(stream)? && stream.context().has_async_alloc() {
        return work(graph::own_memory(stream, size_of_val(words), &upload)?);
    }
    with_memory(stream, size_of_val(words), &|address| {
        upload(address, stream.cu_stream())?;
        work(address)
    })
}

/// Some virtual GPUs have no pools. Their memory can be freed only once the work is done.
fn without_pool(
    stream: &CudaStream,
    bytes: usize,
    work: &dyn Fn(u64) -> Result<(), Error>,
) -> Result<(), Error> {
    if is_capturing(stream)? {
        return Err(Error::capture(format_args!(
            "a CUDA graph cannot allocate on this GPU, which has no memory pools; make the call outside \
             the graph, or in Rust lend the call {bytes} bytes by WithScratch"
        )));
    }
    // SAFETY: the stream's context is the thread's.
    let address = unsafe { result::malloc_sync(bytes) }?;
    let outcome = work(address);
    stream.synchronize()?;
    // SAFETY: all that `work` queued is done.
    outcome.and(unsafe { result::free_sync(address) }.map_err(Error::from))
}

/// See [`Device::resident_scratch`](super::interface::Device::resident_scratch).
pub fn resident(stream: &CudaStream, bytes: usize) -> Result<Option<(u64, u32)>, Error> {
    if bytes > RESIDENT_BYTES || !stream.context().has_async_alloc() {
        return Ok(None);
    }
    if is_capturing(stream)? {
        // SAFETY: the memory has these bytes.
        let clear = |address, stream| unsafe { result::memset_d8_async(address, 0, bytes, stream) };
        return Ok(Some((graph::own_memory(stream, bytes, &clear)?, 0)));
    }
    let mut identifier = 0;
    // SAFETY: the stream is live.
    unsafe { sys::cuStreamGetId(stream.cu_stream(), &mut identifier) }.result()?;
    let mut resident = RESIDENT.lock().unwrap_or_else(PoisonError::into_inner);
    if resident.len() < RESIDENT_STREAMS && !resident.contains_key(&identifier) {
        let _beside = BesideCapture::begin()?;
        let address = allocate_on(stream, RESIDENT_BYTES)?;
        // SAFETY: the memory was just allocated on this stream.
        unsafe { result::memset_d8_async(address, 0, RESIDENT_BYTES, stream.cu_stream())? };
        resident.insert(identifier, (address, 0));
    }
    Ok(resident.get_mut(&identifier).filter(|(_, epoch)| *epoch < LAST_EPOCH).map(
        |(address, epoch)| {
            *epoch += 1;
            (*address, *epoch)
        },
    ))
}
