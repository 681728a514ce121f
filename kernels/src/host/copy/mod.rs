//! Copies a normalised pair, a tile at a time.
//!
//! A [`Mover`] puts a tile in the destination's order. It writes the destination itself, or else a
//! staging block in the cache, from which whole lines are streamed out or numbers converted.

mod block;
mod converted;
mod fetch;
mod fill;
mod gather;
mod lines;
mod matrix;
mod mover;
mod readable;
mod rows;
mod runs;
pub(super) mod shape;
mod shuffle;
mod small;
mod stepped;
mod tiles;
mod tiling;

use std::ops::Range;

use restride_layout::{Dim, Pair, PerDim};

use self::converted::Tiles;
pub use self::converted::{Converting, convert_dense};
use self::fetch::Source;
use self::fill::Fill;
pub use self::gather::RunGather;
use self::lines::{Fence, Lines};
use self::mover::Mover;
use self::readable::Readable;
pub use self::rows::{RowOrder, copy_rows};
use self::runs::Runs;
pub use self::shape::Shape;
use self::shape::Site;
pub use self::tiling::Tiling;
use super::threads::part;
use super::{CACHE_LINE, Simd, Threads};

/// Copies a pair that is not empty.
///
/// # Safety
///
/// The pair's bytes, counted from `src` and `dst`, must be valid to read and to write, and no byte
/// may be on both sides. So must the source's gaps be to read, with `reads_gaps`. A conversion
/// must be between the pair's elements, or equal parts of them, and its factors valid to read.
pub unsafe fn copy(
    pair: &Pair,
    conversion: Option<Converting<'_>>,
    tiling: &Tiling,
    threads: Threads,
    ends: (*const u8, *mut u8),
    reads_gaps: bool,
) {
    let copy = Copy::new(pair, tiling, ends, reads_gaps);
    // SAFETY: the caller's promise carries over, and tiles share no byte of the destination.
    let run = |portion| unsafe { copy.portion(portion, conversion) };
    match threads.count(pair.bytes()) {
        1 => run(Portion { first: 0, count: 1, of: 1 }),
        threads => {
            // More portions than threads even out their speeds.
            let of = tiles::count(pair.dims(), &tiling.extents).min(8 * threads);
            Threads::for_each(of, &|first| run(Portion { first, count: 1, of }));
        }
    }
}

/// Some of this many nearly equal parts of a pair's tiles, in their order. It may be empty.
#[derive(Clone, Copy)]
pub(super) struct Portion {
    pub first: usize,
    pub count: usize,
    pub of: usize,
}

impl Portion {
    #[inline]
    fn tiles(self, pair: &Pair, tiling: &Tiling) -> Range<usize> {
        let tiles = tiles::count(pair.dims(), &tiling.extents);
        if self.count == self.of {
            return 0..tiles;
        }
        let [first, last] = [0, self.count - 1].map(|k| part(tiles, self.first + k, self.of));
        first.start..last.end
    }
}

/// A portion of a [`copy`], under its conditions, on this thread.
pub(super) unsafe fn copy_portion(
    pair: &Pair,
    conversion: Option<Converting<'_>>,
    tiling: &Tiling,
    portion: Portion,
    ends: (*const u8, *mut u8),
    reads_gaps: bool,
) {
    // SAFETY: the caller's promise carries over.
    unsafe { Copy::new(pair, tiling, ends, reads_gaps).portion(portion, conversion) }
}

/// Gives each byte of a portion of the pair's destination that of `pattern` for its address.
///
/// # Safety
///
/// Those bytes, counted from `dst`, must be valid to write.
pub(super) unsafe fn fill_portion(
    pair: &Pair,
    pattern: [u8; 8],
    tiling: &Tiling,
    portion: Portion,
    dst: *mut u8,
) {
    let (dst, simd) = (dst.wrapping_offset(pair.dst_offset()), tiling.simd.min(Simd::best()));
    // SAFETY: each tile is a part of the destination.
    unsafe {
        tiling.course(pair).for_each(portion.tiles(pair, tiling), |tile, _| {
            let shape = &Shape::new(pair.element(), tile.cut(pair.dims()));
            let dst = dst.wrapping_offset(tile.offsets.1);
            simd.run(Fill { shape, dst, pattern, streams: tiling.streams });
        });
        if tiling.streams {
            simd.run(Fence);
        }
    }
}

/// Each method copies a range of tiles, under the conditions of [`copy`].
struct Copy<'a> {
    pair: &'a Pair,
    tiling: &'a Tiling,
    simd: Simd,
    site: Site,
}

impl<'a> Copy<'a> {
    #[inline]
    fn new(
        pair: &'a Pair,
        tiling: &'a Tiling,
        (src, dst): (*const u8, *mut u8),
        reads_gaps: bool,
    ) -> Self {
        let (src, dst) =
            (src.wrapping_offset(pair.src_offset()), dst.wrapping_offset(pair.dst_offset()));
        let readable = if reads_gaps || !tiling.permutes {
            Readable::up_to(src.wrapping_offset(pair.src_span().end - pair.src_offset()))
        } else {
            Readable::elements(src, pair.src_element(), pair.dims())
        };
        let site = Site::new(src, dst, readable);
        Self { pair, tiling, simd: tiling.simd.min(Simd::best()), site }
    }

