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
mod compile;
mod context;
mod driver;
mod nvrtc;
pub(crate) mod order;
pub(crate) mod pinned;
mod scratch;
pub(crate) mod word;

pub use compile::compile;
pub use context::{foreign_stream, open};
pub use cudarc;
pub use nvrtc::load_nvrtc;
