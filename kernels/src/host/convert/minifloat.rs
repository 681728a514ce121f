//! The floats that are narrower than `f32`. The twin of the fp8 part is `fp8.cuh`.
//!
//! Each function computes all its cases and then selects one, so that loops over it are vectorised.

use crate::dtype::F8E8M0;

const SIGN: u32 = 1 << 31;

/// A float with fewer exponent bits than `f32`. Its code is its bits without the sign.
pub trait Minifloat: Copy {
    const BITS: u32 = 8 * size_of::<Self>() as u32;
    const MANTISSA_BITS: u32;
    const BIAS: u32;
    /// The code of the largest number. Any later one is an infinity or a NaN.
    const LARGEST: u32;
    const INFINITY: Option<u32>;
    const QUIET_NAN: u32;
    /// Whether what is too large takes the code after the largest number's, and not that one.
    /// An infinity stays one in any case, if the type has any.
    const OVERFLOWS: bool;

    /// The bits of an `f32` that it has no room for.
    const DROPPED: u32 = 23 - Self::MANTISSA_BITS;
    /// What makes one of its exponents that of an `f32`.
    const REBIAS: u32 = (127 - Self::BIAS) << 23;
    /// The bits of the least normal number, as an `f32`.
    const LEAST_NORMAL: u32 = Self::REBIAS + (1 << 23);
    /// Those of the `f32` whose last bit is worth the least subnormal. Adding that to a small number
    /// rounds it to a subnormal, and leaves its code in the last bits.
    const ALIGNER: u32 = Self::LEAST_NORMAL + (Self::DROPPED << 23);

    fn from_bits(bits: u32) -> Self;
    fn to_bits(self) -> u32;

    #[inline(always)]
    fn widen(self) -> f32 {
        let sign = self.to_bits() << (32 - Self::BITS) & SIGN;
        let code = self.to_bits() & ((1 << (Self::BITS - 1)) - 1);
        let subnormal = f32::from_bits(Self::ALIGNER + code) - f32::from_bits(Self::ALIGNER);
        let normal = f32::from_bits((code << Self::DROPPED) + Self::REBIAS);
        let finite = if code >> Self::MANTISSA_BITS == 0 { subnormal } else { normal };
        let special = if Some(code) == Self::INFINITY { f32::INFINITY } else { f32::NAN };
        f32::from_bits(sign | if code > Self::LARGEST { special } else { finite }.to_bits())
    }

    /// Ties go to even, and every NaN becomes the same one.
    #[inline(always)]
    fn round(value: f32) -> Self {
        let size = value.to_bits() & !SIGN;
        let aligned = (value.abs() + f32::from_bits(Self::ALIGNER)).to_bits();
        let subnormal = aligned.wrapping_sub(Self::ALIGNER);
        let normal = shift_to_nearest(size.wrapping_sub(Self::REBIAS), Self::DROPPED);
        // The oldest vector instructions compare only signed integers.
        let code = if (size as i32) < Self::LEAST_NORMAL as i32 { subnormal } else { normal };
        let overflows = Self::OVERFLOWS || (Self::INFINITY.is_some() && value.is_infinite());
        let code = (code as i32).min(Self::LARGEST as i32 + i32::from(overflows)) as u32;
        let sign = (value.to_bits() & SIGN) >> (32 - Self::BITS);
        Self::from_bits(if value.is_nan() { Self::QUIET_NAN } else { sign | code })
    }
}

/// Drops the last bits, with ties to even.
#[inline(always)]
fn shift_to_nearest(bits: u32, dropped: u32) -> u32 {
    bits.wrapping_add((1 << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped
}

macro_rules! minifloats {
    ($($name:ident($bits:ty) { $($constant:ident: $type:ty = $value:expr),* })*) => {$(
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name<const OVERFLOWS: bool>($bits);

        impl<const OVERFLOWS: bool> Minifloat for $name<OVERFLOWS> {
            $(const $constant: $type = $value;)*
            const OVERFLOWS: bool = OVERFLOWS;

            #[inline(always)]
            fn from_bits(bits: u32) -> Self {
                Self(bits as $bits)
            }

            #[inline(always)]
            fn to_bits(self) -> u32 {
                self.0.into()
            }
        }
    )*};
}

minifloats! {
    E4M3(u8) {
        MANTISSA_BITS: u32 = 3, BIAS: u32 = 7,
        LARGEST: u32 = 0x7e, INFINITY: Option<u32> = None, QUIET_NAN: u32 = 0x7f
    }
    E5M2(u8) {
        MANTISSA_BITS: u32 = 2, BIAS: u32 = 15,
        LARGEST: u32 = 0x7b, INFINITY: Option<u32> = Some(0x7c), QUIET_NAN: u32 = 0x7e
    }
    E2M1(u8) {
        BITS: u32 = 4, MANTISSA_BITS: u32 = 1, BIAS: u32 = 1,
        LARGEST: u32 = 7, INFINITY: Option<u32> = None, QUIET_NAN: u32 = 0
    }
    F16(u16) {
        MANTISSA_BITS: u32 = 10, BIAS: u32 = 15,
        LARGEST: u32 = 0x7bff, INFINITY: Option<u32> = Some(0x7c00), QUIET_NAN: u32 = 0x7e00
    }
}

/// The high half of an `f32`, and so no [`Minifloat`].
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Bf16(u16);

impl Bf16 {
    #[inline(always)]
    pub fn widen(self) -> f32 {
        f32::from_bits(u32::from(self.0) << 16)
    }

    #[inline(always)]
    pub fn round(value: f32) -> Self {
        Self(if value.is_nan() { 0x7fc0 } else { shift_to_nearest(value.to_bits(), 16) as u16 })
    }
}

/// It is the exponent of an `f32`, except that 0 stands for the subnormal 2^-127.
impl F8E8M0 {
    const HALF: u32 = 1 << 22;

    #[inline(always)]
    pub(crate) fn widen(self) -> f32 {
        let mantissa = if self.0 == 0 || self.0 == u8::MAX { Self::HALF } else { 0 };
        f32::from_bits(u32::from(self.0) << 23 | mantissa)
    }

    #[inline(always)]
    pub(crate) fn round(value: f32) -> Self {
        let size = value.to_bits() & !SIGN;
        let finite =
            if size < 3 * Self::HALF / 2 { 0 } else { ((size + Self::HALF) >> 23).min(254) };
        Self(if value.is_finite() { finite as u8 } else { u8::MAX })
    }
}
