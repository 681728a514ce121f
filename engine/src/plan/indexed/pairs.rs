//! The dimensions that count the pairs of an indexed copy.

use restride_kernels::gpu::Indices;
use restride_layout::{Dimension, PerDim, ZipDim, merged};

use crate::plan::copy::rows::RowCopy;

/// Puts them in the order in which the side without an index lies in memory, if there is one. Those along
/// which it repeats come last, unless its rows `are_runs`: each is then reused while a cache holds it.
pub fn follow_memory(dims: &mut PerDim<ZipDim<7>>, are_runs: bool) {
    if dims.len() > 1 {
        let stride = |dim: &ZipDim<7>| (dim.sides().src + dim.sides().dst).unsigned_abs();
        dims.sort_by_key(|dim| stride(dim).wrapping_sub(usize::from(!are_runs)));
        *dims = merged(dims.iter().copied());
    }
}

/// Sets one operand's strides, so that the pairs lie in their order at a pitch of `pitch` bytes.
pub fn lay_densely(dims: &mut [ZipDim<7>], mut pitch: isize, operand: usize) {
    for dim in dims {
        dim.strides[operand] = pitch;
        pitch = pitch.wrapping_mul(dim.extent as isize);
    }
}

pub fn all_indices<'a>(copies: &'a mut [RowCopy<'_>]) -> impl Iterator<Item = &'a mut Indices> {
    copies.iter_mut().filter_map(|(_, rows)| Some(&mut rows.as_mut()?.indices))
}
