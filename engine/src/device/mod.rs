//! cudarc, NVRTC, the kernel cache and pinned memory. Only this floor knows the driver.

pub mod buffer;
mod cache;
pub mod compile;
pub mod context;
mod driver;
mod entry;
mod graph;
pub mod interface;
#[cfg(feature = "nccl")]
pub mod nccl;
pub mod nvrtc;
pub mod order;
pub mod pinned;
mod pool;
pub mod precompiled;
mod scratch;
pub mod wire;
pub mod word;
