//! Whether two indices share an address, in one layout or in two.
//!
//! They do if some `x`, the difference of the indices, has `Σ x[k] * stride[k]` equal to that of
//! the offsets. That is a knapsack problem, so the search has a budget.

use crate::Layout;
use crate::rank::PerAxis;

/// The most candidates that one search tries: some tens of milliseconds.
pub(crate) const BUDGET: u32 = 1 << 20;

/// The answer of [`Layout::overlap`] and [`Layout::overlap_with`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    /// Each index has an address of its own.
    No,
    /// Two indices share an address.
    Yes,
    /// The strides interleave in too many ways to decide with bounded work.
    Unknown,
}

/// An axis whose `x` is in `low..=high`, with the range that the axes of smaller stride add up to.
struct Term {
    low: i128,
    high: i128,
    stride: i128,
    inner: (i128, i128),
    congruence: Congruence,
}

impl Layout {
    /// Whether two indices share an address. `(3,2):(2,3)` interleaves, but does not overlap.
    ///
    /// Law: `Yes` and `No` agree with listing all addresses. A layout whose axes nest, as slices
    /// and permutations of a dense layout do, is decided without a search.
    pub fn overlap(&self) -> Overlap {
        if self.is_row_major() {
            return Overlap::No;
        }
        let axes = self.axes().filter(|&(extent, _)| extent > 1);
        let mut axes: PerAxis<_> = axes.map(|(n, stride)| (stride.unsigned_abs(), n - 1)).collect();
        axes.sort_unstable();
        let nested = axes.iter().try_fold(0, |reach, &(stride, last)| {
            (stride > reach).then_some(reach + stride * last)
        });
        if nested.is_some() {
            Overlap::No
        } else if axes[0].0 == 0 || self.len() > self.span().len() {
            Overlap::Yes
        } else {
            search(&axes)
        }
    }

    /// Whether an address of this layout is also one of `other`. Even and odd columns interleave,
    /// but do not overlap.
    ///
    /// Law: `Yes` and `No` agree with listing all addresses.
    pub fn overlap_with(&self, other: &Self) -> Overlap {
        self.overlap_on_budget(other, &mut { BUDGET })
    }

    pub(crate) fn overlap_on_budget(&self, other: &Self, budget: &mut u32) -> Overlap {
        let (mine, theirs) = (self.span(), other.span());
        if mine.end.min(theirs.end) <= mine.start.max(theirs.start) {
            return Overlap::No;
        }
        // One index counts up from this span's start, and the other down from that one's end.
        let axes =
            self.axes().chain(other.axes()).filter(|&(extent, stride)| extent > 1 && stride != 0);
        let mut axes: PerAxis<_> = axes.map(|(n, stride)| (stride.unsigned_abs(), n - 1)).collect();
        axes.sort_unstable();
        // An axis that leaves no gap before the next one's stride takes that one in.
        axes.dedup_by(|&mut (outer, steps), (stride, last)| {
            let merges = outer.is_multiple_of(*stride) && outer / *stride <= *last + 1;
            *last += if merges { outer / *stride * steps } else { 0 };
            merges
        });
        let target = theirs.end - 1 - mine.start;
        if !target.is_multiple_of(axes.iter().fold(0, |divisor, axis| gcd(divisor, axis.0))) {
            return Overlap::No;
        }
        solve(&terms(&axes, false), target as i128, i128::MIN, budget)
    }
}

/// For sorted `(stride, last index)` axes. Each `x` goes from 0, or else from `-last`.
fn terms(axes: &[(usize, usize)], is_signed: bool) -> PerAxis<Term> {
    let (mut inner, mut divisor) = ((0, 0), 0);
    let terms = axes.iter().map(|&(stride, last)| {
        let (high, congruence) = (last as i128, Congruence::new(stride, divisor));
        let low = if is_signed { -high } else { 0 };
        let term = Term { low, high, stride: stride as i128, inner, congruence };
        inner = (inner.0 + low * term.stride, inner.1 + high * term.stride);
        divisor = gcd(divisor, stride);
        term
    });
    terms.collect()
}

/// Tries each axis as the outermost one on which two indices of a layout differ.
fn search(axes: &[(usize, usize)]) -> Overlap {
    let (terms, mut budget) = (terms(axes, true), BUDGET);
    (1..terms.len())
        .map(|outer| solve(&terms[..=outer], 0, 1, &mut budget))
        .find(|&answer| answer != Overlap::No)
        .unwrap_or(Overlap::No)
}

/// Whether `Σ x[k] * stride[k] == target` for some `x` whose last entry is at least `least`.
/// The target is a multiple of the strides' common divisor.
fn solve(terms: &[Term], target: i128, least: i128, budget: &mut u32) -> Overlap {
    let [inner @ .., term] = terms else { return Overlap::Yes };
    let low = -(term.inner.1 - target).div_euclid(term.stride);
    let high = (target - term.inner.0).div_euclid(term.stride).min(term.high);
    let mut x = term.congruence.first(target, low.max(least).max(term.low));
    while x <= high {
        let Some(left) = budget.checked_sub(1) else { return Overlap::Unknown };
        *budget = left;
        match solve(inner, target - x * term.stride, i128::MIN, budget) {
            Overlap::No => x += term.congruence.period,
            answer => return answer,
        }
    }
    Overlap::No
}

/// Solves `x * stride ≡ target` modulo the inner strides' common divisor, since they can only
/// make up multiples of it.
struct Congruence {
    common: i128,
    period: i128,
    inverse: i128,
}

impl Congruence {
    fn new(stride: usize, modulus: usize) -> Self {
        let common = gcd(stride, modulus);
        let period = (modulus / common).max(1) as i128;
        // The extended Euclidean algorithm, on (remainder, coefficient) pairs.
        let (mut a, mut b) = (((stride / common) as i128, 1), (period, 0));
        while b.0 != 0 {
            (a, b) = (b, (a.0 % b.0, a.1 - a.0 / b.0 * b.1));
        }
        Self { common: common as i128, period, inverse: a.1 }
    }

    /// The least solution that is at least `from`.
    fn first(&self, target: i128, from: i128) -> i128 {
        let solution = target / self.common % self.period * self.inverse;
        from + (solution - from).rem_euclid(self.period)
    }
}

/// The greatest common divisor, with `gcd(a, 0) == a`.
fn gcd(mut a: usize, mut b: usize) -> usize {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}
