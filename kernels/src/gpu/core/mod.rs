//! What all kernels' parameters are made of.

pub mod index;
