//! The three copy kernels, for one pair of layouts or for many pages.

pub(crate) mod flat;
pub(crate) mod pieces;
mod rows;
pub(crate) mod scaled;
mod tile;
pub(crate) mod transpose;
mod walk;

pub use flat::{Flat, memcpy, nothing, strided};
pub use pieces::{Fanout, PageList, Pages, Pieces};
pub use tile::{Image, MAX_BLOCK_TILES, Tile};
pub use transpose::{Grid, Transposition, transpose};
pub use walk::{BATCH_WORDS, Groups, MAX_LAPS, Walk};
