//! The memory pools that scratch comes from.

use std::collections::BTreeMap;
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

use cudarc::driver::sys;

use crate::base::error::Error;

/// What a pool holds on to between calls.
const POOL_KEEPS_BYTES: u64 = 64 << 20;

/// A `CUmemoryPool` for each GPU ordinal. The default one would be trimmed at each synchronisation.
/// A pool and its memory belong to the GPU, and outlive its contexts.
static POOLS: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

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

/// # Safety
///
/// `stream` must be a live one of that GPU.
pub(super) unsafe fn allocate(
    ordinal: usize,
    stream: sys::CUstream,
    bytes: usize,
) -> Result<u64, Error> {
    let (mut address, pool) = (0, pool(ordinal)?);
    // SAFETY: the pool and the stream are live, and of one GPU.
    unsafe { sys::cuMemAllocFromPoolAsync(&mut address, bytes, pool, stream) }.result()?;
    Ok(address)
}
