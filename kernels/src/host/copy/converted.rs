//! Tiles whose numbers are converted.

use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;

use restride_layout::{Dim, PerDim};

use super::mover::Mover;
use super::{Copy, Readable, Shape, Site, dense, tiles};
use crate::conversion::{Conversion, Factors, PerFactor};
use crate::host::CACHE_LINE;
use crate::host::convert::Converter;

/// A conversion in one run.
#[derive(Clone, Copy)]
pub struct Converting<'a> {
    /// What becomes of each number.
    pub conversion: &'a Conversion,
    /// Where its factors lie, if any is a view, with the addresses of their origins.
    pub factors: Option<(&'a Factors, PerFactor<u64>)>,
}

impl Converting<'_> {
    fn strides(&self, k: usize) -> PerFactor<isize> {
        self.factors.map_or([0; 3], |(factors, _)| factors.strides[k])
    }

    /// The factors of the index that has these places on the pair's dimensions.
    fn factors_at(&self, places: impl Iterator<Item = usize>) -> PerFactor<*mut u8> {
        let Some((factors, origins)) = self.factors else { return [std::ptr::null_mut(); 3] };
        let origins = origins.map(|origin| with_exposed_provenance_mut::<u8>(origin as usize));
        places.zip(&factors.strides).fold(origins, |at, (place, strides)| {
            std::array::from_fn(|k| at[k].wrapping_offset(place as isize * strides[k]))
        })
    }
}

impl Copy<'_> {
    /// A tile may go through the mover's block. One that repeats its numbers has each converted
    /// into that once, and another that changes their order is first put in the destination's.
    #[inline(never)]
    pub(super) unsafe fn converted(
        &self,
        range: Range<usize>,
        converting: Converting<'_>,
        mover: &mut Mover,
    ) {
        let pair = self.pair;
        let (converter, cast) =
            (Converter::new(converting.conversion, self.simd), converting.conversion.cast);
        let [from, to] = [cast.from, cast.to].map(|format| format.dtype.size());
        let lanes = Dim { extent: pair.element() / to, src: from as isize, dst: to as isize };
        let lane = converting.factors.map_or([0; 3], |(factors, _)| factors.lane);
        let is_repeated = |k: usize| pair.dims()[k].src == 0 && converting.strides(k) == [0; 3];
        let repeats = self.tiling.extents.iter().enumerate().any(|(k, &n)| n > 1 && is_repeated(k));

        self.for_each(range, |site, tile, _| {
            let dims: PerDim<_> = tile.cut(pair.dims()).collect();
            let starts = tiles::starts(pair.dims(), &self.tiling.extents, tile.number);
            let [scale, offset, divisor] = converting.factors_at(starts);
            let convert = |src: *const u8, dst, dims: &[Dim], mover: &mut Mover| {
                let outer = dims.iter().enumerate().map(|(k, &dim)| (dim, converting.strides(k)));
                let zipped = [(lanes, lane)].into_iter().chain(outer).map(|(dim, factors)| {
                    (dim.extent, [factors[0], factors[1], factors[2], dim.src, dim.dst])
                });
                let work = mover.workspace.get_or_insert_default();
                // SAFETY: the box is the tile, or its image in the block.
                unsafe {
                    converter.run([scale, offset, divisor, src.cast_mut(), dst], zipped, work)
                };
            };
            if repeats {
                let once = |(k, &dim)| if is_repeated(k) { Dim { extent: 1, ..dim } } else { dim };
                let image = Image::of(pair.element(), dims.iter().enumerate().map(once), mover);
                convert(site.src, image.start, &image.into, mover);
                let readable = Readable::up_to(mover.block.as_ptr_range().end);
                mover.set(&Shape::new(pair.element(), image.out_to(&dims)), self.simd, readable);
                // SAFETY: the block holds the image, and the site the tile.
                unsafe { mover.run(Site::new(image.start, site.dst, readable)) };
            } else if self.tiling.permutes {
                let image = Image::of(pair.src_element(), dims.iter().copied(), mover);
                let shape = Shape::new(pair.src_element(), image.into.iter().copied());
                mover.set(&shape, self.simd, site.readable);
                // SAFETY: the same.
                unsafe { mover.run(site.staged_at(image.start)) };
                convert(image.start, site.dst, &image.out_to(&dims).collect::<PerDim<_>>(), mover);
            } else {
                convert(site.src, site.dst, &dims, mover);
            }
        });
    }
}

/// A box in the mover's block, dense in the destination's order.
struct Image {
    start: *mut u8,
    /// From the source into it.
    into: PerDim<Dim>,
}

impl Image {
    fn of(element: usize, dims: impl Iterator<Item = Dim>, mover: &mut Mover) -> Self {
        let into: PerDim<_> = dense(element, dims).collect();
        let bytes = into.iter().fold(element, |bytes, dim| bytes * dim.extent);
        mover.block.resize(mover.block.len().max(bytes + CACHE_LINE), 0);
        Self { start: mover.block.as_mut_ptr(), into }
    }

    /// From it to the destination of a tile, over which it is broadcast.
    fn out_to(&self, tile: &[Dim]) -> impl Iterator<Item = Dim> {
        let stride = |own: &Dim| if own.extent == 1 { 0 } else { own.dst };
        tile.iter().zip(&self.into).map(move |(dim, own)| Dim { src: stride(own), ..*dim })
    }
}
