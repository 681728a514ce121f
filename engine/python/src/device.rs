//! The GPUs of this process, and the one that is current.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use restride::Error;
use restride::cuda::cudarc::driver::{CudaContext, result, sys};

/// The context of each GPU that has been used. One that was let go would take the current device
/// with it, and perhaps the driver's context too.
static OPEN: Mutex<BTreeMap<usize, Arc<CudaContext>>> = Mutex::new(BTreeMap::new());

/// Starts the driver. Opening a GPU that cannot exist does so, and touches none that does.
fn start_driver() -> Result<(), Error> {
    match restride::cuda::open(usize::MAX) {
        Err(Error::NoSuchGpu { .. }) => Ok(()),
        outcome => outcome.map(drop),
    }
}

/// Runs `work`, and then makes the thread's current device what it was before.
pub fn keeping_current<R>(work: impl FnOnce() -> Result<R, Error>) -> Result<R, Error> {
    start_driver()?;
    let before = result::ctx::get_current()?.unwrap_or(std::ptr::null_mut());
    let outcome = work();
    // SAFETY: it was current a moment ago.
    unsafe { result::ctx::set_current(before) }?;
    outcome
}

/// The primary context of a GPU. This may make it current.
pub fn open(gpu: usize) -> Result<Arc<CudaContext>, Error> {
    let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(context) = open.get(&gpu) {
        return Ok(context.clone());
    }
    let context = restride::cuda::open(gpu)?;
    open.insert(gpu, context.clone());
    Ok(context)
}

/// The GPU for which managed memory was allocated.
pub fn owner_of(address: usize) -> Result<usize, Error> {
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
