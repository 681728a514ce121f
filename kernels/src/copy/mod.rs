//! The three copy kernels. Each takes a normalised pair that is not empty, whose offsets count
//! from sector-aligned buffers: the source, then the destination.

mod flat;
mod paged;
mod tile;
mod transpose;

pub use flat::{Flat, memcpy, strided};
pub use paged::{Pages, paged};
pub use tile::{Image, Tile};
pub use transpose::{Grid, Walk, transpose};

/// The dimensions that a kernel has room for. Parameters take time to send, so the usual ranks
/// have kernels of their own.
fn max_rank(rank: usize) -> u8 {
    match rank {
        ..=4 => 4,
        5..=9 => 9,
        _ => 64,
    }
}
