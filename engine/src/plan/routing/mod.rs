//! Work that makes an index, and then may move or sum the rows that it names.

mod entries;
mod groups;
mod masks;
mod ragged;
mod sums;

pub use self::entries::{BoundIndex, Integers, Skips};
pub use self::groups::GroupBy;
pub use self::masks::{Mask, NonZero, SelectRows};
pub use self::ragged::Padding;
pub use self::sums::SumRows;
