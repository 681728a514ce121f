//! The copy kernels: for one pair of layouts, for rows under indices, and for lists of pairs.

mod factors;
pub(crate) mod flat;
pub(crate) mod gather;
pub(crate) mod indices;
mod list;
mod part;
pub(crate) mod pieces;
pub(crate) mod repeated;
mod rows;
pub(crate) mod scaled;
pub(crate) mod table;
mod tile;
pub(crate) mod transpose;
mod walk;
pub(crate) mod weave;
pub(crate) mod winners;

pub use flat::{Flat, memcpy, nothing, strided};
pub use gather::{Gathering, gather};
pub use indices::{BadPairs, Indices, Lookup, PairDim};
pub use list::Listed;
pub use part::{Part, Source};
pub use pieces::{Fanout, Pieces};
pub use table::Tabled;
pub use tile::{Image, Tile};
pub use transpose::{Grid, Transposition, transpose};
pub use walk::{BATCH_WORDS, Groups, MAX_LAPS, Walk};
pub use weave::{Band, Strand, Weave};
pub use winners::Winners;
