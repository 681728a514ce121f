//! Moves a box as matrices, which it transposes in registers.
//!
//! A matrix's rows are contiguous in the source and its columns in the destination. Either may span
//! several dimensions, so tables say where each starts.

use restride_layout::{Dim, PerDim};
use smallvec::SmallVec;

use super::shape::{Offsets, Shape, Site};
use crate::host::CACHE_LINE;
use crate::host::simd::{LANE, Lane, Task, Vector};

/// The most rows, and the most columns. So many fit a table on the stack.
pub const MAX_SIDE: usize = 1024;

type Table = SmallVec<[isize; MAX_SIDE]>;

/// The division of a box's dimensions.
pub struct Sides {
    word: usize,
    /// Those that count the rows, and the columns; and those that lead from matrix to matrix.
    dims: [PerDim<Dim>; 3],
    counts: [usize; 2],
}

impl Sides {
    /// The shorter side takes its next dimension, for as long as either has one.
    pub fn of(shape: &Shape) -> Option<Self> {
        let word = Some(shape.run).filter(|run| run.is_power_of_two() && *run <= LANE)?;
        let mut sides = Self { word, dims: Default::default(), counts: [1, 1] };
        sides.dims[2].extend_from_slice(&shape.dims);
        loop {
            let next = |side: usize| {
                let count = sides.counts[side];
                let stride = |dim: &Dim| [dim.dst, dim.src.abs()][side];
                let follows = |dim: &Dim| {
                    stride(dim) == (word * count) as isize && count * dim.extent <= MAX_SIDE
                };
                Some((side, sides.dims[2].iter().position(follows)?))
            };
            let shorter = usize::from(sides.counts[1] <= sides.counts[0]);
            let Some((side, k)) = next(shorter).or_else(|| next(1 - shorter)) else {
                return (sides.counts[0].min(sides.counts[1]) > 1).then_some(sides);
            };
            let dim = sides.dims[2].remove(k);
            sides.counts[side] *= dim.extent;
            sides.dims[side].push(dim);
        }
    }

    /// The bytes of a row or of a column, whichever is shorter.
    pub fn shortest(&self) -> usize {
        self.word * self.counts[0].min(self.counts[1])
    }
}

#[derive(Default)]
pub struct Matrix {
    word: usize,
    /// Where each row starts in the source, and each column in the destination.
    rows: Table,
    columns: Table,
    outer: PerDim<Dim>,
}

impl Matrix {
    /// The tables are large, so they are filled where they lie.
    pub fn set(&mut self, Sides { word, dims: [rows, mut columns, outer], .. }: Sides) {
        // A dimension that runs backwards through the source is walked from its other end.
        let mut first = (0, 0);
        for dim in columns.iter_mut().filter(|dim| dim.src < 0) {
            let last = dim.extent as isize - 1;
            (first, dim.dst) = ((first.0 + last * dim.src, first.1 + last * dim.dst), -dim.dst);
        }
        fill(&mut self.rows, first.0, rows.iter().map(|dim| (dim.extent, dim.src)));
        fill(&mut self.columns, first.1, columns.iter().map(|dim| (dim.extent, dim.dst)));
        (self.word, self.outer) = (word, outer);
    }

    /// `SIDE` words fill a lane.
    #[inline(always)]
    unsafe fn move_all<V: Vector, const WORD: usize, const SIDE: usize>(&self, site: Site) {
        let (rows, columns) = (self.rows.len(), self.columns.len());
        for offsets in Offsets::new(&self.outer) {
            let site = site.moved(offsets);
            // SAFETY: the site holds a matrix, which has what each of these needs.
            unsafe {
                if rows.min(columns) < SIDE {
                    self.move_thin::<V::Lane, WORD, SIDE>(site);
                } else if rows < V::LANES * SIDE {
                    self.move_one::<V::Lane, WORD, SIDE>(site);
                } else {
                    self.move_one::<V, WORD, SIDE>(site);
                }
            }
        }
    }

