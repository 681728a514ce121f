//! An `f64` that also holds every integer of 64 bits. The twin is `wide.cuh`.

use std::fmt;
use std::ops::{Add, Div, Mul};

use crate::twin::twins;

/// An `f64` holds every integer under this.
const EXACT: f64 = (1_u64 << 53) as f64;
/// Half the bits of an integer.
const HALF: f64 = (1_u64 << 32) as f64;

twins! {
    /// A number as the sum of two `f64`. Under 2^53 it is `high` alone, and computes to the bit as an
    /// `f64` does. From there on `low` keeps what `high` has rounded away, so that sums and products of
    /// 64-bit integers are exact.
    #[derive(Debug, Default, PartialEq)]
    pub struct Wide {
        /// The nearest `f64`.
        high: f64,
        /// The rest.
        low: f64,
    }
}

/// The rounded sum, and its error. This is Knuth's TwoSum.
#[inline]
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let (sum, of_b) = (a + b, (a + b) - a);
    (sum, (a - (sum - of_b)) + (b - of_b))
}

impl Wide {
    /// The result of a step: what `f64` makes of the operands' high parts, and what that is off by.
    #[inline]
    fn corrected(plain: f64, operands: [Self; 2], error: impl FnOnce() -> f64) -> Self {
        if plain.abs() < EXACT && operands[0].low == 0.0 && operands[1].low == 0.0 {
            return plain.into();
        }
        let error = error();
        let (high, low) = two_sum(plain, error);
        // Beside an infinity the error is no number, and adding none would lose the sign of a zero.
        if !low.is_finite() || error == 0.0 {
            return plain.into();
        }
        Self { high, low: if high.abs() < EXACT { 0.0 } else { low } }
    }

    /// Exact under 2^85, and the nearest `f64` from there on.
    #[inline]
    pub fn of_integer(whole: i128) -> Self {
        if whole.unsigned_abs() >= 1 << 85 {
            return (whole as f64).into();
        }
        Self::from((whole >> 32) as i64 as f64 * HALF) + Self::from(f64::from(whole as u32))
    }

    /// The nearest integer, with ties to even, and 0 for a NaN. Beyond 2^65 it only stays beyond 2^64.
    #[inline]
    pub(crate) fn nearest_integer(self) -> i128 {
        let high = self.high.round_ties_even();
        if high.abs() < EXACT || high.is_nan() {
            return (high as i64).into();
        }
        // Here `high` is even, so the rest's tie is that of the sum.
        let beyond = 2.0 * HALF * HALF;
        let low = if high.abs() < beyond { self.low.round_ties_even() as i64 } else { 0 };
        high.clamp(-beyond, beyond) as i128 + i128::from(low)
    }
}

impl From<f64> for Wide {
    #[inline]
    fn from(high: f64) -> Self {
        Self { high, low: 0.0 }
    }
}

impl Mul for Wide {
    type Output = Self;

    #[inline]
    #[expect(clippy::suspicious_arithmetic_impl, reason = "the error of a product is a sum")]
    fn mul(self, other: Self) -> Self {
        let product = self.high * other.high;
        Self::corrected(product, [self, other], || {
            self.high.mul_add(other.high, -product)
                + (self.high * other.low + self.low * other.high)
        })
    }
}

impl Add for Wide {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        let (sum, error) = two_sum(self.high, other.high);
        Self::corrected(sum, [self, other], || error + (self.low + other.low))
    }
}

impl Div for Wide {
    type Output = Self;

    #[inline]
    #[expect(clippy::suspicious_arithmetic_impl, reason = "a remainder corrects the quotient")]
    fn div(self, other: Self) -> Self {
        let quotient = self.high / other.high;
        Self::corrected(quotient, [self, other], || {
            let remainder = (-quotient).mul_add(other.high, self.high);
            (remainder + (self.low - quotient * other.low)) / other.high
        })
    }
}

impl fmt::Display for Wide {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.low == 0.0 { self.high.fmt(f) } else { self.nearest_integer().fmt(f) }
    }
}
