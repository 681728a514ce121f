//! einops' patterns: a split, a permutation and a merge.

mod syntax;

use std::str::FromStr;

use itertools::Itertools;

use self::syntax::{Axis, Group};
use crate::rank::PerAxis;
use crate::{Layout, LayoutError};

/// A rearrangement as [einops](https://einops.rocks) writes it.
///
/// The left side names the source's axes, and splits those in brackets. The right side puts the
/// same names in a new order, and merges those in brackets. `1` and `()` are axes of extent 1, and
/// `...` stands for any number of axes.
///
/// ```
/// use restride_layout::{Layout, Pattern};
///
/// let patches = Pattern::new("(h p) (w q) -> (h w) (p q)")?.with("p", 2)?.with("q", 3)?;
/// let (view, shape) = patches.apply(&Layout::row_major([4, 6])?)?;
/// assert_eq!((view.to_string(), shape), ("(2,2,2,3):(12,3,6,1)".into(), vec![4, 6]));
/// # Ok::<(), restride_layout::LayoutError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    text: String,
    /// Each axis's name, and its extent if that was given.
    names: Vec<(String, Option<usize>)>,
    left: Vec<Group>,
    right: Vec<Group>,
}

impl Pattern {
    /// Reads a pattern. An error names the axis that is at fault.
    pub fn new(text: &str) -> Result<Self, LayoutError> {
        let (names, [left, right]) =
            syntax::parse(text).map_err(|problem| refusal(text, problem))?;
        let names = names.into_iter().map(|name| (name.into(), None)).collect();
        Ok(Self { text: text.into(), names, left, right })
    }

    /// Gives an axis its extent. In each bracket on the left, all axes but one need that.
    pub fn with(mut self, axis: &str, extent: usize) -> Result<Self, LayoutError> {
        match self.names.iter_mut().find(|(name, _)| name == axis) {
            Some((_, given)) => *given = Some(extent),
            None => return Err(refusal(&self.text, format!("it has no axis {axis:.80}"))),
        }
        Ok(self)
    }

    /// The source with its axes split and in their new order, and the shape that merges them.
    ///
    /// Law: in row-major order, the layout has the addresses of the result's elements.
    pub fn apply(&self, src: &Layout) -> Result<(Layout, Vec<usize>), LayoutError> {
        let refuse = |problem| refusal(&self.text, problem);
        let (named, spare) = self.split(src).map_err(refuse)?;
        let (mut axes, mut shape) = (PerAxis::new(), Vec::new());
        for group in &self.right {
            let first = axes.len();
            for axis in &group.axes {
                match *axis {
                    Axis::Named(k) => axes.push(named[k]),
                    Axis::Ellipsis => axes.extend_from_slice(&spare),
                }
            }
            let extents = axes[first..].iter().map(|&(extent, _)| extent);
            if group.is_bare_ellipsis() {
                shape.extend(extents);
            } else {
                shape.push(extents.fold(1, usize::saturating_mul));
            }
        }
        // Only the shape of an empty result can overflow, or have too many axes.
        Layout::row_major(&shape)?;
        Ok((Layout::from_axes(axes.into_iter(), src.offset())?, shape))
    }

    /// The source and a destination of the result's shape, at one shape in which each element has
    /// the same index on both sides.
    pub fn align(&self, src: &Layout, dst: &Layout) -> Result<[Layout; 2], LayoutError> {
        let (view, shape) = self.apply(src)?;
        if shape != dst.shape() {
            let problem =
                format!("it gives shape {shape:?}, but the destination has {:?}", dst.shape());
            return Err(refusal(&self.text, problem));
        }
        let split = dst.reshape(view.shape())?;
        Ok([view, split])
    }