    /// Each lane of a vector comes from another row, so that a store is a whole vector of a column.
    #[inline(always)]
    unsafe fn move_one<V: Vector, const WORD: usize, const SIDE: usize>(&self, site: Site) {
        let rows = &self.rows[..];
        let columns = &self.columns[..];
        let height = V::LANES * SIDE;
        for row in blocks(rows.len(), height) {
            let rows = &rows[row..row + height];
            for column in blocks(columns.len(), SIDE) {
                let src = site.src.wrapping_add(column * WORD);
                let dst = site.dst.wrapping_add(row * WORD);
                // SAFETY: the block is inside the matrix.
                unsafe {
                    if site.ahead != 0
                        && ((column * WORD).is_multiple_of(CACHE_LINE)
                            || column + SIDE == columns.len())
                    {
                        for &row in rows {
                            V::prefetch(src.wrapping_offset(row + site.ahead));
                        }
                    }
                    let mut block = [V::load_lanes(|_| src.wrapping_offset(rows[0])); SIDE];
                    for (k, vector) in block.iter_mut().enumerate() {
                        *vector = V::load_lanes(|lane| src.wrapping_offset(rows[lane * SIDE + k]));
                    }
                    let block = transpose::<V, WORD, SIDE>(block);
                    for (k, vector) in block.iter().enumerate() {
                        vector.store(dst.wrapping_offset(*columns.get_unchecked(column + k)));
                    }
                }
            }
        }
    }

    /// The same for a matrix with a side under `SIDE`, whose blocks are only partly used.
    #[inline(always)]
    unsafe fn move_thin<V: Lane, const WORD: usize, const SIDE: usize>(&self, site: Site) {
        let (height, width) = (self.rows.len().min(SIDE), self.columns.len().min(SIDE));
        for row in blocks(self.rows.len(), height) {
            let rows = &self.rows[row..row + height];
            for column in blocks(self.columns.len(), width) {
                let src = site.src.wrapping_add(column * WORD);
                let dst = site.dst.wrapping_add(row * WORD);
                // SAFETY: the used part of the block is inside the matrix.
                unsafe {
                    let mut block = [V::load([0; LANE].as_ptr()); SIDE];
                    for (k, lane) in block.iter_mut().enumerate() {
                        if let Some(&row) = rows.get(k) {
                            *lane = V::load_loosely(src.wrapping_offset(row), site.src_end);
                        }
                    }
                    let block = transpose::<V, WORD, SIDE>(block);
                    for (lane, &column) in block.iter().zip(&self.columns[column..column + width]) {
                        store_first(*lane, dst.wrapping_offset(column), height * WORD);
                    }
                }
            }
        }
    }
}

impl Task for (&Matrix, Site) {
    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        let (matrix, site) = self;
        // SAFETY: the site holds the box.
        unsafe {
            match matrix.word {
                1 => matrix.move_all::<V, 1, 16>(site),
                2 => matrix.move_all::<V, 2, 8>(site),
                4 => matrix.move_all::<V, 4, 4>(site),
                8 => matrix.move_all::<V, 8, 2>(site),
                _ => matrix.move_all::<V, 16, 1>(site),
            }
        }
    }
}

/// Lists the offsets of a box of `(extent, stride)`.
fn fill(table: &mut Table, first: isize, dims: impl Iterator<Item = (usize, isize)>) {
    table.clear();
    table.push(first);
    for (extent, stride) in dims {
        let inner = table.len();
        table.resize(inner * extent, first);
        let table = &mut table[..];
        if inner == 1 {
            table.iter_mut().zip(0..).for_each(|(offset, k)| *offset += k * stride);
        } else {
            (inner..table.len()).for_each(|k| table[k] = table[k - inner] + stride);
        }
    }
}

/// The starts of blocks that cover `len`. The last moves back to end with it.
#[inline(always)]
fn blocks(len: usize, block: usize) -> impl Iterator<Item = usize> {
    (0..len.div_ceil(block)).map(move |k| (k * block).min(len - block))
}

/// Transposes each lane's square. A round of zips moves one bit of the row to the column.
#[inline(always)]
unsafe fn transpose<V: Vector, const WORD: usize, const SIDE: usize>(
    mut block: [V; SIDE],
) -> [V; SIDE] {
    for _ in 0..SIDE.ilog2() {
        let before = block;
        for k in 0..SIDE / 2 {
            // SAFETY: the caller has vectors, so the CPU has their instructions.
            [block[2 * k], block[2 * k + 1]] =
                unsafe { before[k].zip::<WORD>(before[k + SIDE / 2]) };
        }
    }
    block
}

/// Stores at least two of a lane's first bytes.
#[inline(always)]
unsafe fn store_first(lane: impl Lane, to: *mut u8, bytes: usize) {
    let mut spilled = [0; LANE];
    // SAFETY: `to` has room for the bytes, and both pieces are among them.
    unsafe {
        lane.store(spilled.as_mut_ptr());
        let ends = |piece: usize| {
            to.copy_from_nonoverlapping(spilled.as_ptr(), piece);
            to.add(bytes - piece)
                .copy_from_nonoverlapping(spilled.as_ptr().add(bytes - piece), piece);
        };
        match bytes {
            LANE => lane.store(to),
            8.. => ends(8),
            4.. => ends(4),
            _ => ends(2),
        }
    }
}
