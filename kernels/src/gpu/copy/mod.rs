//! How a piece moves: by memcpy, by the generic kernel, through tiles, or interleaved with others.

pub mod aligned_transpose;
pub mod flat;
pub mod interleave;
pub mod pieces;
pub mod rows;
pub mod thread_map;
pub mod tile;
pub mod transpose;
