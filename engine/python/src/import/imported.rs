//! What every way of importing gives.

use dlpark::python::ImportedDlpack;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::array::Array;

/// DLPack's number for CUDA's default stream.
pub const LEGACY_STREAM: usize = 1;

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
    /// Where its library queues work on it now, if it is on a GPU.
    pub stream: Option<Ordering>,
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
