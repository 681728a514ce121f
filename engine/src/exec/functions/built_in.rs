//! The built-in functions. Their twins are in `numbers.cuh`.

use std::cmp::Ordering;
use std::marker::PhantomData;
use std::ops::{Add, Mul};

use bytemuck::NoUninit;
use float8::{F8E4M3, F8E5M2};
use half::{bf16, f16};
use num_complex::Complex;
use restride_kernels::host::accumulators::{
    self as host, Accumulator, FloatProduct, FloatSum, Pairwise,
};

use super::traits::{Equality, Nature, Operator, Predicate};

/// Adds. Integers wrap, and pairs add by component.
///
/// `f16` and `bf16` add up in `f32`, and each result is rounded once. A running sum of floats never
/// falls at an item that is not negative, and never changes at a zero.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sum;

/// Multiplies. Integers wrap, pairs multiply by component, and complex numbers as such.
///
/// `f16` and `bf16` multiply in `f32`, and each result is rounded once. A running product of floats
/// keeps its exponent apart. So it comes back from beyond the type's range, and after a zero it stays
/// zero while the items are finite.
#[derive(Clone, Copy, Debug, Default)]
pub struct Product;

/// The least, by component for pairs. The first NaN wins, and then the first of equals.
#[derive(Clone, Copy, Debug, Default)]
pub struct Min;

/// The greatest, by component for pairs. The first NaN wins, and then the first of equals.
#[derive(Clone, Copy, Debug, Default)]
pub struct Max;

/// `==`: each NaN is a run of its own, and +0 and -0 are one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Equal;

/// Passes what is not `== 0`, and `true`.
#[derive(Clone, Copy, Debug, Default)]
pub struct NonZero;

/// Passes by comparison with a constant, as Rust's operators do: a NaN passes only `not_equal`.
#[derive(Clone, Copy, Debug)]
pub struct Compare<T> {
    constant: T,
    /// Whether less, equal, greater and unordered pass.
    passing: [bool; 4],
    /// The constant, and then the same as bits.
    captures: [u32; 5],
}

macro_rules! comparisons {
    ($($name:ident $symbol:literal $passes:literal),*) => {
        impl<T: NoUninit> Compare<T> where Self: Predicate<T> {$(
            #[doc = concat!("`item ", $symbol, " constant`")]
            pub fn $name(constant: T) -> Self {
                let mut captures = [0, 0, 0, 0, $passes];
                let bytes = bytemuck::bytes_of(&constant);
                bytemuck::bytes_of_mut(&mut captures)[..bytes.len()].copy_from_slice(bytes);
                Self { constant, passing: [1, 2, 4, 8].map(|bit| $passes & bit != 0), captures }
            }
        )*}
    };
}

comparisons!(
    less "<" 0b0001, equal "==" 0b0010, less_or_equal "<=" 0b0011,
    greater ">" 0b0100, not_equal "!=" 0b1101, greater_or_equal ">=" 0b0110
);

/// `later` if it is ordered as `wanted` against `earlier`, or is the first NaN.
fn extreme<T: PartialOrd>(earlier: T, later: T, wanted: Ordering) -> T {
    let is_number = earlier.partial_cmp(&earlier).is_some();
    if is_number && later.partial_cmp(&earlier).is_none_or(|order| order == wanted) {
        later
    } else {
        earlier
    }
}

/// The nature of an operator that the host runs as `accumulator`.
const fn floats<A: Accumulator>(accumulator: &'static A) -> Nature {
    Nature::Floats { running_bytes: size_of::<A::Running>() as u16, host: accumulator }
}

macro_rules! operator {
    ($name:ident for $type:ty, $cuda:expr, $combine:expr) => {
        operator!($name for $type, $cuda, $combine, Nature::Exact);
    };
    ($name:ident for $type:ty, $cuda:expr, $combine:expr, $nature:expr) => {
        // SAFETY: the templates of `numbers.cuh` only compute.
        unsafe impl Operator<$type> for $name {
            const CUDA: &str = concat!("using Function = ", $cuda, ";");
            const NATURE: Nature = $nature;

            #[inline]
            fn combine(&self, earlier: $type, later: $type) -> $type {
                $combine(earlier, later)
            }
        }
    };
}

/// `$bits` is the CUDA type on which sums and equality work, so that `i32` shares `u32`'s kernels.
macro_rules! equatable {
    ($type:ty, $bits:expr) => {
        // SAFETY: the templates of `numbers.cuh` only compute.
        unsafe impl Equality<$type> for Equal {
            const CUDA: &str = concat!("using Function = Equal<", $bits, ">;");

            #[inline]
            fn equal(&self, previous: $type, item: $type) -> bool {
                previous == item
            }
        }

        // SAFETY: as above.
        unsafe impl Predicate<$type> for NonZero {
            const CUDA: &str = concat!("using Function = NonZero<", $bits, ">;");

            #[inline]
            fn passes(&self, item: $type) -> bool {
                item != <$type>::default()
            }
        }
    };
}

