//! The twins of `transpose.cuh`, which explains each field.

use restride_layout::{Dim, Pair, PerDim, ZipDim};

use super::pieces::{Fanout, Pieces, ThreadGroups, with_max_rank};
use super::rows::{TileDivisor, TileRows};
use super::thread_map::{Groups, ThreadMap, ThreadMapParams};
use super::tile::{SharedMap, Tile};
use crate::conversion::Factors;
use crate::gpu::core::index::{NarrowDivisor, Offsets, Span};
use crate::gpu::element::factors::FactorOffsets;
use crate::gpu::element::scaled::Mapping;
use crate::hardware::{MAX_SHARED, SECTOR, VECTOR, alignment};
use crate::kernel::Mover;
use crate::launch::{Launch, Params};
use crate::twin::{padded, twins};

/// How the tiles of a pair are moved.
#[derive(Clone, Debug)]
pub struct Transposition<'a> {
    /// There must be under 2^31 of them. A halo on the dimension that cuts the destination's rows
    /// must reach the next sector from wherever a row may be cut.
    pub tile: &'a Tile,
    /// The words of one that are read together.
    pub groups: &'a Groups,
    /// How a block's threads share those.
    pub walk: ThreadMap,
    /// Which block takes which.
    pub grid: Grid,
    /// The threads of a block.
    pub threads: usize,
    /// Whether the source's bytes around each row are wanted too, by its tile or another.
    pub is_dense: bool,
    /// Whether to fetch the destination's partly written sectors early.
    pub prefetch: bool,
}

/// The order in which blocks take the tiles.
#[derive(Clone, Debug)]
pub struct Grid {
    /// The dimensions that have several tiles, with the one on which neighbours differ first.
    pub order: PerDim<usize>,
    /// Whether blocks go along that one in twos, which are neighbours on the next.
    pub is_swizzled: bool,
}

twins! {
    pub(crate) struct TransposeParams<const TILE_RANK: usize, const GRID_RANK: usize> {
        origin: Offsets,
        fanout: Fanout,
        place: u32,
        second_shared_tile: u32,
        swizzled: u32,
        grid_rank: u32,
        load: Load<TILE_RANK>,
        walk: ThreadMapParams<TILE_RANK>,
        store: Store<TILE_RANK>,
        grid: [GridDim; GRID_RANK],
    }

    pub(crate) struct Load<const RANK: usize> {
        span: Span,
        reach_back: u64,
        reach: u64,
        vectors: u32,
        to_row: TileDivisor,
        first_word: u32,
        is_dense: u32,
        rows: TileRows<RANK>,
    }

    pub(crate) struct Store<const RANK: usize> {
        row_bytes: u32,
        next_begin: u32,
        last_begin: u32,
        seam: u32,
        vectors: u32,
        vector_to_row: TileDivisor,
        is_ragged: u32,
        prefetch: u32,
        rows: TileRows<RANK>,
    }

    pub(crate) struct GridDim {
        by_tiles: NarrowDivisor,
        tiles: u32,
        cuts_rows: u32,
        step: Offsets,
        last_moves_back: Offsets,
    }

    pub(crate) struct TransposeMap<const RANK: usize> {
        steps: [FactorOffsets; RANK],
        last_moves: [FactorOffsets; RANK],
        carries: [FactorOffsets; RANK],
    }
}

/// No tile has more words than 2^16, and so no more dimensions than this.
pub(crate) const fn tile_rank(max_rank: usize) -> usize {
    if max_rank < 16 { max_rank } else { 16 }
}

/// No grid has more blocks than 2^31.
pub(crate) const fn grid_rank(max_rank: usize) -> usize {
    if max_rank < 31 { max_rank } else { 31 }
}

pub(crate) const fn map_rank(max_rank: usize) -> usize {
    if max_rank < Factors::MAX_TILED_RANK { max_rank } else { Factors::MAX_TILED_RANK }
}

/// Copies a pair of at least one dimension, a tile at a time.
pub fn transpose(pieces: &Pieces<'_>, how: &Transposition<'_>, params: &mut Params) -> Launch {
    let (pair, tile) = (pieces.pair, how.tile);
    let shared = tile.shared_map();
    assert!(shared.end <= MAX_SHARED, "the tables of rows hold shared offsets in 16 bits");
    debug_assert!(tile.count() < 1 << 31);
    // The kernel counts the source from the start of a row, which a flip puts before index zero.
    let origin = [pair.src_offset() - tile.first_word as isize, pair.dst_offset()];

    with_max_rank!(pair.dims().len(), MAX_RANK => {
        let copy = TransposeParams::<{ tile_rank(MAX_RANK) }, { grid_rank(MAX_RANK) }> {
            origin: Offsets::new(origin),
            fanout: pieces.fanout,
            place: shared.place as u32,
            second_shared_tile: shared.second_shared_tile as u32,
            swizzled: swizzled_blocks(tile, &how.grid) as u32,
            grid_rank: how.grid.order.len() as u32,
            load: Load::new(pair, how, &shared),
            walk: ThreadMapParams::new(how.groups, &how.walk),
            store: Store::new(pair, how, &shared),
            grid: padded(how.grid.order.iter().map(|&k| GridDim::new(pair, tile, k))),
        };
        let (word, max_rank) = (pieces.word(), MAX_RANK as u8);
        let (group, pack) = (how.groups.size() as u8, how.groups.pack.extent as u8);
        let thread_groups = ThreadGroups {
            kernel: Mover::Transpose { word, group, pack, staged: tile.is_staged, max_rank }.into(),
            count: tile.count(),
            size: how.threads,
            shared_bytes: shared.end,
        };
        let mapping = |factors: &Factors| mapping::<{ map_rank(MAX_RANK) }>(factors, how);
        pieces.launch_converting(thread_groups, &copy, mapping, params)
    })
}

