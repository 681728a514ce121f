//! Strided layouts and their algebra.
//!
//! A [`Layout`] is a function from indices to addresses, written `shape:strides+offset`. Its view
//! operations make new layouts over the same addresses. A [`Pair`] is the two sides of a copy,
//! and its passes simplify the copy without changing which byte goes where.
//!
//! ```
//! use restride_layout::Layout;
//!
//! let layout = Layout::row_major([70, 25])?.permute([1, 0])?.slice(0, 5..)?;
//! assert_eq!(layout.to_string(), "(20,70):(1,25)+5");
//! # Ok::<(), restride_layout::LayoutError>(())
//! ```
//!
//! Each operation states its law, and `tests/` checks the law by enumerating addresses.

#![forbid(unsafe_code)]

mod error;
mod layout;
mod overlap;
mod pair;
mod reshape;
mod slice;
mod text;
mod tiling;
mod views;

pub use error::LayoutError;
pub use layout::{Layout, MAX_RANK};
pub use overlap::Overlap;
pub use pair::{Dim, Pair, Pass, PerDim};
pub use slice::Slice;
pub use tiling::Cut;

/// The greatest common divisor, with `gcd(a, 0) == a`.
fn gcd(mut a: usize, mut b: usize) -> usize {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}