macro_rules! comparable {
    ($type:ty, $cuda:expr, $bits:expr) => {
        equatable!($type, $bits);

        // SAFETY: the templates of `numbers.cuh` only compute.
        unsafe impl Predicate<$type> for Compare<$type> {
            const CUDA: &str = concat!("using Function = Compare<", $cuda, ">;");

            #[inline]
            fn passes(&self, item: $type) -> bool {
                // Without branches a loop of these is vectorised.
                let [less, equal, greater, unordered] = self.passing.map(u8::from);
                let change = |holds: bool, passes: u8| u8::from(holds) & (passes ^ unordered);
                let changes = change(item < self.constant, less)
                    | change(item == self.constant, equal)
                    | change(item > self.constant, greater);
                unordered != changes
            }

            fn captures(&self) -> &[u8] {
                bytemuck::bytes_of(&self.captures)
            }
        }
    };
}

/// The CUDA name of a template with its arguments.
macro_rules! instance {
    ($template:ident<$first:ident $(, $second:ident)?>) => {
        concat!(stringify!($template), "<", stringify!($first), $(", ", stringify!($second),)? ">")
    };
}

macro_rules! scalars {
    ($add:ident, $mul:ident: $($type:ident as $bits:ident $(on $host:ty)?),*) => {$(
        operator!(
            Sum for $type, instance!(Sum<$bits>), $type::$add
            $(, floats(&FloatSum::<$host>(PhantomData)))?
        );
        operator!(
            Product for $type, instance!(Product<$bits>), $type::$mul
            $(, floats(&FloatProduct::<$host>(PhantomData)))?
        );
        operator!(Min for $type, instance!(Min<$type>), |a, b| extreme(a, b, Ordering::Less));
        operator!(Max for $type, instance!(Max<$type>), |a, b| extreme(a, b, Ordering::Greater));
        comparable!($type, stringify!($type), stringify!($bits));
    )*};
}

macro_rules! pairs {
    ($type:ident: $($name:ident $(by $host:ident)?),*) => {
        $(operator!(
            $name for [$type; 2],
            instance!(Componentwise<$name, $type>),
            |a: [$type; 2], b: [$type; 2]| [$name.combine(a[0], b[0]), $name.combine(a[1], b[1])]
            $(, floats(&Pairwise($host::<$type>(PhantomData))))?
        );)*
        comparable!([$type; 2], instance!(Pair<$type>), instance!(Pair<$type>));
    };
}

macro_rules! complex {
    ($($type:ident),*) => {$(
        operator!(
            Sum for Complex<$type>,
            instance!(Componentwise<Sum, $type>),
            Add::add,
            floats(&Pairwise(FloatSum::<$type>(PhantomData)))
        );
        operator!(
            Product for Complex<$type>,
            instance!(ComplexProduct<$type>),
            Mul::mul,
            floats(&FloatProduct::<host::Complex<$type>>(PhantomData))
        );
        equatable!(Complex<$type>, instance!(Pair<$type>));
    )*};
}

scalars!(wrapping_add, wrapping_mul: u8 as u8, u16 as u16, u32 as u32, u64 as u64, u128 as u128);
scalars!(wrapping_add, wrapping_mul: i8 as u8, i16 as u16, i32 as u32, i64 as u64, i128 as u128);
#[cfg(target_pointer_width = "64")]
scalars!(wrapping_add, wrapping_mul: usize as u64, isize as u64);
scalars!(add, mul: f16 as f16 on host::F16, bf16 as bf16 on host::Bf16);
scalars!(add, mul: f32 as f32 on f32, f64 as f64 on f64);
pairs!(f32: Sum by FloatSum, Product by FloatProduct, Min, Max);
pairs!(f64: Sum by FloatSum, Product by FloatProduct, Min, Max);
complex!(f32, f64);
comparable!(bool, "u8", "u8");

macro_rules! fp8 {
    ($($type:ty),*) => {$(
        // SAFETY: the source only computes.
        unsafe impl Predicate<$type> for NonZero {
            const CUDA: &str =
                "struct Function { bool operator()(u8 bits) const { return (bits & 0x7f) != 0; } };";

            /// Both zeros have no bit but the sign.
            #[inline]
            fn passes(&self, item: $type) -> bool {
                item.to_bits() & 0x7f != 0
            }
        }
    )*};
}

fp8!(F8E4M3, F8E5M2);

/// A bool as other libraries keep it: any byte but zero is true.
#[derive(Clone, Copy, NoUninit)]
#[repr(transparent)]
pub(crate) struct Flag(u8);

// SAFETY: the source only computes.
unsafe impl Equality<Flag> for Equal {
    const CUDA: &str =
        "struct Function { bool operator()(u8 a, u8 b) const { return !a == !b; } };";

    #[inline]
    fn equal(&self, previous: Flag, item: Flag) -> bool {
        (previous.0 == 0) == (item.0 == 0)
    }
}
