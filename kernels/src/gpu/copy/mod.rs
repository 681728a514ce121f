//! How a piece moves: by memcpy, by the generic kernel, through tiles, or interleaved with others.

pub mod flat;
pub mod indices;
pub mod interleave;
pub mod part;
pub mod pieces;
pub mod rows;
pub mod scaled;
pub mod thread_map;
pub mod tile;
pub mod transpose;
