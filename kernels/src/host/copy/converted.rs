//! Tiles whose numbers are converted.

use std::ptr::with_exposed_provenance_mut;

use restride_layout::{Dim, Dimension, Pair, PerDim, ZipDim};

use super::mover::Mover;
use super::readable::Readable;
use super::shape::{Shape, Site, dense};
use super::tiles;
use super::tiling::Tiling;
use crate::conversion::{Conversion, Factors, Format, PerFactor};
use crate::host::convert::{Converter, LONG_LINE, Line, Stores};
use crate::host::{CACHE_LINE, Simd};

/// A row of fewer numbers is converted mostly outside its loop's vectors.
const SHORT_ROW: usize = 32;

/// A conversion in one run.
#[derive(Clone, Copy)]
pub struct Converting<'a> {
    /// What becomes of each number.
    pub conversion: &'a Conversion,
    /// Where its factors lie, if any is a view, with the addresses of their origins.
    pub factors: Option<(&'a Factors, PerFactor<u64>)>,
}

impl Converting<'_> {
    fn is_steady(&self, k: usize) -> bool {
        self.factors.is_none_or(|(factors, _)| factors.is_steady(k))
    }

    /// The factors of the index that has these places on the pair's dimensions.
    fn factors_at(&self, places: impl Iterator<Item = usize>) -> PerFactor<*mut u8> {
        let Some((factors, origins)) = self.factors else { return [std::ptr::null_mut(); 3] };
        let origins = origins.map(|origin| with_exposed_provenance_mut::<u8>(origin as usize));
        places.zip(factors.space.dims()).fold(origins, |at, (place, dim)| {
            std::array::from_fn(|k| at[k].wrapping_offset(place as isize * dim.strides[k]))
        })
    }
}

/// Converts `count` adjacent numbers, by factors that are not views.
///
/// # Safety
///
/// They must be valid to read from `src` and to write from `dst`, with no byte on both sides.
#[inline(never)]
pub unsafe fn convert_dense(
    conversion: &Conversion,
    (src, dst): (*const u8, *mut u8),
    count: usize,
    simd: Simd,
) {
    let line = |start, format: Format| Line { start, pitch: format.dtype.size() as isize };
    let (src, dst) = (line(src.cast_mut(), conversion.cast.from), line(dst, conversion.cast.to));
    let none = Line { start: std::ptr::null_mut(), pitch: 0 };
    let converter = Converter::new(conversion, simd.min(Simd::best()));
    Mover::with(|mover| {
        let work = mover.workspace.get_or_insert_default();
        // SAFETY: the caller's promise carries over.
        unsafe { converter.run_line([none, none, none, src, dst], count, work) }
    });
}

/// What converts the tiles of one pair.
pub(super) struct Tiles<'a> {
    pair: &'a Pair,
    /// The lengths of a tile.
    extents: &'a [usize],
    converting: Converting<'a>,
    converter: Converter,
    simd: Simd,
    /// The numbers of an element, with the strides of their factors.
    lanes: ZipDim<5>,
    /// Whether the runs are too short to be converted where they lie.
    permutes: bool,
    stores: Stores,
}

impl<'a> Tiles<'a> {
    pub fn new(pair: &'a Pair, tiling: &'a Tiling, converting: Converting<'a>, simd: Simd) -> Self {
        let cast = converting.conversion.cast;
        let [from, to] = [cast.from, cast.to].map(|format| format.dtype.size());
        let [scale, offset, divisor] = converting.factors.map_or([0; 3], |(it, _)| it.lane);
        let strides = [scale, offset, divisor, from as isize, to as isize];
        let lanes = ZipDim { extent: pair.element() / to, strides };
        let permutes = tiling.permutes && pair.shared_run().0 < LONG_LINE * to;
        let converter = Converter::new(converting.conversion, simd);
        let stores = match tiling.streams && !tiling.stages {
            true => Stores::Streamed { size: to, simd },
            false => Stores::Cached,
        };
        let extents = &tiling.extents;
        Self { pair, extents, converting, converter, simd, lanes, permutes, stores }
    }

