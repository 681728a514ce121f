//! A box of a copy's index space, and a walk over it.

use restride_layout::{Dim, PerDim};

/// A dimension that adds nothing to a box.
pub const ONCE: Dim = Dim { extent: 1, src: 0, dst: 0 };

/// A box, as a run of bytes that is contiguous on both sides at each index of `dims`.
#[derive(Clone, PartialEq)]
pub struct Shape {
    pub(super) run: usize,
    /// Innermost first, and all longer than 1.
    pub(super) dims: PerDim<Dim>,
}

impl Shape {
    /// The box of `dims`, innermost first.
    #[inline(always)]
    pub fn new(element: usize, dims: impl Iterator<Item = Dim>) -> Self {
        let mut shape = Self { run: element, dims: PerDim::new() };
        for dim in dims.filter(|dim| dim.extent > 1) {
            if shape.dims.is_empty() && [dim.src, dim.dst] == [shape.run as isize; 2] {
                shape.run *= dim.extent;
            } else {
                shape.dims.push(dim);
            }
        }
        shape
    }

    /// The bytes of a run.
    #[inline]
    pub fn run(&self) -> usize {
        self.run
    }
}

/// The innermost dimension, and the others.
#[inline(always)]
pub fn split_inner(dims: &[Dim]) -> (Dim, &[Dim]) {
    dims.split_first().map_or((ONCE, dims), |(&inner, outer)| (inner, outer))
}

/// The source's and the destination's offset of each index of a box, innermost dimension fastest.
pub struct Offsets<'a> {
    dims: &'a [Dim],
    index: PerDim<usize>,
    next: Option<(isize, isize)>,
}

impl<'a> Offsets<'a> {
    #[inline(always)]
    pub fn new(dims: &'a [Dim]) -> Self {
        // Zeroing a whole inline buffer is a few stores, and a part of it a call.
        let mut index = PerDim::from_buf(Default::default());
        if dims.len() > index.len() {
            index.resize(dims.len(), 0);
        }
        Self { dims, index, next: Some((0, 0)) }
    }
}

impl Iterator for Offsets<'_> {
    type Item = (isize, isize);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let current = self.next.take()?;
        let (mut src, mut dst) = current;
        for (dim, index) in self.dims.iter().zip(self.index.iter_mut()) {
            if *index + 1 < dim.extent {
                *index += 1;
                self.next = Some((src + dim.src, dst + dim.dst));
                break;
            }
            let back = std::mem::take(index) as isize;
            (src, dst) = (src - back * dim.src, dst - back * dim.dst);
        }
        Some(current)
    }
}

/// Where a box lies.
#[derive(Clone, Copy)]
pub struct Site {
    pub src: *const u8,
    pub dst: *mut u8,
    /// The end of the bytes that a loose load may touch.
    pub src_end: *const u8,
    /// From this box's source to the next one's, which is fetched meanwhile. 0 fetches nothing.
    pub ahead: isize,
}

// SAFETY: these are only addresses. Those who share a site give each thread boxes of its own.
unsafe impl Sync for Site {}

impl Site {
    #[inline(always)]
    pub fn moved(self, (src, dst): (isize, isize)) -> Self {
        Self { src: self.src.wrapping_offset(src), dst: self.dst.wrapping_offset(dst), ..self }
    }
}
