//! The strided copy: first the route of its data, then a kernel for each leg, then its tiles.

pub mod bound;
pub mod choice;
mod chunks;
mod fanout;
mod grid;
pub(super) mod host;
mod kernel;
pub(super) mod normal;
pub mod route;
mod tile;
mod walk;
