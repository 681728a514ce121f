//! Conversion between types of numbers.

use half::{bf16, f16};
use restride_kernels::Conversion;

use super::route::Move;
use crate::backend::Backend;
use crate::call::{Access, Call};
use crate::view::Operand;
use crate::{Dtype, Error, Stream, Untyped, View, ViewMut};

/// An element that [`convert`] takes: an integer of 8 to 64 bits, [`f16`](struct@f16), [`bf16`],
/// `f32`, `f64`, `bool`, or [`Untyped`] in a view that was made [`of_dtype`](View::of_dtype).
pub trait Number: sealed::Sealed {}

mod sealed {
    pub trait Sealed {
        const DTYPE: Option<crate::Dtype>;
    }
}

macro_rules! numbers {
    ($($type:ty: $($variant:ident)?),*) => {$(
        impl Number for $type {}

        impl sealed::Sealed for $type {
            const DTYPE: Option<Dtype> = [$(Dtype::$variant)?].first().copied();
        }
    )*};
}

numbers!(u8: U8, u16: U16, u32: U32, u64: U64, i8: I8, i16: I16, i32: I32, i64: I64);
numbers!(f16: F16, bf16: Bf16, f32: F32, f64: F64, bool: Bool, Untyped:);

/// Makes each number `number * scale + offset` on its way.
///
/// The product and the sum each round, in `f32` if that holds every value of both types and
/// otherwise in `f64`. The result is then converted like any float.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scaling {
    scale: f64,
    offset: f64,
}

impl Scaling {
    /// Multiplies by `scale`, and then adds `offset`.
    pub fn new(scale: f64, offset: f64) -> Self {
        Self { scale, offset }
    }
}

/// Like [`copy`](crate::copy), and converts each number in the same pass.
///
/// The rules are those of Rust's `as`. A float result is the nearest one, with ties to even. A
/// float becomes an integer by truncating and saturating, and NaN becomes 0. Integers wrap. A
/// number becomes a `bool` by `!= 0`. The host and a GPU agree bit for bit: a NaN that is converted or scaled becomes the positive quiet
/// NaN.
///
/// ```
/// use restride::{Host, Layout, Scaling, View, ViewMut, convert};
///
/// let (pixels, mut planes) = ([0_u8, 64, 128, 255, 192, 32], [0_f32; 6]);
/// let src = View::new(&pixels, Layout::row_major([2, 3])?.permute([1, 0])?)?;
/// let dst = ViewMut::new(&mut planes, Layout::row_major([3, 2])?)?;
/// convert(src, dst, Some(Scaling::new(1.0 / 128.0, -1.0)), &Host::new())?;
/// assert_eq!(planes, [-1.0, 0.9921875, -0.5, 0.5, 0.0, -0.75]);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn convert<S: Number, D: Number>(
    mut src: View<'_, S>,
    mut dst: ViewMut<'_, D>,
    scaling: Option<Scaling>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let dtypes = S::DTYPE.or(src.0.dtype).zip(D::DTYPE.or(dst.0.dtype));
    run(&mut src.0, &mut dst.0, dtypes.ok_or(Error::NoDtype)?, scaling, stream.backend())
}

fn run(
    src: &mut Operand<'_>,
    dst: &mut Operand<'_>,
    dtypes: (Dtype, Dtype),
    scaling: Option<Scaling>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    let mut call = Call::new(backend);
    let whole = Move::of(&mut call, src, dst, Access::Write)?.converting(dtypes, scaling)?;
    // SAFETY: the call holds both views, which lie apart and are of these types.
    unsafe { whole.run(backend) }
}

impl Move<'_> {
    /// The same move between numbers of these types.
    pub(super) fn converting(
        self,
        (from, to): (Dtype, Dtype),
        scaling: Option<Scaling>,
    ) -> Result<Self, Error> {
        let only_sign_differs = from.size() == to.size() && from.is_integer() && to.is_integer();
        // Any byte may be a bool of the source, but one that is written is 0 or 1.
        let keeps_bits = (from == to && to != Dtype::Bool) || only_sign_differs;
        if scaling.is_none() && keeps_bits {
            return Ok(self);
        }
        for (dtype, side) in [(from, self.src), (to, self.dst)] {
            if side.base % dtype.size() as u64 != 0 && !side.layout.is_empty() {
                return Err(Error::MisalignedNumbers { dtype, address: side.base });
            }
        }
        let scaling = scaling.map(|Scaling { scale, offset }| [scale, offset]);
        Ok(Self { conversion: Some(Conversion::new(from, to, scaling)), ..self })
    }
}
