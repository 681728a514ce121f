//! The functions that select and scan run: each once for the host, and once for a GPU.

pub mod built_in;
pub mod by_dtype;
pub mod erased;
pub mod traits;
