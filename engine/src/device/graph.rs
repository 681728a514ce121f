//! Memory that belongs to one call in a CUDA graph: its scratch, or a table.
//!
//! Nodes that allocate, fill and free it would take longer than a small kernel does. So it is made
//! beside the capture, and the graph holds it.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

use cudarc::driver::{CudaStream, DriverError, result, sys};

use super::context::BesideCapture;
use super::pool::allocate;
use crate::base::error::Error;

/// Memory from the pool of a GPU.
struct Held {
    ordinal: usize,
    address: u64,
}

/// That of graphs which are gone. The driver takes no call while it tells of that, so the next
/// capture frees it.
static ORPHANS: Mutex<Vec<Held>> = Mutex::new(Vec::new());

unsafe extern "C" fn orphan(held: *mut c_void) {
    // SAFETY: `give_to` made the box, and the driver calls this once.
    let held = unsafe { Box::from_raw(held.cast::<Held>()) };
    ORPHANS.lock().unwrap_or_else(PoisonError::into_inner).push(*held);
}

/// Memory that lasts as long as the graph that `stream` is capturing, and its instances. `fill` is
/// given its address, and the stream on which to write it.
pub fn own_memory(
    stream: &CudaStream,
    bytes: usize,
    fill: &dyn Fn(u64, sys::CUstream) -> Result<(), DriverError>,
) -> Result<u64, Error> {
    let _beside = BesideCapture::begin()?;
    let (graph, ordinal) = (graph_of(stream)?, stream.context().ordinal());
    let orphans: Vec<_> = {
        let mut all = ORPHANS.lock().unwrap_or_else(PoisonError::into_inner);
        all.extract_if(.., |held| held.ordinal == ordinal).collect()
    };
    // cudarc's own streams would turn on its tracking of buffers.
    let aside = result::stream::create(result::stream::StreamKind::NonBlocking)?;
    // SAFETY: the streams and the graph are live, and no graph that held an orphan can still run.
    unsafe {
        let prepare = || {
            orphans.iter().try_for_each(|held| result::free_async(held.address, aside))?;
            let address = allocate(ordinal, aside, bytes)?;
            give_to(graph, Held { ordinal, address })?;
            fill(address, aside)?;
            result::stream::synchronize(aside)?;
            Ok(address)
        };
        let address = prepare();
        result::stream::destroy(aside)?;
        address
    }
}

/// # Safety
///
/// `graph` must be live.
unsafe fn give_to(graph: sys::CUgraph, held: Held) -> Result<(), Error> {
    const NO_DESTRUCTOR_SYNC: u32 = 1;
    const MOVE: u32 = 1;
    let (mut object, held) = (null_mut(), Box::into_raw(Box::new(held)).cast());
    // SAFETY: the object owns the box, and the graph takes the object's one reference.
    unsafe {
        sys::cuUserObjectCreate(&mut object, held, Some(orphan), 1, NO_DESTRUCTOR_SYNC).result()?;
        Ok(sys::cuGraphRetainUserObject(graph, object, 1, MOVE).result()?)
    }
}

/// cudarc binds this function under another name for each version of CUDA.
fn graph_of(stream: &CudaStream) -> Result<sys::CUgraph, Error> {
    type Unwanted = *mut c_void;
    type CaptureInfo = unsafe extern "C" fn(
        sys::CUstream,
        *mut u32,
        Unwanted,
        *mut sys::CUgraph,
        Unwanted,
        Unwanted,
    ) -> sys::CUresult;
    let (mut function, mut status, mut graph, none) = (null_mut(), 0, null_mut(), null_mut());
    // SAFETY: that is the function's type in CUDA 12.0, which every supported driver has.
    unsafe {
        let name = c"cuStreamGetCaptureInfo".as_ptr();
        sys::cuGetProcAddress_v2(name, &mut function, 12_000, 0, null_mut()).result()?;
        let info = std::mem::transmute::<*mut c_void, CaptureInfo>(function);
        info(stream.cu_stream(), &mut status, none, &mut graph, none, none).result()?;
    }
    Ok(graph)
}
