//! NVIDIA GPUs: opening one, borrowing another library's stream, and the compiler.
//!
//! Buffers and streams are [`cudarc`]'s own. Kernels are compiled by NVRTC at their first use, and
//! kept in memory and on disk.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `RESTRIDE_NVRTC` | The folder of NVRTC, or one into which its PyPI wheel was installed. |
//! | `RESTRIDE_CACHE` | The folder of compiled kernels, if not `restride` in the user's cache. |

pub(crate) mod buffer;
mod cache;
mod driver;
mod nvrtc;
mod pinned;
mod scratch;

use std::ffi::c_void;
use std::sync::Arc;

pub use cudarc;
use cudarc::driver::{CudaContext, CudaStream};
pub use nvrtc::load_nvrtc;

use crate::Error;

/// The primary context of a GPU. Where cudarc would panic for want of a driver, this is an error.
pub fn open(ordinal: usize) -> Result<Arc<CudaContext>, Error> {
    driver::version()?;
    let count = CudaContext::device_count();
    let count = count.map_err(|error| Error::NoDriver { cause: driver::describe(error) })? as usize;
    if ordinal >= count {
        return Err(Error::NoSuchGpu { ordinal, count });
    }
    Ok(CudaContext::new(ordinal)?)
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

/// Compiles CUDA C++ to a cubin for a compute capability, with the compiler and the cache that
/// restride's own kernels use. It needs no GPU.
pub fn compile(source: &str, (major, minor): (u32, u32)) -> Result<Vec<u8>, Error> {
    let nvrtc = nvrtc::find()?;
    let architecture = format!("-arch=sm_{major}{minor}");
    // Without fused multiply-adds, a user's function rounds as its Rust twin does.
    let options =
        [architecture.as_str(), "-std=c++17", "-default-device", "-device-int128", "-fmad=false"];
    let headers = restride_kernels::HEADERS.iter().map(|&(_, text)| text);
    let key = cache::Key::of([source, nvrtc.version()].into_iter().chain(options).chain(headers));
    cache::Cache::of_user().get_or_insert(&key, || nvrtc.compile(source, &options))
}
