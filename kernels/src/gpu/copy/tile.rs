//! A tile of the transpose kernel, and its two copies in shared memory.

use restride_layout::{Cut, Dim, Pair, PerDim};

use crate::hardware::{LINE, MAX_SHARED, SECTOR, VECTOR, alignment, worst_misalignment};

const _: () = assert!(MAX_SHARED <= 1 << 16, "the kernel's shared offsets have 16 bits");

/// One side of a tile, as rows that are each a range of global memory.
#[derive(Clone, Debug)]
pub struct SharedTile {
    /// The length of a row.
    pub row_bytes: usize,
    /// The dimensions that lead from row to row, innermost in global memory first.
    pub rows: PerDim<usize>,
    /// A power of two, up to a page, that divides the distance between the starts of any two rows.
    pub alignment: usize,
    /// The number of rows.
    pub count: usize,
    /// Each dimension's stride in shared memory. It equals the global one modulo a vector.
    pub pitches: PerDim<isize>,
    /// The shared memory that the shared tile takes, in whole vectors.
    pub bytes: usize,
}

/// The division of a pair into boxes.
#[derive(Clone, Debug)]
pub struct Tile {
    /// How each dimension is cut.
    pub cuts: PerDim<Cut>,
    /// The shared tile that the source is loaded into.
    pub src: SharedTile,
    /// The shared tile that the destination is stored from. Unless the tile is staged, this is the
    /// destination itself: it has the global pitches, and no rows or bytes.
    pub dst: SharedTile,
    /// Whether words pass through a second shared tile. If not, the tile must span under 4 GiB of the
    /// destination.
    pub is_staged: bool,
    /// Whether it has the first dimension whole, and that is stored as one aligned word: a pack.
    pub is_packed: bool,
    /// How far into its source row the tile's index zero lies, which is not 0 after a flip.
    pub(crate) first_word: usize,
    /// The aligned vectors that hold a source row, wherever it starts.
    pub(crate) src_vectors: usize,
    /// The dimension that cuts the destination's rows short.
    pub(crate) cut_dim: Option<usize>,
}

/// Where the parts of a block's shared memory start. The source's shared tile is first.
pub(crate) struct SharedMap {
    /// The kernel's `Tile`, which says where the block's lies.
    pub place: usize,
    pub src_table: usize,
    pub dst_table: usize,
    pub second_shared_tile: usize,
    pub end: usize,
}

impl Tile {
    /// Lays out the shared tiles of tiles with these cuts. `src_order` is the pair's.
    #[inline]
    pub fn new(
        pair: &Pair,
        src_order: &[usize],
        cuts: PerDim<Cut>,
        is_staged: bool,
        is_packed: bool,
    ) -> Self {
        let (dims, all) = (pair.dims(), &cuts[..]);
        let mut rows = PerDim::new();
        let mut row_bytes = pair.src_element();
        let mut first_word = 0;
        for &k in src_order.iter().filter(|&&k| all[k].length() > 1) {
            if rows.is_empty() && continues_row(row_bytes, dims[k].src) {
                let reach = (all[k].length() - 1) * dims[k].src.unsigned_abs();
                row_bytes += reach;
                first_word += if dims[k].src < 0 { reach } else { 0 };
            } else {
                rows.push(k);
            }
        }
        let period = row_alignment(pair, &cuts, &rows, |dim| dim.src);
        let misalignment =
            worst_misalignment(pair.src_offset() - first_word as isize, period as isize, VECTOR);
        let src_vectors = (misalignment + row_bytes).div_ceil(VECTOR);
        let (pitches, count, bytes) =
            stack(dims, &cuts, (&rows, is_packed), |dim| dim.src, src_vectors * VECTOR);
        let src = SharedTile { row_bytes, rows, alignment: period, count, pitches, bytes };

        let run_dims = pair.dst_run().1;
        let cut_dim = all[..run_dims].iter().position(|cut| cut.count() > 1);
        let row_dims = cut_dim.map_or(run_dims, |k| k + 1);
        let row_bytes = cuts[..row_dims].iter().fold(pair.element(), |n, cut| n * cut.length());
        let mut rows = PerDim::new();
        (row_dims..dims.len()).filter(|&k| all[k].length() > 1).for_each(|k| rows.push(k));
        let alignment = row_alignment(pair, &cuts, &rows, |dim| dim.dst);
        if !is_staged {
            rows.clear();
        }
        let (pitches, count, bytes) = stack(dims, &cuts, (&rows, false), |dim| dim.dst, row_bytes);
        let (count, bytes) = if is_staged { (count, bytes) } else { (0, 0) };
        let dst = SharedTile { row_bytes, rows, alignment, count, pitches, bytes };

        Self { cuts, src, dst, is_staged, is_packed, first_word, src_vectors, cut_dim }
    }

