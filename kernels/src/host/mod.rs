//! Kernels for the CPU. Like those of a GPU they take items by their size, and only the functions
//! of select and scan know a type.

mod batch;
mod column;
mod compact;
mod convert;
mod copy;
mod decode;
mod list;
mod marks;
mod pages;
mod scan;
mod simd;
mod threads;

pub use batch::copy_buffers;
pub use compact::compact;
pub use copy::{Converting, Shape, Tiling, copy};
pub use decode::decode;
pub use list::{Bundle, copy_list};
pub use marks::{Heads, Marking, Passing};
pub use pages::for_each_page;
pub use scan::{Folding, Scanning, scan};
pub use simd::{CACHE_LINE, Simd};
pub use threads::Threads;
