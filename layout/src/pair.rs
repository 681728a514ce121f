//! The two sides of a copy, and the passes that normalise them.

use smallvec::smallvec;

use crate::passes::{self, Dimension, Pass};
use crate::rank::PerDim;
use crate::{Layout, LayoutError};

/// One dimension of a [`Pair`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dim {
    /// The number of indices.
    pub extent: usize,
    /// The source's stride, in bytes.
    pub src: isize,
    /// The destination's stride, in bytes.
    pub dst: isize,
}

impl Dimension<2> for Dim {
    #[inline]
    fn new(extent: usize, [src, dst]: [isize; 2]) -> Self {
        Self { extent, src, dst }
    }

    #[inline]
    fn extent(self) -> usize {
        self.extent
    }

    #[inline]
    fn strides(self) -> [isize; 2] {
        [self.src, self.dst]
    }
}

/// A copy, as a set of moves from a source byte to a destination byte.
///
/// The law of every pass is that it keeps this set. Strides and offsets count bytes here, because
/// passes change the size of the element.
///
/// ```text
/// given     4-byte  (2,3,4):(4,8,1) -> (2,3,4):(12,4,1)
/// sort      4-byte  (4,3,2):(1,8,4) -> (4,3,2):(1,4,12)
/// widen    16-byte  (3,2):(2,1)     -> (3,2):(1,3)
/// ```
#[derive(Debug, PartialEq, Eq)]
pub struct Pair {
    src_element: usize,
    element: usize,
    dims: PerDim<Dim>,
    batch: Dim,
    src_offset: isize,
    dst_offset: isize,
    /// The product of the element and the extents, which planners ask for often.
    bytes: usize,
}

/// A derived one would copy the dimensions one by one.
impl Clone for Pair {
    #[inline]
    fn clone(&self) -> Self {
        Self { dims: PerDim::from_slice(&self.dims), ..*self }
    }

    #[inline]
    fn clone_from(&mut self, other: &Self) {
        self.dims.clear();
        other.dims.iter().for_each(|&dim| self.dims.push(dim));
        self.place([other.src_offset, other.dst_offset], other.batch);
        (self.src_element, self.element, self.bytes) =
            (other.src_element, other.element, other.bytes);
    }
}

/// The copy of one byte.
impl Default for Pair {
    #[inline]
    fn default() -> Self {
        Self::along(PerDim::new(), [1, 1])
    }
}

