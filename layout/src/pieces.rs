//! Joins, splits, rolls and pads, each as a list of copies between boxes.

use crate::rank::PerAxis;
use crate::{Layout, LayoutError, Region};

/// What lies beyond the ends of an axis. The examples extend `1 2 3` by two on each side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Boundary {
    /// `1 1 | 1 2 3 | 3 3`
    Edge,
    /// `3 2 | 1 2 3 | 2 1`
    Reflect,
    /// `2 1 | 1 2 3 | 3 2`
    Symmetric,
    /// `2 3 | 1 2 3 | 1 2`
    Wrap,
}

/// Some indices of one axis of a destination, with those of the source that go there:
/// `to + i + r * period` takes `from + i * step`, for each `i` under `len` and `r` under `repeats`.
#[derive(Clone, Copy)]
struct Segment {
    to: usize,
    from: usize,
    step: isize,
    len: usize,
    repeats: usize,
    period: usize,
}

impl Segment {
    fn new(to: usize, from: usize, len: usize) -> Self {
        Self { to, from, step: 1, len, repeats: 1, period: 0 }
    }
}

/// A map from the indices of a destination to those of a source, which treats each axis by itself.
///
/// ```
/// use restride_layout::{Boundary, Layout, Remap};
///
/// let (row, padded) = (Layout::row_major([3])?, Layout::row_major([6])?);
/// let pairs = Remap::pad(&[3], &[6], &[2], Boundary::Reflect)?.pairs(&row, &padded)?;
/// let pairs: Vec<_> = pairs.iter().map(|[src, dst]| format!("{src} to {dst}")).collect();
/// assert_eq!(pairs, ["(2):(-1)+2 to (2):(1)", "(3):(1) to (3):(1)+2", "():()+1 to ():()+5"]);
/// # Ok::<(), restride_layout::LayoutError>(())
/// ```
#[derive(Clone)]
pub struct Remap {
    shapes: [PerAxis<usize>; 2],
    /// Those of each axis name each of its indices in the destination once.
    segments: Vec<PerAxis<Segment>>,
}

impl Remap {
    /// Moves each index up by its axis's shift, modulo the extent, as NumPy's `roll` does.
    ///
    /// Law: index `i` takes `(i - shifts) mod shape`. An axis has at most 2 segments.
    pub fn roll(shape: &[usize], shifts: &[isize]) -> Result<Self, LayoutError> {
        LayoutError::check_per_axis("shifts", shifts.len(), shape.len())?;
        let of_axis = |(&extent, &shift): (&usize, &isize)| {
            let moved = (shift as i128).checked_rem_euclid(extent as i128).unwrap_or(0) as usize;
            let stays = extent - moved;
            without_empty([Segment::new(0, stays, moved), Segment::new(moved, 0, stays)])
        };
        let segments = shape.iter().zip(shifts).map(of_axis).collect();
        Ok(Self { shapes: [shape.into(), shape.into()], segments })
    }

    /// Puts the source at index `before` of the destination, and extends it to all sides.
    ///
    /// Law: the result is that of NumPy's `pad`. An axis has at most 8 segments, whatever the widths.
    pub fn pad(
        src: &[usize],
        dst: &[usize],
        before: &[usize],
        boundary: Boundary,
    ) -> Result<Self, LayoutError> {
        Region::within(src, dst, before)?;
        let of_axis = |axis: usize| {
            let (extent, before) = (src[axis], before[axis]);
            if extent == 0 && dst[axis] > 0 {
                return Err(LayoutError::shape(format_args!(
                    "axis {axis} of the source is empty, so only a constant can pad it"
                )));
            }
            let mut segments = boundary.extend(extent, before, 0..before);
            segments.push(Segment::new(before, 0, extent));
            segments.extend(boundary.extend(extent, before, before + extent..dst[axis]));
            Ok(without_empty(segments))
        };
        let segments = (0..src.len()).map(of_axis).collect::<Result<_, _>>()?;
        Ok(Self { shapes: [src.into(), dst.into()], segments })
    }

