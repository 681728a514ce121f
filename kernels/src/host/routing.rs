//! The kernels that make indices. Their twins are in `cuda/routing/`.
//!
//! # Safety
//!
//! Each function needs its operands to lie at these addresses of the host, and nothing else to use those that
//! it writes.

use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;

use crate::operand::{Addresses, Column, Operand, WriteSlot};
use crate::routing::{Entries, Grouping, Ragged, Unravel};

/// The entries that are read at a time.
const STRETCH: usize = 1024;

fn pointer<T>(at: &Addresses<'_>, slot: impl Into<Operand>) -> *mut T {
    with_exposed_provenance_mut(at.of(slot) as usize)
}

impl Entries {
    /// Shows `visit` each with its position. A negative one has its top bit set.
    #[inline(always)]
    unsafe fn for_each(&self, at: &Addresses<'_>, mut visit: impl FnMut(usize, u64)) {
        let mut entries = vec![0; STRETCH.min(self.count)];
        for first in (0..self.count).step_by(STRETCH) {
            let entries = &mut entries[..STRETCH.min(self.count - first)];
            // SAFETY: the caller answers for them.
            unsafe {
                self.lookup.read(
                    at.of(self.lookup.entries + first as isize * self.stride),
                    self.stride,
                    entries,
                )
            };
            (first..).zip(entries).for_each(|(position, entry)| visit(position, *entry));
        }
    }
}

/// Keys that name no group get no row.
///
/// # Safety
///
/// See the module.
pub unsafe fn group_by(work: &Grouping, at: &Addresses<'_>) {
    let writer = |Column { origin, len, stride, .. }: Column<WriteSlot>| {
        let start = pointer::<i32>(at, origin);
        move |k: usize, value: i32| {
            // Another thread may have changed the keys since they were counted.
            if k < len {
                // SAFETY: it is an item of an output.
                unsafe { start.byte_offset(k as isize * stride).write(value) }
            }
        }
    };
    let [order, places, offsets] = [work.order, work.places, work.offsets].map(writer);
    let mut counters = vec![0_usize; work.keys.lookup.rows];
    // SAFETY: the caller answers for the keys.
    unsafe {
        work.keys.for_each(at, |_, key| {
            counters.get_mut(key as usize).into_iter().for_each(|size| *size += 1)
        });
    }

    let mut start = 0;
    for (group, counter) in counters.iter_mut().enumerate() {
        offsets(group, start as i32);
        let size = std::mem::replace(counter, start);
        let end = start + size.next_multiple_of(work.align);
        (start + size..end).for_each(|row| order(row, -1));
        start = end;
    }
    offsets(counters.len(), start as i32);
    (start..work.order.len).for_each(|row| order(row, -1));

    // SAFETY: as above.
    unsafe {
        work.keys.for_each(at, |entry, key| match counters.get_mut(key as usize) {
            Some(row) => {
                places(entry, *row as i32);
                order(*row, entry as i32);
                *row += 1;
            }
            None => places(entry, -1),
        });
    }
}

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

/// Stops at the first bad offset.
///
/// # Safety
///
/// See the module.
pub unsafe fn index_ragged(work: &Ragged, at: &Addresses<'_>) -> Result<(), BadOffset> {
    // SAFETY: the caller's promise carries over, and the entries have that size.
    unsafe {
        match work.entry_bytes {
            4 => index_with(work, at, |entry| entry as i32),
            _ => index_with(work, at, |entry| entry as i64),
        }
    }
}

unsafe fn index_with<Entry>(
    work: &Ragged,
    at: &Addresses<'_>,
    entry: impl Fn(isize) -> Entry,
) -> Result<(), BadOffset> {
    let [rows, padding] = [work.rows, work.padding].map(|slot| pointer::<Entry>(at, slot));
    // The destination's rows take those of the source from `first` on, or else are padding.
    let put = |own: Range<usize>, first: Option<usize>| {
        for k in own.clone() {
            let [row, pads] = first.map_or([-1, 0], |first| [(first + k - own.start) as isize, -1]);
            // SAFETY: each row of the destination has an entry in both.
            unsafe {
                rows.add(k).write(entry(row));
                padding.add(k).write(entry(pads));
            }
        }
    };
    let (lookup, length) = (&work.offsets.lookup, work.length);
    let (mut outcome, mut before, mut done) = (Ok(()), None, 0);
    let visit = |position: usize, end: u64| {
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
        put(done..own, None);
        put(own..own + size, Some(other));
        done = own + size;
    };
    // SAFETY: the caller answers for the offsets.
    unsafe { work.offsets.for_each(at, visit) };
    outcome.map(|()| put(done..work.count(), None))
}

/// # Safety
///
/// See the module.
pub unsafe fn unravel(work: &Unravel, at: &Addresses<'_>) {
    let (positions, dst, [next, across]) =
        (pointer::<u64>(at, work.positions), pointer::<u64>(at, work.dst), work.strides);
    let (&last, leading) = work.shape.split_last().expect("there is an axis");
    // Positions rise, so most lie in the line of the one before, and need no division.
    let (mut line, mut coordinates) = (0..0, vec![0; leading.len()]);
    // SAFETY: the caller answers for the operands.
    unsafe {
        for k in 0..(pointer::<u64>(at, work.count).read() as usize).min(work.room) {
            let position = positions.add(k).read() as usize;
            if !line.contains(&position) {
                let mut outer = position / last;
                line = outer * last..(outer + 1) * last;
                for (coordinate, extent) in coordinates.iter_mut().zip(leading).rev() {
                    (*coordinate, outer) = (outer % extent, outer / extent);
                }
            }
            for (axis, coordinate) in
                coordinates.iter().copied().chain([position - line.start]).enumerate()
            {
                dst.byte_offset(k as isize * next + axis as isize * across)
                    .write(coordinate as u64);
            }
        }
    }
}
