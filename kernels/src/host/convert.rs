//! Converts rows of numbers, bit for bit as `convert.cuh` does.

use std::ops::{Add, Mul};

use half::{bf16, f16};
use restride_layout::Dim;

use crate::{Cast, Dtype};

/// Converts the numbers along a dimension, with a scale and an offset. They must be valid to read
/// and to write.
pub type RowConverter = unsafe fn(*const u8, *mut u8, Dim, [f64; 2]);

/// A number of any type, without loss.
#[derive(Clone, Copy)]
enum Exact {
    Signed(i64),
    Unsigned(u64),
    Single(f32),
    Double(f64),
}

use Exact::{Double, Signed, Single, Unsigned};

trait Number: Copy {
    fn exact(self) -> Exact;
    /// Rust's `as`. Every NaN becomes the same one.
    fn nearest(value: Exact) -> Self;
}

macro_rules! primitives {
    ($($type:ident: $variant:ident $(or $nan:literal)?),*) => {$(
        impl Number for $type {
            #[inline(always)]
            fn exact(self) -> Exact {
                $variant(self.into())
            }

            #[inline(always)]
            fn nearest(value: Exact) -> Self {
                let number = match value {
                    Signed(n) => n as Self,
                    Unsigned(n) => n as Self,
                    Single(n) => n as Self,
                    Double(n) => n as Self,
                };
                $(if number.is_nan() { return Self::from_bits($nan); })?
                number
            }
        }
    )*};
}

primitives!(
    u8: Unsigned, u16: Unsigned, u32: Unsigned, u64: Unsigned,
    i8: Signed, i16: Signed, i32: Signed, i64: Signed,
    f32: Single or 0x7fc0_0000, f64: Double or 0x7ff8_0000_0000_0000
);

macro_rules! halves {
    ($($type:ident or $nan:literal),*) => {$(
        impl Number for $type {
            #[inline(always)]
            fn exact(self) -> Exact {
                Single(self.to_f32())
            }

            #[inline(always)]
            fn nearest(value: Exact) -> Self {
                let single = round_to_odd(value);
                if single.is_nan() { Self::from_bits($nan) } else { Self::from_f32(single) }
            }
        }
    )*};
}

halves!(f16 or 0x7e00, bf16 or 0x7fc0);

/// A truth as other libraries keep it: any byte but zero is true.
#[derive(Clone, Copy)]
struct Flag(u8);

impl Number for Flag {
    #[inline(always)]
    fn exact(self) -> Exact {
        Unsigned((self.0 != 0).into())
    }

    #[inline(always)]
    fn nearest(value: Exact) -> Self {
        Self(u8::from(match value {
            Signed(n) => n != 0,
            Unsigned(n) => n != 0,
            Single(n) => n != 0.0,
            Double(n) => n != 0.0,
        }))
    }
}

/// Rounds towards zero, and sets the last bit if anything was lost. Rounding that to a narrower
/// float gives what rounding `value` would.
#[inline(always)]
fn round_to_odd(value: Exact) -> f32 {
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

#[inline(always)]
unsafe fn map_row<S, D>(src: *const u8, dst: *mut u8, row: Dim, convert: impl Fn(S) -> D) {
    let along = |[from, to]: [isize; 2]| {
        for k in 0..row.extent as isize {
            // SAFETY: the caller answers for the row.
            unsafe {
                let number = src.offset(k * from).cast::<S>().read_unaligned();
                dst.offset(k * to).cast::<D>().write_unaligned(convert(number));
            }
        }
    };
    // With constant strides the loop is vectorised.
    let dense = [size_of::<S>() as isize, size_of::<D>() as isize];
    if [row.src, row.dst] == dense { along(dense) } else { along([row.src, row.dst]) }
}

unsafe fn plain<S: Number, D: Number>(src: *const u8, dst: *mut u8, row: Dim, _: [f64; 2]) {
    // SAFETY: the caller's promise carries over.
    unsafe { map_row(src, dst, row, |number: S| D::nearest(number.exact())) }
}

unsafe fn scaled<S: Number, D: Number, T>(src: *const u8, dst: *mut u8, row: Dim, scaling: [f64; 2])
where
    T: Number + Mul<Output = T> + Add<Output = T>,
{
    let [scale, offset] = scaling.map(|number| T::nearest(Double(number)));
    let convert = |number: S| D::nearest((T::nearest(number.exact()) * scale + offset).exact());
    // SAFETY: the caller's promise carries over.
    unsafe { map_row(src, dst, row, convert) }
}

macro_rules! with_type {
    ($dtype:expr, $name:ident => $body:expr) => {
        with_type!(
            $dtype, $name, $body,
            U8 u8, U16 u16, U32 u32, U64 u64, I8 i8, I16 i16, I32 i32, I64 i64,
            F16 f16, Bf16 bf16, F32 f32, F64 f64, Bool Flag
        )
    };
    ($dtype:expr, $name:ident, $body:expr, $($variant:ident $type:ty),*) => {
        match $dtype { $(Dtype::$variant => { type $name = $type; $body })* }
    };
}

pub fn row_converter(Cast { from, to, through }: Cast) -> RowConverter {
    with_type!(from, S => with_type!(to, D => match through {
        None => plain::<S, D>,
        Some(Dtype::F32) => scaled::<S, D, f32>,
        Some(_) => scaled::<S, D, f64>,
    }))
}
