//! The tiles of a pair, and their order.

use std::ops::Range;

use restride_layout::{Dim, PerDim};

/// Those at the far edges are shorter than the rest.
#[derive(Clone)]
pub struct Tile {
    pub turn: usize,
    /// Its place in the destination's order.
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

/// The order in which a pair's tiles take their turns: along the leading dimension, and then along
/// the others. With 2 tiles on the first and 3 on the leading one, that is numbers 0 2 4 1 3 5.
pub struct Course<'a> {
    dims: &'a [Dim],
    extents: &'a [usize],
    /// The tiles of the dimensions before the leading one.
    inner: usize,
    /// The turns from a tile to the one with the next number.
    pub stride: usize,
}

impl<'a> Course<'a> {
    #[inline]
    pub fn new(dims: &'a [Dim], extents: &'a [usize], lead: usize) -> Self {
        let inner = count(&dims[..lead], extents);
        let stride = if inner > 1 { dims[lead].extent.div_ceil(extents[lead]) } else { 1 };
        Self { dims, extents, inner, stride }
    }

    #[inline]
    pub fn tile(&self, turn: usize) -> Tile {
        let Self { dims, extents, inner, stride } = *self;
        let number = if stride == 1 {
            turn
        } else {
            let (line, place) = (turn / stride, turn % stride);
            line % inner + inner * (place + stride * (line / inner))
        };
        let lengths = PerDim::from_slice(extents);
        let mut tile = Tile { turn, number, lengths, offsets: (0, 0) };
        let starts = starts(dims, extents, number);
        for ((dim, length), start) in dims.iter().zip(&mut tile.lengths).zip(starts) {
            *length = (*length).min(dim.extent - start);
            tile.offsets.0 += start as isize * dim.src;
            tile.offsets.1 += start as isize * dim.dst;
        }
        tile
    }

    /// Calls `visit` with the tile of each of these turns, and the one after it.
    pub fn for_each(&self, turns: Range<usize>, mut visit: impl FnMut(&Tile, Option<&Tile>)) {
        let mut tiles = turns.map(|turn| self.tile(turn));
        let mut current = tiles.next();
        while let Some(this) = current {
            current = tiles.next();
            visit(&this, current.as_ref());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiles_follow_the_leading_dimension_and_then_the_others() {
        let dims = [2, 3, 2].map(|extent| Dim { extent, src: 0, dst: 0 });
        let course = Course::new(&dims, &[1; 3], 1);
        let numbers: Vec<_> = (0..12).map(|turn| course.tile(turn).number).collect();
        assert_eq!(numbers, [0, 2, 4, 1, 3, 5, 6, 8, 10, 7, 9, 11]);
    }
}
