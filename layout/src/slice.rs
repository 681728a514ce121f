//! Ranges of indices along one axis.

use std::ops::{Range, RangeFrom, RangeFull, RangeTo};

use crate::LayoutError;

/// `start:stop:step`, as in NumPy: negative bounds count from the end, and bounds are clamped.
///
/// Ranges convert to slices, and NumPy's notation parses.
///
/// ```
/// use restride_layout::Slice;
///
/// assert_eq!("2::3".parse(), Ok(Slice::from(2..).step(3)));
/// assert_eq!(":-4:-1".parse(), Ok(Slice::new(None, Some(-4)).step(-1)));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slice {
    start: Option<isize>,
    stop: Option<isize>,
    step: isize,
}

impl Slice {
    /// `start:stop`. A missing bound is the end at which the step starts, or stops.
    pub fn new(start: Option<isize>, stop: Option<isize>) -> Self {
        Self { start, stop, step: 1 }
    }

    /// The same bounds with another step. A negative step walks down from `start`.
    #[must_use]
    pub fn step(self, step: isize) -> Self {
        Self { step, ..self }
    }

    /// The first index, the number of indices and the step, on an axis of this extent.
    pub(crate) fn resolve(self, extent: usize) -> Result<(usize, usize, isize), LayoutError> {
        let (extent, step) = (extent as i128, self.step as i128);
        let (begin, end) = match step {
            0 => return Err(LayoutError::ZeroStep),
            1.. => (0, extent),
            _ => (extent - 1, -1),
        };
        let place = |bound: isize| {
            let index = bound as i128 + if bound < 0 { extent } else { 0 };
            index.clamp(begin.min(end), begin.max(end))
        };
        let start = self.start.map_or(begin, place);
        let stop = self.stop.map_or(end, place);
        let distance = ((stop - start) * step.signum()).max(0) as usize;
        Ok((start.max(0) as usize, distance.div_ceil(self.step.unsigned_abs()), self.step))
    }
}

fn bound(index: usize) -> Option<isize> {
    Some(index.try_into().unwrap_or(isize::MAX))
}

impl From<Range<usize>> for Slice {
    fn from(range: Range<usize>) -> Self {
        Self::new(bound(range.start), bound(range.end))
    }
}

impl From<RangeFrom<usize>> for Slice {
    fn from(range: RangeFrom<usize>) -> Self {
        Self::new(bound(range.start), None)
    }
}

impl From<RangeTo<usize>> for Slice {
    fn from(range: RangeTo<usize>) -> Self {
        Self::new(None, bound(range.end))
    }
}

impl From<RangeFull> for Slice {
    fn from(_: RangeFull) -> Self {
        Self::new(None, None)
    }
}
