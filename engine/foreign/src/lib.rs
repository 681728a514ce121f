//! What the bindings share: other libraries' tensors, DLPack's names, and GPUs that another library
//! is using too.
//!
//! This crate has no stable interface.

pub mod dlpack;
pub mod gpu;
pub mod tensor;
