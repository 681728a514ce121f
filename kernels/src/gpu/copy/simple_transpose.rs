//! The twins of `simple_transpose.cuh`, which explains the image, its slabs and the other side.

use restride_layout::{Cut, Dim, Pair, ZipDim};

use super::image::{Global, Image, Side};
use super::pieces::{Pieces, ThreadGroups};
use super::rows::TileDivisor;
use crate::gpu::core::index::{NarrowDivisor, Offsets, carries};
use crate::hardware::{LINE, MAX_SHARED, SECTOR, VECTOR, WARP};
use crate::kernel::Mover;
use crate::launch::{Launch, Params};
use crate::twin::{padded, twins};

/// The dimensions of a pair. Tiles of more seldom suit a block, and take the host long to try.
const MAX_RANK: usize = 6;
/// The dimensions over which a block's threads may lie.
const BOX_RANK: usize = 4;
const MAX_THREADS: usize = 512;

/// A tile of the simple transpose kernel, and how a block's threads share it.
#[derive(Clone, Copy)]
pub struct SimpleTile {
    scatters: bool,
    /// The words of a vector of the source, and of the destination.
    lanes: [u8; 2],
    /// The words for which a thread has room.
    room: u8,
    /// Whether both sides move whole vectors, and no sector is written in parts.
    pub is_aligned: bool,
    shared_bytes: u32,
    rotated_row: u32,
    load: TileSide,
    store: TileSide,
}

/// The most that a thread moves.
#[derive(Clone, Copy, Debug)]
pub struct ThreadShare {
    /// Its vectors on either side. A power of two.
    pub vectors: usize,
    /// Its bytes on either side, or twice those if a side moves single words. A power of two.
    pub bytes: usize,
    /// The words that it takes of those, unless a vector has more. They choose no instance, so a program needs
    /// few kernels.
    pub words: usize,
}

/// The threads of one side lie over `parts` neighbouring indices of dimension `along`, and all of the others.
#[derive(Clone, Copy, Debug)]
struct Walk {
    along: usize,
    parts: usize,
    threads: usize,
}

twins! {
    pub(crate) struct SimpleParams {
        origin: Offsets,
        load: TileSide,
        grid_rank: u32,
        grid: [GridCut; MAX_RANK],
        store: TileSide,
        rotated_row: u32,
    }

    pub(crate) struct GridCut {
        by_tiles: NarrowDivisor,
        tiles: u32,
        length: u32,
        last_start: u32,
        src_stride: i32,
        dst_stride: i32,
    }

    pub(crate) struct TileSide {
        threads: u32,
        steps: u32,
        longer: u32,
        global_step: i32,
        shared_step: u32,
        lane_pitch: u32,
        terms: [SideTerm; BOX_RANK],
    }

    pub(crate) struct SideTerm {
        inner_count: TileDivisor,
        global: i32,
        shared: u32,
        place: u32,
    }
}

impl SimpleTile {
    /// The most dimensions of a pair.
    pub const MAX_RANK: usize = MAX_RANK;

    /// One of these `lengths`, with the image in the order that takes fewer instructions. `None` unless a block
    /// has room for it, and the kernel's numbers of 32 bits are enough.
    pub fn new(
        pair: &Pair,
        src_order: &[usize],
        lengths: &[usize],
        share: ThreadShare,
    ) -> Option<Self> {
        debug_assert!(lengths.len() <= MAX_RANK);
        if !is_narrow(pair, lengths) {
            return None;
        }
        let (src, dst) = (Global::src(pair, src_order, lengths), Global::dst(pair, lengths));
        let oriented = |scatters| Self::oriented(pair, [&src, &dst], scatters, share);
        // Of two alike, the one that scatters has the better stores.
        match oriented(true) {
            Some(tile) if tile.is_aligned && pair.element() == pair.src_element() => Some(tile),
            other => other.into_iter().chain(oriented(false)).min_by_key(Self::block_instructions),
        }
    }

    fn oriented(
        pair: &Pair,
        globals: [&Global; 2],
        scatters: bool,
        share: ThreadShare,
    ) -> Option<Self> {
        let image = Image::new(globals, scatters).filter(|image| image.bytes <= MAX_SHARED)?;
        let (own, other) = (&image.own_side(), &image.other_side());
        let (load, store) = if scatters { (other, own) } else { (own, other) };

        let (narrow, wide) = (load.lanes.min(store.lanes), load.lanes.max(store.lanes));
        let word = pair.element().max(pair.src_element());
        let room = ((share.bytes >> usize::from(narrow == 1)) / word)
            .min(share.vectors * narrow)
            .max(wide);
        let words = share.words.clamp(wide, room);
        let (loads, stores) =
            (Walk::new(load, words / load.lanes)?, Walk::new(store, words / store.lanes)?);
        let stores_whole_sectors = globals[1].alignment() == SECTOR;
        Some(Self {
            scatters,
            lanes: [load.lanes as u8, store.lanes as u8],
            room: room as u8,
            is_aligned: stores_whole_sectors && narrow * word >= VECTOR,
            shared_bytes: image.bytes as u32,
            rotated_row: if stores_whole_sectors { 0 } else { stores.rotated_row(store) as u32 },
            load: TileSide::new(load, loads),
            store: TileSide::new(store, stores),
        })
    }

    /// Those of a block.
    pub fn threads(&self) -> usize {
        (self.load.threads.max(self.store.threads) as usize).next_multiple_of(WARP)
    }

    /// Roughly those that all threads of the copy run.
    pub fn instructions(&self, pair: &Pair, lengths: &[usize]) -> usize {
        count(pair, lengths).saturating_mul(self.block_instructions())
    }

