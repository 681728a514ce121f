//! The library's errors as Python's exceptions.

use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use restride::Error;

pyo3::import_exception!(restride._libraries, DtypeError);

pub fn raise(error: impl Into<Error>) -> PyErr {
    match error.into() {
        error @ Error::OutOfMemory => PyMemoryError::new_err(error.to_string()),
        error @ (Error::NoDriver { .. }
        | Error::NoSuchGpu { .. }
        | Error::OldGpu { .. }
        | Error::NoNvrtc { .. }
        | Error::Compile { .. }
        | Error::Driver { .. }) => PyRuntimeError::new_err(error.to_string()),
        error @ (Error::DtypeMismatch { .. }
        | Error::ElementMismatch { .. }
        | Error::ComplexToReal { .. }
        | Error::ComplexFactor { .. }
        | Error::NoFunction { .. }
        | Error::NotIndices { .. }) => PyTypeError::new_err(error.to_string()),
        error => PyValueError::new_err(error.to_string()),
    }
}
