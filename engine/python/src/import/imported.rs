//! What every way of importing gives.

use dlpark::python::ImportedDlpack;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::array::Array;

/// What keeps an array's memory alive.
#[expect(dead_code, reason = "it is only ever dropped")]
pub enum Owner {
    Object(Py<PyAny>),
    Tensor(ImportedDlpack),
    Bytes(Box<u128>),
}

// SAFETY: DLPack lets any thread call a tensor's deleter.
unsafe impl Send for Owner {}

pub struct Imported<'py> {
    pub array: Array<'py>,
    pub owner: Owner,
    pub allocator: Allocator,
    /// Where its library queues work on it now, if it is on a GPU.
    pub stream: Option<Ordering>,
}

impl<'py> Imported<'py> {
    #[inline]
    pub fn on_host(array: Array<'py>, owner: Owner) -> Self {
        Self { array, owner, allocator: Allocator::Unknown, stream: None }
    }
}

/// Who will reuse a GPU's memory once the array is gone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Allocator {
    /// PyTorch, after the work on its current stream and on those that are recorded.
    Torch,
    /// CuPy, after the work on its current stream.
    CuPy,
    /// Anyone, at once. That goes for memory which those two have only imported, too.
    Unknown,
}

#[derive(Clone, Copy)]
pub enum Ordering {
    /// The call must follow this stream.
    Current(usize),
    /// Its library has made the call's stream wait, and is taken to go on on the default one.
    Done,
}

pub fn read_only() -> PyErr {
    PyValueError::new_err("the destination is read-only")
}
