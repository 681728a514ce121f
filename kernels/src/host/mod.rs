//! Kernels for the CPU. Like those of a GPU they take items by their size, and only the functions
//! of select and scan know a type.

mod batch;
mod blocks;
mod column;
mod compact;
mod convert;
mod copy;
mod decode;
mod fold;
mod indices;
mod list;
mod marks;
mod ragged;
mod routing;
mod shift;
mod simd;
mod threads;

pub use batch::{copy_buffers, count_bad_buffers};
pub use blocks::{gather_sum, run_blocks};
pub use column::put_count;
pub use compact::compact;
pub use copy::{Converting, RowOrder, RunGather, Shape, Tiling, convert_dense, copy, copy_rows};
pub use decode::{NegativeLength, decode};
pub use fold::{Folding, Surroundings, accumulators};
pub use indices::{BadEntry, Pacing, RowOffsets, check_entries, for_each_pair};
pub use list::{Bundle, Mixing, copy_list};
pub use marks::{Heads, Marking, Passing};
pub use ragged::{BadOffset, run_ragged};
pub use routing::{group_by, unravel};
pub use shift::{Shift, shift};
pub use simd::{CACHE_LINE, Simd};
pub use threads::Threads;
