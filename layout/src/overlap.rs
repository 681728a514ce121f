//! Whether two indices of a layout share an address.
//!
//! They do if their difference `x`, with `|x[k]| < extent[k]`, is not zero and yet
//! `Σ x[k] * stride[k] == 0`. That is a knapsack problem, so the search has a budget.

use crate::layout::PerAxis;
use crate::{Layout, gcd};

/// The most candidates that one search tries: some tens of milliseconds.
const BUDGET: u32 = 1 << 20;

/// The answer of [`Layout::overlap`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    /// Each index has an address of its own.
    No,
    /// Two indices share an address.
    Yes,
    /// The strides interleave in too many ways to decide with bounded work.
    Unknown,
}

/// An axis, with what the axes of smaller stride can add up to.
struct Term {
    last: i128,
    stride: i128,
    inner_reach: i128,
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
}

/// Tries each of the `(stride, last index)` axes as the outermost one on which the indices differ.
fn search(axes: &[(usize, usize)]) -> Overlap {
    let (mut terms, mut divisors) = (PerAxis::new(), PerAxis::new());
    let (mut inner_reach, mut divisor) = (0, 0);
    for &(stride, last) in axes {
        terms.push(Term { last: last as i128, stride: stride as i128, inner_reach });
        divisors.push(Congruence::new(stride, divisor));
        inner_reach += (stride * last) as i128;
        divisor = gcd(divisor, stride);
    }
    let mut budget = BUDGET;
    (1..terms.len())
        .map(|outer| solve(&terms[..=outer], &divisors, 0, 1, &mut budget))
        .find(|&answer| answer != Overlap::No)
        .unwrap_or(Overlap::No)
}

/// Whether `Σ x[k] * stride[k] == target` for some `x` whose last entry is at least `least`.
/// The target is a multiple of the strides' common divisor.
fn solve(
    terms: &[Term],
    congruences: &[Congruence],
    target: i128,
    least: i128,
    budget: &mut u32,
) -> Overlap {
    let [inner @ .., term] = terms else { return Overlap::Yes };
    let low = -(term.inner_reach - target).div_euclid(term.stride);
    let high = (target + term.inner_reach).div_euclid(term.stride).min(term.last);
    let congruence = &congruences[inner.len()];
    let mut x = congruence.first(target, low.max(least).max(-term.last));
    while x <= high {
        let Some(left) = budget.checked_sub(1) else { return Overlap::Unknown };
        *budget = left;
        match solve(inner, congruences, target - x * term.stride, i128::MIN, budget) {
            Overlap::No => x += congruence.period,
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
