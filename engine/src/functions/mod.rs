//! The operators, equalities and predicates that select, scan and run-length encoding take.
//!
//! The built-in ones serve the integers of 8 to 128 bits, [`half::f16`], [`half::bf16`], `f32`,
//! `f64`, `[f32; 2]` and `[f64; 2]`.
//!
//! # Your own
//!
//! A function is written twice: in Rust for the host, and in CUDA C++ for the GPU. The CUDA source
//! defines a type named `Function` with one `const` call operator, which takes items by value or by
//! `const` reference. It may declare helpers and item types too, includes no headers, and can use
//! the type names `u8` to `i128`, `f16`, `bf16`, `f32` and `f64`. The fields of `Function` are
//! filled from the bytes that `captures` gives, of which there may be 64.
//!
//! A mistake in the source, or a size that differs between the twins, returns
//! [`Error::Compile`] with the compiler's message. A function is only ever
//! given items of the input, the initial value, and its own results.
//!
//! ```
//! use restride::functions::Operator;
//! use restride::{Host, Scan, in_place, scan};
//!
//! /// `x -> scale * x + shift`
//! #[derive(Clone, Copy, bytemuck::NoUninit)]
//! #[repr(C)]
//! struct Affine { scale: f32, shift: f32 }
//!
//! struct Then;
//!
//! // SAFETY: the source touches no memory, and any two floats are an `Affine`.
//! unsafe impl Operator<Affine> for Then {
//!     const CUDA: &str = "
//!         struct Affine { f32 scale, shift; };
//!         struct Function {
//!           Affine operator()(Affine a, Affine b) const {
//!             return {b.scale * a.scale, b.scale * a.shift + b.shift};
//!           }
//!         };";
//!
//!     fn combine(&self, a: Affine, b: Affine) -> Affine {
//!         Affine { scale: b.scale * a.scale, shift: b.scale * a.shift + b.shift }
//!     }
//! }
//!
//! let mut steps = [Affine { scale: 2.0, shift: 1.0 }; 3];
//! scan(in_place(&mut steps), Then, Scan::Inclusive, &Host::new())?;
//! assert_eq!(steps.map(|step| step.shift), [1.0, 3.0, 7.0]);
//! # Ok::<(), restride::Error>(())
//! ```

mod built_in;

pub use built_in::{Compare, Equal, Max, Min, NonZero, Product, Sum};
use restride_kernels::sequence::{Function, MAX_CAPTURES};

use crate::Error;

macro_rules! function_trait {
    ($(#[$about:meta])* $name:ident { $($method:tt)* }) => {
        $(#[$about])*
        ///
        /// # Safety
        ///
        /// `CUDA` runs on the GPU as it is written. It must have no undefined behaviour, touch no
        /// memory but its own, and return only valid values.
        pub unsafe trait $name<T>: Sync {
            /// Source that defines `Function`. See [the module](self).
            const CUDA: &'static str;

            $($method)*

            /// The fields of `Function`.
            fn captures(&self) -> &[u8] {
                &[]
            }
        }
    };
}

function_trait! {
    /// Folds two items into one. It must be associative, and need not be commutative.
    Operator {
        /// The twin of `T Function::operator()(T earlier, T later) const`.
        fn combine(&self, earlier: T, later: T) -> T;
    }
}

function_trait! {
    /// Says whether an item continues the run of the input's item before it.
    Equality {
        /// The twin of `bool Function::operator()(T previous, T item) const`.
        fn equal(&self, previous: T, item: T) -> bool;
    }
}

function_trait! {
    /// Says whether an item is kept.
    Predicate {
        /// The twin of `bool Function::operator()(T item) const`.
        fn passes(&self, item: T) -> bool;
    }
}

/// What a kernel needs to know of a function of `T`. The caller checks the size of `T`.
pub(crate) fn describe<T>(source: &'static str, captures: &[u8]) -> Result<Function, Error> {
    Error::check_limit("bytes of captures", captures.len(), MAX_CAPTURES)?;
    Ok(Function { source, item: size_of::<T>() as u16, captures: captures.len() as u8 })
}
