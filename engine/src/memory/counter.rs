//! The place for the number that an operation finds.

use std::cell::Cell;

use super::buffer::BufferMut;
use super::view::ViewMut;
use crate::base::error::Error;
use crate::base::place::Place;

/// Where an operation leaves its count: a [`Count`](crate::Count), the first item of any buffer or view
/// of `u64`, or on the host a `&mut u64`.
///
/// With a `&mut u64`, the call itself returns [`Error::OutputTooShort`] if an output could not hold all
/// the items.
#[derive(Debug)]
pub struct Counter<'a> {
    pub(crate) view: ViewMut<'a, u64>,
    pub(crate) check: Check<'a>,
}

/// Who compares a count with the room of the call's outputs.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Check<'a> {
    ByTheCaller,
    /// A `Count` does when it is read, and keeps the room here.
    Later(&'a Cell<Option<usize>>),
    /// The call does, as soon as it has written this.
    AtOnce(&'a Cell<u64>),
}

impl Check<'_> {
    /// Follows the work, or on a GPU its queueing. A count of skipped work has no `room`.
    #[inline]
    pub fn finish(self, room: Option<usize>) -> Result<(), Error> {
        match self {
            Self::ByTheCaller => {}
            Self::Later(place) => place.set(room),
            Self::AtOnce(count) => check_room(count.get(), room)?,
        }
        Ok(())
    }
}

pub(crate) fn check_room(count: u64, room: Option<usize>) -> Result<(), Error> {
    match room {
        Some(len) if count > len as u64 => Err(Error::OutputTooShort { needed: count, len }),
        _ => Ok(()),
    }
}

// SAFETY: each cell is made from a unique reference, and only the counter's one call uses it.
unsafe impl Send for Counter<'_> {}
// SAFETY: a call needs the counter itself, and so no shared reference writes a cell.
unsafe impl Sync for Counter<'_> {}

impl<'a> From<ViewMut<'a, u64>> for Counter<'a> {
    fn from(view: ViewMut<'a, u64>) -> Self {
        Self { view, check: Check::ByTheCaller }
    }
}

impl<'a, B: Into<BufferMut<'a, u64>>> From<B> for Counter<'a> {
    fn from(buffer: B) -> Self {
        ViewMut::from(buffer).into()
    }
}

impl<'a> From<&'a mut u64> for Counter<'a> {
    fn from(count: &'a mut u64) -> Self {
        let count = Cell::from_mut(count);
        // SAFETY: it is borrowed for `'a`, and the cell is read only after the work has written it.
        let buffer = unsafe { BufferMut::from_raw(Place::Host, count.as_ptr(), 1) };
        Self { view: buffer.into(), check: Check::AtOnce(count) }
    }
}
