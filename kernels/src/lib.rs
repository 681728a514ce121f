//! The code that moves restride's data: CUDA sources with their parameters, and host kernels.
//!
//! This crate is an implementation detail of `restride`, and has no stable interface. It knows
//! nothing of the driver and makes no choices: a planner describes the work, and gets a [`Launch`].

pub mod blocks;
mod conversion;
mod dtype;
pub mod gpu;
mod hardware;
pub mod host;
mod instance;
mod kernel;
mod launch;
mod names;
mod operand;
pub mod routing;
mod scratch;
mod twin;
mod twins;
mod wide;

pub use conversion::{
    Cast, Conversion, FACTORS, FactorKind, Factors, Format, PerFactor, Precision,
};
pub use dtype::{Dtype, F8E8M0, Nibble};
pub use hardware::{BANK, LINE, MAX_SHARED, SECTOR, VECTOR, WARP, alignment};
pub use kernel::{
    BlockLines, Copying, Duplicates, HEADERS, Kernel, Lanes, Mover, Scaler, Sets, Shares, Table,
    Teams, TileResult, Varies, WinnersPass, Word,
};
pub use launch::{Launch, Params};
pub use operand::{Addresses, Binding, Column, Operand, ReadSlot, Slot, WriteSlot};
pub use scratch::Scratch;
pub use wide::Wide;
