//! The driver and its contexts: what restride may assume of them, and what it must ask.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use cudarc::driver::sys::{self, CUresult, CUstreamCaptureMode, CUstreamCaptureStatus};
use cudarc::driver::{CudaContext, CudaStream, DriverError};

use crate::base::error::Error;

/// The primary context of a GPU. Where cudarc would panic for want of a driver, this is an error.
///
/// For as long as the result is held, every call gives the same object, so that cudarc knows of all
/// its streams. That also shares its settings, such as `disable_event_tracking`.
pub fn open(ordinal: usize) -> Result<Arc<CudaContext>, Error> {
    static OPEN: Mutex<BTreeMap<usize, Weak<CudaContext>>> = Mutex::new(BTreeMap::new());
    let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(context) = open.get(&ordinal).and_then(Weak::upgrade) {
        context.bind_to_thread()?;
        return Ok(context);
    }
    version()?;
    let count = CudaContext::device_count();
    let count = count.map_err(|error| Error::NoDriver { cause: describe(error) })? as usize;
    if ordinal >= count {
        return Err(Error::NoSuchGpu { ordinal, count });
    }
    let context = CudaContext::new(ordinal)?;
    open.insert(ordinal, Arc::downgrade(&context));
    Ok(context)
}

/// Borrows a `CUstream` or `cudaStream_t` that another library owns.
///
/// # Safety
///
/// `stream` must belong to the primary context of GPU `ordinal`, and outlive the result.
pub unsafe fn foreign_stream(
    ordinal: usize,
    stream: *mut c_void,
) -> Result<Arc<CudaStream>, Error> {
    // SAFETY: the caller's promise is the one that cudarc asks for.
    Ok(unsafe { open(ordinal)?.wrap_borrowed_stream(stream.cast()) })
}

/// The newest version of CUDA that the driver runs. One before 12.0 is an error.
///
/// cudarc panics at a function that the driver lacks. So restride calls none that is newer than
/// 12.0, and none of 12.0 before it has asked this.
pub(super) fn version() -> Result<(u32, u32), Error> {
    static KNOWN: OnceLock<(u32, u32)> = OnceLock::new();
    if let Some(&version) = KNOWN.get() {
        return Ok(version);
    }
    let name = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
    // cudarc panics if the library is missing, so look for it first.
    // SAFETY: this is the library that cudarc loads.
    let library = unsafe { libloading::Library::new(name) };
    let _library =
        library.map_err(|_| Error::NoDriver { cause: format!("{name} did not load") })?;
    let mut version = 0;
    // SAFETY: the call only writes `version`.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result()?;
    match version as u32 / 1000 {
        major @ 12.. => Ok(*KNOWN.get_or_init(|| (major, version as u32 % 1000 / 10))),
        major => Err(Error::NoDriver { cause: format!("this one is for CUDA {major}") }),
    }
}

/// Makes the stream's context the thread's own. A program may have made it without [`open`].
#[inline]
pub(super) fn enter(stream: &CudaStream) -> Result<(), Error> {
    version()?;
    Ok(stream.context().bind_to_thread()?)
}

/// Tells a context from every other that the process has had. Its handle does not: a primary
/// context keeps that when it is destroyed and made again.
pub(super) fn identity(context: &CudaContext) -> Result<u64, Error> {
    let mut identifier = 0;
    // SAFETY: the context is live.
    unsafe { sys::cuCtxGetId(context.cu_ctx(), &mut identifier) }.result()?;
    Ok(identifier)
}

/// The handle of CUDA's default stream, besides null, and DLPack's number for it.
pub const LEGACY_STREAM: usize = 1;

/// Whether the stream's work goes into a graph.
pub fn is_capturing(stream: &CudaStream) -> Result<bool, DriverError> {
    // CUDA's default stream never captures, and to ask it is an error while some others do.
    if stream.cu_stream().addr() <= LEGACY_STREAM {
        return Ok(false);
    }
    Ok(stream.capture_status()? != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
}

/// While this lives, the thread may allocate, free and wait.
///
/// In CUDA's default mode any of these ends, with an error, every graph that some thread is
/// capturing, in case it was meant as a part of that. restride's are never.
pub struct BesideCapture {
    previous: CUstreamCaptureMode,
    _of_this_thread: PhantomData<*const ()>,
}

impl BesideCapture {
    /// Relaxes the thread's capture mode.
    pub fn begin() -> Result<Self, DriverError> {
        let mut mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the call only swaps the thread's mode with this one.
        unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) }.result()?;
        Ok(Self { previous: mode, _of_this_thread: PhantomData })
    }
}

impl Drop for BesideCapture {
    fn drop(&mut self) {
        // SAFETY: as above. It fails only for a mode that is none.
        unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut self.previous) };
    }
}

fn describe(error: DriverError) -> String {
    let text = error.error_string().map_or("unknown error".into(), |text| text.to_string_lossy());
    format!("{text}, {:?}", error.0)
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        match error.0 {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => Self::OutOfMemory,
            // The driver may give the second for an assertion too, even after it has printed that.
            code @ (CUresult::CUDA_ERROR_ASSERT | CUresult::CUDA_ERROR_LAUNCH_FAILED) => {
                let hint =
                    "a kernel may have printed the cause to standard error, such as a bad index";
                Self::Driver { code: code as u32, message: format!("{}; {hint}", describe(error)) }
            }
            code => Self::Driver { code: code as u32, message: describe(error) },
        }
    }
}
