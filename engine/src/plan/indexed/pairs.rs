//! The dimensions that count the pairs of an indexed copy.

use restride_layout::{Dimension, PerDim, ZipDim, merged};

/// Puts them in the order in which the side without an index lies in memory, if there is one.
pub fn follow_memory(dims: &mut PerDim<ZipDim<7>>) {
    if dims.len() > 1 {
        dims.sort_by_key(|dim| (dim.sides().src + dim.sides().dst).unsigned_abs().wrapping_sub(1));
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
