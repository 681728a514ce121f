//! The place for the number that an operation finds.

use super::buffer::BufferMut;
use super::view::ViewMut;

/// Where an operation leaves its count: a [`Count`](crate::Count), or the first item of any buffer or
/// view of `u64`.
#[derive(Debug)]
pub struct Counter<'a> {
    pub(crate) view: ViewMut<'a, u64>,
    /// Where a `Count` keeps the most that it may be, which is the room of the last call's outputs.
    pub(crate) room: Option<&'a mut Option<usize>>,
}

impl<'a> From<ViewMut<'a, u64>> for Counter<'a> {
    fn from(view: ViewMut<'a, u64>) -> Self {
        Self { view, room: None }
    }
}

impl<'a, B: Into<BufferMut<'a, u64>>> From<B> for Counter<'a> {
    fn from(buffer: B) -> Self {
        Self { view: buffer.into().into(), room: None }
    }
}
