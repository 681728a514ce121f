//! From CUDA C++ to code that a GPU runs.

use restride_kernels::HEADERS;

use super::cache::{Cache, Key};
use super::nvrtc::{self, Architecture};
use crate::base::error::Error;

/// Compiles CUDA C++ for a compute capability, with the compiler and the cache that restride's own
/// kernels use. It needs no GPU.
///
/// The result is a cubin. For a GPU of a later generation than NVRTC knows it is PTX, which the
/// driver loads in the same way.
pub fn compile(source: &str, capability: (u32, u32)) -> Result<Vec<u8>, Error> {
    compile_for(source, nvrtc::find()?.architecture(capability))
}

pub(super) fn compile_for(source: &str, architecture: Architecture) -> Result<Vec<u8>, Error> {
    let nvrtc = nvrtc::find()?;
    let target = format!("-arch={architecture}");
    // Without fused multiply-adds, a user's function rounds as its Rust twin does.
    let options =
        [target.as_str(), "-std=c++17", "-default-device", "-device-int128", "-fmad=false"];
    let headers = HEADERS.iter().map(|&(_, text)| text);
    let key = Key::of([source, nvrtc.version()].into_iter().chain(options).chain(headers));
    Cache::of_user().get_or_insert(&key, || nvrtc.compile(source, architecture, &options))
}
