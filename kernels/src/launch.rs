//! A kernel launch, as a part of a plan.

use std::ops::Range;

use smallvec::SmallVec;

use crate::kernel::Kernel;
use crate::operand::Operand;
use crate::twin::Twin;

/// A kernel, its grid and its arguments.
#[derive(Clone, Debug, PartialEq)]
pub struct Launch {
    /// What to run.
    pub kernel: Kernel,
    /// The length of the one-dimensional grid.
    pub blocks: usize,
    /// The threads of a block.
    pub threads: usize,
    /// The shared memory of a block, in bytes.
    pub shared_bytes: usize,
    /// The fields of the kernel's `Operands`, in order, or the words of [its table](Kernel::has_table).
    pub operands: SmallVec<[Operand; 8]>,
    /// Where the plan's [`Params`] have the kernel's.
    pub(crate) params: Range<usize>,
}

/// The parameters of a plan's launches, end to end. They lie apart from the launches because they
/// are too large to move cheaply. Two launches on layouts up to rank 8 need no allocation.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Params(SmallVec<[u64; 288]>);

impl Params {
    /// The bytes of a kernel's `Params`, which are aligned to 8.
    #[inline]
    pub fn of(&self, launch: &Launch) -> &[u8] {
        bytemuck::cast_slice(&self.0[launch.params.clone()])
    }

    /// Adds those that `launch` has in `other`.
    pub(crate) fn push_from(&mut self, other: &Self, launch: &Launch) -> Range<usize> {
        self.0.extend_from_slice(&other.0[launch.params.clone()]);
        self.0.len() - launch.params.len()..self.0.len()
    }

    #[inline]
    pub(crate) fn push<T: Twin>(&mut self, params: &T) -> Range<usize> {
        const { assert!(T::BYTES == size_of::<T>() && align_of::<T>() == 8, "name the padding") };
        // SAFETY: it is whole, aligned words without padding.
        let words =
            unsafe { std::slice::from_raw_parts((&raw const *params).cast(), T::BYTES / 8) };
        self.0.extend_from_slice(words);
        self.0.len() - words.len()..self.0.len()
    }
}
