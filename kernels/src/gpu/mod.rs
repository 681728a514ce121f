//! The launches of the CUDA kernels, with the Rust twins of their parameters. The folders are those of
//! `cuda/`.

pub(crate) mod blocks;
pub(crate) mod copy;
pub(crate) mod core;
pub(crate) mod element;
pub(crate) mod pieces;
pub(crate) mod routing;
pub(crate) mod scan;

pub use blocks::axes::DENSE_LANES;
pub use blocks::fused::{Scattering, Team};
pub use blocks::tiles::{TILE_SIDE, block_tiles};
pub use copy::flat::{Flat, Packs, dense, dense_pack, memcpy, nothing, strided};
pub use copy::interleave::{Interleave, Segment, SegmentCopy};
pub use copy::pieces::{Fanout, Pieces};
pub use copy::simple_transpose::{SimpleTile, ThreadShare};
pub use copy::thread_map::{BATCH_WORDS, Groups, MAX_LAPS, ThreadMap};
pub use copy::tile::{SharedTile, Tile};
pub use copy::transpose::{Grid, Transposition, transpose};
pub use pieces::batch::{Batch, Bounds, MAX_TILE, Sharing};
pub use pieces::gather::{Gathering, gather};
pub use pieces::list::Listed;
pub use pieces::lookup::{BadPairs, ENTRIES, Indices, Lookup, ROWS};
pub use pieces::part::{Part, Source};
pub use pieces::table::Tabled;
pub use pieces::winners::Winners;
pub use routing::KeyTiles;
pub use scan::column_scan::ColumnScan;
pub use scan::compact::Compact;
pub use scan::decode::{Decode, Path};
pub use scan::lines::{Recipe, Scan};
pub use scan::reduce::Reduce;
pub use scan::row_scan::RowScan;
pub use scan::tiles::{Captures, Footprint, MAX_CAPTURES, MAX_ITEM, Tiles};

pub use crate::instance::{Accumulator, Emitter, Function, Marker, Segments, Start};
