//! The copy kernels: for one pair of layouts, for many pages, and for lists of pairs.

pub(crate) mod flat;
mod list;
mod part;
pub(crate) mod pieces;
mod rows;
pub(crate) mod scaled;
pub(crate) mod table;
mod tile;
pub(crate) mod transpose;
mod walk;
pub(crate) mod weave;

pub use flat::{Flat, memcpy, nothing, strided};
pub use list::Listed;
pub use part::{Part, Source};
pub use pieces::{Fanout, PageList, Pages, Pieces};
pub use table::Tabled;
pub use tile::{Image, Tile};
pub use transpose::{Grid, Transposition, transpose};
pub use walk::{BATCH_WORDS, Groups, MAX_LAPS, Walk};
pub use weave::{Band, Strand, Weave};
