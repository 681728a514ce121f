//! Transposes a block in registers: as many vectors as a lane has words.

use crate::host::simd::{Vector, unrolled};

/// Moves a lane of each row to `SIDE` columns. The lanes of a vector come from different rows, so
/// that a store is a whole vector of a column.
#[inline(always)]
pub unsafe fn move_block<V: Vector, const WORD: usize, const SIDE: usize>(
    row: impl Fn(usize) -> *const u8,
    dst: *mut u8,
    columns: &[isize],
) {
    // SAFETY: the caller answers for the rows and the columns.
    unsafe {
        let mut block = [V::load_lanes(|_| row(0)); SIDE];
        unrolled!(k in 0..SIDE => block[k] = V::load_lanes(|lane| row(lane * SIDE + k)));
        let block = transpose::<V, WORD, SIDE>(block);
        unrolled!(k in 0..SIDE => block[k].store(dst.wrapping_offset(columns[k])));
    }
}

/// Transposes each lane's square. A round of zips moves one bit of the row to the column.
#[inline(always)]
pub unsafe fn transpose<V: Vector, const WORD: usize, const SIDE: usize>(
    mut block: [V; SIDE],
) -> [V; SIDE] {
    // SAFETY: the caller has vectors, so the CPU has their instructions.
    unsafe {
        unrolled!(_round in 0..SIDE.ilog2() as usize => block = V::zip::<WORD, SIDE>(block));
    }
    block
}
