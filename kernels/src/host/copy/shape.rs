//! A box of a copy's index space, and a walk over it.

use std::ops::Range;

use restride_layout::{Dim, Dimension, PerDim};

use super::Readable;
use crate::host::CACHE_LINE;

/// A box, as a run of bytes that is contiguous on both sides at each index of `dims`.
#[derive(Clone, PartialEq, Eq, Hash)]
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
        for dim in dims {
            if shape.dims.is_empty() && [dim.src, dim.dst] == [shape.run as isize; 2] {
                shape.run *= dim.extent;
            } else {
                push_merged(&mut shape.dims, dim);
            }
        }
        shape
    }

    /// The same box, with a long dimension first along which short runs lie side by side in the source.
    /// Rows that are pages apart would otherwise evict each line before its next run is read.
    pub(super) fn along_the_source(&self) -> Self {
        const LONG: usize = 8;
        let is_along = |dim: &Dim| dim.src.unsigned_abs() == self.run && dim.extent >= LONG;
        let mut turned = self.clone();
        if let Some(k) = self.dims.iter().position(is_along).filter(|_| self.run < CACHE_LINE) {
            turned.dims[..=k].rotate_right(1);
        }
        turned
    }

    /// The bytes of a run.
    #[inline]
    pub fn run(&self) -> usize {
        self.run
    }

    /// The bytes that the source spans and that the destination does, from index zero.
    pub fn spans(&self) -> [Range<isize>; 2] {
        let span = |stride: fn(&Dim) -> isize| {
            self.dims.iter().fold(0..self.run as isize, |Range { start, end }, dim| {
                let reach = stride(dim) * (dim.extent as isize - 1);
                start + reach.min(0)..end + reach.max(0)
            })
        };
        [span(|dim| dim.src), span(|dim| dim.dst)]
    }
}

/// Adds an outer dimension, as a part of the last if it continues that on both sides.
#[inline(always)]
fn push_merged(dims: &mut PerDim<Dim>, dim: Dim) {
    if let Some(inner) = dims.last_mut()
        && let Some(both) = inner.merge(dim)
    {
        *inner = both;
    } else if dim.extent != 1 {
        push_inline(dims, dim);
    }
}

/// `push` is often not inlined, and then costs a tiny copy a tenth of its time.
#[inline(always)]
fn push_inline(dims: &mut PerDim<Dim>, dim: Dim) {
    let len = dims.len();
    if len == dims.capacity() {
        return dims.push(dim);
    }
    // SAFETY: there is room for one more, which is written before it counts.
    unsafe {
        dims.as_mut_ptr().add(len).write(dim);
        dims.set_len(len + 1);
    }
}

/// The same dimensions, with a destination that is dense in their order.
pub fn dense(element: usize, dims: impl Iterator<Item = Dim>) -> impl Iterator<Item = Dim> {
    dims.scan(element, |bytes, dim| {
        Some(Dim { dst: std::mem::replace(bytes, *bytes * dim.extent) as isize, ..dim })
    })
}

/// The innermost dimension, and the others.
#[inline(always)]
pub fn split_inner(dims: &[Dim]) -> (Dim, &[Dim]) {
    dims.split_first().map_or((Dim::ONCE, dims), |(&inner, outer)| (inner, outer))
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
        let index = PerDim::from_buf(Default::default());
        let mut offsets = Self { dims, index, next: Some((0, 0)) };
        if dims.len() > offsets.index.len() {
            offsets.index = PerDim::from_elem(0, dims.len());
        }
        offsets
    }
}

impl Iterator for Offsets<'_> {
    type Item = (isize, isize);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        // `take` would store even past the end, where a `Fetch` asks once for each streamed line.
        let current = self.next?;
        self.next = None;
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
    pub readable: Readable,
    /// From this box's source to the next one's, which is fetched meanwhile. 0 fetches nothing.
    pub ahead: isize,
    /// Whether the destination is a staging block, which stays in the cache.
    pub is_staged: bool,
}

// SAFETY: these are only addresses. Those who share a site give each thread boxes of its own.
unsafe impl Sync for Site {}

impl Site {
    #[inline(always)]
    pub fn new(src: *const u8, dst: *mut u8, readable: Readable) -> Self {
        Self { src, dst, readable, ahead: 0, is_staged: false }
    }

    pub fn staged_at(self, block: *mut u8) -> Self {
        Self { dst: block, is_staged: true, ..self }
    }

    #[inline(always)]
    pub fn moved(self, (src, dst): (isize, isize)) -> Self {
        Self { src: self.src.wrapping_offset(src), dst: self.dst.wrapping_offset(dst), ..self }
    }
}
