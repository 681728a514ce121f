//! The numbers that a copy can convert between.

use std::fmt;

macro_rules! dtypes {
    ($($variant:ident $name:literal $size:literal),*) => {
        /// A type of number. It prints as its name in Rust.
        ///
        /// A `Bool` is a byte that is true unless it is zero. It converts to 0 or 1.
        ///
        /// `F8E4M3` is the float that others call e4m3fn, which ends at 448 and has no infinity.
        /// `F8E8M0` is a [power of two](crate::F8E8M0).
        /// `C64` and `C128` are complex numbers: two `f32` or two `f64`, with the real part first.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Dtype {
            $(#[doc = concat!("`", $name, "`")] $variant),*
        }

        impl Dtype {
            /// Every type.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its size in bytes.
            pub const fn size(self) -> usize {
                match self { $(Self::$variant => $size),* }
            }
        }

        impl fmt::Display for Dtype {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self { $(Self::$variant => $name),* })
            }
        }
    };
}

dtypes!(
    U8 "u8" 1, U16 "u16" 2, U32 "u32" 4, U64 "u64" 8,
    I8 "i8" 1, I16 "i16" 2, I32 "i32" 4, I64 "i64" 8,
    F16 "f16" 2, Bf16 "bf16" 2, F32 "f32" 4, F64 "f64" 8,
    Bool "bool" 1, F8E4M3 "f8e4m3" 1, F8E5M2 "f8e5m2" 1, C64 "c64" 8, C128 "c128" 16,
    F8E8M0 "f8e8m0" 1
);

impl Dtype {
    /// Whether it is a signed or unsigned integer. [`Dtype::Bool`] is neither.
    pub const fn is_integer(self) -> bool {
        use Dtype::*;
        matches!(self, U8 | U16 | U32 | U64 | I8 | I16 | I32 | I64)
    }

    /// Whether it holds every value of `other`. As in NumPy, `f64` counts as holding every integer.
    pub const fn holds(self, other: Self) -> bool {
        use Dtype::*;
        match (self, other) {
            (_, Bool) | (C128, _) => true,
            (C64, _) => matches!(other, C64) || F32.holds(other),
            (_, C64 | C128) => false,
            (F64, _) => true,
            (F16, F8E8M0) => false,
            (F16 | Bf16 | F32, _) | (I8 | I16 | I32 | I64, U8 | U16 | U32 | U64) => {
                self as u8 == other as u8 || self.size() > other.size()
            }
            (U8 | U16 | U32 | U64, U8 | U16 | U32 | U64)
            | (I8 | I16 | I32 | I64, I8 | I16 | I32 | I64) => self.size() >= other.size(),
            _ => self as u8 == other as u8,
        }
    }

    /// Whether it has an imaginary part.
    pub const fn is_complex(self) -> bool {
        matches!(self, Self::C64 | Self::C128)
    }
}

/// The scale of an MX format: byte `b` is `2^(b - 127)`, and 255 is NaN.
///
/// It has no sign and no zero. A number converts to the power of two that is nearest to its magnitude,
/// with ties going up. An infinity becomes NaN.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct F8E8M0(pub u8);

// SAFETY: it is a byte.
unsafe impl bytemuck::Zeroable for F8E8M0 {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for F8E8M0 {}

/// A type of number that has 4 bits. It prints as its name in the kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Nibble {
    /// The float of MXFP4 and NVFP4: 0, 0.5, 1, 1.5, 2, 3, 4 or 6, with a sign in bit 3. A number converts
    /// to the nearest of those, with ties to even, and a NaN to 0.
    E2M1,
    /// An integer from -8 to 7.
    I4,
    /// An integer from 0 to 15.
    U4,
}

impl fmt::Display for Nibble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["e2m1", "i4", "u4"][*self as usize])
    }
}
