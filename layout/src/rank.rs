//! How many axes there may be, and lists with a value for each.

use smallvec::SmallVec;

/// The most axes that a layout can have.
pub const MAX_RANK: usize = 64;

/// One value for each axis, on the stack up to rank 8.
pub(crate) type PerAxis<T> = SmallVec<[T; 8]>;

/// One value for each dimension of a [`Space`](crate::Space): on the stack for layouts up to rank 8,
/// to which [`Pair::widen`](crate::Pair::widen) may add one.
pub type PerDim<T> = SmallVec<[T; 9]>;
