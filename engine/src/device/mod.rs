//! cudarc, NVRTC, the kernel cache and pinned memory. Only this floor knows the driver.

pub mod buffer;
mod cache;
pub mod compile;
pub mod context;
mod driver;
mod graph;
pub mod interface;
pub mod nvrtc;
pub mod order;
pub mod pinned;
mod pool;
mod scratch;
pub mod word;
