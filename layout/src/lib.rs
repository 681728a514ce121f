//! Strided layouts and their algebra.
//!
//! A [`Layout`] is a function from indices to addresses, written `shape:strides+offset`. Its view
//! operations make new layouts over the same addresses. A [`Space`] walks any number of layouts
//! together, and its passes simplify the walk without changing which byte goes where. A [`Pair`] is
//! the space of the two sides of a copy.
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
mod dim;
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
mod space;
mod text;
mod tiling;
mod views;

pub use claims::{Claim, Clash};
pub use dim::{Dim, Dimension, ZipDim, merged, offsets_of};
pub use error::LayoutError;
pub use exchange::{Exchange, Placement, Transfer};
pub use layout::Layout;
pub use overlap::Overlap;
pub use pair::Pair;
pub use passes::Pass;
pub use pattern::Pattern;
pub use pieces::{Boundary, Partition, Remap};
pub use rank::{MAX_RANK, PerDim};
pub use region::Region;
pub use slice::Slice;
pub use space::{Space, Zip};
pub use tiling::{Cut, even_length};
