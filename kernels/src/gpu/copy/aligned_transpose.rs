//! The twins of `aligned_transpose.cuh`, which explains the image, its slabs and the other side.

use restride_layout::{Cut, Dim, Pair};

use super::pieces::{Pieces, ThreadGroups, with_max_rank};
use super::rows::TileDivisor;
use crate::gpu::core::index::{Divisor, Indexer, Offsets};
use crate::hardware::{LINE, MAX_SHARED, VECTOR, WARP, alignment};
use crate::kernel::Mover;
use crate::launch::{Launch, Params};
use crate::twin::twins;

/// Which side has the image, and what its alignment then allows.
#[derive(Clone, Copy, Debug)]
pub struct Orientation {
    /// Whether the destination has it.
    pub scatters: bool,
    /// The dimension along a row of the image, which is dense on the image's side.
    pub along: usize,
    /// The dimension from row to row, which is dense on the other side.
    pub down: usize,
    /// The size of a word of the image.
    pub word: usize,
    /// The size of a word of the other side.
    pub other_word: usize,
    /// The rows of a slab.
    pub lanes: usize,
    /// Whether whole rows lie end to end on the image's side.
    pub are_rows_joined: bool,
    /// Whether each row is whole, aligned vectors, so that a tile may take a part of it.
    pub can_cut_rows: bool,
}

/// The tile of the aligned transpose kernel.
#[derive(Clone, Copy, Debug)]
pub struct AlignedTile {
    /// How it lies.
    pub orientation: Orientation,
    /// The words of a row.
    pub columns: usize,
    /// Its slabs.
    pub slabs: usize,
    /// The most vectors of the other side that a thread moves.
    pub per_thread: usize,
}

twins! {
    pub(crate) struct AlignedParams<const MAX_RANK: usize> {
        origin: Offsets,
        cuts: [CutParams; 2],
        rows: Runs,
        image: Runs,
        image_vectors: u32,
        row_pitch: u32,
        slab_pitch: u32,
        to_column: TileDivisor,
        slabs: u32,
        columns: u32,
        column_step: u32,
        column_stride: i32,
        outer: Indexer<MAX_RANK>,
    }

    pub(crate) struct CutParams {
        multiplier: u32,
        shift: u32,
        tiles: u32,
        length: u32,
        last_start: u32,
        src_stride: i32,
        dst_stride: i32,
    }

    pub(crate) struct Runs {
        to_run: TileDivisor,
        gap: i32,
    }
}

impl Orientation {
    /// The narrowest vector of the other side that is worth this kernel.
    const LEAST_VECTOR: usize = 8;

    /// `None` unless the two sides are dense along different dimensions, and aligned enough.
    pub fn new(pair: &Pair, scatters: bool) -> Option<Self> {
        let dims = pair.dims();
        let of_src = dims.iter().position(|dim| dim.src == pair.src_element() as isize)?;
        if of_src == 0 || dims[0].dst != pair.element() as isize {
            return None;
        }
        let [along, down] = image_first([of_src, 0], scatters);
        let [word, other_word] = image_first([pair.src_element(), pair.element()], scatters);
        let strides = |dim: &Dim| image_first([dim.src, dim.dst], scatters);
        let ([row_stride, _], [_, column_stride]) = (strides(&dims[down]), strides(&dims[along]));

        let origin = Dim { extent: 1, src: pair.src_offset(), dst: pair.dst_offset() };
        let outer = outer_dims(pair, of_src).chain([origin, pair.batch()]);
        let [starts, other_starts] = outer
            .map(|dim| strides(&dim))
            .fold([0; 2], |[image, other], [a, b]| [image | a, other | b]);
        let column_bytes = (dims[down].extent * other_word) as isize;
        let vector = alignment(other_starts | column_stride | column_bytes, VECTOR);
        // A vector that widens would take too many registers.
        let lanes = (vector / other_word).min(2 * VECTOR / word);

        let row_bytes = (dims[along].extent * word) as isize;
        let is_aligned = |bits: isize| alignment(bits, VECTOR) == VECTOR;
        let can_cut_rows = is_aligned(starts | row_stride | row_bytes);
        let are_rows_joined =
            row_stride == row_bytes && is_aligned(starts | row_bytes.wrapping_mul(lanes as isize));
        let suits = lanes * other_word >= Self::LEAST_VECTOR && (can_cut_rows || are_rows_joined);
        suits.then_some(Self {
            scatters,
            along,
            down,
            word,
            other_word,
            lanes,
            are_rows_joined,
            can_cut_rows,
        })
    }
}

/// From the source's and the destination's to those of the image's side and the other.
fn image_first<T>([src, dst]: [T; 2], scatters: bool) -> [T; 2] {
    if scatters { [dst, src] } else { [src, dst] }
}

/// Those outside a tile, which has the first dimension and one other.
fn outer_dims(pair: &Pair, other: usize) -> impl Iterator<Item = Dim> + Clone {
    pair.dims().iter().enumerate().skip(1).filter(move |&(k, _)| k != other).map(|(_, &dim)| dim)
}

