//! Pinned memory through which pageable memory is staged.

use std::sync::{Mutex, PoisonError};

use cudarc::driver::sys::{self, CUstreamCaptureStatus};
use cudarc::driver::{CudaStream, result};

use crate::Error;

/// What is kept between calls, because pinning takes milliseconds.
const KEEPS_BYTES: usize = 64 << 20;
/// The least that is pinned at a time, so that growing copies do not pin again and again.
const LEAST_BYTES: usize = 1 << 20;

/// The size and the address of each idle block. They are portable, and so serve every context.
static IDLE: Mutex<Vec<(usize, u64)>> = Mutex::new(Vec::new());

/// See [`Device::with_pinned`](crate::backend::Device::with_pinned).
pub fn with_pinned(
    stream: &CudaStream,
    bytes: usize,
    work: &dyn Fn(u64) -> Result<(), Error>,
) -> Result<(), Error> {
    if stream.capture_status()? != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE {
        return Err(Error::PageableInGraph);
    }
    let idle = || IDLE.lock().unwrap_or_else(PoisonError::into_inner);
    let found = idle().extract_if(.., |block| block.0 >= bytes).next();
    let block = found.map_or_else(|| allocate(bytes.next_power_of_two().max(LEAST_BYTES)), Ok)?;
    let outcome = work(block.1);
    // After a failure here the GPU may still be using the block, which is then left alone.
    stream.synchronize()?;

    let mut idle = idle();
    idle.push(block);
    while idle.iter().map(|block| block.0).sum::<usize>() > KEEPS_BYTES {
        // SAFETY: nothing uses an idle block.
        unsafe { result::free_host(idle.remove(0).1 as *mut _) }?;
    }
    outcome
}

fn allocate(bytes: usize) -> Result<(usize, u64), Error> {
    // SAFETY: the memory is written before it is read.
    let start = unsafe {
        result::malloc_host(bytes, sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP)
    }?;
    Ok((bytes, start.expose_provenance() as u64))
}
