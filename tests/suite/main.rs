//! restride's integration tests. Those that need a GPU or NVRTC are ignored; see `docs/testing.md`.

mod allocations;
mod batch;
mod convert;
mod copy;
mod ecosystem;
mod emulator;
mod errors;
mod gpu;
mod host;
mod numbers;
mod nvrtc;
mod plans;
mod policies;
mod routes;
mod scan;
mod scratch;
mod select;