fn mapping<const RANK: usize>(
    factors: &Factors,
    Transposition { tile, groups, walk, grid, .. }: &Transposition<'_>,
) -> Mapping<TransposeMap<RANK>> {
    debug_assert!(groups.size() == 1 && walk.laps.iter().all(|&k| factors.is_steady(k)));
    let along = |k: usize, indices: isize| FactorOffsets::of(factors.strides(k), indices);
    let starts =
        walk.starts.iter().map(|&(extent, k)| ZipDim { extent, strides: factors.strides(k) });
    let cuts = || grid.order.iter().map(|&k| (k, tile.cuts[k]));
    let map = TransposeMap {
        steps: padded(cuts().map(|(k, cut)| along(k, cut.step() as isize))),
        last_moves: padded(cuts().map(|(k, cut)| along(k, -(cut.overshoot() as isize)))),
        carries: FactorOffsets::carries(starts),
    };
    let step = (!factors.is_steady(walk.along)).then(|| along(walk.along, walk.parts as isize));
    Mapping { map, step }
}

/// A swizzle takes two lines of the grid at a time, and leaves out a last one that has no partner.
fn swizzled_blocks(tile: &Tile, grid: &Grid) -> usize {
    let Some(&first) = grid.order.first().filter(|_| grid.is_swizzled) else { return 0 };
    let two_lines = 2 * tile.cuts[first].count();
    tile.count() / two_lines * two_lines
}

impl<const RANK: usize> Load<RANK> {
    fn new(pair: &Pair, how: &Transposition<'_>, shared: &SharedMap) -> Self {
        let tile = how.tile;
        // A row's first vector may start up to a vector before it.
        let (mut reach_back, mut reach) = (VECTOR, tile.src_vectors * VECTOR);
        for &k in &tile.src.rows {
            let stride = pair.dims()[k].src;
            let side = if stride < 0 { &mut reach_back } else { &mut reach };
            *side += (tile.cuts[k].length() - 1) * stride.unsigned_abs();
        }
        Self {
            span: pair.src_span().into(),
            reach_back: reach_back as u64,
            reach: reach as u64,
            vectors: tile.src_vectors as u32,
            to_row: TileDivisor::new(tile.src_vectors),
            first_word: tile.first_word as u32,
            is_dense: how.is_dense.into(),
            rows: TileRows::new(tile, &tile.src, shared.src_table, |k| pair.dims()[k].src),
        }
    }
}

impl<const RANK: usize> Store<RANK> {
    fn new(pair: &Pair, how: &Transposition<'_>, shared: &SharedMap) -> Self {
        let tile = how.tile;
        let row_bytes = tile.dst.row_bytes;
        let row_ends = pair.dst_offset() | (tile.dst.alignment | row_bytes) as isize;
        let whole_sectors = row_bytes / SECTOR;
        let vectors = whole_sectors * (SECTOR / VECTOR);
        let (mut next_begin, mut last_begin, mut seam) = (0, 0, 1);
        if let Some(k) = tile.cut_dim {
            let (cut, stride) = (tile.cuts[k], pair.dims()[k].dst as usize);
            let has_halo = cut.length() > cut.step();
            next_begin = cut.step() * stride;
            last_begin = cut.overshoot() * stride;
            seam = if has_halo { SECTOR } else { 1 };
        }
        Self {
            row_bytes: row_bytes as u32,
            next_begin: next_begin as u32,
            last_begin: last_begin as u32,
            seam: seam as u32,
            vectors: vectors as u32,
            vector_to_row: TileDivisor::new(vectors),
            is_ragged: (alignment(row_ends, SECTOR) < SECTOR).into(),
            prefetch: how.prefetch.into(),
            rows: TileRows::new(tile, &tile.dst, shared.dst_table, |k| pair.dims()[k].dst),
        }
    }
}

impl GridDim {
    fn new(pair: &Pair, tile: &Tile, k: usize) -> Self {
        let (Dim { src, dst, .. }, cut) = (pair.dims()[k], tile.cuts[k]);
        let offsets = |indices: usize| Offsets::new([src, dst].map(|s| s * indices as isize));
        Self {
            by_tiles: NarrowDivisor::new(cut.count()),
            tiles: cut.count() as u32,
            cuts_rows: (tile.cut_dim == Some(k)).into(),
            step: offsets(cut.step()),
            last_moves_back: offsets(cut.overshoot()),
        }
    }
}
