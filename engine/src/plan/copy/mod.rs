//! The strided copy: first the route of its data, then a kernel for each leg, then its tiles.

pub(super) mod alike;
pub mod bound;
pub mod choice;
pub(super) mod chunks;
pub mod column;
mod fanout;
mod flat;
mod grid;
pub(super) mod host;
pub(super) mod kernel;
pub(super) mod normal;
pub mod overlap;
mod pack;
pub mod route;
pub mod rows;
mod simple;
mod thread_map;
mod tile;
