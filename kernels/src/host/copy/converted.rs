//! Tiles whose numbers are converted.

use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;

use restride_layout::{Dim, PerDim};

use super::mover::Mover;
use super::{Copy, Shape, Tiling, dense, tiles};
use crate::conversion::{Conversion, Factors, PerFactor};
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
    /// A tile that changes its order is first put in the destination's, in the mover's block.
    #[inline(never)]
    pub(super) unsafe fn converted(
        &self,
        range: Range<usize>,
        converting: Converting<'_>,
        mover: &mut Mover,
    ) {
        let (pair, element) = (self.pair, self.pair.src_element());
        let (converter, cast) =
            (Converter::new(converting.conversion, self.simd), converting.conversion.cast);
        let [from, to] = [cast.from, cast.to].map(|format| format.dtype.size());
        let lanes = Dim { extent: pair.element() / to, src: from as isize, dst: to as isize };
        let lane = converting.factors.map_or([0; 3], |(factors, _)| factors.lane);
        mover.block.resize(Tiling::MAX_CONVERTED, 0);
        let block = mover.block.as_mut_ptr();

        self.for_each(range, |mut site, tile, _| {
            let mut dims: PerDim<_> = tile.cut(pair.dims()).collect();
            if self.tiling.permutes {
                assert!(element * tile.lengths.iter().product::<usize>() <= Tiling::MAX_CONVERTED);
                let into: PerDim<_> = dense(element, dims.iter().copied()).collect();
                mover.set(&Shape::new(element, into.iter().copied()), self.simd, site.readable);
                // SAFETY: the site holds the tile, and so does the block.
                unsafe { mover.run(site.staged_at(block)) };
                dims.iter_mut().zip(into).for_each(|(dim, staged)| dim.src = staged.dst);
                site.src = block;
            }
            let starts = tiles::starts(pair.dims(), &self.tiling.extents, tile.number);
            let [scale, offset, divisor] = converting.factors_at(starts);
            let outer = dims.iter().enumerate().map(|(k, &dim)| (dim, converting.strides(k)));
            let zipped =
                [(lanes, lane)].into_iter().chain(outer).map(|(dim, [scale, offset, divisor])| {
                    (dim.extent, [scale, offset, divisor, dim.src, dim.dst])
                });
            let work = mover.workspace.get_or_insert_default();
            // SAFETY: the box is the tile.
            unsafe {
                converter.run([scale, offset, divisor, site.src.cast_mut(), site.dst], zipped, work)
            };
        });
    }
}
