//! Where a scan or a reduction runs.

use crate::host::marks::Marking;
use crate::host::simd::Simd;
use crate::host::threads::Threads;
use crate::operand::Addresses;

/// What a kernel needs besides its work and its operator.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    /// Where the work's columns are.
    pub at: &'a Addresses<'a>,
    /// The twin of its equality, if it has keys.
    pub equality: Option<&'a dyn Marking>,
    /// The threads that it may use.
    pub threads: Threads,
    /// The instructions that it may use.
    pub simd: Simd,
}
