//! Copies tensors between any two strided layouts at the speed of memcpy, on NVIDIA GPUs and CPUs.
//!
//! A [`Layout`] says where a tensor's elements lie, a [`View`] or [`ViewMut`] binds one to a
//! buffer, and [`copy`] moves every element of one view to the same index of another. It runs on a
//! [`Stream`]: cudarc's for device memory, or [`Host`] for slices.
//!
//! ```
//! use restride::{Host, Layout, View, ViewMut};
//!
//! let input = [1, 2, 3, 4, 5, 6];
//! let mut output = [0; 6];
//! let src = View::new(&input, Layout::row_major([2, 3])?.permute([1, 0])?)?;
//! let dst = ViewMut::new(&mut output, Layout::row_major([3, 2])?)?;
//! restride::copy(src, dst, &Host::new())?;
//! assert_eq!(output, [1, 4, 2, 5, 3, 6]);
//! # Ok::<(), restride::Error>(())
//! ```
//!
//! The same views and streams serve the other operations:
//!
//! | Family | Functions |
//! |---|---|
//! | Copy | [`convert`], [`copy_reshaped`], [`copy_within`], [`assign`] |
//! | Batched copy | [`copy_buffers`], [`copy_pages`] |
//! | Select | [`unique`], [`unique_by_key`], [`select_if`], [`select_flagged`], [`select_masked`] |
//! | Scan | [`scan`], [`scan_by_key`] |
//! | Run-length coding | [`run_length_encode`], [`non_trivial_runs`], [`run_length_decode`] |
//!
//! # Contracts
//!
//! - Exactly the destination's elements change. Its gaps are never written.
//! - An [`Error`] is returned before anything is written, and no input panics.
//! - On a GPU a call is asynchronous, and can be captured in a CUDA graph, unless it copies
//!   pageable memory.
//! - Work never moves from the GPU to the host on its own.

#[doc(hidden)]
pub mod backend;
mod batch;
mod buffer;
mod call;
mod copy;
mod count;
pub mod cuda;
mod error;
mod explain;
pub mod functions;
#[cfg(feature = "ndarray")]
mod ndarray;
mod policy;
mod scratch;
mod sequence;
mod side;
mod stream;
mod view;

pub use batch::{
    AnyBytes, Descriptors, copy_buffers, copy_buffers_raw, copy_pages, copy_pages_raw,
};
pub use buffer::{Buffer, BufferMut, Place};
pub use copy::{
    CopyKernel, CopyPlan, Number, Route, Scaling, assign, convert, copy, copy_reshaped, copy_within,
};
pub use count::Count;
pub use error::Error;
pub use explain::{Explanation, Geometry, HostMethod, Step, explain};
pub use policy::Policy;
pub use restride_kernels::Dtype;
pub use restride_layout::{self as layout, Layout, LayoutError, Slice};
pub use scratch::{WithScratch, scratch_bytes};
pub use sequence::{
    InOut, Item, Scan, Unsigned, in_place, non_trivial_runs, run_length_decode, run_length_encode,
    scan, scan_by_key, select_flagged, select_if, select_masked, unique, unique_by_key,
};
pub use stream::{Host, Stream, Target, Tuned};
pub use view::{Untyped, View, ViewMut};

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;
