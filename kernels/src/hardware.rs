//! The sizes of a GPU that kernels are built around.

/// The widest access that a thread can make, in bytes.
pub const VECTOR: usize = 16;
/// The unit in which a GPU's L2 cache is written, in bytes.
pub const SECTOR: usize = 32;
/// A line of a GPU's caches, and a row of its shared memory's banks, in bytes.
pub const LINE: usize = 128;
/// Shared memory serves one word of this many bytes from each of its banks in a cycle.
pub const BANK: usize = 4;
/// The threads that run in lockstep.
pub const WARP: usize = 32;
/// The shared memory that a block may have on every GPU, in bytes.
pub const MAX_SHARED: usize = 64 << 10;

/// The largest power of two, up to `limit`, that divides every number that was or-ed into `bits`.
#[inline]
pub fn alignment(bits: isize, limit: usize) -> usize {
    1 << (bits | limit as isize).trailing_zeros()
}

/// The farthest that `origin`, moved by any multiples of the numbers or-ed into `steps`, can lie
/// past a multiple of `unit`.
pub(crate) fn worst_misalignment(origin: isize, steps: isize, unit: usize) -> usize {
    let period = alignment(steps, unit);
    unit - period + (origin as usize & (period - 1))
}
