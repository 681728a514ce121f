//! The operations, on types that are known at run time. Each checks its views, leases them, and
//! hands on a request.
#![forbid(unsafe_code)]

pub mod blocks;
pub mod buffers;
pub mod copy;
pub mod indexed;
mod indices;
pub mod lists;
pub mod masks;
pub mod options;
pub mod quantize;
pub mod ragged;
pub mod remaps;
pub mod reshard;
pub mod routing;
mod rows;
pub mod runs;
pub mod scan;
pub mod select;
pub mod windows;
