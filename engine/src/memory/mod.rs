//! Buffers, views of them, and the leases under which a call uses those.

pub mod bound;
pub mod buffer;
pub mod codes;
pub mod counter;
mod cudarc;
pub mod footprint;
pub mod in_out;
pub mod lease;
pub mod ledger;
pub mod lists;
#[cfg(feature = "ndarray")]
mod ndarray;
pub mod scratch;
pub mod view;
