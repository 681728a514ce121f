//! How items are folded. The twins are in `accumulators.cuh`.

use std::marker::PhantomData;
use std::ops::{Add, Mul, Sub};

use crate::host::convert::minifloat::{self, Minifloat};

/// What a kernel may do with the order in which an operator is applied.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Grouping {
    /// Every grouping gives the same bits.
    Exact,
    /// It may round, so the groups must not depend on the number of threads.
    Fixed,
    /// The same, and it is cheap but slow to finish. Short groups beside the running value pay. It
    /// has [`Accumulator::or_nothing`].
    Pipelined,
}

/// Enters each item as a running value, combines those, and leaves one as an item again.
#[allow(missing_docs, reason = "the trait's own sentence says it")]
pub trait Accumulator: Sync {
    type Item: Copy + Send + Sync;
    type Running: Copy + Send + Sync;
    const GROUPING: Grouping;

    fn enter(item: Self::Item) -> Self::Running;
    fn combine(&self, earlier: Self::Running, later: Self::Running) -> Self::Running;
    fn leave(running: Self::Running) -> Self::Item;

    /// `running` if `keep` is all ones. If it is zero, the value that leaves every other as it is.
    /// Compilers would make a branch of a plain choice between floats.
    fn or_nothing(_running: Self::Running, _keep: i32) -> Self::Running {
        unreachable!("only a pipelined operator is asked")
    }
}

/// A number that is computed with.
pub trait Number: Copy + Send + Sync + Add<Output = Self> + Mul<Output = Self> {
    /// The type of its parts.
    type Real: Real;

    /// Half of the sizes of its parts together, which cannot overflow. Of a real one, its size.
    fn size(self) -> Self::Real;
    /// `self * 2^exponent`, rounded once.
    fn scale_by_power(self, exponent: i32) -> Self;
    /// Itself if `keep` is all ones, and -0 if that is zero.
    fn or_zero(self, keep: i32) -> Self;
}

/// `f32` or `f64`.
pub trait Real: Number<Real = Self> + Sub<Output = Self> + From<f32> + PartialEq {
    /// Whether it is finite, and has all its precision.
    fn is_normal(self) -> bool;
    /// The power of two by which it exceeds a number of size 0.5 to 1.
    fn exponent(self) -> i32;
}

/// A number that is stored.
pub trait Float: Copy + Send + Sync {
    /// The type that it computes in.
    type Wide: Number;

    /// Exactly.
    fn widen(self) -> Self::Wide;
    /// To nearest even.
    fn round(wide: Self::Wide) -> Self;
}

macro_rules! reals {
    ($($type:ty as $bits:ty: $scale:path, $split:path);*) => {$(
        impl Number for $type {
            type Real = Self;

            #[inline(always)]
            fn size(self) -> Self {
                self.abs()
            }

            #[inline]
            fn scale_by_power(self, exponent: i32) -> Self {
                $scale(self, exponent)
            }

            #[inline(always)]
            fn or_zero(self, keep: i32) -> Self {
                let (keep, zero) = (keep as $bits, Self::to_bits(-0.0));
                Self::from_bits(self.to_bits() & keep | zero & !keep)
            }
        }

        impl Real for $type {
            #[inline(always)]
            fn is_normal(self) -> bool {
                self.is_normal()
            }

            fn exponent(self) -> i32 {
                $split(self).1
            }
        }
    )*};
}

reals!(f32 as u32: libm::ldexpf, libm::frexpf; f64 as u64: libm::ldexp, libm::frexp);

/// The real part, and then the imaginary one.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Complex<R>(R, R);

impl<R: Real> Add for Complex<R> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

impl<R: Real> Mul for Complex<R> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self(self.0 * other.0 - self.1 * other.1, self.0 * other.1 + self.1 * other.0)
    }
}

impl<R: Real> Number for Complex<R> {
    type Real = R;

    #[inline(always)]
    fn size(self) -> R {
        self.0.size() * R::from(0.5) + self.1.size() * R::from(0.5)
    }

    #[inline]
    fn scale_by_power(self, exponent: i32) -> Self {
        Self(self.0.scale_by_power(exponent), self.1.scale_by_power(exponent))
    }

