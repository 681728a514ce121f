//! Where a leased view lies.

use restride_layout::{Claim, Layout, Overlap};

/// The bytes that a view names.
#[derive(Clone, Copy)]
pub struct Footprint<'a> {
    pub layout: &'a Layout,
    pub element: usize,
    /// The address from which the layout counts. A placeholder has none.
    pub base: Option<u64>,
    /// The size of the buffer that starts there.
    pub buffer_bytes: usize,
}

impl<'a> Footprint<'a> {
    #[inline]
    fn address(self, index: usize) -> u64 {
        self.base.unwrap_or(0).wrapping_add(index.wrapping_mul(self.element) as u64)
    }

    /// The address of index zero.
    #[inline]
    pub fn origin(self) -> u64 {
        self.address(self.layout.offset())
    }

    /// The bytes from its index zero to that of another.
    pub fn distance_to(&self, other: &Self) -> isize {
        other.origin().wrapping_sub(self.origin()) as isize
    }

    /// Whether each index has the same bytes in both.
    pub fn is(&self, other: &Self) -> bool {
        let (mine, theirs) = (self.layout, other.layout);
        let mut axes = itertools::izip!(mine.shape(), mine.strides(), theirs.strides());
        (self.origin(), self.element, mine.shape())
            == (other.origin(), other.element, theirs.shape())
            && axes.all(|(&extent, mine, theirs)| extent == 1 || mine == theirs)
    }

    /// Whether it is certain that no byte is in both.
    #[inline]
    pub fn lies_apart(&self, other: &Self) -> bool {
        let Some((mine, theirs)) = self.base.zip(other.base) else { return true };
        let ends_before =
            |start: u64, bytes: usize, next| start.saturating_add(bytes as u64) <= next;
        ends_before(mine, self.buffer_bytes, theirs)
            || ends_before(theirs, other.buffer_bytes, mine)
            || self.elements_lie_apart(*other)
    }

    #[inline(never)]
    fn elements_lie_apart(self, other: Self) -> bool {
        let claims = self.claim().zip(other.claim());
        claims.is_none_or(|(mine, theirs)| mine.overlap_with(&theirs) == Overlap::No)
    }

    /// A placeholder has none.
    #[inline]
    pub fn claim(self) -> Option<Claim<'a>> {
        Some(Claim::new(self.layout, self.element, self.base?))
    }
}
