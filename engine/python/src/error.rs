//! The library's errors as Python's exceptions.

use pyo3::exceptions::{PyIndexError, PyMemoryError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use restride::Error;

pyo3::import_exception!(restride._errors, DtypeError);
pyo3::import_exception!(restride._errors, ShortOutputError);

pub fn raise(error: impl Into<Error>) -> PyErr {
    let error = error.into();
    let message = error.to_string();
    match if let Error::Piece { cause, .. } = &error { cause } else { &error } {
        Error::OutOfMemory => PyMemoryError::new_err(message),
        &Error::OutputTooShort { needed, .. } => ShortOutputError::new_err((message, needed)),
        Error::BadIndex { .. } => PyIndexError::new_err(message),
        Error::NoDriver { .. }
        | Error::NoSuchGpu { .. }
        | Error::OldGpu { .. }
        | Error::NoNvrtc { .. }
        | Error::Compile { .. }
        | Error::Driver { .. } => PyRuntimeError::new_err(message),
        Error::Dtype { .. } => PyTypeError::new_err(message),
        _ => PyValueError::new_err(message),
    }
}
