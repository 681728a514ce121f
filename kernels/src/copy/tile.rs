//! A tile of the transpose kernel, and its two images in shared memory.

use restride_layout::{Cut, Dim, Pair, PerDim};

use crate::{SECTOR, VECTOR, worst_skew};

/// One side of a tile, as rows that are each a range of global memory.
#[derive(Clone, Debug)]
pub struct Image {
    /// The length of a row.
    pub row_bytes: usize,
    /// The dimensions that lead from row to row, innermost in global memory first.
    pub rows: PerDim<usize>,
    /// Each dimension's stride in shared memory. It equals the global one modulo a vector.
    pub pitches: PerDim<isize>,
    /// The shared memory that the image takes, in whole vectors.
    pub bytes: usize,
}

/// The division of a pair into boxes.
#[derive(Clone, Debug)]
pub struct Tile {
    /// How each dimension is cut.
    pub cuts: PerDim<Cut>,
    /// The image that the source is loaded into.
    pub src: Image,
    /// The image that the destination is stored from.
    pub dst: Image,
    /// How far into its source row the tile's index zero lies, which is not 0 after a flip.
    pub(super) first_word: usize,
    /// The aligned vectors that hold a source row, wherever it starts.
    pub(super) src_vectors: usize,
    /// The dimension that cuts the destination's rows short.
    pub(super) cut_dim: Option<usize>,
}

impl Tile {
    /// Lays out the images of tiles with these cuts.
    pub fn new(pair: &Pair, cuts: PerDim<Cut>) -> Self {
        let (dims, in_tile) = (pair.dims(), |k: &usize| cuts[*k].length() > 1);

        let mut rows = pair.src_order();
        rows.retain(|k| in_tile(k));
        let (mut row_bytes, mut first_word) = (pair.element(), 0);
        while let Some(&k) = rows.first().filter(|&&k| continues_row(row_bytes, dims[k].src)) {
            let reach = (cuts[k].length() - 1) * dims[k].src.unsigned_abs();
            row_bytes += reach;
            first_word += if dims[k].src < 0 { reach } else { 0 };
            rows.remove(0);
        }
        let steps = start_steps(dims, &cuts, &rows, |dim| dim.src);
        let skew = worst_skew(pair.src_offset() - first_word as isize, steps, VECTOR);
        let src_vectors = (skew + row_bytes).div_ceil(VECTOR);
        let src = Image::new(dims, &cuts, |dim| dim.src, rows, row_bytes, src_vectors * VECTOR);

        let run_dims = pair.dst_run().1;
        let cut_dim = (0..run_dims).find(|&k| cuts[k].count() > 1);
        let row_dims = cut_dim.map_or(run_dims, |k| k + 1);
        let row_bytes = cuts[..row_dims].iter().fold(pair.element(), |n, cut| n * cut.length());
        let rows = (row_dims..dims.len()).filter(in_tile).collect();
        let dst = Image::new(dims, &cuts, |dim| dim.dst, rows, row_bytes, row_bytes);

        Self { cuts, src, dst, first_word, src_vectors, cut_dim }
    }

    /// The shared memory of both images.
    pub fn shared_bytes(&self) -> usize {
        self.src.bytes + self.dst.bytes
    }
}

impl Image {
    /// Stacks rows that each take `room` bytes. They go in destination order, as a warp meets them.
    fn new(
        dims: &[Dim],
        cuts: &[Cut],
        stride: impl Fn(&Dim) -> isize,
        rows: PerDim<usize>,
        row_bytes: usize,
        room: usize,
    ) -> Self {
        let mut pitches: PerDim<isize> = dims.iter().map(stride).collect();
        let mut bytes = room;
        for k in (0..dims.len()).filter(|k| rows.contains(k)) {
            let mut pitch = bytes + (pitches[k] as usize).wrapping_sub(bytes) % VECTOR;
            // Rows an odd number of vectors apart fall in different banks.
            if pitch >= SECTOR && (pitch + VECTOR / 2) & VECTOR == 0 {
                pitch += VECTOR;
            }
            (pitches[k], bytes) = (pitch as isize, bytes + (cuts[k].length() - 1) * pitch);
        }
        // The first row starts up to a vector into the image.
        Self { row_bytes, rows, pitches, bytes: bytes.next_multiple_of(VECTOR) + VECTOR }
    }
}

/// Whether a source row takes in the next dimension. A gap under a sector is fetched anyway. A
/// stride of whole half-lines would pile onto a few banks, and costs nothing as a row's pitch.
fn continues_row(row_bytes: usize, stride: isize) -> bool {
    let stride = stride.unsigned_abs();
    stride < row_bytes + SECTOR && (stride < row_bytes || !stride.is_multiple_of(2 * SECTOR))
}

/// The distances between the starts of rows, in all tiles, or-ed together.
pub(super) fn start_steps(
    dims: &[Dim],
    cuts: &[Cut],
    rows: &[usize],
    stride: impl Fn(&Dim) -> isize,
) -> isize {
    let between_tiles = dims.iter().zip(cuts).filter(|(_, cut)| cut.last_start() > 0);
    let between_tiles = between_tiles
        .map(|(dim, cut)| ((cut.step() | cut.last_start()) as isize).wrapping_mul(stride(dim)));
    between_tiles.chain(rows.iter().map(|&k| stride(&dims[k]))).fold(0, |bits, step| bits | step)
}
