//! The three copy kernels, for one pair of layouts or for many pages.

pub(crate) mod flat;
pub(crate) mod pieces;
mod tile;
pub(crate) mod transpose;

pub use flat::{Flat, memcpy, nothing, strided};
pub use pieces::{PageList, Pages, Pieces};
pub use tile::{Image, Tile};
pub use transpose::{Grid, Transposition, Walk, transpose};