    unsafe fn portion(&self, portion: Portion, conversion: Option<Converting<'_>>) {
        let range = portion.tiles(self.pair, self.tiling);
        // SAFETY: the caller's promise carries over.
        unsafe {
            if conversion.is_none() && !self.tiling.permutes {
                self.by_runs(range);
            } else {
                Mover::with(|mover| match conversion {
                    Some(conversion) => self.converted(range.clone(), conversion, mover),
                    None => self.by_tiles(range.clone(), |site, _, dims| {
                        let shape = Shape::new(self.pair.element(), dims.iter().copied());
                        mover.set(&shape, self.simd, site.readable);
                        mover.run(site);
                    }),
                });
            }
            if self.tiling.streams {
                self.simd.run(Fence);
            }
        }
    }

    #[inline(never)]
    unsafe fn converted(&self, range: Range<usize>, conversion: Converting<'_>, mover: &mut Mover) {
        let tiles = Tiles::new(self.pair, self.tiling, conversion, self.simd);
        // SAFETY: each site holds its tile.
        unsafe { self.by_tiles(range, |site, number, dims| tiles.put(site, number, dims, mover)) }
    }

    /// `put` is given each tile's site, its number and its dimensions, which lead to the destination
    /// or to a staging block.
    #[inline(always)]
    unsafe fn by_tiles(&self, range: Range<usize>, mut put: impl FnMut(Site, usize, &[Dim])) {
        if self.tiling.stages {
            // SAFETY: the caller's promise carries over.
            return unsafe { self.staged(range, &mut put) };
        }
        self.for_each(range, |site, tile, _| {
            put(site, tile.number, &tile.cut(self.pair.dims()).collect::<PerDim<_>>())
        });
    }

    fn for_each(
        &self,
        range: Range<usize>,
        mut visit: impl FnMut(Site, &tiles::Tile, Option<&tiles::Tile>),
    ) {
        self.tiling.course(self.pair).for_each(range, |tile, next| {
            let ahead = next
                .filter(|_| self.tiling.prefetches)
                .map_or(0, |next| next.offsets.0 - tile.offsets.0);
            visit(Site { ahead, ..self.site.moved(tile.offsets) }, tile, next);
        });
    }

    fn to_fetch(&self, next: Option<&tiles::Tile>) -> Option<Source> {
        let tile = next.filter(|_| self.tiling.prefetches)?;
        let src = self.site.moved(tile.offsets).src;
        Some(Source::of(src, self.pair.src_element(), tile.cut(self.pair.dims())))
    }

    unsafe fn by_runs(&self, range: Range<usize>) {
        let Self { pair, tiling, simd, .. } = *self;
        // SAFETY: each site holds its tile.
        unsafe {
            self.for_each(range, |site, tile, next| {
                let shape = &Shape::new(pair.element(), tile.cut(pair.dims()));
                if tiling.streams {
                    simd.run(Lines::whole(site, shape, self.to_fetch(next)));
                } else {
                    simd.run(Runs(shape, site));
                }
            });
        }
    }

    /// A row that ends inside a line leaves that part among the tails, until the tile that continues
    /// the row has its turn.
    #[inline(never)]
    unsafe fn staged(&self, range: Range<usize>, put: &mut dyn FnMut(Site, usize, &[Dim])) {
        let dims = self.pair.dims();
        let extents = &self.tiling.extents;
        let element = self.pair.element();
        let row_dims = Tiling::row_dims(self.pair, extents);
        let (mut into, mut out, mut bytes) = (PerDim::new(), PerDim::new(), element);
        for (k, (dim, length)) in dims.iter().zip(extents).enumerate() {
            bytes =
                if k == row_dims { bytes.next_multiple_of(CACHE_LINE) + CACHE_LINE } else { bytes };
            into.push(Dim { dst: bytes as isize, ..*dim });
            out.push(Dim { src: bytes as isize, ..*dim });
            bytes *= length;
        }
        let mut block = vec![0_u8; bytes + 2 * CACHE_LINE];
        let staging =
            block.as_mut_ptr().wrapping_add(2 * CACHE_LINE - block.as_ptr().addr() % CACHE_LINE);

        let (course, end) = (self.tiling.course(self.pair), range.end);
        let tail_bytes = CACHE_LINE * extents[row_dims..].iter().product::<usize>();
        let mut tails = Vec::<u8>::with_capacity(course.stride * tail_bytes);
        let mut all_held = vec![0; course.stride];

        // SAFETY: each site holds its tile, and the block has a line of room before each row.
        unsafe {
            self.for_each(range, |site, tile, next| {
                put(site.staged_at(staging), tile.number, &tile.cut(&into).collect::<PerDim<_>>());
                let (row, rows) = tile.lengths.split_at(row_dims);
                let bytes = element * row.iter().product::<usize>();
                let continues = |later: &tiles::Tile| {
                    later.offsets.1 == tile.offsets.1 + bytes as isize
                        && later.lengths[row_dims..] == *rows
                };
                let (later, place) = (tile.turn + course.stride, tile.turn % course.stride);
                let holds = later < end && continues(&course.tile(later));
                let (held, tails) = (all_held[place], tails.as_mut_ptr().add(place * tail_bytes));
                let dims: PerDim<_> =
                    tile.cut(&out).skip(row_dims).filter(|dim| dim.extent > 1).collect();
                let (site, next) = (Site { src: staging, ..site }, self.to_fetch(next));
                self.simd.run(Lines { site, bytes, dims: &dims, held, holds, tails, next });
                all_held[place] = if holds { held + bytes } else { 0 };
            });
        }
    }
}
