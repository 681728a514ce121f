//! The kinds of element that operations take.

use bytemuck::NoUninit;
use float8::{F8E4M3, F8E5M2};
use half::{bf16, f16};
use num_complex::Complex;
use restride_kernels::{Dtype, F8E8M0};

use crate::memory::view::Untyped;

/// Plain data that threads can share. Select, scan and run-length coding take up to 256 bytes.
pub trait Item: NoUninit + Send + Sync {}

impl<T: NoUninit + Send + Sync> Item for T {}

/// `u32` or `u64`: a length or an offset.
pub trait Unsigned: Item + Into<u64> + sealed::Unsigned {}

impl Unsigned for u32 {}
impl Unsigned for u64 {}

/// An element type for which any bytes are a value, as a row that is wrongly promised to be
/// [disjoint](crate::Indexing::disjoint) needs:
/// [`bytemuck::AnyBitPattern`] or [`Untyped`].
pub trait AnyBytes: sealed::AnyBytes {}

impl<T: sealed::AnyBytes> AnyBytes for T {}

/// An element that [`convert`](crate::convert) takes: an integer of 8 to 64 bits, `usize`, `isize`,
/// [`f16`](struct@f16), [`bf16`], `f32`, `f64`, [`F8E4M3`], [`F8E5M2`], [`F8E8M0`], `bool`, a
/// [`Complex`] of `f32` or `f64`, or [`Untyped`] in a view that was made [`of_dtype`](crate::View::of_dtype).
pub trait Number: sealed::Number {}

mod sealed {
    pub trait Unsigned {}

    impl Unsigned for u32 {}
    impl Unsigned for u64 {}

    pub trait AnyBytes {}

    impl<T: bytemuck::AnyBitPattern> AnyBytes for T {}
    impl AnyBytes for super::Untyped {}

    pub trait Number {
        const DTYPE: Option<super::Dtype>;
    }
}

macro_rules! numbers {
    ($($type:ty: $($variant:ident)?),*) => {$(
        impl Number for $type {}

        impl sealed::Number for $type {
            const DTYPE: Option<Dtype> = [$(Dtype::$variant)?].first().copied();
        }
    )*};
}

numbers!(u8: U8, u16: U16, u32: U32, u64: U64, i8: I8, i16: I16, i32: I32, i64: I64);
#[cfg(target_pointer_width = "64")]
numbers!(usize: U64, isize: I64);
numbers!(f16: F16, bf16: Bf16, f32: F32, f64: F64, bool: Bool, Untyped:);
numbers!(F8E4M3: F8E4M3, F8E5M2: F8E5M2, F8E8M0: F8E8M0, Complex<f32>: C64, Complex<f64>: C128);
