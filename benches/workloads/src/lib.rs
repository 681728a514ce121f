//! The workloads that `layout-planner bench` and `tune` check and time, on the host or a GPU.
//!
//! This crate is a part of that command, and has no stable interface.
#![allow(missing_docs, reason = "only the command uses it")]

pub mod axes;
pub mod batches;
mod case;
pub mod cases;
mod check;
pub mod conversions;
mod copy;
mod data;
mod device;
pub mod factors;
mod foreign;
pub mod indexed;
pub mod kernels;
pub mod lists;
pub mod quantisation;
pub mod random;
pub mod rearrangements;
pub mod reductions;
pub mod reshards;
pub mod routing;
pub mod run_lengths;
pub mod scans;
mod sectors;
pub mod selects;
mod timing;
pub mod transfers;
pub mod tune;
pub mod views;
mod workload;

pub use device::{Device, Memory, NoRoom, size};
pub use workload::{Group, Measurement, Timing, Workload, start_threads};
