//! Kernels for the CPU.

mod batch;
mod column;
mod copy;
mod sequence;

pub use batch::copy_buffers;
pub use column::Items;
pub use copy::copy;
pub use sequence::{Sink, decode, runs, scan, select};
