//! The code that moves restride's data: CUDA sources with their parameters, and host kernels.
//!
//! This crate is an implementation detail of `restride`, and has no stable interface. It knows
//! nothing of the driver and makes no choices: a planner describes the work, and gets a [`Launch`].

pub mod copy;
pub mod host;
mod kernel;
mod params;

pub use kernel::{HEADERS, Kernel};
pub use params::Params;

/// The widest access that a thread can make, in bytes.
pub const VECTOR: usize = 16;
/// The unit in which a GPU's L2 cache is written, in bytes.
pub const SECTOR: usize = 32;
/// The threads that run in lockstep.
pub const WARP: usize = 32;
/// The shared memory that a block may have on every GPU, in bytes.
pub const MAX_SHARED: usize = 64 << 10;

/// The addresses that a launch works on. Each kernel says which is which.
pub type Buffers = [u64; 8];

/// A kernel and its grid. Its [`Params`] are kept apart, because they are slow to move.
#[derive(Clone, Debug)]
pub struct Launch {
    /// What to run.
    pub kernel: Kernel,
    /// The length of the one-dimensional grid.
    pub blocks: usize,
    /// The threads of a block.
    pub threads: usize,
    /// The shared memory of a block, in bytes.
    pub shared_bytes: usize,
}

/// The largest power of two, up to `limit`, that divides every number that was or-ed into `bits`.
#[inline]
pub fn alignment(bits: isize, limit: usize) -> usize {
    1 << (bits | limit as isize).trailing_zeros()
}

/// The farthest that `origin`, moved by any multiples of the numbers or-ed into `steps`, can lie
/// past a multiple of `unit`.
fn worst_skew(origin: isize, steps: isize, unit: usize) -> usize {
    let period = alignment(steps, unit);
    unit - period + (origin as usize & (period - 1))
}
