//! The public functions. Each erases its types, and calls an operation.
#![deny(unsafe_code)]

pub mod batch;
pub mod copy;
pub mod copy_plan;
pub mod count;
pub mod cuda;
mod dense;
pub mod functions;
pub mod indexed;
pub mod items;
pub mod lists;
mod measure;
pub mod packed;
pub mod plans;
pub mod quantize;
pub mod raw;
pub mod reshard;
pub mod routing;
pub mod runs;
pub mod scan;
pub mod select;
pub mod untyped;
