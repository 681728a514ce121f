//! Strided layouts and their algebra.
//!
//! A [`Layout`] is a function from indices to addresses, written `shape:strides+offset`. Its view
//! operations make new layouts over the same addresses. A [`Pair`] is the two sides of a copy,
//! and its passes simplify the copy without changing which byte goes where. A [`Zip`] is the same
//! for any number of operands.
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

mod claims;
mod compose;
mod error;
mod exchange;
mod layout;
mod overlap;
mod pair;
mod passes;
mod pattern;
mod pieces;
mod rank;
mod region;
mod reshape;
mod slice;
mod text;
mod tiling;
mod views;
mod zip;

pub use claims::{Claim, Clash};
pub use error::LayoutError;
pub use exchange::{Exchange, Placement, Transfer};
pub use layout::Layout;
pub use overlap::Overlap;
pub use pair::{Dim, Pair};
pub use passes::Pass;
pub use pattern::Pattern;
pub use pieces::{Boundary, Partition, Remap};
pub use rank::{MAX_RANK, PerDim};
pub use region::Region;
pub use slice::Slice;
pub use tiling::{Cut, even_length};
pub use zip::Zip;
