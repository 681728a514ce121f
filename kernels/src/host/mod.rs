//! Kernels for the CPU.

mod copy;

pub use copy::copy;
