//! Boxes of an index space.

use std::ops::Range;

use crate::rank::{PerAxis, PerDim};
use crate::{Layout, LayoutError};

/// A box: the indices that lie in a range on each axis.
///
/// ```
/// use restride_layout::{Layout, Region};
///
/// let shared = Region::new([0..4, 2..9]).intersect(&Region::new([3..8, 0..5]))?;
/// assert_eq!(shared.ranges(), [3..4, 2..5]);
/// assert_eq!(Layout::row_major([8, 9])?.crop(&shared)?.to_string(), "(1,3):(9,1)+29");
/// # Ok::<(), restride_layout::LayoutError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Region {
    /// None ends before it starts.
    ranges: PerAxis<Range<usize>>,
}

impl Region {
    /// A range that ends before it starts is empty.
    pub fn new(ranges: impl IntoIterator<Item = Range<usize>>) -> Self {
        let forwards = |Range { start, end }: Range<usize>| start..end.max(start);
        Self { ranges: ranges.into_iter().map(forwards).collect() }
    }

    /// Where a box of shape `inner` lies in one of shape `outer`, if it starts at index `before`.
    pub fn within(inner: &[usize], outer: &[usize], before: &[usize]) -> Result<Self, LayoutError> {
        LayoutError::check_per_axis("widths", before.len(), inner.len())?;
        let ranges = before.iter().zip(inner).map(|(&start, &n)| start..start.saturating_add(n));
        let region = Self::new(ranges);
        let fits = |(range, &extent): (&Range<usize>, &usize)| {
            range.end <= extent && extent <= isize::MAX as usize
        };
        if inner.len() != outer.len() || !region.ranges.iter().zip(outer).all(fits) {
            return Err(LayoutError::shape(format_args!(
                "shape {inner:?}, with {before:?} before it, does not fit into shape {outer:?}"
            )));
        }
        Ok(region)
    }

    /// The range on each axis.
    pub fn ranges(&self) -> &[Range<usize>] {
        &self.ranges
    }

    /// Whether it has no index.
    pub fn is_empty(&self) -> bool {
        self.ranges.iter().any(Range::is_empty)
    }

    /// Its extent on each axis.
    pub fn shape(&self) -> PerDim<usize> {
        self.ranges.iter().map(Range::len).collect()
    }

    /// The number of its indices, or `usize::MAX` if that is more.
    pub fn len(&self) -> usize {
        self.ranges.iter().fold(1, |len, range| len.saturating_mul(range.len()))
    }

    /// Whether it has every index of a box of its rank that is not empty.
    pub(crate) fn contains(&self, other: &Self) -> bool {
        self.ranges.iter().zip(&other.ranges).all(|(a, b)| a.start <= b.start && b.end <= a.end)
    }

    /// What it shares with a box of its rank, if anything.
    pub(crate) fn shared_with(&self, other: &Self) -> Option<Self> {
        let both = || self.ranges.iter().zip(&other.ranges);
        let shared = || both().map(|(a, b)| a.start.max(b.start)..a.end.min(b.end));
        shared().all(|range| !range.is_empty()).then(|| Self { ranges: shared().collect() })
    }

    /// The same box, with another range on one axis.
    pub(crate) fn with(&self, axis: usize, range: Range<usize>) -> Self {
        let mut changed = self.clone();
        changed.ranges[axis] = range;
        changed
    }

    /// Calls `visit` with boxes that make up what it has outside `other`. It must not be empty.
    pub(crate) fn for_each_outside(self, other: &Self, mut visit: impl FnMut(Self)) {
        let Some(inside) = self.shared_with(other) else { return visit(self) };
        let mut rest = self;
        for (axis, range) in inside.ranges.into_iter().enumerate() {
            let Range { start, end } = rest.ranges[axis];
            let sides = [start..range.start, range.end..end].into_iter();
            sides.filter(|side| !side.is_empty()).for_each(|side| visit(rest.with(axis, side)));
            rest.ranges[axis] = range;
        }
    }

    /// Calls `visit` with boxes that make up some of its indices, which are counted in row-major
    /// order, and come in that order. The axes before `axis` must have extent 1.
    pub(crate) fn for_each_stretch(
        &self,
        axis: usize,
        numbers: Range<usize>,
        visit: &mut impl FnMut(Self),
    ) {
        if numbers.is_empty() {
            return;
        }
        if numbers.len() == self.len() {
            return visit(self.clone());
        }
        let (start, row) = (self.ranges[axis].start, self.len() / self.ranges[axis].len());
        let rows = |rows: Range<usize>| self.with(axis, start + rows.start..start + rows.end);
        let (first, last) = (numbers.start / row, numbers.end / row);
        if first == last {
            let within = numbers.start % row..numbers.end % row;
            return rows(first..first + 1).for_each_stretch(axis + 1, within, visit);
        }
        let whole = numbers.start.div_ceil(row)..last;
        rows(first..first + 1).for_each_stretch(
            axis + 1,
            numbers.start % row..(whole.start - first) * row,
            visit,
        );
        if !whole.is_empty() {
            visit(rows(whole));
        }
        rows(last..last + 1).for_each_stretch(axis + 1, 0..numbers.end % row, visit);
    }

    /// The same indices, counted from the first of `outer`, which contains them.
    pub(crate) fn relative_to(&self, outer: &Self) -> Self {
        let both = self.ranges.iter().zip(&outer.ranges);
        Self::new(both.map(|(own, outer)| own.start - outer.start..own.end - outer.start))
    }

    /// Law: an index is in the result if it is in both boxes.
    pub fn intersect(&self, other: &Self) -> Result<Self, LayoutError> {
        other.check_rank(self.ranges.len())?;
        let both = self.ranges.iter().zip(&other.ranges);
        Ok(Self::new(both.map(|(a, b)| a.start.max(b.start)..a.end.min(b.end))))
    }

    pub(crate) fn check_rank(&self, wanted: usize) -> Result<(), LayoutError> {
        match self.ranges.len() {
            given if given == wanted => Ok(()),
            given => Err(LayoutError::shape(format_args!(
                "a region of rank {given} cannot meet something of rank {wanted}; give one range per axis"
            ))),
        }
    }
}

impl Layout {
    /// Keeps the indices that lie in `region`. What it has outside the shape is left out.
    ///
    /// Law: `result(i) == self(start + i)`, where `start` is the region's first index.
    pub fn crop(&self, region: &Region) -> Result<Self, LayoutError> {
        region.check_rank(self.rank())?;
        let mut ranges = region.ranges.iter().cloned().enumerate();
        ranges.try_fold(self.clone(), |layout, (axis, range)| layout.slice(axis, range))
    }
}