    /// The number of tiles.
    #[inline]
    pub fn count(&self) -> usize {
        self.cuts.iter().map(|cut| cut.count()).product()
    }

    /// The elements of one tile.
    #[inline]
    pub fn volume(&self) -> usize {
        self.cuts.iter().map(|cut| cut.length()).product()
    }

    /// What a block loads: the aligned vectors around each row of the source.
    pub fn loaded_bytes(&self) -> usize {
        self.src.count * self.src_vectors * VECTOR
    }

    /// The shared memory of a block.
    #[inline]
    pub fn shared_bytes(&self) -> usize {
        self.shared_map().end
    }

    #[inline]
    pub(crate) fn shared_map(&self) -> SharedMap {
        const PLACE_BYTES: usize = 32;
        const ENTRY_BYTES: usize = 8;
        let place = self.src.bytes;
        let src_table = place + PLACE_BYTES;
        let dst_table = src_table + ENTRY_BYTES * self.src.count;
        let second_shared_tile =
            (dst_table + ENTRY_BYTES * self.dst.count).next_multiple_of(VECTOR);
        let end = second_shared_tile + self.dst.bytes;
        SharedMap { place, src_table, dst_table, second_shared_tile, end }
    }
}

/// Stacks rows that each take `room` bytes, in destination order as a warp meets them. The words of
/// a pack are one thread's, so their dimension comes last. Gives the pitches, the number of rows, and
/// the bytes of them all.
fn stack(
    dims: &[Dim],
    cuts: &[Cut],
    (rows, is_packed): (&[usize], bool),
    stride: impl Fn(&Dim) -> isize,
    room: usize,
) -> (PerDim<isize>, usize, usize) {
    let mut pitches = PerDim::from_elem(0, dims.len());
    let mut bytes = room;
    let mut count = 1;
    let is_row = rows.iter().fold(0_u128, |set, k| set | 1 << k);
    let (all, first) = (&mut pitches[..], usize::from(is_packed));
    for turn in first..first + dims.len() {
        let k = if turn < dims.len() { turn } else { 0 };
        let pitch = &mut all[k];
        *pitch = stride(&dims[k]);
        if is_row >> k & 1 == 1 {
            let mut apart = bytes + (*pitch as usize).wrapping_sub(bytes) % VECTOR;
            // Rows an odd number of vectors apart fall in different banks.
            if apart >= SECTOR && (apart + VECTOR / 2) & VECTOR == 0 {
                apart += VECTOR;
            }
            let length = cuts[k].length();
            (*pitch, bytes, count) = (apart as isize, bytes + (length - 1) * apart, count * length);
        }
    }
    // The first row starts up to a vector into the shared tile.
    (pitches, count, bytes.next_multiple_of(VECTOR) + VECTOR)
}

/// Whether a source row takes in the next dimension. A gap under a sector is fetched anyway. A
/// stride of whole lines would pile onto a few banks, and costs nothing as a row's pitch.
fn continues_row(row_bytes: usize, stride: isize) -> bool {
    let stride = stride.unsigned_abs();
    stride < row_bytes + SECTOR && (stride < row_bytes || !stride.is_multiple_of(LINE))
}

fn row_alignment(
    pair: &Pair,
    cuts: &[Cut],
    rows: &[usize],
    stride: impl Fn(&Dim) -> isize,
) -> usize {
    let dims = pair.dims();
    let between_tiles = dims.iter().zip(cuts).filter(|(_, cut)| cut.count() > 1);
    let between_tiles = between_tiles
        .map(|(dim, cut)| ((cut.step() | cut.last_start()) as isize).wrapping_mul(stride(dim)));
    let steps = between_tiles.chain(rows.iter().map(|&k| stride(&dims[k])));
    alignment(steps.fold(stride(&pair.batch()), |bits, step| bits | step), 4096)
}
