//! The twins of `transpose.cuh`, which explains each field.

use restride_layout::{Dim, Pair, PerDim};

use super::pieces::{Pieces, Scaling, Teams, with_max_rank};
use super::tile::{Image, SharedMap, Tile};
use crate::hardware::{MAX_SHARED, SECTOR, VECTOR, alignment};
use crate::index::{Divisor, Offsets, Span, carries};
use crate::kernel::Copier;
use crate::launch::{Launch, Params};
use crate::twin::{padded, twins};

/// How the tiles of a pair are moved.
#[derive(Clone, Debug)]
pub struct Transposition<'a> {
    /// There must be under 2^31 of them. A halo on the dimension that cuts the destination's rows
    /// must reach the next sector from wherever a row may be cut.
    pub tile: &'a Tile,
    /// How a block's threads share one.
    pub walk: Walk,
    /// Which block takes which.
    pub grid: Grid,
    /// The threads of a block.
    pub threads: usize,
}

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
    pub is_swizzled: bool,
}

twins! {
    pub(crate) struct TransposeParams<const TILE_RANK: usize, const GRID_RANK: usize> {
        scaling: Scaling,
        origin: Offsets,
        tile: u32,
        swizzled: u32,
        load: Load<TILE_RANK>,
        permute: Permute<TILE_RANK>,
        store: Store<TILE_RANK>,
        grid: [GridDim; GRID_RANK],
    }

    pub(crate) struct Load<const RANK: usize> {
        span: Span,
        reach_back: u64,
        reach: u64,
        vectors: u32,
        to_row: TileDivisor,
        rows: Rows<RANK>,
    }

    pub(crate) struct Permute<const RANK: usize> {
        first_word: u32,
        walks: u32,
        rank: u32,
        steps: u32,
        longer: u32,
        from_step: u32,
        to_step: u32,
        laps: u32,
        from_lap: u32,
        to_lap: u32,
        terms: [WalkTerm; RANK],
    }

    pub(crate) struct WalkTerm {
        inner_count: TileDivisor,
        from: u32,
        to: u32,
        place: u32,
    }

    pub(crate) struct Store<const RANK: usize> {
        image: u32,
        row_bytes: u32,
        next_begin: u32,
        last_begin: u32,
        seam: u32,
        vectors: u32,
        vector_to_row: TileDivisor,
        is_ragged: u32,
        grid_rank: u32,
        unused: u32,
        rows: Rows<RANK>,
    }

    pub(crate) struct Rows<const RANK: usize> {
        count: u32,
        rank: u32,
        table: u32,
        unused: u32,
        terms: [RowTerm; RANK],
    }

    pub(crate) struct RowTerm {
        inner_count: TileDivisor,
        unused: u32,
        carry: i64,
    }

    pub(crate) struct GridDim {
        multiplier: u32,
        shift: u32,
        tiles: u32,
        cuts_rows: u32,
        step: Offsets,
        last_moves_back: Offsets,
    }

    pub(crate) struct TileDivisor {
        multiplier: u32,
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

/// Copies a pair of at least one dimension, a tile to a block.
pub fn transpose(pieces: &Pieces<'_>, how: &Transposition<'_>, params: &mut Params) -> Launch {
    let (pair, tile) = (pieces.pair, how.tile);
    let shared = tile.shared_map();
    assert!(shared.end <= MAX_SHARED, "the tables of rows hold shared offsets in 16 bits");
    debug_assert!(tile.count() < 1 << 31);
    // The kernel counts the source from the start of a row, which a flip puts before index zero.
    let origin = [pair.src_offset() - tile.first_word as isize, pair.dst_offset()];

    with_max_rank!(pair.dims().len(), MAX_RANK => {
        let copy = TransposeParams::<{ tile_rank(MAX_RANK) }, { grid_rank(MAX_RANK) }> {
            scaling: pieces.scaling(),
            origin: Offsets::new(origin),
            tile: shared.place as u32,
            swizzled: swizzled_blocks(tile, &how.grid) as u32,
            load: Load::new(pair, tile, &shared),
            permute: Permute::new(tile, &how.walk),
            store: Store::new(pair, tile, &shared, &how.grid),
            grid: padded(how.grid.order.iter().map(|&k| GridDim::new(pair, tile, k))),
        };
        let (word, max_rank) = (pair.element() as u8, MAX_RANK as u8);
        let copier = Copier::Transpose { word, cast: pieces.cast(), max_rank };
        let teams =
            Teams { copier, count: tile.count(), size: how.threads, shared_bytes: shared.end };
        pieces.launch(teams, &copy, params)
    })
}

/// A swizzle takes two lines of the grid at a time, and leaves out a last one that has no partner.
fn swizzled_blocks(tile: &Tile, grid: &Grid) -> usize {
    let Some(&first) = grid.order.first().filter(|_| grid.is_swizzled) else { return 0 };
    let two_lines = 2 * tile.cuts[first].count();
    tile.count() / two_lines * two_lines
}

impl<const RANK: usize> Load<RANK> {
    fn new(pair: &Pair, tile: &Tile, shared: &SharedMap) -> Self {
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
            rows: Rows::new(tile, &tile.src, shared.src_table, |k| pair.dims()[k].src),
        }
    }
}

impl<const RANK: usize> Permute<RANK> {
    /// Shared offsets that are negative wrap, here and in the kernel.
    fn new(tile: &Tile, walk: &Walk) -> Self {
        let (from, to) = (&tile.src.pitches[..], &tile.dst.pitches[..]);
        let length = tile.cuts[walk.along].length();
        debug_assert!((1..=length).contains(&walk.parts) && walk.laps != Some(walk.along));
        let step = |pitches: &[isize]| (pitches[walk.along] * walk.parts as isize) as u32;
        let lap = walk.laps.unwrap_or(walk.along);

        // Besides its two offsets, a thread needs its place on the dimension of its walk.
        let strides = |k: usize| [from[k], to[k], (k == walk.along).into()];
        let terms = carries(walk.starts.iter().map(|&(extent, k)| (extent, strides(k))));
        let terms = terms.map(|(inner_count, [from, to, place])| WalkTerm {
            inner_count: TileDivisor::new(inner_count),
            from: from as u32,
            to: to as u32,
            place: place as u32,
        });
        Self {
            first_word: tile.first_word as u32,
            walks: walk.starts.iter().map(|&(extent, _)| extent as u32).product(),
            rank: walk.starts.len() as u32,
            steps: (length / walk.parts) as u32,
            longer: (length % walk.parts) as u32,
            from_step: step(from),
            to_step: step(to),
            laps: walk.laps.map_or(1, |k| tile.cuts[k].length() as u32),
            from_lap: from[lap] as u32,
            to_lap: to[lap] as u32,
            terms: padded(terms),
        }
    }
}

impl<const RANK: usize> Store<RANK> {
    fn new(pair: &Pair, tile: &Tile, shared: &SharedMap, grid: &Grid) -> Self {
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
            image: shared.dst_image as u32,
            row_bytes: row_bytes as u32,
            next_begin: next_begin as u32,
            last_begin: last_begin as u32,
            seam: seam as u32,
            vectors: vectors as u32,
            vector_to_row: TileDivisor::new(vectors),
            is_ragged: (alignment(row_ends, SECTOR) < SECTOR).into(),
            grid_rank: grid.order.len() as u32,
            unused: 0,
            rows: Rows::new(tile, &tile.dst, shared.dst_table, |k| pair.dims()[k].dst),
        }
    }
}

