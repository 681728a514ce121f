//! A view that a call has leased, as a planner sees it.

use std::hash::{Hash, Hasher};
use std::ops::Add;

use restride_kernels::{ReadSlot, SECTOR, WriteSlot};
use restride_layout::Layout;

use crate::base::place::Place;

/// Where memory lies, as seen from where a call runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Residence {
    /// In the stream's own memory.
    Own,
    /// Across the bus from a GPU, which can reach it.
    Pinned,
    /// Out of a GPU's reach.
    Pageable,
}

impl Residence {
    /// `None` if no copy on a stream at `stream` can use memory at `place`.
    #[inline]
    pub fn of(place: Place, stream: Place) -> Option<Self> {
        match (place, stream) {
            _ if place == stream => Some(Self::Own),
            (Place::Pinned, Place::Host) => Some(Self::Own),
            (Place::Pinned, _) => Some(Self::Pinned),
            (Place::Host, _) => Some(Self::Pageable),
            (Place::Gpu(_), _) => None,
        }
    }
}

/// Elements that are bound to a slot. Of their address it has only the alignment.
#[derive(Clone, Copy)]
pub struct BoundView<'a, S> {
    /// Its offset matters only to [`BoundView::through`].
    pub layout: &'a Layout,
    pub element: usize,
    /// Where index zero is.
    pub origin: S,
    /// How far that is past the start of a sector.
    pub misalignment: usize,
    pub residence: Residence,
}

impl<'a, S: Copy + Add<isize, Output = S>> BoundView<'a, S> {
    /// In the stream's own memory, where the layout counts from the start of a sector at `base`.
    #[inline]
    pub fn at(base: S, layout: &'a Layout, element: usize) -> Self {
        let offset = layout.offset().wrapping_mul(element);
        let (origin, misalignment) = (base + offset as isize, offset % SECTOR);
        Self { layout, element, origin, misalignment, residence: Residence::Own }
    }

    /// The same memory through another layout.
    pub fn through(self, layout: &Layout) -> BoundView<'_, S> {
        let moved = layout.offset().wrapping_sub(self.layout.offset()).wrapping_mul(self.element);
        let (origin, misalignment) =
            (self.origin + moved as isize, self.misalignment.wrapping_add(moved) % SECTOR);
        BoundView { layout, origin, misalignment, element: self.element, residence: self.residence }
    }

    /// `element` bytes of its first element, from byte `start` on, as the element of `scalar`.
    pub fn part_of_first(self, scalar: &Layout, start: usize, element: usize) -> BoundView<'_, S> {
        let (origin, misalignment) =
            (self.origin + start as isize, (self.misalignment + start) % SECTOR);
        BoundView { layout: scalar, element, origin, misalignment, residence: self.residence }
    }

    /// The start of the sector of index zero.
    #[inline]
    pub fn sector(self) -> S {
        self.origin + -(self.misalignment as isize)
    }
}

impl<'a> From<BoundView<'a, WriteSlot>> for BoundView<'a, ReadSlot> {
    fn from(
        BoundView { layout, element, origin, misalignment, residence }: BoundView<'a, WriteSlot>,
    ) -> Self {
        Self { layout, element, origin: origin.into(), misalignment, residence }
    }
}

/// A plan serves all views that hash alike, so the layout's offset is left out.
impl<S: Hash> Hash for BoundView<'_, S> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let Self { layout, element, origin, misalignment, residence } = self;
        (layout.shape(), layout.strides(), element, origin, misalignment, residence).hash(state);
    }
}