    /// The number of its [pairs](Self::pairs), which saturates.
    pub fn count(&self) -> usize {
        self.segments.iter().fold(1, |count, segments| count.saturating_mul(segments.len()))
    }

    /// The copies that make it, from and to layouts of its shapes. Each is a source and a
    /// destination of one shape, without axes of extent 1.
    ///
    /// Law: each element of `dst` is in one pair, across from the element of `src` that it takes.
    pub fn pairs(&self, src: &Layout, dst: &Layout) -> Result<Vec<[Layout; 2]>, LayoutError> {
        for (layout, shape) in [src, dst].into_iter().zip(&self.shapes) {
            layout.check_shape(shape)?;
        }
        (0..self.count()).map(|number| self.pair(number, src, dst)).collect()
    }

    /// The pairs count through the segments of the last axis fastest.
    fn pair(&self, number: usize, src: &Layout, dst: &Layout) -> Result<[Layout; 2], LayoutError> {
        let (mut axes, mut offsets) = (PerAxis::new(), [src.offset(), dst.offset()]);
        let mut inner_count = self.count();
        for (k, segments) in self.segments.iter().enumerate() {
            inner_count /= segments.len();
            let Segment { to, from, step, len, repeats, period } =
                segments[number / inner_count % segments.len()];
            let (src_stride, dst_stride) = (src.strides()[k], dst.strides()[k]);
            offsets[0] = offsets[0].wrapping_add_signed(from as isize * src_stride);
            offsets[1] = offsets[1].wrapping_add_signed(to as isize * dst_stride);
            // A stride can only overflow where it is never taken.
            axes.push((repeats, [0, dst_stride.wrapping_mul(period as isize)]));
            axes.push((len, [src_stride.wrapping_mul(step), dst_stride]));
        }
        axes.retain(|&mut (extent, _)| extent > 1);
        let side = |k: usize| {
            Layout::from_axes(
                axes.iter().map(|&(extent, strides)| (extent, strides[k])),
                offsets[k],
            )
        };
        Ok([side(0)?, side(1)?])
    }
}

fn without_empty(segments: impl IntoIterator<Item = Segment>) -> PerAxis<Segment> {
    segments.into_iter().filter(|segment| segment.len > 0 && segment.repeats > 0).collect()
}

impl Boundary {
    /// The segments of `side`, which lies before or after a source of `extent` that starts at
    /// `start`. Some may be empty.
    ///
    /// The extended axis is a row of laps through the source, of which lap 0 begins at `start`.
    /// Where it is mirrored, the odd laps run backwards. Reflecting `1 2 3` takes laps of two:
    /// `1 2 | 3 2 | 1 2 | 3 2`.
    fn extend(self, extent: usize, start: usize, side: std::ops::Range<usize>) -> PerAxis<Segment> {
        if side.is_empty() {
            return PerAxis::new();
        }
        if self == Self::Edge || extent == 1 {
            let from = if side.start < start { 0 } else { extent - 1 };
            let repeated = Segment { step: 0, ..Segment::new(side.start, from, side.len()) };
            return PerAxis::from_slice(&[repeated]);
        }
        let lap = if self == Self::Reflect { extent - 1 } else { extent };
        let kinds = if self == Self::Wrap { 1 } else { 2 };
        let place_of = |to: usize| (to as isize - start as isize).rem_euclid(lap as isize) as usize;
        let part_of_a_lap = |to: usize, len: usize| {
            let number = (to as isize - start as isize).div_euclid(lap as isize);
            match number.rem_euclid(kinds as isize) {
                0 => Segment::new(to, place_of(to), len),
                _ => Segment { step: -1, ..Segment::new(to, extent - 1 - place_of(to), len) },
            }
        };

        let head = ((lap - place_of(side.start)) % lap).min(side.len());
        let (laps, tail) = ((side.len() - head) / lap, (side.len() - head) % lap);
        let mut segments = PerAxis::from_slice(&[part_of_a_lap(side.start, head)]);
        for kind in 0..kinds.min(laps) {
            let first = part_of_a_lap(side.start + head + kind * lap, lap);
            let repeats = (laps - kind).div_ceil(kinds);
            segments.push(Segment { repeats, period: kinds * lap, ..first });
        }
        segments.push(part_of_a_lap(side.end - tail, tail));
        segments
    }
}

