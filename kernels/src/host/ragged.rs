//! Between packed rows and a padded batch. The twin is `cuda/routing/ragged.cuh`.

use std::ops::Range;

use super::routing::pointer;
use super::threads::{Threads, part};
use crate::hardware::VECTOR;
use crate::operand::{Addresses, WriteSlot};
use crate::routing::{DenseRows, Ragged, RaggedOutput};

/// An offset that is negative, falls, passes the end, or makes a sequence too long.
#[derive(Clone, Copy, Debug)]
pub struct BadOffset {
    /// Which it is.
    pub position: usize,
    /// Its value.
    pub offset: i128,
    /// That of the one before, if there is one.
    pub before: Option<u64>,
}

/// A bad offset is found before any row of the destination is written.
///
/// # Safety
///
/// The operands must lie at these addresses of the host, and nothing else may use those that are written.
pub unsafe fn run_ragged(
    work: &Ragged,
    at: &Addresses<'_>,
    threads: Threads,
) -> Result<(), BadOffset> {
    // SAFETY: the caller's promise carries over, and the entries have that size.
    unsafe {
        match work.output {
            RaggedOutput::Rows(rows) => copy_rows(work, &rows, at, threads),
            RaggedOutput::Indices { rows, padding, entry_bytes: 4 } => {
                write_indices(work, [rows, padding], at, |entry| entry as i32)
            }
            RaggedOutput::Indices { rows, padding, .. } => {
                write_indices(work, [rows, padding], at, |entry| entry as i64)
            }
        }
    }
}

/// Shows `visit` all rows of the destination, in stretches. Each takes the source's rows from some first one
/// on, or else is padding. It stops at the first bad offset.
#[inline(always)]
unsafe fn for_each_stretch(
    work: &Ragged,
    at: &Addresses<'_>,
    visit: impl Fn(Range<usize>, Option<usize>),
) -> Result<(), BadOffset> {
    let (lookup, length) = (&work.offsets.lookup, work.length);
    let (mut outcome, mut before, mut done) = (Ok(()), None, 0);
    let of_offset = |position: usize, end: u64| {
        let is_bad = end > lookup.rows as u64
            || before.is_some_and(|begin| end.wrapping_sub(begin) > length as u64);
        if is_bad && outcome.is_ok() {
            let offset = if lookup.is_signed { (end as i64).into() } else { end.into() };
            outcome = Err(BadOffset { position, offset, before });
        }
        let (Ok(()), Some(begin)) = (outcome, before.replace(end)) else { return };
        let (packed, size) = (begin as usize, (end - begin) as usize);
        let padded = (position - 1) * length + if work.pads_left { length - size } else { 0 };
        let (own, other) = if work.to_padded { (padded, packed) } else { (packed, padded) };
        visit(done..own, None);
        visit(own..own + size, Some(other));
        done = own + size;
    };
    // SAFETY: the caller answers for the offsets.
    unsafe { work.offsets.for_each(at, of_offset) };
    outcome.map(|()| visit(done..work.count(), None))
}

unsafe fn write_indices<Entry>(
    work: &Ragged,
    indices: [WriteSlot; 2],
    at: &Addresses<'_>,
    entry: impl Fn(isize) -> Entry,
) -> Result<(), BadOffset> {
    let [rows, padding] = indices.map(|slot| pointer::<Entry>(at, slot));
    // SAFETY: the caller answers for the offsets, and each row of the destination has an entry in both indices.
    unsafe {
        for_each_stretch(work, at, |own, first| {
            for k in own.clone() {
                let [row, pads] =
                    first.map_or([-1, 0], |first| [(first + k - own.start) as isize, -1]);
                rows.add(k).write(entry(row));
                padding.add(k).write(entry(pads));
            }
        })
    }
}

unsafe fn copy_rows(
    work: &Ragged,
    &DenseRows { src, dst, row_bytes, padding, .. }: &DenseRows,
    at: &Addresses<'_>,
    threads: Threads,
) -> Result<(), BadOffset> {
    // SAFETY: the caller answers for the offsets.
    unsafe { for_each_stretch(work, at, |_, _| {})? };
    let shares = threads.count(work.count() * row_bytes);
    let copy_share = |share: usize| {
        let (src, dst) = (pointer::<u8>(at, src), pointer::<u8>(at, dst));
        let mine = part(work.count(), share, shares);
        let copy = |own: Range<usize>, first: Option<usize>| {
            let rows = own.start.max(mine.start)..own.end.min(mine.end);
            if rows.is_empty() {
                return;
            }
            // SAFETY: a stretch lies inside both sides, and no two shares have a row in common.
            unsafe {
                let (to, bytes) = (dst.add(rows.start * row_bytes), rows.len() * row_bytes);
                match first.map(|first| first + (rows.start - own.start)) {
                    Some(first) => to.copy_from_nonoverlapping(src.add(first * row_bytes), bytes),
                    None => fill(to, bytes, padding),
                }
            }
        };
        // SAFETY: as above. An offset is bad now only if another thread has changed it.
        let _ = unsafe { for_each_stretch(work, at, copy) };
    };
    if shares == 1 {
        copy_share(0)
    } else {
        Threads::for_each(shares, &copy_share)
    }
    Ok(())
}

unsafe fn fill(to: *mut u8, bytes: usize, pattern: [u8; VECTOR]) {
    // SAFETY: the caller answers for the bytes.
    unsafe {
        // The C library has the fastest way to repeat one byte.
        if pattern == [pattern[0]; VECTOR] {
            return to.write_bytes(pattern[0], bytes);
        }
        (0..bytes / VECTOR).for_each(|k| to.cast::<[u8; VECTOR]>().add(k).write(pattern));
        to.add(bytes - bytes % VECTOR).copy_from_nonoverlapping(pattern.as_ptr(), bytes % VECTOR);
    }
}
