//! Buffers, views of them, and the leases under which a call uses those.

pub mod bound;
pub mod buffer;
mod cudarc;
pub mod footprint;
pub mod in_out;
pub mod lease;
#[cfg(feature = "ndarray")]
mod ndarray;
pub mod scratch;
pub mod view;
