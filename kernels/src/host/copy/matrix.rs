//! Moves a box as matrices, which it transposes in registers.
//!
//! A matrix's rows are contiguous in the source and its columns in the destination. Either may span
//! several dimensions, so tables say where each starts.

use std::mem::MaybeUninit;

use restride_layout::{Dim, PerDim};
use smallvec::SmallVec;

use super::shape::{Offsets, Shape, Site};
use crate::host::CACHE_LINE;
use crate::host::simd::{LANE, Lane, Task, Vector};

/// The most rows, and the most columns. So many fit a table on the stack.
pub const MAX_SIDE: usize = 1024;

type Table = SmallVec<[isize; MAX_SIDE]>;

#[derive(Default)]
pub struct Matrix {
    word: usize,
    /// Where each row starts in the source, and each column in the destination.
    rows: Table,
    columns: Table,
    /// The dimensions that lead from matrix to matrix.
    outer: PerDim<Dim>,
}

impl Matrix {
    /// Divides a box's dimensions: the shorter side takes its next one, for as long as either has
    /// one. Gives the bytes of a row or of a column, whichever is shorter, if there is a matrix.
    pub fn set(&mut self, shape: &Shape) -> Option<usize> {
        let word = Some(shape.run).filter(|run| run.is_power_of_two() && *run <= LANE)?;
        self.word = word;
        self.outer.clear();
        self.outer.extend_from_slice(&shape.dims);
        for table in [&mut self.rows, &mut self.columns] {
            table.clear();
            table.push(0);
        }
        loop {
            let counts = [self.rows.len(), self.columns.len()];
            let next = |side: usize| {
                let follows = |dim: &Dim| {
                    [dim.dst, dim.src.abs()][side] == (word * counts[side]) as isize
                        && counts[side] * dim.extent <= MAX_SIDE
                };
                Some((side, self.outer.iter().position(follows)?))
            };
            let shorter = usize::from(counts[1] <= counts[0]);
            let Some((side, k)) = next(shorter).or_else(|| next(1 - shorter)) else {
                return (counts[shorter] > 1).then_some(word * counts[shorter]);
            };
            let Dim { extent, src, dst } = self.outer.remove(k);
            if side == 0 {
                repeat(&mut self.rows, extent, src);
            } else if src > 0 {
                repeat(&mut self.columns, extent, dst);
            } else {
                // A dimension that runs backwards through the source is walked from its other end.
                let last = extent as isize - 1;
                self.rows.iter_mut().for_each(|row| *row += last * src);
                self.columns.iter_mut().for_each(|column| *column += last * dst);
                repeat(&mut self.columns, extent, -dst);
            }
        }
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

    /// Moves strips of as many rows as a vector has words.
    #[inline(always)]
    unsafe fn move_one<V: Vector, const WORD: usize, const SIDE: usize>(&self, site: Site) {
        let (columns, height) = (&self.columns[..], V::LANES * SIDE);
        for row in blocks(self.rows.len(), height) {
            let rows = &self.rows[row..row + height];
            let dst = site.dst.wrapping_add(row * WORD);
            let at = |row: usize, column: usize| {
                site.src.wrapping_offset(rows[row]).wrapping_add(column * WORD)
            };
            // SAFETY: each block is inside the matrix, or a square that has been filled.
            unsafe {
                let fetch = |column: usize| {
                    if site.ahead != 0 {
                        (0..height).for_each(|row| {
                            V::prefetch(at(row, column).wrapping_offset(site.ahead))
                        });
                    }
                };
                // Rows a power of two apart evict each other's lines, so a vector of each is taken at once.
                let mut column = 0;
                while V::LANES > 1 && column + height <= columns.len() {
                    let mut square = [MaybeUninit::<V>::uninit(); CACHE_LINE];
                    for (row, vector) in square[..height].iter_mut().enumerate() {
                        vector.write(V::load(at(row, column)));
                    }
                    if (column * WORD).is_multiple_of(CACHE_LINE) {
                        fetch(column);
                    }
                    for lane in 0..V::LANES {
                        let from = |row: usize| square[row].as_ptr().cast::<u8>().add(lane * LANE);
                        move_block::<V, WORD, SIDE>(from, dst, &columns[column..column + SIDE]);
                        column += SIDE;
                    }
                }
                while column < columns.len() {
                    if (column * WORD).is_multiple_of(CACHE_LINE) {
                        fetch(column);
                    }
                    let first = column.min(columns.len() - SIDE);
                    move_block::<V, WORD, SIDE>(
                        |row| at(row, first),
                        dst,
                        &columns[first..first + SIDE],
                    );
                    column += SIDE;
                }
                fetch(columns.len() - 1);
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
                            *lane = V::load_loosely(src.wrapping_offset(row), Some(site.src_end));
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

/// Gives a table's offsets an outer dimension.
fn repeat(table: &mut Table, extent: usize, stride: isize) {
    let (inner, first) = (table.len(), table[0]);
    if inner == 1 {
        return table.extend((1..extent as isize).map(|k| first + k * stride));
    }
    table.resize(inner * extent, 0);
    let table = &mut table[..];
    (inner..table.len()).for_each(|k| table[k] = table[k - inner] + stride);
}

/// The starts of blocks that cover `len`. The last moves back to end with it.
#[inline(always)]
fn blocks(len: usize, block: usize) -> impl Iterator<Item = usize> {
    (0..len.div_ceil(block)).map(move |k| (k * block).min(len - block))
}

/// Moves a lane of each row to `SIDE` columns. The lanes of a vector come from different rows, so
/// that a store is a whole vector of a column.
#[inline(always)]
unsafe fn move_block<V: Vector, const WORD: usize, const SIDE: usize>(
    row: impl Fn(usize) -> *const u8,
    dst: *mut u8,
    columns: &[isize],
) {
    // SAFETY: the caller answers for the rows and the columns.
    unsafe {
        let mut block = [V::load_lanes(|_| row(0)); SIDE];
        for (k, vector) in block.iter_mut().enumerate() {
            *vector = V::load_lanes(|lane| row(lane * SIDE + k));
        }
        for (vector, &column) in transpose::<V, WORD, SIDE>(block).iter().zip(columns) {
            vector.store(dst.wrapping_offset(column));
        }
    }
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
