//! Moves a box as matrices, which it transposes in registers.
//!
//! A matrix's rows are contiguous in the source and its columns in the destination. Either may span
//! several dimensions, so tables say where each starts.

use std::ops::Range;

use restride_layout::{Dim, PerDim};

use super::block::{move_block, transpose};
use super::shape::{Offsets, Shape, Site};
use crate::host::CACHE_LINE;
use crate::host::simd::{LANE, Lane, Task, Vector, prefetch};

/// The most rows, and the most columns.
pub const MAX_SIDE: usize = 1024;

type Table = Vec<isize>;

#[derive(Default)]
pub struct Matrix {
    word: usize,
    /// Where each row starts in the source, and each column in the destination.
    rows: Table,
    columns: Table,
    /// The dimensions that lead from matrix to matrix.
    outer: PerDim<Dim>,
    /// Room for a square block, a vector for each row. It would take 4 KiB of a thread's stack.
    square: Vec<AlignedLine>,
}

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct AlignedLine([u8; CACHE_LINE]);

impl Matrix {
    /// Divides a box's dimensions: the shorter side takes its next one, for as long as either has
    /// one. Gives the bytes of a row or of a column, whichever is shorter, if there is a matrix.
    pub fn set(&mut self, shape: &Shape) -> Option<usize> {
        let word = Some(shape.run).filter(|run| run.is_power_of_two() && *run <= LANE)?;
        self.word = word;
        self.square.resize(CACHE_LINE, AlignedLine([0; CACHE_LINE]));
        self.outer.clear();
        self.outer.extend_from_slice(&shape.dims);
        for table in [&mut self.rows, &mut self.columns] {
            table.clear();
            table.reserve(MAX_SIDE);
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
    unsafe fn move_all<V: Vector, const WORD: usize, const SIDE: usize>(&mut self, site: Site) {
        let (rows, columns) = (self.rows.len(), self.columns.len());
        let square = self.square.as_mut_ptr();
        for offsets in Offsets::new(&self.outer) {
            let site = site.moved(offsets);
            // SAFETY: the site holds a matrix, which has what each of these needs.
            unsafe {
                if rows.min(columns) < SIDE {
                    self.move_thin::<V, WORD, SIDE>(site);
                } else if rows < V::LANES * SIDE {
                    self.move_one::<V::Lane, WORD, SIDE>(site, square.cast());
                } else {
                    self.move_one::<V, WORD, SIDE>(site, square.cast());
                }
            }
        }
    }

    /// Moves panels of as many rows as a vector has words. Only one side's lines can be finished
    /// before the next are begun. Staged ones can wait, so such a panel is a line of the source wide.
    #[inline(always)]
    unsafe fn move_one<V: Vector, const WORD: usize, const SIDE: usize>(
        &self,
        site: Site,
        square: *mut V,
    ) {
        let (rows, columns, height) = (self.rows.len(), self.columns.len(), V::LANES * SIDE);
        // SAFETY: each panel is inside the matrix.
        unsafe {
            if site.is_staged {
                for row in blocks(rows, height) {
                    for panel in panels(columns, CACHE_LINE / WORD) {
                        self.move_panel::<V, WORD, SIDE>(site, square, row, panel);
                    }
                }
            } else {
                for panel in panels(columns, height) {
                    for row in blocks(rows, height) {
                        self.move_panel::<V, WORD, SIDE>(site, square, row, panel.clone());
                    }
                }
            }
        }
    }

    /// Moves these columns of the rows from `first_row` on: squares, and then what is left by lanes.
    #[inline(always)]
    unsafe fn move_panel<V: Vector, const WORD: usize, const SIDE: usize>(
        &self,
        site: Site,
        square: *mut V,
        first_row: usize,
        Range { start: mut column, end }: Range<usize>,
    ) {
        let (columns, height) = (&self.columns[..], V::LANES * SIDE);
        let (rows, dst) =
            (&self.rows[first_row..][..height], site.dst.wrapping_add(first_row * WORD));
        let fetch = |column: usize| {
            let ahead = site.src.wrapping_add(column * WORD).wrapping_offset(site.ahead);
            rows.iter().for_each(|&row| prefetch(ahead.wrapping_offset(row)));
        };
        if site.ahead != 0 && (column * WORD).is_multiple_of(CACHE_LINE) {
            fetch(column);
        }
        if site.ahead != 0 && end == columns.len() {
            fetch(end - 1);
        }
        // SAFETY: each block is inside the matrix, or a square that has been filled.
        unsafe {
            while V::LANES > 1 && column + height <= end {
                // Rows a power of two apart evict each other's lines, so each is read only once.
                for (k, &row) in rows.iter().enumerate() {
                    let from = site.src.wrapping_add(column * WORD).wrapping_offset(row);
                    square.add(k).write(V::load(from));
                }
                for lane in 0..V::LANES {
                    let from =
                        |row: usize| square.add(row).cast_const().cast::<u8>().add(lane * LANE);
                    move_block::<V, WORD, SIDE>(from, dst, &columns[column..][..SIDE]);
                    column += SIDE;
                }
            }
            while column < end {
                let first = column.min(end - SIDE);
                let src = site.src.wrapping_add(first * WORD);
                let from = |row: usize| src.wrapping_offset(rows[row]);
                move_block::<V, WORD, SIDE>(from, dst, &columns[first..][..SIDE]);
                column += SIDE;
            }
        }
    }

    /// The same for a matrix with a side under `SIDE`, whose blocks are only partly used.
    #[inline(always)]
    unsafe fn move_thin<V: Vector, const WORD: usize, const SIDE: usize>(&self, site: Site) {
        let (height, width) = (self.rows.len().min(SIDE), self.columns.len().min(SIDE));
        let wanted = u16::MAX >> (LANE - width * WORD);
        for row in blocks(self.rows.len(), height) {
            let rows = &self.rows[row..row + height];
            for column in blocks(self.columns.len(), width) {
                let src = site.src.wrapping_add(column * WORD);
                let dst = site.dst.wrapping_add(row * WORD);
                // SAFETY: the used part of the block is inside the matrix, and more is read only
                // where it may be.
                unsafe {
                    let mut block = [V::Lane::load([0; LANE].as_ptr()); SIDE];
                    for (k, lane) in block.iter_mut().enumerate() {
                        if let Some(&row) = rows.get(k) {
                            let from = src.wrapping_offset(row);
                            let is_whole =
                                width == SIDE || site.readable.reaches(from.wrapping_add(LANE));
                            *lane = match is_whole {
                                true => V::Lane::load(from),
                                false => V::load_wanted(from, wanted),
                            };
                        }
                    }
                    let block = transpose::<V::Lane, WORD, SIDE>(block);
                    for (lane, &column) in block.iter().zip(&self.columns[column..column + width]) {
                        store_first(*lane, dst.wrapping_offset(column), height * WORD);
                    }
                }
            }
        }
    }
}

impl Task for (&mut Matrix, Site) {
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
    table.reserve(inner * (extent - 1));
    let start = table.as_mut_ptr();
    // SAFETY: there is room, and each offset is written before it is read or counted.
    unsafe {
        if inner == 1 {
            (1..extent).for_each(|k| start.add(k).write(first + k as isize * stride));
        } else {
            (inner..inner * extent)
                .for_each(|k| start.add(k).write(*start.add(k - inner) + stride));
        }
        table.set_len(inner * extent);
    }
}

/// The starts of blocks that cover `len`. The last moves back to end with it.
#[inline(always)]
fn blocks(len: usize, block: usize) -> impl Iterator<Item = usize> {
    (0..len.div_ceil(block)).map(move |k| (k * block).min(len - block))
}

/// The same, where the last is shorter.
#[inline(always)]
fn panels(len: usize, width: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len.div_ceil(width)).map(move |k| k * width..len.min((k + 1) * width))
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