impl AlignedTile {
    /// The most threads of a block.
    pub const MAX_THREADS: usize = 512;

    /// Its extent on each dimension of the pair.
    pub fn extent(&self, k: usize) -> usize {
        match self.orientation {
            Orientation { along, .. } if k == along => self.columns,
            Orientation { down, lanes, .. } if k == down => self.slabs * lanes,
            _ => 1,
        }
    }

    /// Whether a block has room for it, and the kernel's numbers of 32 bits are enough.
    pub fn fits(&self, pair: &Pair) -> bool {
        let is_narrow = |k: usize| {
            let Dim { extent, src, dst } = pair.dims()[k];
            let stride = src.unsigned_abs().max(dst.unsigned_abs());
            extent.max(stride.saturating_mul(self.extent(k))) < 1 << 30
        };
        self.slabs * self.column_step() <= Self::MAX_THREADS
            && self.slabs * self.slab_pitch() <= MAX_SHARED
            && [self.orientation.along, self.orientation.down].into_iter().all(is_narrow)
    }

    fn column_step(&self) -> usize {
        self.columns.div_ceil(self.per_thread)
    }

    fn slab_bytes(&self) -> usize {
        self.orientation.lanes * self.columns * self.orientation.word
    }

    /// An odd multiple of each slab's share of the banks.
    fn slab_pitch(&self) -> usize {
        let share = (LINE / self.slabs.next_power_of_two()).max(VECTOR);
        (self.slab_bytes().div_ceil(share) | 1) * share
    }

    /// Copies a pair that it [fits](Self::fits), and whose words are
    /// [plain](Pieces::is_plain_for_each_word).
    pub fn launch(&self, pieces: &Pieces<'_>, params: &mut Params) -> Launch {
        debug_assert!(self.fits(pieces.pair) && pieces.indices.is_none());
        let Self { orientation, columns, slabs, per_thread } = *self;
        let Orientation { scatters, along, down, word, lanes, .. } = orientation;
        let (pair, dims, of_src) = (pieces.pair, pieces.pair.dims(), along.max(down));
        let strides = |k: usize| image_first([dims[k].src, dims[k].dst], scatters);
        // Blocks follow the destination.
        let cuts = [0, of_src].map(|k| (dims[k], Cut::new(dims[k].extent, self.extent(k), 0)));
        let outer = outer_dims(pair, of_src);
        let counts = cuts.iter().map(|(_, cut)| cut.count());
        let count = counts.chain(outer.clone().map(|dim| dim.extent)).product();

        let slab = Runs::new(self.slab_bytes(), self.slab_pitch() as isize);
        let rows = match orientation.are_rows_joined && columns == dims[along].extent {
            true => Runs::new(VECTOR, VECTOR as isize),
            false => Runs::new(columns * word, strides(down)[0]),
        };
        with_max_rank!(dims.len() - cuts.len(), MAX_RANK => {
            let copy = AlignedParams::<MAX_RANK> {
                origin: Offsets::new([pair.src_offset(), pair.dst_offset()]),
                cuts: cuts.map(|(dim, cut)| CutParams::new(dim, cut)),
                rows,
                image: slab,
                image_vectors: (slabs * self.slab_bytes() / VECTOR) as u32,
                row_pitch: (columns * word) as u32,
                slab_pitch: self.slab_pitch() as u32,
                to_column: TileDivisor::new(slabs),
                slabs: slabs as u32,
                columns: columns as u32,
                column_step: self.column_step() as u32,
                column_stride: strides(along)[1] as i32,
                outer: Indexer::new(outer, 4),
            };
            let (word, max_rank) = (pieces.word(), MAX_RANK as u8);
            let (lanes, per_thread) = (lanes as u8, per_thread as u8);
            let thread_groups = ThreadGroups {
                kernel: Mover::AlignedTranspose { word, scatters, lanes, per_thread, max_rank }.into(),
                count,
                size: (slabs * self.column_step()).next_multiple_of(WARP),
                shared_bytes: slabs * self.slab_pitch(),
            };
            pieces.launch_uniform(thread_groups, &copy, params)
        })
    }
}

impl CutParams {
    fn new(dim: Dim, cut: Cut) -> Self {
        let Divisor { multiplier, shift } = Divisor::new(cut.count(), 4);
        Self {
            multiplier: multiplier as u32,
            shift: shift as u32,
            tiles: cut.count() as u32,
            length: cut.length() as u32,
            last_start: cut.last_start() as u32,
            src_stride: dim.src as i32,
            dst_stride: dim.dst as i32,
        }
    }
}

impl Runs {
    fn new(bytes: usize, pitch: isize) -> Self {
        debug_assert!(bytes.is_multiple_of(VECTOR));
        Self { to_run: TileDivisor::new(bytes / VECTOR), gap: (pitch - bytes as isize) as i32 }
    }
}
