//! Copies tensors between any two strided layouts at the speed of memcpy, on NVIDIA GPUs and CPUs.
//!
//! A [`Layout`] says where a tensor's elements lie, a [`View`] or [`ViewMut`] binds one to a
//! buffer, and [`copy`] moves every element of one view to the same index of another. It runs on a
//! [`Stream`]: cudarc's for device memory, or [`Host`] for slices.
//!
//! ```
//! use restride::{Host, View, ViewMut};
//!
//! let input = [1, 2, 3, 4, 5, 6];
//! let mut output = [0; 6];
//! let src = View::from_shape(&input, [2, 3])?.permute([1, 0])?;
//! let dst = ViewMut::from_shape(&mut output, [3, 2])?;
//! restride::copy(src, dst, &Host::new())?;
//! assert_eq!(output, [1, 4, 2, 5, 3, 6]);
//! # Ok::<(), restride::Error>(())
//! ```
//!
//! The same views and streams serve the other operations:
//!
//! | Family | Functions |
//! |---|---|
//! | Copy | [`convert`], [`convert_with`], [`copy_reshaped`], [`rearrange`], [`copy_within`], [`assign`] |
//! | Lists of copies | [`copy_many`], [`concat`](fn@concat), [`split`], [`fill`], [`pad`], [`roll`] |
//! | Copies under indices | [`copy_indexed`], [`convert_indexed`], [`copy_indexed_within`] |
//! | Quantisation and 4-bit numbers | [`quantize`], [`quantize_many`], [`dequantize`], [`abs_max`], [`convert_packed`], [`rearrange_packed`] |
//! | Routing and ragged batches | [`group_by`], [`gather_sum`], [`to_padded`], [`from_padded`] |
//! | Between ranks | [`Reshard`] |
//! | Batched copy | [`copy_buffers`] |
//! | Select | [`unique`], [`unique_by_key`], [`select_if`], [`select_flagged`], [`select_masked`], [`nonzero`] |
//! | Scan and reduce | [`scan`], [`scan_by_key`], [`scan_along`], [`scan_by_key_along`], [`reduce_by_key`] |
//! | Run-length coding | [`run_length_encode`], [`non_trivial_runs`], [`run_length_decode`] |
//!
//! [`explain`] says how any of them would run, [`Plans`] keeps that, and [`untyped`] has them for
//! types that are known only at run time.
//!
//! # Contracts
//!
//! - Exactly the destination's elements change. Its gaps are never written.
//! - An [`Error`] is returned before anything is written, and no input panics.
//! - On a GPU a call is asynchronous, and can be captured in a CUDA graph, unless it copies
//!   pageable memory.
//! - Work never moves from the GPU to the host on its own.

// The floors, from the top. Each imports only from those after it.
mod api;

mod ops;

mod exec;

mod plan;

mod memory;

mod device;

mod base;

pub use api::batch::{Descriptors, copy_buffers};
pub use api::copy::{assign, convert, convert_with, copy, copy_reshaped, copy_within, rearrange};
pub use api::copy_plan::CopyPlan;
pub use api::count::Count;
pub use api::indexed::{convert_indexed, copy_indexed, copy_indexed_within};
pub use api::items::{AnyBytes, Item, Number, Unsigned};
pub use api::lists::{Padding, concat, copy_many, fill, pad, roll, split};
pub use api::packed::{convert_packed, rearrange_packed};
pub use api::plans::{Planned, Plans, explain, scratch_bytes};
pub use api::quantize::{abs_max, dequantize, quantize, quantize_many, scales_shape};
pub use api::raw::copy_buffers_raw;
pub use api::reshard::Reshard;
pub use api::routing::{Groups, from_padded, gather_sum, group_by, to_padded};
pub use api::runs::{non_trivial_runs, run_length_decode, run_length_encode};
pub use api::scan::{
    Scan, reduce_by_key, scan, scan_along, scan_by_key, scan_by_key_along, widened,
};
pub use api::select::{nonzero, select_flagged, select_if, select_masked, unique, unique_by_key};
pub use api::{cuda, functions, untyped};
pub use base::error::Error;
pub use base::names::{CopyKernel, Route};
pub use base::place::Place;
pub use base::policy::Policy;
pub use base::scaling::Scaling;
pub use base::target::Target;
pub use exec::explain::{Explanation, Geometry, HostMethod, Step};
pub use exec::stream::{Host, Stream, Tuned, WithScratch};
pub use float8::{F8E4M3, F8E5M2};
pub use memory::buffer::{Buffer, BufferMut};
pub use memory::codes::{Codes, CodesMut};
pub use memory::counter::Counter;
pub use memory::in_out::{InOut, in_place};
pub use memory::view::{Untyped, View, ViewMut};
pub use ops::blocks::DequantizeOptions;
pub use ops::indexed::Indexing;
pub use ops::options::{ConvertOptions, Factor};
pub use ops::quantize::{QuantizeOptions, Quantized};
pub use ops::ragged::PadSide;
pub use ops::routing::{Skipping, grouped_rows};
pub use ops::scan::Along;
pub use plan::blocks::WHOLE_AXIS;
pub use restride_kernels::blocks::ScaleRounding;
pub use restride_kernels::{Dtype, F8E8M0, Nibble};
pub use restride_layout::{Layout, LayoutError, Pattern, Slice};

/// Layouts and their algebra: regions, iteration spaces, and the boxes of a resharding.
pub mod layout {
    pub use restride_layout::{
        Boundary, Claim, Clash, Cut, Dim, Exchange, Layout, LayoutError, MAX_RANK, Overlap, Pair,
        Pass, Pattern, PerDim, Placement, Region, Remap, Slice, Space, Transfer, Zip, ZipDim,
    };
}

/// What lets the tests' emulator be a device. It may change in any release.
#[cfg(feature = "custom-device")]
#[doc(hidden)]
pub mod backend {
    pub use crate::base::target::Gpu;
    pub use crate::device::interface::{Device, Neighbours, fault};
    pub use crate::device::wire::{Message, Wire};
    pub use crate::exec::stream::Backend;
}

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;

#[cfg(all(doctest, feature = "nccl"))]
#[doc = include_str!("../../docs/guide.md")]
struct Guide;