impl<const RANK: usize> Rows<RANK> {
    fn new(tile: &Tile, image: &Image, table: usize, stride: impl Fn(usize) -> isize) -> Self {
        // An entry has the global offset above the shared one. No GPU has addresses that this cuts.
        let entry = |k: usize| (stride(k) << 16).wrapping_add(image.pitches[k]);
        let terms = carries(image.rows.iter().map(|&k| (tile.cuts[k].length(), [entry(k)])));
        let terms = terms.map(|(inner_count, [carry])| RowTerm {
            inner_count: TileDivisor::new(inner_count),
            unused: 0,
            carry: carry as i64,
        });
        Self {
            count: image.count as u32,
            rank: image.rows.len() as u32,
            table: table as u32,
            unused: 0,
            terms: padded(terms),
        }
    }
}

impl GridDim {
    fn new(pair: &Pair, tile: &Tile, k: usize) -> Self {
        let (Dim { src, dst, .. }, cut) = (pair.dims()[k], tile.cuts[k]);
        let offsets = |indices: usize| Offsets::new([src, dst].map(|s| s * indices as isize));
        let Divisor { multiplier, shift } = Divisor::new(cut.count(), 4);
        Self {
            multiplier: multiplier as u32,
            shift: shift as u32,
            tiles: cut.count() as u32,
            cuts_rows: (tile.cut_dim == Some(k)).into(),
            step: offsets(cut.step()),
            last_moves_back: offsets(cut.overshoot()),
        }
    }
}

impl TileDivisor {
    /// Nothing is ever divided by 0.
    fn new(divisor: usize) -> Self {
        Self { multiplier: (1_u32 << 31).div_ceil(divisor.max(1) as u32) }
    }
}
