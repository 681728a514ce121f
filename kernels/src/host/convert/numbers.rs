//! One number as another type, bit for bit as `cast.cuh` makes it.

use super::minifloat::{Bf16, Minifloat};
use crate::dtype::F8E8M0;

/// A real number of any type, without loss.
#[derive(Clone, Copy)]
pub enum Exact {
    Signed(i64),
    Unsigned(u64),
    Single(f32),
    Double(f64),
}

use Exact::{Double, Signed, Single, Unsigned};

pub trait Real: Copy {
    fn exact(self) -> Exact;
    /// Rust's `as`. Every NaN becomes the same one.
    fn nearest(value: Exact) -> Self;
}

pub trait Number: Copy {
    /// The real part, and the imaginary one.
    fn parts(self) -> [Exact; 2];
    fn of_parts(parts: [Exact; 2]) -> Self;
}

impl<T: Real> Number for T {
    #[inline(always)]
    fn parts(self) -> [Exact; 2] {
        [self.exact(), Unsigned(0)]
    }

    #[inline(always)]
    fn of_parts([real, _]: [Exact; 2]) -> Self {
        Self::nearest(real)
    }
}

/// A complex number.
impl<T: Real> Number for [T; 2] {
    #[inline(always)]
    fn parts(self) -> [Exact; 2] {
        [self[0].exact(), self[1].exact()]
    }

    #[inline(always)]
    fn of_parts([real, imaginary]: [Exact; 2]) -> Self {
        [T::nearest(real), T::nearest(imaginary)]
    }
}

/// A truth as other libraries keep it: any byte but zero is true.
#[derive(Clone, Copy)]
pub struct Flag(u8);

impl Number for Flag {
    #[inline(always)]
    fn parts(self) -> [Exact; 2] {
        u8::from(self.0 != 0).parts()
    }

    #[inline(always)]
    fn of_parts([real, imaginary]: [Exact; 2]) -> Self {
        let is_true = |part| match part {
            Signed(n) => n != 0,
            Unsigned(n) => n != 0,
            Single(n) => n != 0.0,
            Double(n) => n != 0.0,
        };
        Self(u8::from(is_true(real) | is_true(imaginary)))
    }
}

/// `$float as Self` for an integer, in steps that are vectorised.
macro_rules! saturated {
    ($float:ident: $type:ty) => {{
        // The least integer is exact as a float, and the greatest is exact or rounded up.
        let (least, greatest) = (Self::MIN as $type, Self::MAX as $type);
        let number = if Self::MIN != 0 && $float.is_nan() { 0.0 } else { $float };
        let above = if number > least { number } else { least };
        let is_exact = Self::BITS <= <$type>::MANTISSA_DIGITS;
        let inside = if above < greatest {
            above
        } else if is_exact {
            greatest
        } else {
            0.0
        };
        // SAFETY: it is a number, and within the range.
        let whole = unsafe { inside.to_int_unchecked() };
        if !is_exact && $float >= greatest { Self::MAX } else { whole }
    }};
}

macro_rules! integers {
    ($($type:ident: $variant:ident),*) => {$(
        impl Real for $type {
            #[inline(always)]
            fn exact(self) -> Exact {
                $variant(self.into())
            }

            #[inline(always)]
            fn nearest(value: Exact) -> Self {
                match value {
                    Signed(n) => n as Self,
                    Unsigned(n) => n as Self,
                    Single(n) => saturated!(n: f32),
                    Double(n) => saturated!(n: f64),
                }
            }
        }
    )*};
}

integers!(
    u8: Unsigned, u16: Unsigned, u32: Unsigned, u64: Unsigned,
    i8: Signed, i16: Signed, i32: Signed, i64: Signed
);

macro_rules! floats {
    ($($type:ident: $variant:ident or $nan:literal),*) => {$(
        impl Real for $type {
            #[inline(always)]
            fn exact(self) -> Exact {
                $variant(self)
            }

            #[inline(always)]
            fn nearest(value: Exact) -> Self {
                let number = match value {
                    Signed(n) => n as Self,
                    Unsigned(n) => n as Self,
                    Single(n) => n as Self,
                    Double(n) => n as Self,
                };
                if number.is_nan() { Self::from_bits($nan) } else { number }
            }
        }
    )*};
}

floats!(f32: Single or 0x7fc0_0000, f64: Double or 0x7ff8_0000_0000_0000);

impl<T: Minifloat> Real for T {
    #[inline(always)]
    fn exact(self) -> Exact {
        Single(self.widen())
    }

    #[inline(always)]
    fn nearest(value: Exact) -> Self {
        Self::round(round_to_odd(value))
    }
}

macro_rules! high_bits_of_f32 {
    ($($type:ty),*) => {$(
        impl Real for $type {
            #[inline(always)]
            fn exact(self) -> Exact {
                Single(self.widen())
            }

            #[inline(always)]
            fn nearest(value: Exact) -> Self {
                Self::round(round_to_odd(value))
            }
        }
    )*};
}

high_bits_of_f32!(Bf16, F8E8M0);

/// Rounds towards zero, and sets the last bit if anything was lost. Rounding that to a narrower
/// float gives what rounding `value` would.
#[inline(always)]
pub fn round_to_odd(value: Exact) -> f32 {
    let sticky = |size: u64| match size >> 53 {
        0 => size as f64,
        _ => ((size | ((size & 2047) + 2047)) & !2047) as f64,
    };
    let double = match value {
        Single(single) => return single,
        Signed(n) => sticky(n.unsigned_abs()).copysign(n as f64),
        Unsigned(n) => sticky(n),
        Double(double) => double,
    };
    let nearest = f64::from(double as f32);
    let truncated = (double as f32).to_bits() - u32::from(nearest.abs() > double.abs());
    f32::from_bits(truncated | u32::from(nearest != double))
}
