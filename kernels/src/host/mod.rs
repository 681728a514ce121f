//! Kernels for the CPU.

mod batch;
mod column;
pub mod compact;
mod convert;
mod copy;
mod decode;
mod scan;
mod simd;
mod threads;

pub use batch::copy_buffers;
pub use column::Items;
pub use copy::{Shape, Tiling, copy};
pub use decode::decode;
pub use scan::Scan;
pub use simd::Simd;
pub use threads::Threads;

/// A line of the CPU's caches, in bytes.
pub const CACHE_LINE: usize = 64;
