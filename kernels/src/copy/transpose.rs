//! The parameters of `transpose.cuh`.

use restride_layout::{Dim, Pair, PerDim};

use super::tile::start_steps;
use super::{Image, Tile, max_rank};
use crate::params::carries;
use crate::{Kernel, Launch, Params, SECTOR, VECTOR, alignment};

/// How threads share the words of a tile on their way from one image to the other.
#[derive(Clone, Debug)]
pub struct Walk {
    /// The dimension along which a thread loops.
    pub along: usize,
    /// The threads that take turns on that dimension.
    pub parts: usize,
    /// The tile's dimensions, with the one on which neighbouring threads differ first.
    pub order: PerDim<usize>,
}

impl Walk {
    /// The extent of each dimension of the box of threads, and which of the pair's it is.
    pub fn starts(&self, tile: &Tile) -> impl Iterator<Item = (usize, usize)> + Clone {
        let extent =
            move |k: usize| if k == self.along { self.parts } else { tile.cuts[k].length() };
        self.order.iter().map(move |&k| (extent(k), k)).filter(|&(extent, _)| extent > 1)
    }
}

/// Copies a pair of at least one dimension, a tile to a block. A halo on the dimension that cuts
/// the destination's rows must reach the next sector from wherever a row may be cut.
pub fn transpose(pair: &Pair, tile: &Tile, walk: &Walk, threads: usize) -> Launch {
    let max_rank = max_rank(pair.dims().len());
    let mut writer = Writer { pair, tile, max_rank: max_rank.into(), params: Params::default() };
    writer.params.offsets([pair.src_offset() - tile.first_word as isize, pair.dst_offset()]);
    writer.load();
    writer.permute(walk);
    writer.store();
    writer.grid();
    Launch {
        kernel: Kernel::Transpose { word: pair.element() as u8, max_rank },
        blocks: tile.cuts.iter().map(|cut| cut.count()).product(),
        threads,
        shared_bytes: tile.shared_bytes(),
        params: writer.params,
    }
}

/// Has a method for each struct of the kernel's parameters.
struct Writer<'a> {
    pair: &'a Pair,
    tile: &'a Tile,
    max_rank: usize,
    params: Params,
}

impl Writer<'_> {
    fn load(&mut self) {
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
        self.rows(&tile.src, |dim| dim.src);
    }

    fn permute(&mut self, walk: &Walk) {
        let (tile, starts) = (self.tile, walk.starts(self.tile));
        let (from, to) = (&tile.src.pitches, &tile.dst.pitches);
        let length = tile.cuts[walk.along].length();
        let step = |pitches: &[isize]| (pitches[walk.along] as usize).wrapping_mul(walk.parts);
        self.params.narrow(tile.first_word, starts.clone().map(|(extent, _)| extent).product());
        self.params.narrow(starts.clone().count(), length / walk.parts);
        self.params.narrow(length % walk.parts, step(from));
        self.params.narrow(step(to), 0);
        let terms = carries(starts.map(|(n, k)| (n, [from[k], to[k], (k == walk.along).into()])));
        self.params.array::<16, _>(self.tile_rank(), terms, |params, (inner_count, carry)| {
            params.narrow(tile_divisor(inner_count), carry[0] as usize);
            params.narrow(carry[1] as usize, carry[2] as usize);
        });
    }

    fn store(&mut self) {
        let (pair, tile, row_bytes) = (self.pair, self.tile, self.tile.dst.row_bytes);
        let steps = start_steps(pair.dims(), &tile.cuts, &tile.dst.rows, |dim| dim.dst);
        let ends = alignment(pair.dst_offset() | steps | row_bytes as isize, SECTOR);
        let edge_words = row_bytes.min(2 * (SECTOR - ends)) / pair.element();
        let vectors = row_bytes / SECTOR * (SECTOR / VECTOR);
        let in_grid = |dims: usize| tile.cuts[..dims].iter().filter(|c| c.last_start() > 0).count();
        let (cut_dim, cut_stride, halo) = tile.cut_dim.map_or((usize::MAX, 0, false), |k| {
            (in_grid(k), pair.dims()[k].dst as usize, tile.cuts[k].length() > tile.cuts[k].step())
        });
        self.params.narrow(tile.src.bytes, row_bytes);
        self.params.narrow(cut_dim, cut_stride);
        self.params.narrow(if halo { SECTOR } else { 1 }, vectors);
        self.params.narrow(tile_divisor(vectors), edge_words);
        self.params.narrow(tile_divisor(edge_words), in_grid(tile.cuts.len()));
        self.rows(&tile.dst, |dim| dim.dst);
    }

    fn grid(&mut self) {
        let dims = self.pair.dims().iter().zip(&self.tile.cuts);
        let dims = dims.filter(|(_, cut)| cut.last_start() > 0);
        self.params.array::<48, _>(self.max_rank, dims, |params, (dim, cut)| {
            // A grid this long is refused before it is launched.
            let tiles = cut.count().min(1 << 31);
            params.divisor(tiles, 4);
            params.narrow(tiles, cut.step());
            params.wide([cut.last_start()]);
            params.offsets([dim.src, dim.dst]);
        });
    }

    fn rows(&mut self, image: &Image, stride: fn(&Dim) -> isize) {
        let (dims, cuts) = (self.pair.dims(), &self.tile.cuts);
        let rows =
            image.rows.iter().map(|&k| (cuts[k].length(), [image.pitches[k], stride(&dims[k])]));
        self.params.narrow(rows.clone().map(|(extent, _)| extent).product(), image.rows.len());
        self.params.array::<16, _>(
            self.tile_rank(),
            carries(rows),
            |params, (inner_count, carry)| {
                params.narrow(tile_divisor(inner_count), carry[0] as usize);
                params.offsets([carry[1]]);
            },
        );
    }

    fn tile_rank(&self) -> usize {
        self.max_rank.min(16)
    }
}

/// A `TileDivisor`. Nothing is ever divided by 0.
fn tile_divisor(divisor: usize) -> usize {
    (1_u32 << 31).div_ceil(divisor.max(1) as u32) as usize
}
