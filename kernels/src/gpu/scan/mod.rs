//! The kernels that go through items in order: select, scan, reduce and run-length coding.

pub mod column_scan;
pub mod compact;
pub mod decode;
pub mod lines;
pub mod reduce;
pub mod row_scan;
pub mod tiles;