    /// A tile may go through the mover's block. One that repeats its numbers has each converted
    /// into that once, and another that changes their order is first put in the destination's.
    ///
    /// # Safety
    ///
    /// The site must hold the tile of this number, along `dims`.
    pub unsafe fn put(&self, site: Site, number: usize, dims: &[Dim], mover: &mut Mover) {
        let Self { pair, extents, converting, simd, .. } = *self;
        let factors = converting.factors_at(tiles::starts(pair.dims(), extents, number));
        let is_repeated = |k: usize| dims[k].src == 0 && converting.is_steady(k);
        // SAFETY: the block holds each image, and the site the tile.
        unsafe {
            if (0..dims.len()).any(|k| dims[k].extent > 1 && is_repeated(k)) {
                let once = |(k, &dim)| if is_repeated(k) { Dim { extent: 1, ..dim } } else { dim };
                let image = Image::of(pair.element(), dims.iter().enumerate().map(once), mover);
                self.convert(factors, (site.src, image.start), &image.into, mover);
                let readable = Readable::up_to(mover.block.as_ptr_range().end);
                mover.set(&Shape::new(pair.element(), image.out_to(dims)), simd, readable);
                mover.run(Site::new(image.start, site.dst, readable));
            } else if self.permutes {
                let image = Image::of(pair.src_element(), dims.iter().copied(), mover);
                let shape = Shape::new(pair.src_element(), image.into.iter().copied());
                mover.set(&shape, simd, site.readable);
                mover.run(site.staged_at(image.start));
                self.convert_image(factors, &image, (site.dst, dims), mover);
            } else {
                self.convert(factors, (site.src, site.dst), dims, mover);
            }
        }
    }

    /// Converts an image of the source's numbers to the destination of its tile. Short rows would
    /// each start a loop, so then the numbers are converted as one line, and moved afterwards.
    unsafe fn convert_image(
        &self,
        factors: PerFactor<*mut u8>,
        image: &Image,
        (dst, dims): (*mut u8, &[Dim]),
        mover: &mut Mover,
    ) {
        let (element, out): (_, PerDim<_>) = (self.pair.element(), image.out_to(dims).collect());
        let into: PerDim<_> = dense(element, out.iter().copied()).collect();
        let onwards = dims.iter().zip(&into).map(|(dim, own)| Dim { src: own.dst, ..*dim });
        let rows = Shape::new(element, onwards);
        // SAFETY: the caller's promise carries over, and the second block has room for the tile.
        unsafe {
            if rows.dims.is_empty() || rows.run >= SHORT_ROW * self.lanes.sides().dst as usize {
                return self.convert(factors, (image.start, dst), &out, mover);
            }
            let bytes = dims.iter().fold(element, |bytes, dim| bytes * dim.extent);
            mover.converted.resize(mover.converted.len().max(bytes), 0);
            let block = mover.converted.as_mut_ptr();
            self.convert(factors, (image.start, block), &into, mover);
            rows.copy_runs(block, dst, self.simd);
        }
    }

    /// Converts a box that has the pair's dimensions, and is valid at both ends.
    unsafe fn convert(
        &self,
        [scale, offset, divisor]: PerFactor<*mut u8>,
        (src, dst): (*const u8, *mut u8),
        dims: &[Dim],
        mover: &mut Mover,
    ) {
        let factors = self.converting.factors.map(|(factors, _)| factors);
        let outer = dims.iter().enumerate().map(|(k, &dim)| Factors::beside(factors, k, dim));
        let zipped = [self.lanes].into_iter().chain(outer);
        let origins = [scale, offset, divisor, src.cast_mut(), dst];
        let work = mover.workspace.get_or_insert_default();
        // SAFETY: the caller's promise carries over.
        unsafe { self.converter.run(origins, zipped, self.stores, work) };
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
