//! The type of an array's elements, whichever library names it.

use std::fmt;
use std::ops::Range;

use dlpark::ffi::{DLDataType, DLDataTypeCode as Code};
use numpy::{PyArrayDescr, PyArrayDescrMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use restride::Dtype;
use restride_foreign::dlpack;

use crate::error::DtypeError;

#[derive(Clone)]
pub enum Element<'py> {
    /// One that DLPack has a name for, with the bytes that it takes.
    Named(DLDataType, usize),
    /// Any other of NumPy's that is plain bytes.
    Plain(Bound<'py, PyArrayDescr>),
}

/// The types of ml_dtypes that convert. Other libraries have these too.
const EXTENSIONS: [(&str, Code); 4] = [
    ("bfloat16", Code::BFLOAT),
    ("float8_e4m3fn", Code::FLOAT8_E4M3FN),
    ("float8_e5m2", Code::FLOAT8_E5M2),
    ("float8_e8m0fnu", Code::FLOAT8_E8M0FNU),
];
/// NumPy numbers the types of other packages from here on.
const FIRST_USER_TYPE: i32 = 256;

impl<'py> Element<'py> {
    pub fn named(code: Code, bytes: usize) -> Self {
        Self::Named(DLDataType { code, bits: (8 * bytes) as u8, lanes: 1 }, bytes)
    }

    /// A number by NumPy's letter for its kind.
    pub fn of_kind(kind: u8, bytes: usize) -> Option<Self> {
        let code = match (kind, bytes) {
            (b'f', 2 | 4 | 8) => Code::FLOAT,
            (b'i', _) => Code::INT,
            (b'u', _) => Code::UINT,
            (b'b', _) => Code::BOOL,
            (b'c', 8 | 16) => Code::COMPLEX,
            _ => return None,
        };
        Some(Self::named(code, bytes))
    }

    pub fn of_dtype(dtype: Dtype) -> Self {
        Self::named(dlpack::code(dtype), dtype.size())
    }

    /// What DLPack would call it if its bytes were in this machine's order.
    fn name_of(dtype: &Bound<'py, PyArrayDescr>) -> PyResult<Option<Self>> {
        if dtype.num() < FIRST_USER_TYPE {
            return Ok(Self::of_kind(dtype.kind(), dtype.itemsize()));
        }
        let name = dtype.typeobj().name()?;
        // Its types of under 8 bits take a byte each, unlike DLPack's.
        let others = dlpack::OTHER_FLOATS.iter().filter(|(name, _)| name.starts_with("float8"));
        let found = EXTENSIONS.iter().chain(others).find(|(known, _)| name == *known);
        Ok(found.map(|&(_, code)| Self::named(code, dtype.itemsize())))
    }

    pub fn of_numpy(dtype: Bound<'py, PyArrayDescr>) -> PyResult<Self> {
        match Self::name_of(&dtype)?.filter(|_| dtype.is_native_byteorder() != Some(false)) {
            Some(named) => Ok(named),
            // `T` is the kind of strings that lie elsewhere.
            None if dtype.has_object() || dtype.kind() == b'T' => {
                Err(DtypeError::new_err(format!("dtype {dtype} holds references, not plain bytes")))
            }
            None => Ok(Self::Plain(dtype)),
        }
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Named(_, bytes) => *bytes,
            Self::Plain(dtype) => dtype.itemsize(),
        }
    }

    /// Its type if it is a number that converts, and whether its bytes are in the other order.
    pub fn format(&self) -> Option<(Dtype, bool)> {
        match self {
            Self::Named(..) => Some((self.dtype()?, false)),
            Self::Plain(dtype) => Some((Self::name_of(dtype).ok()??.dtype()?, true)),
        }
    }

    /// Its type, if it is such a number in this machine's byte order.
    pub fn dtype(&self) -> Option<Dtype> {
        if let &Self::Named(named, _) = self { dlpack::dtype(named) } else { None }
    }

    /// The same, for an operation that needs one.
    pub fn number(&self) -> PyResult<Dtype> {
        self.dtype().ok_or_else(|| {
            PyTypeError::new_err(format!(
                "this takes only numbers of the usual types, in this machine's byte order, and not \
                 {self}; pass a converted copy"
            ))
        })
    }

    pub fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Named(mine, size), Self::Named(theirs, other)) => {
                (mine, size) == (theirs, other)
            }
            (Self::Plain(mine), Self::Plain(theirs)) => mine.is_equiv_to(theirs),
            _ => false,
        }
    }

    /// The ranges of bytes that its fields take, if it is a record with bytes between them. Those
    /// may be other fields of the array that it is a view of.
    pub fn fields_with_gaps(&self) -> PyResult<Option<Vec<Range<usize>>>> {
        let Self::Plain(dtype) = self else { return Ok(None) };
        if !dtype.has_fields() {
            return Ok(None);
        }
        let ranges =
            dtype.py().import("restride._libraries")?.call_method1("field_ranges", (dtype,))?;
        let ranges: Vec<(usize, usize)> = ranges.extract()?;
        let has_gaps = ranges != [(0, self.size())];
        Ok(has_gaps.then(|| ranges.into_iter().map(|(start, end)| start..end).collect()))
    }
}

impl fmt::Display for Element<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(named, size)
                if 8 * size >= 8 + usize::from(named.bits) * usize::from(named.lanes) =>
            {
                write!(f, "{}, padded to {size} bytes,", dlpack::name(*named))
            }
            Self::Named(named, _) => f.write_str(&dlpack::name(*named)),
            Self::Plain(dtype) => dtype.fmt(f),
        }
    }
}

#[cold]
pub fn no_conversion(src: &Element<'_>, dst: &Element<'_>) -> PyErr {
    let numbers = "only bools, integers, floats of up to 64 bits and complex numbers";
    let message = match src.is(dst) {
        true => format!("{src} cannot be scaled: {numbers} can"),
        false => format!("{src} does not convert to {dst}: {numbers} do; give both one dtype"),
    };
    match (src, dst) {
        (Element::Named(..), Element::Named(..)) => PyTypeError::new_err(message),
        _ => DtypeError::new_err(message),
    }
}