    /// The names in each axis of a source of this rank, and in each axis of the result. The axes
    /// of an ellipsis are named `...0`, `...1` and so on.
    ///
    /// This serves a caller whose extents are not numbers, such as a compiler's.
    ///
    /// ```
    /// let [left, right] = restride_layout::Pattern::new("... c -> c (...)")?.axes(3)?;
    /// assert_eq!(left, [["...0"], ["...1"], ["c"]]);
    /// assert_eq!(right, [vec!["c"], vec!["...0", "...1"]]);
    /// # Ok::<(), restride_layout::LayoutError>(())
    /// ```
    pub fn axes(&self, rank: usize) -> Result<[Vec<Vec<String>>; 2], LayoutError> {
        // With extents of 1 alone, only what is wrong for all extents is refused.
        let mut unit = self.clone();
        unit.names.iter_mut().for_each(|(_, given)| *given = given.and(Some(1)));
        let (_, spare) =
            unit.split(&Layout::row_major(vec![1; rank])?).map_err(|it| refusal(&self.text, it))?;
        let names_of = |axis: &Axis| match *axis {
            Axis::Named(k) => vec![self.names[k].0.clone()],
            Axis::Ellipsis => (0..spare.len()).map(|k| format!("...{k}")).collect(),
        };
        let axes_of = |group: &Group| {
            let names = group.axes.iter().flat_map(names_of);
            if group.is_bare_ellipsis() {
                names.map(|name| vec![name]).collect()
            } else {
                vec![names.collect()]
            }
        };
        Ok([&self.left, &self.right].map(|side| side.iter().flat_map(axes_of).collect()))
    }

    /// The `(extent, stride)` of each named axis, and those of the ellipsis.
    fn split(&self, src: &Layout) -> Result<(Vec<Strided>, PerAxis<Strided>), String> {
        let has_ellipsis = self.left.iter().any(Group::is_bare_ellipsis);
        let (wanted, rank) = (self.left.len() - usize::from(has_ellipsis), src.rank());
        if rank < wanted || (rank > wanted && !has_ellipsis) {
            let least = if has_ellipsis { "at least " } else { "" };
            return Err(format!(
                "its left side has {least}{wanted} axes, but the source has {rank}"
            ));
        }
        let (mut named, mut spare) = (vec![(1, 0); self.names.len()], PerAxis::new());
        let mut axes = src.axes().enumerate();
        for group in &self.left {
            if group.is_bare_ellipsis() {
                spare.extend(axes.by_ref().take(rank - wanted).map(|(_, axis)| axis));
                continue;
            }
            let (place, (extent, mut stride)) = axes.next().expect("the ranks agree");
            let parts = group.names().collect_vec();
            let inferred = self.infer(&parts, extent).map_err(|problem| {
                let names = parts.iter().map(|&k| &self.names[k].0).format(" ");
                format!("axis {place}, ({names}), has extent {extent}, {problem}")
            })?;
            for &k in parts.iter().rev() {
                named[k] = (self.names[k].1.unwrap_or(inferred), stride);
                // A stride can only overflow where it is never taken.
                stride = stride.saturating_mul(named[k].0.try_into().unwrap_or(isize::MAX));
            }
        }
        Ok((named, spare))
    }

    /// The extent of the one part of an axis that was given none.
    fn infer(&self, parts: &[usize], extent: usize) -> Result<usize, String> {
        let parts = parts.iter().map(|&k| &self.names[k]);
        let known = parts.clone().filter_map(|&(_, given)| given).fold(1, usize::saturating_mul);
        let open = parts.filter(|(_, given)| given.is_none()).map(|(name, _)| name).collect_vec();
        match open[..] {
            [] if known == extent => Ok(1),
            [] => Err(format!("not {known}")),
            [_] if known > 0 && extent.is_multiple_of(known) => Ok(extent / known),
            [name] if known == 0 && extent == 0 => Err(format!("which says nothing of {name}")),
            [_] => Err(format!("which is no multiple of {known}")),
            _ => Err(format!("so give the extents of all but one of {}", open.iter().format(", "))),
        }
    }
}

/// An extent and a stride.
type Strided = (usize, isize);

impl FromStr for Pattern {
    type Err = LayoutError;

    fn from_str(text: &str) -> Result<Self, LayoutError> {
        Self::new(text)
    }
}

fn refusal(text: &str, problem: String) -> LayoutError {
    LayoutError::Pattern { pattern: format!("{text:.200}"), problem }
}
