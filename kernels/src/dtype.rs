//! The numbers that a copy can convert between.

use std::fmt;
use std::hash::{Hash, Hasher};

macro_rules! dtypes {
    ($($variant:ident $name:literal $size:literal),*) => {
        /// A type of number. It prints as its name in Rust.
        ///
        /// A `Bool` is a byte that is true unless it is zero. It converts to 0 or 1.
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
    Bool "bool" 1
);

impl Dtype {
    /// Whether it is a signed or unsigned integer. [`Dtype::Bool`] is neither.
    pub const fn is_integer(self) -> bool {
        use Dtype::*;
        matches!(self, U8 | U16 | U32 | U64 | I8 | I16 | I32 | I64)
    }
}

/// The part of a conversion that a kernel is compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cast {
    /// The source's type.
    pub from: Dtype,
    /// The destination's.
    pub to: Dtype,
    /// `F32` or `F64`, in which the scale and the offset are applied, if there are any.
    pub through: Option<Dtype>,
}

/// What becomes of each number on its way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Conversion {
    /// The types.
    pub cast: Cast,
    /// The scale and the offset.
    pub scaling: [f64; 2],
}

impl Conversion {
    /// Scaling is done in `f32` where that holds every value of both types.
    pub fn new(from: Dtype, to: Dtype, scaling: Option<[f64; 2]>) -> Self {
        let is_narrow = [from, to].iter().all(|&dtype| dtype.size() < 4 || dtype == Dtype::F32);
        let through = scaling.map(|_| if is_narrow { Dtype::F32 } else { Dtype::F64 });
        Self { cast: Cast { from, to, through }, scaling: scaling.unwrap_or([1.0, 0.0]) }
    }
}

/// Plans are kept under the bits of what they were made for.
impl Hash for Conversion {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.cast, self.scaling.map(f64::to_bits)).hash(state);
    }
}