    /// As counted in the kernel's machine code.
    fn block_instructions(&self) -> usize {
        const SET_UP: usize = 128;
        const GLOBAL_ACCESS: usize = 3;
        const SHARED_ACCESS: usize = 2;
        let [loads, stores] = self.lanes.map(|lanes| usize::from(self.room / lanes));
        let in_image = usize::from(self.room) + if self.scatters { stores } else { loads };
        self.threads() * (SET_UP + GLOBAL_ACCESS * (loads + stores) + SHARED_ACCESS * in_image)
    }

    /// Copies the pair for which it was made, whose numbers are aligned and all have the same factors.
    pub fn launch(&self, pieces: &Pieces<'_>, lengths: &[usize], params: &mut Params) -> Launch {
        debug_assert!(pieces.indices.is_none() && pieces.has_plain_numbers());
        let (pair, Self { scatters, lanes, room, rotated_row, load, store, .. }) =
            (pieces.pair, *self);
        // Blocks follow the destination.
        let mut grid_rank = 0;
        let grid = padded(cuts(pair, lengths).inspect(|_| grid_rank += 1).map(GridCut::new));
        let origin = Offsets::new([pair.src_offset(), pair.dst_offset()]);
        let copy = SimpleParams { origin, load, grid_rank, grid, store, rotated_row };
        let mover =
            Mover::SimpleTranspose { word: pieces.word(), scatters, lanes, words_per_thread: room };
        let thread_groups = ThreadGroups {
            kernel: mover.into(),
            count: count(pair, lengths),
            size: self.threads(),
            shared_bytes: self.shared_bytes as usize,
        };
        pieces.launch_uniform(thread_groups, &copy, params)
    }
}

fn count(pair: &Pair, lengths: &[usize]) -> usize {
    cuts(pair, lengths).map(|(_, cut)| cut.count()).product()
}

/// The dimensions along which there are several tiles.
fn cuts<'a>(pair: &'a Pair, lengths: &'a [usize]) -> impl Iterator<Item = (Dim, Cut)> + 'a {
    let cut = pair.dims().iter().zip(lengths).filter(|&(dim, &length)| length < dim.extent);
    cut.map(|(&dim, &length)| (dim, Cut::new(dim.extent, length, 0)))
}

/// Whether every stride, and every offset within a tile, has 30 bits.
fn is_narrow(pair: &Pair, lengths: &[usize]) -> bool {
    let reach = pair.dims().iter().zip(lengths).fold(0_usize, |reach, (dim, &length)| {
        let stride = dim.src.unsigned_abs().max(dim.dst.unsigned_abs());
        reach.saturating_add(stride.saturating_mul(length)).max(dim.extent)
    });
    reach < 1 << 30
}

impl Walk {
    /// The one with the fewest threads, of which each takes at most `steps` vectors. Of two such it is the
    /// outer, so that neighbouring threads have neighbouring vectors for longest.
    fn new(side: &Side, steps: usize) -> Option<Self> {
        let all: usize = side.dims.iter().map(|dim| dim.extent).product();
        let (in_line, mut inside) = ((LINE / side.vector).min(WARP), 1);
        let walks = side.dims.iter().enumerate().filter_map(|(along, dim)| {
            let unit = in_line.div_ceil(inside);
            let parts = dim.extent.div_ceil(steps).next_multiple_of(unit).min(dim.extent);
            inside *= dim.extent;
            let rank = side.dims.len() - usize::from(parts == 1);
            (rank <= BOX_RANK).then(|| Self { along, parts, threads: all / dim.extent * parts })
        });
        let best =
            walks.reduce(|best, walk| if walk.threads <= best.threads { walk } else { best });
        best.filter(|walk| walk.threads <= MAX_THREADS)
    }

    /// The bytes of a row round which threads can move, or 0. See `store_rows` in the kernel.
    fn rotated_row(self, store: &Side) -> usize {
        let ZipDim { extent, strides: [stride, _] } = store.dims[0];
        let bytes = extent * store.vector;
        let has_rows = self.along > 0 && stride == store.vector as isize && extent > WARP;
        if has_rows && bytes.is_multiple_of(SECTOR) { bytes } else { 0 }
    }
}

impl TileSide {
    fn new(side: &Side, Walk { along, parts, threads }: Walk) -> Self {
        let starts = side.dims.iter().enumerate().map(|(k, dim)| {
            let ([global, shared], is_walked) = (dim.strides, k == along);
            let extent = if is_walked { parts } else { dim.extent };
            ZipDim { extent, strides: [global, shared, is_walked.into()] }
        });
        let term = |(inner_count, [global, shared, place]): (usize, [isize; 3])| SideTerm {
            inner_count: TileDivisor::new(inner_count),
            global: global as i32,
            shared: shared as u32,
            place: place as u32,
        };
        let walked = side.dims[along];
        let [global_step, shared_step] = walked.strides.map(|stride| stride * parts as isize);
        Self {
            threads: threads as u32,
            steps: (walked.extent / parts) as u32,
            longer: (walked.extent % parts) as u32,
            global_step: global_step as i32,
            shared_step: shared_step as u32,
            lane_pitch: side.lane_pitch as u32,
            terms: padded(carries(starts.filter(|dim| dim.extent > 1)).map(term)),
        }
    }
}

impl GridCut {
    fn new((dim, cut): (Dim, Cut)) -> Self {
        Self {
            by_tiles: NarrowDivisor::new(cut.count()),
            tiles: cut.count() as u32,
            length: cut.length() as u32,
            last_start: cut.last_start() as u32,
            src_stride: dim.src as i32,
            dst_stride: dim.dst as i32,
        }
    }
}
