//! The operators, equalities and predicates that select, scan and run-length encoding take.
//!
//! The built-in ones serve the integers of 8 to 128 bits, `usize`, `isize`, [`half::f16`], [`half::bf16`], `f32`,
//! `f64`, `[f32; 2]` and `[f64; 2]`.
//!
//! # Closures
//!
//! On the host, a closure is an operator, an equality or a predicate. A GPU refuses one.
//!
//! ```
//! use restride::{Host, Scan, in_place, scan, select_if};
//!
//! let (mut items, mut count) = ([1_u32, 2, 4, 3, 8], 0);
//! select_if(in_place(&mut items), u32::is_power_of_two, &mut count, &Host::new())?;
//! scan(in_place(&mut items[..count as usize]), |a, b| a | b, Scan::Inclusive, &Host::new())?;
//! assert_eq!(items[..4], [1, 3, 7, 15]);
//! # Ok::<(), restride::Error>(())
//! ```
//!
//! # Your own, for a GPU too
//!
//! Such a function is written twice: in Rust for the host, and in CUDA C++ for the GPU. The CUDA source
//! defines a type named `Function` with one `const` call operator, which takes items by value or by
//! `const` reference. It may declare helpers and item types too, includes no headers, and can use
//! the type names `u8` to `i128`, `f16`, `bf16`, `f32` and `f64`. The fields of `Function` are
//! filled from the bytes that `captures` gives, of which there may be 64.
//!
//! A mistake in the source, or a size that differs between the twins, returns
//! [`Error::Compile`](crate::Error::Compile) with the compiler's message. A function is only ever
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

pub use crate::exec::functions::built_in::{Compare, Equal, Max, Min, NonZero, Product, Sum};
pub use crate::exec::functions::traits::{Equality, Operator, Predicate};
