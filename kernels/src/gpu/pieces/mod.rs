//! Which pieces move: a list, rows under an index, or a batch of buffers.

pub mod batch;
pub mod gather;
pub mod list;
pub mod lookup;
pub mod paged;
pub mod part;
pub mod repeated;
pub mod table;
pub mod winners;
