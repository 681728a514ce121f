//! The tiles of a pair, in the destination's order.

use std::ops::Range;

use restride_layout::{Dim, PerDim};

/// Those at the far edges are shorter than the rest.
#[derive(Clone)]
pub struct Tile {
    pub lengths: PerDim<usize>,
    pub offsets: (isize, isize),
}

impl Tile {
    /// `dims`, with this tile's lengths.
    pub fn cut(&self, dims: &[Dim]) -> impl Iterator<Item = Dim> {
        dims.iter().zip(&self.lengths).map(|(&dim, &extent)| Dim { extent, ..dim })
    }
}

pub fn count(dims: &[Dim], extents: &[usize]) -> usize {
    dims.iter()
        .zip(extents)
        .map(|(dim, &length)| if length < dim.extent { dim.extent.div_ceil(length) } else { 1 })
        .product()
}

/// Calls `visit` with each tile of `range`, and the one after it.
pub fn for_each(
    dims: &[Dim],
    extents: &[usize],
    range: Range<usize>,
    mut visit: impl FnMut(&Tile, Option<&Tile>),
) {
    let tile = |mut number: usize| {
        let mut tile = Tile { lengths: PerDim::from_slice(extents), offsets: (0, 0) };
        for (dim, length) in
            dims.iter().zip(&mut tile.lengths).filter(|(dim, length)| **length < dim.extent)
        {
            let count = dim.extent.div_ceil(*length);
            let start = number % count * *length;
            (*length, number) = ((*length).min(dim.extent - start), number / count);
            tile.offsets.0 += start as isize * dim.src;
            tile.offsets.1 += start as isize * dim.dst;
        }
        tile
    };
    let mut tiles = range.map(tile);
    let mut current = tiles.next();
    while let Some(this) = current {
        current = tiles.next();
        visit(&this, current.as_ref());
    }
}
