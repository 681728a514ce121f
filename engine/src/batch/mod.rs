//! Many copies in one call, whose descriptors stay on the device.

mod buffers;
mod pages;

pub use buffers::{Descriptors, copy_buffers, copy_buffers_raw};
pub use pages::{AnyBytes, copy_pages, copy_pages_raw};
