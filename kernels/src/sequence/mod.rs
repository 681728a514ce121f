//! The kernels that go through items in order: select, scan, reduce and run-length coding.

pub(crate) mod across;
pub(crate) mod compact;
pub(crate) mod decode;
pub(crate) mod reduce;
pub(crate) mod scan;
pub(crate) mod strips;
pub(crate) mod tiles;

pub use across::Across;
pub use compact::Compact;
pub use decode::{Decode, Path};
pub use reduce::Reduce;
pub use scan::{LineDim, Recipe, Scan};
pub use strips::Strips;
pub use tiles::{Captures, Footprint, MAX_CAPTURES, MAX_ITEM, Tiles};

pub use crate::instance::{Accumulator, Emitter, Function, Marker, Segments, Start};
