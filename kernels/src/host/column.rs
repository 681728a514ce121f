//! Typed access to a column of the host.

use std::marker::PhantomData;
use std::ptr::with_exposed_provenance_mut;

use crate::Column;

/// A column whose items may be read, and written if it is an output.
#[derive(Clone, Copy)]
pub struct Items<T> {
    column: Column,
    item: PhantomData<T>,
}

impl<T: Copy> Items<T> {
    /// # Safety
    ///
    /// While this is used, the column must hold valid `T`s of the host that nothing else writes. If
    /// it is given to a kernel as an output, they must be writable and nothing else may read them.
    pub unsafe fn new(column: Column) -> Self {
        Self { column, item: PhantomData }
    }

    pub(super) fn len(self) -> usize {
        self.column.len
    }

    fn pointer(self, index: usize) -> *mut T {
        let origin = with_exposed_provenance_mut::<T>(self.column.origin as usize);
        origin.wrapping_byte_offset(index as isize * self.column.stride)
    }

    /// An item, which must exist.
    pub fn get(self, index: usize) -> T {
        assert!(index < self.len());
        // SAFETY: the item is in the column.
        unsafe { self.pointer(index).read_unaligned() }
    }

    /// An output that is too short loses its tail.
    pub fn put(self, index: usize, item: T) {
        if index < self.len() {
            // SAFETY: the item is in the column, which is an output.
            unsafe { self.pointer(index).write_unaligned(item) }
        }
    }

    /// Reads each item when it is asked for, so an output may follow behind in the same column.
    pub fn iter(self) -> impl Iterator<Item = T> {
        (0..self.len()).map(move |index| self.get(index))
    }

    /// Each item, and whether it starts a run.
    pub fn with_heads(self, equal: impl Fn(T, T) -> bool) -> impl Iterator<Item = (T, bool)> {
        let mut previous = None;
        self.iter().map(move |item| {
            (item, previous.replace(item).is_none_or(|before| !equal(before, item)))
        })
    }
}