impl Layout {
    /// Cuts along `axis` into consecutive parts of these shapes, which must make up its own. A join
    /// copies to those parts, and a split from them.
    ///
    /// Law: `parts[k](.., i, ..) == self(.., start + i, ..)`, where `start` is the sum of the
    /// extents before part `k`.
    pub fn partition<'a>(
        &self,
        axis: usize,
        shapes: impl IntoIterator<Item = &'a [usize]>,
    ) -> Result<Vec<Self>, LayoutError> {
        let mut partition = Partition::new(self.clone(), axis)?;
        let parts =
            shapes.into_iter().map(|shape| partition.cut(shape)).collect::<Result<_, _>>()?;
        partition.finish().map(|()| parts)
    }

    /// What lies outside `region`, as at most two boxes for each axis. None is empty.
    ///
    /// Law: each index that is not in the region is in one box, and no other is in any.
    pub fn around(&self, region: &Region) -> Result<Vec<Self>, LayoutError> {
        region.check_rank(self.rank())?;
        let (mut boxes, mut rest) = (Vec::new(), self.clone());
        for (axis, range) in region.ranges().iter().enumerate() {
            boxes.extend([rest.slice(axis, ..range.start)?, rest.slice(axis, range.end..)?]);
            rest = rest.slice(axis, range.clone())?;
        }
        boxes.retain(|part| !part.is_empty());
        Ok(boxes)
    }
}

/// [`Layout::partition`], one part at a time.
#[derive(Clone, Debug)]
pub struct Partition {
    whole: Layout,
    axis: usize,
    /// The parts so far, and what they take of the axis.
    parts: usize,
    taken: usize,
}

impl Partition {
    /// Starts at index 0 of the axis.
    pub fn new(whole: Layout, axis: usize) -> Result<Self, LayoutError> {
        whole.extent(axis)?;
        Ok(Self { whole, axis, parts: 0, taken: 0 })
    }

    /// The next part. One that passes the end is cut short, and [`Partition::finish`] then fails.
    pub fn cut(&mut self, shape: &[usize]) -> Result<Layout, LayoutError> {
        let (axis, whole) = (self.axis, self.whole.shape());
        let agrees = |k: usize| k == axis || shape[k] == whole[k];
        if shape.len() != whole.len() || !(0..whole.len()).all(agrees) {
            let position = self.parts;
            return Err(LayoutError::shape(format_args!(
                "piece {position} has shape {shape:?}, but must have {whole:?} apart from axis {axis}"
            )));
        }
        let (start, end) = (self.taken, self.taken.saturating_add(shape[axis]));
        (self.parts, self.taken) = (self.parts + 1, end);
        self.whole.slice(axis, start.min(whole[axis])..end.min(whole[axis]))
    }

    /// Whether the parts so far take more than there is.
    pub fn is_past_the_end(&self) -> bool {
        self.taken > self.whole.shape()[self.axis]
    }

    /// Refuses parts that do not make up the whole.
    pub fn finish(&self) -> Result<(), LayoutError> {
        let (total, axis, extent) = (self.taken, self.axis, self.whole.shape()[self.axis]);
        if total == extent {
            Ok(())
        } else {
            Err(LayoutError::shape(format_args!(
                "the pieces add up to {total} on axis {axis}, but the whole has {extent}"
            )))
        }
    }
}
