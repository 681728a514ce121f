//! restride's integration tests. Those that need a GPU or NVRTC are ignored; see `docs/testing.md`.

mod allocations;
mod copy;
mod emulator;
mod errors;
mod gpu;
mod nvrtc;
mod plans;
