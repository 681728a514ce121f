//! Boxes of an index space.

use std::ops::Range;

use crate::rank::PerAxis;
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
            let (inner, outer, before) = (inner.into(), outer.into(), before.into());
            return Err(LayoutError::DoesNotFit { inner, outer, before });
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

    /// Law: an index is in the result if it is in both boxes.
    pub fn intersect(&self, other: &Self) -> Result<Self, LayoutError> {
        other.check_rank(self.ranges.len())?;
        let both = self.ranges.iter().zip(&other.ranges);
        Ok(Self::new(both.map(|(a, b)| a.start.max(b.start)..a.end.min(b.end))))
    }

    pub(crate) fn check_rank(&self, wanted: usize) -> Result<(), LayoutError> {
        match self.ranges.len() {
            given if given == wanted => Ok(()),
            given => Err(LayoutError::RegionRank { given, wanted }),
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
