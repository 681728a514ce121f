//! The kernels over one-dimensional views: select, scan and run-length coding.

pub(crate) mod compact;
pub(crate) mod decode;
pub(crate) mod scan;
pub(crate) mod tiles;

pub use compact::Compact;
pub use decode::{Decode, Path};
pub use scan::Scan;
pub use tiles::{Captures, Footprint, MAX_CAPTURES, MAX_ITEM, Tiles};

pub use crate::instance::{Emitter, Function, Marker, Start};
