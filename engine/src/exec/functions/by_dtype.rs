//! The built-in functions for a type that is known only at run time. Each is lent to a closure.

use bytemuck::Pod;
use float8::F8E4M3;
use half::{bf16, f16};
use num_complex::Complex;
use restride_kernels::Dtype;

use super::built_in::{Compare, Equal, Flag, Max, Min, NonZero, Product, Sum};
use super::erased::{self, AnyOperator, AnyTest};
use super::traits::Predicate;
use crate::base::error::Error;

type Outcome = Result<(), Error>;

/// A built-in [operator](crate::functions::Operator).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is its namesake among the functions")]
pub enum Operation {
    Sum,
    Product,
    Min,
    Max,
}

/// How an item must [compare](Compare) with a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it")]
pub enum Comparison {
    Less,
    LessOrEqual,
    Equal,
    NotEqual,
    GreaterOrEqual,
    Greater,
}

/// Evaluates `$body` with `$type` as the number of `$dtype`, or else `$otherwise`. With `unsigned`,
/// a signed integer is taken for the unsigned one, and shares its code.
macro_rules! with_number {
    ($dtype:expr, $type:ident => $body:expr, $otherwise:expr) => {
        with_number!($dtype, $type, $body, $otherwise; I8 i8, I16 i16, I32 i32, I64 i64)
    };
    ($dtype:expr, unsigned $type:ident => $body:expr, $otherwise:expr) => {
        with_number!(unsigned($dtype), $type, $body, $otherwise;)
    };
    ($dtype:expr, $type:ident, $body:expr, $otherwise:expr; $($signed:ident $of_signed:ty),*) => {
        with_number!(@ $dtype, $type, $body, $otherwise; $($signed $of_signed,)*
            U8 u8, U16 u16, U32 u32, U64 u64, F16 f16, Bf16 bf16, F32 f32, F64 f64)
    };
    (@ $dtype:expr, $type:ident, $body:expr, $otherwise:expr; $($variant:ident $number:ty),*) => {
        match $dtype {
            $(Dtype::$variant => {
                type $type = $number;
                $body
            })*
            _ => $otherwise,
        }
    };
}

fn unsigned(dtype: Dtype) -> Dtype {
    match dtype {
        Dtype::I8 => Dtype::U8,
        Dtype::I16 => Dtype::U16,
        Dtype::I32 => Dtype::U32,
        Dtype::I64 => Dtype::U64,
        other => other,
    }
}

fn refuse(function: &'static str, dtype: Dtype) -> Outcome {
    Err(Error::dtype(format_args!(
        "{function} is not defined for {dtype}; convert the items to another type, such as f32, first"
    )))
}

pub fn with_equality(dtype: Dtype, work: &mut dyn FnMut(&AnyTest<'_>) -> Outcome) -> Outcome {
    match dtype {
        Dtype::Bool => work(&erased::equality::<Flag, _>(&Equal)?),
        Dtype::C64 => work(&erased::equality::<Complex<f32>, _>(&Equal)?),
        Dtype::C128 => work(&erased::equality::<Complex<f64>, _>(&Equal)?),
        _ => {
            with_number!(dtype, unsigned T => work(&erased::equality::<T, _>(&Equal)?), refuse("equality", dtype))
        }
    }
}

pub fn with_operator(
    operation: Operation,
    dtype: Dtype,
    work: &mut dyn FnMut(&AnyOperator<'_>) -> Outcome,
) -> Outcome {
    let refusal = || refuse("this operation", dtype);
    match (operation, dtype) {
        (Operation::Sum, Dtype::C64) => work(&erased::operator::<Complex<f32>, _>(&Sum)?),
        (Operation::Sum, Dtype::C128) => work(&erased::operator::<Complex<f64>, _>(&Sum)?),
        (Operation::Product, Dtype::C64) => work(&erased::operator::<Complex<f32>, _>(&Product)?),
        (Operation::Product, Dtype::C128) => work(&erased::operator::<Complex<f64>, _>(&Product)?),
        (Operation::Sum, _) => {
            with_number!(dtype, unsigned T => work(&erased::operator::<T, _>(&Sum)?), refusal())
        }
        (Operation::Product, _) => {
            with_number!(dtype, unsigned T => work(&erased::operator::<T, _>(&Product)?), refusal())
        }
        (Operation::Min, _) => {
            with_number!(dtype, T => work(&erased::operator::<T, _>(&Min)?), refusal())
        }
        (Operation::Max, _) => {
            with_number!(dtype, T => work(&erased::operator::<T, _>(&Max)?), refusal())
        }
    }
}

fn compare<T: Pod>(comparison: Comparison, constant: &[u8]) -> Compare<T>
where
    Compare<T>: Predicate<T>,
{
    let new = match comparison {
        Comparison::Less => Compare::less,
        Comparison::LessOrEqual => Compare::less_or_equal,
        Comparison::Equal => Compare::equal,
        Comparison::NotEqual => Compare::not_equal,
        Comparison::GreaterOrEqual => Compare::greater_or_equal,
        Comparison::Greater => Compare::greater,
    };
    new(bytemuck::pod_read_unaligned(constant))
}

/// `constant` has the bytes of an item.
pub fn with_comparison(
    comparison: Comparison,
    constant: &[u8],
    dtype: Dtype,
    work: &mut dyn FnMut(&AnyTest<'_>) -> Outcome,
) -> Outcome {
    let refusal = || refuse("a comparison", dtype);
    with_number!(dtype, T => work(&erased::predicate(&compare::<T>(comparison, constant))?), refusal())
}

pub fn with_non_zero(dtype: Dtype, work: &mut dyn FnMut(&AnyTest<'_>) -> Outcome) -> Outcome {
    let refusal = || refuse("a flag", dtype);
    match dtype {
        Dtype::Bool => work(&erased::predicate::<u8, _>(&NonZero)?),
        Dtype::F8E4M3 | Dtype::F8E5M2 => work(&erased::predicate::<F8E4M3, _>(&NonZero)?),
        Dtype::C64 => work(&erased::predicate::<Complex<f32>, _>(&NonZero)?),
        Dtype::C128 => work(&erased::predicate::<Complex<f64>, _>(&NonZero)?),
        _ => {
            with_number!(dtype, unsigned T => work(&erased::predicate::<T, _>(&NonZero)?), refusal())
        }
    }
}
