//! A view whose memory has been borrowed for a call.

use restride_layout::{Overlap, PerDim};

use crate::{Layout, Place};

/// Elements at known addresses.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub layout: &'a Layout,
    pub element: usize,
    /// The address from which the layout counts.
    pub base: u64,
    pub place: Place,
    /// Whether the bytes between its elements may be read.
    pub owns_gaps: bool,
}

impl Side<'_> {
    fn address(self, index: usize) -> u64 {
        self.base.wrapping_add(index.wrapping_mul(self.element) as u64)
    }

    /// The address of index zero.
    pub fn origin(self) -> u64 {
        self.address(self.layout.offset())
    }

    /// The same memory through another layout.
    pub fn through(self, layout: &Layout) -> Side<'_> {
        Side { layout, ..self }
    }

    /// Whether it is certain that no byte is on both sides.
    pub fn lies_apart(self, other: Self) -> bool {
        let [mine, theirs] = [self, other].map(|side| {
            let span = side.layout.span();
            side.address(span.start)..side.address(span.end)
        });
        let first = mine.start.min(theirs.start);
        let is_apart = |(a, b): (Layout, Layout)| a.overlap_with(&b) == Overlap::No;
        mine.end.min(theirs.end) <= mine.start.max(theirs.start)
            || self.bytes_from(first).zip(other.bytes_from(first)).is_some_and(is_apart)
    }

    /// The layout of its bytes, counted from `first`.
    fn bytes_from(self, first: u64) -> Option<Layout> {
        let axes = self
            .layout
            .shape()
            .iter()
            .zip(self.layout.strides())
            .filter(|&(&extent, &stride)| extent > 1 && stride != 0);
        let axes = axes.map(|(&extent, stride)| (extent, stride * self.element as isize));
        let (shape, strides): (PerDim<_>, PerDim<_>) = axes.chain([(self.element, 1)]).unzip();
        Layout::new(shape, strides, self.origin().wrapping_sub(first) as usize).ok()
    }
}
