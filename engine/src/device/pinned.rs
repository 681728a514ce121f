//! Pinned memory: where a GPU sees it, and the blocks through which pageable memory is staged.

use std::collections::BTreeMap;
use std::ptr::with_exposed_provenance_mut;
use std::sync::{Mutex, PoisonError};

use cudarc::driver::{CudaStream, result, sys};

use super::context::{BesideCapture, enter, identity, is_capturing};
use crate::base::error::Error;

/// What a context keeps between calls, because pinning takes milliseconds.
const KEEPS_BYTES: usize = 64 << 20;
/// The least that is pinned at a time, so that growing copies do not pin again and again.
const LEAST_BYTES: usize = 1 << 20;

struct Block {
    bytes: usize,
    address: u64,
}

/// The idle blocks of each context, by its [`identity`]. The driver frees them with it.
static IDLE: Mutex<BTreeMap<u64, Vec<Block>>> = Mutex::new(BTreeMap::new());

/// Memory that is write-combined, or was pinned after it was allocated, may have another address on
/// a GPU than on the host.
pub fn address_on_gpu(on_host: u64, stream: &CudaStream) -> Result<u64, Error> {
    enter(stream)?;
    let (mut on_gpu, on_host) = (0, with_exposed_provenance_mut(on_host as usize));
    // SAFETY: the call only looks the address up.
    unsafe { sys::cuMemHostGetDevicePointer_v2(&mut on_gpu, on_host, 0) }.result()?;
    Ok(on_gpu)
}

/// See [`Device::with_pinned`](super::interface::Device::with_pinned).
pub fn with_pinned(
    stream: &CudaStream,
    bytes: usize,
    work: &dyn Fn(u64) -> Result<(), Error>,
) -> Result<(), Error> {
    if is_capturing(stream)? {
        return Err(Error::capture(
            "a CUDA graph cannot capture a copy of pageable memory; use pinned memory",
        ));
    }
    let _beside = BesideCapture::begin()?;
    let context = identity(stream.context())?;
    let all = || IDLE.lock().unwrap_or_else(PoisonError::into_inner);
    let found = all().entry(context).or_default().extract_if(.., |idle| idle.bytes >= bytes).next();
    let block = found.map_or_else(|| allocate(bytes.next_power_of_two().max(LEAST_BYTES)), Ok)?;
    let outcome = work(block.address);
    // After a failure here the GPU may still be using the block, which is then left alone.
    stream.synchronize()?;

    let mut all = all();
    let idle = all.entry(context).or_default();
    idle.push(block);
    while idle.iter().map(|block| block.bytes).sum::<usize>() > KEEPS_BYTES {
        // SAFETY: nothing uses an idle block.
        unsafe { result::free_host(idle.remove(0).address as *mut _) }?;
    }
    outcome
}

fn allocate(bytes: usize) -> Result<Block, Error> {
    // SAFETY: the memory is written before it is read.
    let start = unsafe { result::malloc_host(bytes, sys::CU_MEMHOSTALLOC_DEVICEMAP) }?;
    Ok(Block { bytes, address: start.expose_provenance() as u64 })
}
