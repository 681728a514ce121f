//! The three things that are done with a plan: it is run, compiled or explained.

pub mod call;
pub mod compile;
pub mod explain;
pub mod functions;
mod host;
pub mod kept;
pub mod recording;
pub mod rehearsal;
mod run;
pub mod small;
pub mod small_lists;
pub mod stream;
