//! What the bindings share: DLPack's names, and GPUs that another library is using too.
//!
//! This crate has no stable interface.

pub mod dlpack;
pub mod gpu;
