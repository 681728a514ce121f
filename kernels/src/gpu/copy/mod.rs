//! How a piece moves: by memcpy, by the generic kernel, through tiles, or interleaved with others.

pub mod flat;
mod image;
pub mod interleave;
pub mod pieces;
pub mod rows;
pub mod simple_transpose;
pub mod thread_map;
pub mod tile;
pub mod transpose;
