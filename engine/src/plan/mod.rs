//! The planners. Each is a pure function of a request and a policy, and its plan is plain data.
#![forbid(unsafe_code)]

mod batch;
pub mod blocks;
pub mod copy;
pub mod indexed;
pub mod list;
pub mod remaps;
pub mod rounds;
pub mod routing;
pub mod scan;
mod sequence;
pub mod steps;