    #[inline(always)]
    fn or_zero(self, keep: i32) -> Self {
        Self(self.0.or_zero(keep), self.1.or_zero(keep))
    }
}

impl<N: Number> Float for N {
    type Wide = Self;

    #[inline(always)]
    fn widen(self) -> Self {
        self
    }

    #[inline(always)]
    fn round(wide: Self) -> Self {
        wide
    }
}

macro_rules! halves {
    ($($(#[$about:meta])* $name:ident: $inner:ty),*) => {$(
        $(#[$about])*
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name($inner);

        impl Float for $name {
            type Wide = f32;

            #[inline(always)]
            fn widen(self) -> f32 {
                self.0.widen()
            }

            #[inline(always)]
            fn round(wide: f32) -> Self {
                Self(<$inner>::round(wide))
            }
        }
    )*};
}

halves! {
    /// An `f16`.
    F16: minifloat::F16<true>,
    /// A `bf16`.
    Bf16: minifloat::Bf16
}

/// A sum of floats, of which each result is rounded to an item once.
pub struct FloatSum<F>(pub PhantomData<F>);

impl<F: Float> Accumulator for FloatSum<F> {
    type Item = F;
    type Running = F::Wide;
    const GROUPING: Grouping = Grouping::Pipelined;

    #[inline(always)]
    fn enter(item: F) -> F::Wide {
        item.widen()
    }

    #[inline(always)]
    fn combine(&self, earlier: F::Wide, later: F::Wide) -> F::Wide {
        earlier + later
    }

    #[inline(always)]
    fn leave(running: F::Wide) -> F {
        F::round(running)
    }

    #[inline(always)]
    fn or_nothing(running: F::Wide, keep: i32) -> F::Wide {
        running.or_zero(keep)
    }
}

/// A product that neither overflows nor underflows on its way. What would leave the range of the
/// running number moves to an exponent, and until then the bits are those of a plain product.
pub struct FloatProduct<F>(pub PhantomData<F>);

impl<F: Float> Accumulator for FloatProduct<F> {
    type Item = F;
    type Running = (F::Wide, i64);
    const GROUPING: Grouping = Grouping::Fixed;

    #[inline(always)]
    fn enter(item: F) -> Self::Running {
        (item.widen(), 0)
    }

    #[inline(always)]
    fn combine(&self, a: Self::Running, b: Self::Running) -> Self::Running {
        let (product, zero) = (a.0 * b.0, 0.0.into());
        if product.size().is_normal() || a.0.size() == zero || b.0.size() == zero {
            return (product, a.1 + b.1);
        }
        let [a, b] = [a, b].map(normalised);
        (a.0 * b.0, a.1 + b.1)
    }

    #[inline(always)]
    fn leave((number, exponent): Self::Running) -> F {
        const PAST_EVERY_RANGE: i64 = 1 << 12;
        let exponent = exponent.clamp(-PAST_EVERY_RANGE, PAST_EVERY_RANGE) as i32;
        F::round(if exponent == 0 { number } else { number.scale_by_power(exponent) })
    }
}

#[cold]
fn normalised<N: Number>((number, exponent): (N, i64)) -> (N, i64) {
    let shift = number.size().exponent();
    (number.scale_by_power(-shift), exponent + i64::from(shift))
}

/// Two folds side by side.
pub struct Pairwise<A>(pub A);

impl<A: Accumulator> Accumulator for Pairwise<A> {
    type Item = [A::Item; 2];
    type Running = [A::Running; 2];
    const GROUPING: Grouping = A::GROUPING;

    #[inline(always)]
    fn enter([first, second]: Self::Item) -> Self::Running {
        [A::enter(first), A::enter(second)]
    }

    #[inline(always)]
    fn combine(&self, a: Self::Running, b: Self::Running) -> Self::Running {
        [self.0.combine(a[0], b[0]), self.0.combine(a[1], b[1])]
    }

    #[inline(always)]
    fn leave([first, second]: Self::Running) -> Self::Item {
        [A::leave(first), A::leave(second)]
    }

    #[inline(always)]
    fn or_nothing([first, second]: Self::Running, keep: i32) -> Self::Running {
        [A::or_nothing(first, keep), A::or_nothing(second, keep)]
    }
}
