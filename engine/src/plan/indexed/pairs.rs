//! The dimensions that count the pairs of an indexed copy.

use restride_kernels::gpu::PairDim;
use restride_layout::PerDim;

use crate::plan::dims::merged;

/// As few as count the pairs in the same order.
pub fn fewest(dims: impl Iterator<Item = PairDim>) -> PerDim<PairDim> {
    let flat = dims.map(|PairDim { extent, entries: [a, b], rows: [c, d], factors: [e, f, g] }| {
        (extent, [a, b, c, d, e, f, g])
    });
    let dim = |(extent, [a, b, c, d, e, f, g]): (_, [_; 7])| PairDim {
        extent,
        entries: [a, b],
        rows: [c, d],
        factors: [e, f, g],
    };
    let mut dims: PerDim<_> = merged(flat).map(dim).collect();
    if dims.iter().any(|dim| dim.extent == 0) {
        dims = PerDim::from_elem(PairDim::default(), 1);
    }
    dims
}

/// Puts them in the order in which the side without an index lies in memory, if there is one.
pub fn follow_memory(dims: &mut PerDim<PairDim>) {
    if dims.len() > 1 {
        dims.sort_by_key(|dim| (dim.rows[0] + dim.rows[1]).unsigned_abs().wrapping_sub(1));
        *dims = fewest(dims.iter().copied());
    }
}

/// Sets the stride that `of` picks, so that the pairs lie in their order at a pitch of so many bytes.
pub fn lay_densely(dims: &mut [PairDim], mut pitch: isize, of: fn(&mut PairDim) -> &mut isize) {
    for dim in dims {
        *of(dim) = pitch;
        pitch = pitch.wrapping_mul(dim.extent as isize);
    }
}
