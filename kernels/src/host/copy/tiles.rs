//! The tiles of a pair, in the destination's order.

use std::ops::Range;

use restride_layout::{Dim, PerDim};

/// Those at the far edges are shorter than the rest.
#[derive(Clone)]
pub struct Tile {
    pub number: usize,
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

/// The first index of a tile, on each dimension.
#[inline]
pub fn starts(dims: &[Dim], extents: &[usize], number: usize) -> impl Iterator<Item = usize> {
    dims.iter().zip(extents).scan(number, |rest, (dim, &length)| {
        if length >= dim.extent {
            return Some(0);
        }
        let count = dim.extent.div_ceil(length);
        Some(std::mem::replace(rest, *rest / count) % count * length)
    })
}

/// Calls `visit` with each tile of `range`, and the one after it.
pub fn for_each(
    dims: &[Dim],
    extents: &[usize],
    range: Range<usize>,
    mut visit: impl FnMut(&Tile, Option<&Tile>),
) {
    let tile = |number: usize| {
        let mut tile = Tile { number, lengths: PerDim::from_slice(extents), offsets: (0, 0) };
        let starts = starts(dims, extents, number);
        for ((dim, length), start) in dims.iter().zip(&mut tile.lengths).zip(starts) {
            *length = (*length).min(dim.extent - start);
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
