//! Temporary device memory.

use std::collections::BTreeMap;
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

use cudarc::driver::{CudaStream, result, sys};

use super::context::{BesideCapture, is_capturing};
use crate::base::error::Error;

/// The scratch that a stream keeps. Calls that need more run long enough to hide an allocation.
const RESIDENT_BYTES: usize = 1 << 20;
/// The streams that keep scratch. Nothing tells when a stream is gone, so later ones do without.
const RESIDENT_STREAMS: usize = 32;
/// An epoch is a part of a 32-bit tag.
const LAST_EPOCH: u32 = (1 << 31) - 1;
/// What a pool holds on to between calls.
const POOL_KEEPS_BYTES: u64 = 64 << 20;

/// A `CUmemoryPool` for each GPU ordinal. The default one would be trimmed at each synchronisation.
/// A pool and its memory belong to the GPU, and outlive its contexts.
static POOLS: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());
/// An address and its last epoch, by a stream's identifier. Unlike a handle, that is never reused
/// or shared between threads' default streams.
static RESIDENT: Mutex<BTreeMap<u64, (u64, u32)>> = Mutex::new(BTreeMap::new());

fn pool(ordinal: usize) -> Result<sys::CUmemoryPool, Error> {
    let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(&pool) = pools.get(&ordinal) {
        return Ok(pool as sys::CUmemoryPool);
    }
    let (mut pool, mut keeps) = (null_mut(), POOL_KEEPS_BYTES);
    // SAFETY: the properties are plain data, in which zeros ask for the defaults.
    unsafe {
        let mut properties = std::mem::MaybeUninit::<sys::CUmemPoolProps>::zeroed();
        let fields = properties.as_mut_ptr();
        (*fields).allocType = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
        // The bindings of `CUmemLocation` differ by version, but it is always a kind and an
        // ordinal.
        let kind = sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE as u32;
        (&raw mut (*fields).location).cast::<[u32; 2]>().write([kind, ordinal as u32]);
        sys::cuMemPoolCreate(&mut pool, fields).result()?;
        let attribute = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        sys::cuMemPoolSetAttribute(pool, attribute, (&raw mut keeps).cast()).result()?;
    }
    pools.insert(ordinal, pool as usize);
    Ok(pool)
}

fn allocate(stream: &CudaStream, bytes: usize) -> Result<u64, Error> {
    let (mut address, pool) = (0, pool(stream.context().ordinal())?);
    // SAFETY: the pool and the stream are live, and of one GPU.
    unsafe { sys::cuMemAllocFromPoolAsync(&mut address, bytes, pool, stream.cu_stream()) }
        .result()?;
    Ok(address)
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
    let address = allocate(stream, bytes)?;
    let outcome = work(address);
    // SAFETY: it is freed after all that `work` queued on this stream.
    let freed = unsafe { result::free_async(address, stream.cu_stream()) };
    outcome.and(freed.map_err(Error::from))
}

/// Some virtual GPUs have no pools. Their memory can be freed only once the work is done.
fn without_pool(
    stream: &CudaStream,
    bytes: usize,
    work: &dyn Fn(u64) -> Result<(), Error>,
) -> Result<(), Error> {
    if is_capturing(stream)? {
        return Err(Error::ScratchInGraph { needed: bytes });
    }
    // SAFETY: the stream's context is the thread's.
    let address = unsafe { result::malloc_sync(bytes) }?;
    let outcome = work(address);
    stream.synchronize()?;
    // SAFETY: all that `work` queued is done.
    outcome.and(unsafe { result::free_sync(address) }.map_err(Error::from))
}

/// See [`Device::resident_scratch`](super::interface::Device::resident_scratch). A graph would replay
/// one epoch, so a capture gets none.
pub fn resident(stream: &CudaStream, bytes: usize) -> Result<Option<(u64, u32)>, Error> {
    if bytes > RESIDENT_BYTES || !stream.context().has_async_alloc() || is_capturing(stream)? {
        return Ok(None);
    }
    let mut identifier = 0;
    // SAFETY: the stream is live.
    unsafe { sys::cuStreamGetId(stream.cu_stream(), &mut identifier) }.result()?;
    let mut resident = RESIDENT.lock().unwrap_or_else(PoisonError::into_inner);
    if resident.len() < RESIDENT_STREAMS && !resident.contains_key(&identifier) {
        let _beside = BesideCapture::begin()?;
        let address = allocate(stream, RESIDENT_BYTES)?;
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
