//! The copy kernels: for one pair of layouts, for many pages, and for lists of pairs.

pub(crate) mod flat;
pub(crate) mod list;
mod part;
pub(crate) mod pieces;
mod rows;
pub(crate) mod scaled;
mod tile;
pub(crate) mod transpose;
mod walk;
pub(crate) mod weave;

pub use flat::{Flat, memcpy, nothing, strided};
pub use list::{Listed, list};
pub use part::{Part, Source};
pub use pieces::{Fanout, PageList, Pages, Pieces};
pub use tile::{Image, MAX_BLOCK_TILES, Tile};
pub use transpose::{Grid, Transposition, transpose};
pub use walk::{BATCH_WORDS, Groups, MAX_LAPS, Walk};
pub use weave::{Band, Strand, Weave};
