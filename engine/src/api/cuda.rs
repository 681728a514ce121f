//! NVIDIA GPUs: opening one, borrowing another library's stream, and the compiler.
//!
//! Buffers and streams are [`cudarc`]'s own. Kernels are compiled by NVRTC at their first use, and
//! kept in memory and on disk, unless they were [compiled ahead](precompile).
//!
//! | Variable | Meaning |
//! |---|---|
//! | `RESTRIDE_NVRTC` | The folder of NVRTC, or one into which its PyPI wheel was installed. |
//! | `RESTRIDE_KERNELS` | A folder that `layout-planner compile` has filled. |
//! | `RESTRIDE_CACHE` | The folder of compiled kernels, if not `restride` in the user's cache. |

pub use cudarc;

pub use crate::device::compile::compile;
/// For the bindings. These may change in any release.
#[doc(hidden)]
pub use crate::device::context::{BesideCapture, LEGACY_STREAM, is_capturing};
pub use crate::device::context::{foreign_stream, open};
#[cfg(feature = "nccl")]
pub use crate::device::nccl::load_nccl;
pub use crate::device::nvrtc::load_nvrtc;
pub use crate::device::precompiled::{precompile, use_precompiled};
