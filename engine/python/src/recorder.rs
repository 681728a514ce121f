//! How a function's wrapper has the [`Call`](crate::call::Call) inside that function record its work.

use std::cell::Cell;
use std::ops::Range;

use restride::untyped::Recording;

/// What a call's work leaves for its signature.
pub struct Replay {
    pub recording: Recording,
    /// The positions of the tensors that it writes.
    pub written: Vec<usize>,
}

/// What the next call of this thread is asked to record.
pub struct Order {
    pub regions: Vec<Range<usize>>,
    /// The address of each tensor's object.
    pub tensors: Vec<usize>,
}

thread_local! {
    pub static ORDER: Cell<Option<Box<Order>>> = const { Cell::new(None) };
    pub static RECORDED: Cell<Option<Replay>> = const { Cell::new(None) };
}
