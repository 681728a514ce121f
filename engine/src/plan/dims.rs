//! Dimensions that are not those of a pair: an extent, and a stride for each of some operands.

use itertools::Itertools;

/// Drops the dimensions of extent 1, and merges each that continues the one before it.
pub fn merged<const N: usize>(
    dims: impl Iterator<Item = (usize, [isize; N])>,
) -> impl Iterator<Item = (usize, [isize; N])> {
    dims.filter(|&(extent, _)| extent != 1).coalesce(|inner, outer| {
        let reaches = inner.1.map(|stride| stride.checked_mul(inner.0 as isize));
        match reaches == outer.1.map(Some) {
            true => Ok((inner.0.saturating_mul(outer.0), inner.1)),
            false => Err((inner, outer)),
        }
    })
}
