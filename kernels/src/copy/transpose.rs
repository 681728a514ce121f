//! The parameters of `transpose.cuh`.

use restride_layout::{Dim, Pair, PerDim};

use super::{Image, Tile, max_rank};
use crate::params::{carries, magic};
use crate::{Conversion, Copier, Job, Kernel, Launch, Params, SECTOR, VECTOR, alignment};

/// How threads share the words of a tile on their way from one image to the other.
#[derive(Clone, Debug)]
pub struct Walk {
    /// The dimension along which a thread loops.
    pub along: usize,
    /// The threads that take turns on that dimension.
    pub parts: usize,
    /// A dimension that a thread takes whole, in a loop around the other.
    pub laps: Option<usize>,
    /// The box of threads, with the dimension on which neighbours differ first: each extent, which
    /// is over 1, and which of the pair's dimensions it lies on.
    pub starts: PerDim<(usize, usize)>,
}

/// The order in which blocks take the tiles.
#[derive(Clone, Debug)]
pub struct Grid {
    /// The dimensions that have several tiles, with the one on which neighbours differ first.
    pub order: PerDim<usize>,
    /// Whether blocks go along that one in twos, which are neighbours on the next.
    pub is_abreast: bool,
}

/// Copies a pair of at least one dimension, a tile to a block.
///
/// There must be under 2^31 tiles. A halo on the dimension that cuts the destination's rows must
/// reach the next sector from wherever a row may be cut.
pub fn transpose(
    pair: &Pair,
    conversion: Option<Conversion>,
    tile: &Tile,
    walk: &Walk,
    grid: &Grid,
    threads: usize,
    job: &mut Job,
) {
    let max_rank = max_rank(pair.dims().len());
    let [dst_image, place, src_table, dst_table, shared_bytes] = tile.shared_map();
    assert!(shared_bytes <= 1 << 16, "the tables of rows hold shared offsets in 16 bits");
    let word = pair.element() as u8;
    let cast = conversion.map(|conversion| conversion.cast);
    let kernel = Kernel::Copy(Copier::Transpose { word, cast, max_rank });
    let params = job.push(Launch { kernel, blocks: tile.count(), threads, shared_bytes });
    Conversion::write(conversion, params);
    params.offsets([pair.src_offset() - tile.first_word as isize, pair.dst_offset()]);
    let two_rows =
        grid.order.first().filter(|_| grid.is_abreast).map(|&k| 2 * tile.cuts[k].count());
    params.narrow(place, two_rows.map_or(0, |tiles| tile.count() / tiles * tiles));
    let mut writer = Writer { pair, tile, max_rank: max_rank.into(), params };
    writer.load(src_table);
    writer.permute(walk);
    writer.store(dst_image, dst_table, grid.order.len());
    writer.grid(&grid.order);
}

/// Has a method for each struct of the kernel's parameters.
struct Writer<'a> {
    pair: &'a Pair,
    tile: &'a Tile,
    max_rank: usize,
    params: &'a mut Params,
}

impl Writer<'_> {
    fn load(&mut self, table: usize) {
        let (tile, span) = (self.tile, self.pair.src_span());
        let (mut reach_back, mut reach) = (VECTOR, tile.src_vectors * VECTOR);
        for &k in &tile.src.rows {
            let stride = self.pair.dims()[k].src;
            let side = if stride < 0 { &mut reach_back } else { &mut reach };
            *side += (tile.cuts[k].length() - 1) * stride.unsigned_abs();
        }
        self.params.offsets([span.start, span.end]);
        self.params.wide([reach_back, reach]);
        self.params.narrow(tile.src_vectors, tile_divisor(tile.src_vectors));
        self.rows(&tile.src, table, |dim| dim.src);
    }

    fn permute(&mut self, walk: &Walk) {
        let (tile, starts) = (self.tile, walk.starts.iter().copied());
        let (from, to) = (&tile.src.pitches, &tile.dst.pitches);
        let length = tile.cuts[walk.along].length();
        let step = |pitches: &[isize]| (pitches[walk.along] as usize).wrapping_mul(walk.parts);
        self.params.narrow(tile.first_word, starts.clone().map(|(extent, _)| extent).product());
        self.params.narrow(starts.len(), length / walk.parts);
        self.params.narrow(length % walk.parts, step(from));
        let lap = walk.laps.unwrap_or(walk.along);
        self.params.narrow(step(to), walk.laps.map_or(1, |k| tile.cuts[k].length()));
        self.params.narrow(from[lap] as usize, to[lap] as usize);
        let terms = carries(starts.map(|(n, k)| (n, [from[k], to[k], (k == walk.along).into()])));
        self.params.array::<16, _>(self.tile_rank(), terms, |params, (inner_count, carry)| {
            params.narrow(tile_divisor(inner_count), carry[0] as usize);
            params.narrow(carry[1] as usize, carry[2] as usize);
        });
    }

    fn store(&mut self, image: usize, table: usize, grid_rank: usize) {
        let (pair, tile, row_bytes) = (self.pair, self.tile, self.tile.dst.row_bytes);
        let ends = alignment(pair.dst_offset() | (tile.dst.alignment | row_bytes) as isize, SECTOR);
        let vectors = row_bytes / SECTOR * (SECTOR / VECTOR);
        let (next_begin, last_begin, halo) = tile.cut_dim.map_or((0, 0, false), |k| {
            let (cut, stride) = (tile.cuts[k], pair.dims()[k].dst as usize);
            (cut.step() * stride, cut.overshoot() * stride, cut.length() > cut.step())
        });
        self.params.narrow(image, row_bytes);
        self.params.narrow(next_begin, last_begin);
        self.params.narrow(if halo { SECTOR } else { 1 }, vectors);
        self.params.narrow(tile_divisor(vectors), (ends < SECTOR).into());
        self.params.narrow(grid_rank, 0);
        self.rows(&tile.dst, table, |dim| dim.dst);
    }

    fn grid(&mut self, order: &[usize]) {
        let (dims, tile) = (self.pair.dims(), self.tile);
        self.params.array::<48, _>(self.max_rank.min(31), order.iter(), |params, &k| {
            let (Dim { src, dst, .. }, cut) = (dims[k], tile.cuts[k]);
            let (multiplier, shift) = magic(cut.count(), 4);
            params.narrow(multiplier, shift);
            params.narrow(cut.count(), (tile.cut_dim == Some(k)).into());
            for indices in [cut.step(), cut.overshoot()] {
                params.offsets([src * indices as isize, dst * indices as isize]);
            }
        });
    }

    fn rows(&mut self, image: &Image, table: usize, stride: impl Fn(&Dim) -> isize) {
        let (dims, cuts) = (self.pair.dims(), &self.tile.cuts);
        // No GPU has addresses that this shift cuts.
        let entry = |k: usize| (stride(&dims[k]) << 16).wrapping_add(image.pitches[k]);
        let terms = carries(image.rows.iter().map(|&k| (cuts[k].length(), [entry(k)])));
        self.params.narrow(image.count, image.rows.len());
        self.params.narrow(table, 0);
        self.params.array::<16, _>(self.tile_rank(), terms, |params, (inner_count, carry)| {
            params.narrow(tile_divisor(inner_count), 0);
            params.offsets(carry);
        });
    }

    fn tile_rank(&self) -> usize {
        self.max_rank.min(16)
    }
}

/// A `TileDivisor`. Nothing is ever divided by 0.
fn tile_divisor(divisor: usize) -> usize {
    (1_u32 << 31).div_ceil(divisor.max(1) as u32) as usize
}
