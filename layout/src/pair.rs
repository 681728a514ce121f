//! The two sides of a copy, and the passes that normalise them.

use crate::dim::{Dim, Dimension};
use crate::passes::{self, Pass};
use crate::space::{Space, WIDEST_WORD, Zip};
use crate::{Layout, LayoutError};

/// The [`Space`] of a copy: a set of moves from a source byte to a destination byte.
///
/// The law of every pass is that it keeps this set. Strides and offsets count bytes here, because
/// passes change the size of the element.
///
/// ```text
/// given     4-byte  (2,3,4):(4,8,1) -> (2,3,4):(12,4,1)
/// sort      4-byte  (4,3,2):(1,8,4) -> (4,3,2):(1,4,12)
/// widen    16-byte  (3,2):(2,1)     -> (3,2):(1,3)
/// ```
pub type Pair = Space<2, Dim>;

impl Pair {
    /// Pairs each element of `dst` with that of `src`, broadcast to its shape. Elements have
    /// `element` bytes. A copy of no bytes becomes one dimension of extent 0.
    pub fn new(src: &Layout, dst: &Layout, element: usize) -> Result<Self, LayoutError> {
        Self::converting((src, element), (dst, element))
    }

    /// Like [`Pair::new`], with an element size for each side. Where those differ, passes keep the
    /// moves of whole elements.
    #[inline]
    pub fn converting(src: (&Layout, usize), dst: (&Layout, usize)) -> Result<Self, LayoutError> {
        let mut pair = Self::default();
        pair.set([src, dst])?;
        Ok(pair)
    }

    /// The same copy with index zero at these byte offsets, such as its addresses in memory.
    #[must_use]
    #[inline]
    pub fn at(self, src_offset: isize, dst_offset: isize) -> Self {
        Self { offsets: [src_offset, dst_offset], ..self }
    }

    /// The smallest range of byte offsets that holds the source of a copy that is not empty.
    pub fn src_span(&self) -> std::ops::Range<isize> {
        let reaches = self.dims.iter().map(|dim| (dim.extent as isize - 1) * dim.src);
        let first = self.src_offset()..self.src_offset() + self.src_element() as isize;
        reaches.fold(first, |span, reach| span.start + reach.min(0)..span.end + reach.max(0))
    }

    /// The destination's bytes that are contiguous on both sides, and the dimensions outside them.
    #[inline]
    pub fn shared_run(&self) -> (usize, &[Dim]) {
        let elements = (self.src_element() as isize, self.element() as isize);
        match self.dims.split_first() {
            Some((inner, outer)) if (inner.src, inner.dst) == elements => {
                (self.element() * inner.extent, outer)
            }
            _ => (self.element(), &self.dims),
        }
    }

    /// The bytes that are contiguous in the destination of a sorted pair, and how many of the
    /// leading dimensions make them up.
    #[inline]
    pub fn dst_run(&self) -> (usize, usize) {
        let mut run = (self.element(), 0);
        while let Some(dim) = self.dims.get(run.1).filter(|dim| dim.dst == run.0 as isize) {
            run = (run.0 * dim.extent, run.1 + 1);
        }
        run
    }

    /// The same moves, with the dimensions outside the shared run ordered by their source strides.
    #[must_use]
    pub fn in_src_order(&self) -> Self {
        let (mut pair, inner) = (self.clone(), self.dims.len() - self.shared_run().1.len());
        pair.dims[inner..].sort_unstable_by_key(|dim| dim.src.unsigned_abs());
        pair
    }

    /// Runs every pass.
    #[must_use]
    #[inline]
    pub fn normalize(mut self) -> Self {
        self.apply_all();
        self
    }

    /// The same in place.
    pub fn apply_all(&mut self) {
        self.simplify_dims();
        self.widen(WIDEST_WORD);
    }

    /// Runs one pass.
    #[inline]
    pub fn apply(&mut self, pass: Pass) {
        match pass {
            Pass::Widen => self.widen(WIDEST_WORD),
            _ => passes::apply(pass, &mut self.dims, &mut self.offsets),
        }
    }

    /// Makes the element the largest power of two, up to `widest` bytes, that divides the shared
    /// run, both offsets and every outer stride. What remains of the run is the first dimension,
    /// so a 12-byte element becomes three words of 4 bytes.
    ///
    /// Elements of two sizes are only ever [grouped](Pair::group).
    pub fn widen(&mut self, widest: usize) {
        if self.src_element() != self.element() {
            self.group(widest);
            return;
        }
        let (run, outer) = self.shared_run();
        let offsets = self.src_offset() | self.dst_offset() | self.batch.src | self.batch.dst;
        let bits = outer.iter().fold(offsets, |bits, dim| bits | dim.src | dim.dst) as usize | run;
        let word = 1 << bits.trailing_zeros().min(widest.max(1).ilog2());
        if outer.len() < self.dims.len() {
            self.dims.remove(0);
        }
        if run != word {
            let stride = word as isize;
            self.dims.insert(0, Dim { extent: run / word, src: stride, dst: stride });
        }
        self.elements = [word; 2];
    }
}

impl<const N: usize> Zip<N> {
    /// The copy from the source to the destination, along these very dimensions.
    pub fn pair(&self) -> Pair {
        Pair {
            dims: self.dims.iter().map(|dim| dim.sides()).collect(),
            offsets: [self.src_offset(), self.dst_offset()],
            elements: [self.src_element(), self.element()],
            batch: self.batch,
            bytes: self.bytes,
        }
    }
}
