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
//! # Contracts
//!
//! - Exactly the destination's elements change. Its gaps are never written.
//! - An [`Error`] is returned before anything is written, and no input panics.
//! - On a GPU a call is asynchronous, and can be captured in a CUDA graph.
//! - Work never moves from the GPU to the host on its own.

#[doc(hidden)]
pub mod backend;
mod buffer;
mod copy;
pub mod cuda;
mod error;
mod policy;
mod stream;
mod view;

pub use buffer::{Buffer, BufferMut, Place};
pub use copy::{CopyKernel, CopyPlan, Geometry, copy};
pub use error::Error;
pub use policy::Policy;
pub use restride_layout::{self as layout, Layout, LayoutError, Slice};
pub use stream::{Host, Stream, Target, Tuned};
pub use view::{Untyped, View, ViewMut};

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;
