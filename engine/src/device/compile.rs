//! From CUDA C++ to code that a GPU runs.

use restride_kernels::HEADERS;

use super::cache::Cache;
use super::entry::Key;
use super::nvrtc::{self, Architecture};
use crate::base::error::Error;

/// Without fused multiply-adds, a user's function rounds as its Rust twin does.
const OPTIONS: [&str; 4] = ["-std=c++17", "-default-device", "-device-int128", "-fmad=false"];

/// Compiles CUDA C++ for a compute capability, with the compiler and the cache that restride's own
/// kernels use. It needs no GPU.
///
/// The result is a cubin. For a GPU of a later generation than NVRTC knows it is PTX, which the
/// driver loads in the same way.
pub fn compile(source: &str, capability: (u32, u32)) -> Result<Vec<u8>, Error> {
    compile_for(source, nvrtc::find()?.architecture(capability))
}

pub(super) fn compile_for(source: &str, architecture: Architecture) -> Result<Vec<u8>, Error> {
    let key = key(source, architecture, nvrtc::find()?.version());
    Cache::of_user().get_or_insert(&key, || compile_anew(source, architecture))
}

pub(super) fn compile_anew(source: &str, architecture: Architecture) -> Result<Vec<u8>, Error> {
    let target = format!("-arch={architecture}");
    nvrtc::find()?.compile(source, architecture, &[&[target.as_str()][..], &OPTIONS].concat())
}

/// Stands for all that goes into a cubin.
pub(super) fn key(source: &str, architecture: Architecture, compiler: &str) -> Key {
    let (target, headers) = (architecture.to_string(), HEADERS.iter().map(|&(_, text)| text));
    Key::of([source, compiler, &target].into_iter().chain(OPTIONS).chain(headers))
}
