//! The kernels that make indices from keys and from positions. Their twins are in `cuda/routing/`.
//!
//! # Safety
//!
//! Each function needs its operands to lie at these addresses of the host, and nothing else to use those that
//! it writes.

use std::ptr::with_exposed_provenance_mut;

use crate::operand::{Addresses, Column, Operand, WriteSlot};
use crate::routing::{Entries, Grouping, Unravel};

/// The entries that are read at a time.
const STRETCH: usize = 1024;

pub(super) fn pointer<T>(at: &Addresses<'_>, slot: impl Into<Operand>) -> *mut T {
    with_exposed_provenance_mut(at.of(slot) as usize)
}

impl Entries {
    /// Shows `visit` each with its position. A negative one has its top bit set.
    #[inline(always)]
    pub(super) unsafe fn for_each(&self, at: &Addresses<'_>, mut visit: impl FnMut(usize, u64)) {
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