impl Pair {
    /// The widest access that a thread can make, in bytes.
    const WIDEST_WORD: usize = 16;
    const ONCE: Dim = Dim { extent: 1, src: 0, dst: 0 };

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
        pair.become_converting(src, dst)?;
        Ok(pair)
    }

    /// [`Pair::converting`] in place, since a pair takes as long to move as to make.
    pub fn become_converting(
        &mut self,
        (src, src_element): (&Layout, usize),
        (dst, element): (&Layout, usize),
    ) -> Result<(), LayoutError> {
        let is_broadcast = !src.shape().iter().eq(dst.shape());
        let broadcast = is_broadcast.then(|| src.broadcast_strides(dst.shape())).transpose()?;
        let (src_strides, len) = (broadcast.as_deref().unwrap_or(src.strides()), dst.len());
        if len == 0 || element.min(src_element) == 0 {
            *self = Self::along(smallvec![Dim { extent: 0, src: 1, dst: 1 }], [1, 1]);
            return Ok(());
        }
        let most = src.span().end.max(dst.span().end).max(len);
        if most
            .checked_mul(element.max(src_element))
            .is_none_or(|bytes| bytes > isize::MAX as usize)
        {
            return Err(LayoutError::Overflow { shape: dst.shape().into() });
        }
        // Only a stride that is never taken can overflow now.
        let bytes = |stride: isize, size: usize| stride.checked_mul(size as isize).unwrap_or(0);
        self.dims.clear();
        for ((extent, dst), &src) in dst.axes().zip(src_strides) {
            self.dims.push(Dim { extent, src: bytes(src, src_element), dst: bytes(dst, element) });
        }
        let offsets = [src.offset() * src_element, dst.offset() * element];
        self.place(offsets.map(|offset| offset as isize), Self::ONCE);
        (self.src_element, self.element, self.bytes) = (src_element, element, len * element);
        Ok(())
    }

    /// The copy along dimensions that are known to stay in range, from offsets of 0.
    #[inline]
    pub(crate) fn along(dims: PerDim<Dim>, [src_element, element]: [usize; 2]) -> Self {
        let bytes = dims.iter().fold(element, |bytes, dim| bytes * dim.extent);
        Self { src_element, element, dims, batch: Self::ONCE, src_offset: 0, dst_offset: 0, bytes }
    }

    /// The same copy with index zero at these byte offsets, such as its addresses in memory.
    #[must_use]
    #[inline]
    pub fn at(self, src_offset: isize, dst_offset: isize) -> Self {
        Self { src_offset, dst_offset, ..self }
    }

    /// The same copy, to be made `batch.extent` times with each side moved by any multiple of its
    /// stride. Passes leave that dimension alone, and only keep accesses aligned along it.
    #[must_use]
    pub fn batched(self, batch: Dim) -> Self {
        Self { batch, ..self }
    }

    /// [`Pair::at`] and [`Pair::batched`], in place.
    #[inline]
    pub fn place(&mut self, [src_offset, dst_offset]: [isize; 2], batch: Dim) {
        (self.src_offset, self.dst_offset, self.batch) = (src_offset, dst_offset, batch);
    }

    /// What [`Pair::batched`] set, or else an extent of 1 with strides of 0.
    #[inline]
    pub fn batch(&self) -> Dim {
        self.batch
    }

    /// The size of the source's element, in bytes.
    #[inline]
    pub fn src_element(&self) -> usize {
        self.src_element
    }

    /// The size of the destination's element, in bytes.
    #[inline]
    pub fn element(&self) -> usize {
        self.element
    }

    /// The dimensions. After [`Pass::Sort`] the destination's innermost comes first.
    #[inline]
    pub fn dims(&self) -> &[Dim] {
        &self.dims
    }

    /// The byte offset of index zero in the source.
    #[inline]
    pub fn src_offset(&self) -> isize {
        self.src_offset
    }

    /// The byte offset of index zero in the destination.
    #[inline]
    pub fn dst_offset(&self) -> isize {
        self.dst_offset
    }

    /// The number of bytes that the copy writes.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The smallest range of byte offsets that holds the source of a copy that is not empty.
    pub fn src_span(&self) -> std::ops::Range<isize> {
        let reaches = self.dims.iter().map(|dim| (dim.extent as isize - 1) * dim.src);
        let first = self.src_offset..self.src_offset + self.src_element as isize;
        reaches.fold(first, |span, reach| span.start + reach.min(0)..span.end + reach.max(0))
    }

    /// The destination's bytes that are contiguous on both sides, and the dimensions outside them.
    #[inline]
    pub fn shared_run(&self) -> (usize, &[Dim]) {
        let elements = (self.src_element as isize, self.element as isize);
        match self.dims.split_first() {
            Some((inner, outer)) if (inner.src, inner.dst) == elements => {
                (self.element * inner.extent, outer)
            }
            _ => (self.element, &self.dims),
        }
    }

    /// The bytes that are contiguous in the destination of a sorted pair, and how many of the
    /// leading dimensions make them up.
    #[inline]
    pub fn dst_run(&self) -> (usize, usize) {
        let mut run = (self.element, 0);
        while let Some(dim) = self.dims.get(run.1).filter(|dim| dim.dst == run.0 as isize) {
            run = (run.0 * dim.extent, run.1 + 1);
        }
        run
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
        Pass::ALL.iter().for_each(|&pass| self.apply(pass));
    }

    /// Runs one pass.
    #[inline]
    pub fn apply(&mut self, pass: Pass) {
        if pass == Pass::Widen {
            return self.widen(Self::WIDEST_WORD);
        }
        let mut offsets = [self.src_offset, self.dst_offset];
        passes::apply(pass, &mut self.dims, &mut offsets);
        [self.src_offset, self.dst_offset] = offsets;
    }

    /// Makes the element the largest power of two, up to `widest` bytes, that divides the shared
    /// run, both offsets and every outer stride. What remains of the run is the first dimension,
    /// so a 12-byte element becomes three words of 4 bytes.
    ///
    /// Elements of two sizes are only ever [grouped](Pair::group).
    pub fn widen(&mut self, widest: usize) {
        if self.src_element != self.element {
            return self.group(widest);
        }
        let (run, outer) = self.shared_run();
        let offsets = self.src_offset | self.dst_offset | self.batch.src | self.batch.dst;
        let bits = outer.iter().fold(offsets, |bits, dim| bits | dim.src | dim.dst) as usize | run;
        let word = 1 << bits.trailing_zeros().min(widest.max(1).ilog2());
        if outer.len() < self.dims.len() {
            self.dims.remove(0);
        }
        if run != word {
            let stride = word as isize;
            self.dims.insert(0, Dim { extent: run / word, src: stride, dst: stride });
        }
        (self.src_element, self.element) = (word, word);
    }

    /// Where the destination's innermost dimension repeats one element of the source, makes the
    /// destination's element the widest aligned word of such copies, and gives their number.
    ///
    /// ```text
    /// 2-byte  (12,5):(0,1) -> (12,5):(1,12)    becomes    2 to 8-byte  (3,5):(0,1) -> (3,5):(1,3)
    /// ```
    #[inline]
    pub fn splat(&mut self) -> usize {
        let element = self.element;
        let Some((&Dim { extent, src: 0, dst }, outer)) = self.dims.split_first() else { return 1 };
        let starts =
            outer.iter().fold(self.dst_offset | self.batch.dst, |bits, dim| bits | dim.dst);
        let word = 1 << (starts as usize | (extent * element) | Self::WIDEST_WORD).trailing_zeros();
        if dst != element as isize || word <= element || !element.is_power_of_two() {
            return 1;
        }
        let copies = word / element;
        (self.element, self.dims[0]) =
            (word, Dim { extent: extent / copies, src: 0, dst: word as isize });
        if extent == copies {
            self.dims.remove(0);
        }
        copies
    }

    /// The part of the copy in which dimension `k` has at most `extent` indices.
    #[must_use]
    pub fn truncated(mut self, k: usize, extent: usize) -> Self {
        self.dims[k].extent = self.dims[k].extent.min(extent);
        self.bytes = self.dims.iter().fold(self.element, |bytes, dim| bytes * dim.extent);
        self
    }

    /// The same moves, with dimension `k` as two: `length` indices, and then their repeats.
    ///
    /// ```text
    /// (12,5):(5,1) -> (12,5):(1,12)    by 4 on 0    (4,3,5):(5,20,1) -> (4,3,5):(1,4,12)
    /// ```
    ///
    /// # Panics
    ///
    /// Unless `length` divides the extent.
    #[must_use]
    #[inline]
    pub fn divided(mut self, k: usize, length: usize) -> Self {
        let Dim { extent, src, dst } = self.dims[k];
        assert!(length > 0 && extent.is_multiple_of(length), "{length} does not divide {extent}");
        let [src, dst] = [src, dst].map(|stride| stride.wrapping_mul(length as isize));
        self.dims[k].extent = length;
        self.dims.insert(k + 1, Dim { extent: extent / length, src, dst });
        self
    }

    /// Makes each side's element as many of its elements side by side as keep both aligned, up to
    /// `widest` bytes. They are taken from the first dimension, which is removed if none is left.
    ///
    /// Unlike widening, this never splits an element, and so suits numbers that are converted.
    pub fn group(&mut self, widest: usize) {
        while let (2.., outer) = (widest / self.src_element.max(self.element), self.shared_run().1)
            && outer.len() < self.dims.len()
        {
            let (src, dst) = (2 * self.src_element as isize, 2 * self.element as isize);
            let origin = Dim { extent: 1, src: self.src_offset, dst: self.dst_offset };
            let is_aligned = outer
                .iter()
                .chain([&self.batch, &origin])
                .all(|dim| dim.src % src == 0 && dim.dst % dst == 0);
            if self.dims[0].extent % 2 == 1 || !is_aligned {
                break;
            }
            self.dims[0] = Dim { extent: self.dims[0].extent / 2, src, dst };
            (self.src_element, self.element) = (src as usize, dst as usize);
            if self.dims[0].extent == 1 {
                self.dims.remove(0);
                break;
            }
        }
    }
}
