//! restride's integration tests. Those that need a GPU or NVRTC are ignored; see `docs/testing.md`.

mod advice;
mod allocations;
mod batch;
mod convert;
mod copy;
mod driver;
mod ecosystem;
mod emulator;
mod errors;
mod factors;
mod gaps;
mod gpu;
mod host;
mod imports;
mod kept;
mod numbers;
mod nvrtc;
mod plans;
mod policies;
mod routes;
mod scan;
mod scratch;
mod select;
mod snapshots;
mod untyped;
mod views;
