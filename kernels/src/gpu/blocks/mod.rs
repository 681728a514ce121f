//! The twins of the headers in `cuda/blocks/`.

pub(crate) mod axes;
pub(crate) mod fused;
mod passes;
pub(crate) mod tiles;
