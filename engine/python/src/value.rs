//! Python's numbers as elements, and its strings as choices.

use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyInt};
use restride::{Dtype, Host, Layout, Place, View, ViewMut};

use crate::array::{Array, PerAxis};
use crate::element::Element;
use crate::error::raise;
use crate::import::{Imported, Owner, Way};

/// An element of up to 16 bytes, aligned for any.
#[derive(Clone, Copy)]
pub struct Value {
    word: u128,
    size: usize,
}

/// The least and the greatest value, if the type is an integer or a bool.
fn range_of(dtype: Dtype) -> Option<[i128; 2]> {
    let count = || 1 << (8 * dtype.size());
    match dtype {
        Dtype::Bool => Some([0, 1]),
        Dtype::I8 | Dtype::I16 | Dtype::I32 | Dtype::I64 => Some([-count() / 2, count() / 2 - 1]),
        _ => dtype.is_integer().then(|| [0, count() - 1]),
    }
}

impl Value {
    fn new<T: bytemuck::Pod>(value: T) -> Self {
        let (mut word, size) = (0_u128, size_of::<T>());
        bytemuck::bytes_of_mut(&mut word)[..size].copy_from_slice(bytemuck::bytes_of(&value));
        Self { word, size }
    }

    pub fn bytes(&self) -> &[u8] {
        &bytemuck::bytes_of(&self.word)[..self.size]
    }

    fn converted(self, from: Dtype, to: Dtype) -> PyResult<Self> {
        let mut result = Self { word: 0, size: to.size() };
        let scalar = || Layout::row_major([]);
        let mut convert = || {
            let src = View::of_dtype(self.bytes(), from, scalar()?)?;
            let dst = ViewMut::of_dtype(bytemuck::bytes_of_mut(&mut result.word), to, scalar()?)?;
            restride::assign(src, dst, &Host::new())
        };
        convert().map_err(raise).map(|()| result)
    }

    fn of_integer(number: i128, dtype: Dtype) -> PyResult<Self> {
        match i64::try_from(number) {
            Ok(number) => Self::new(number).converted(Dtype::I64, dtype),
            Err(_) => Self::new(number as u64).converted(Dtype::U64, dtype),
        }
    }

    /// A number as `dtype`. A float type rounds it, and an integer type must hold it exactly.
    pub fn of(number: &Bound<'_, PyAny>, dtype: Dtype) -> PyResult<Self> {
        if let Some(complex) = number.cast::<PyComplex>().ok().filter(|_| dtype.is_complex()) {
            return Self::new([complex.real(), complex.imag()]).converted(Dtype::C128, dtype);
        }
        let whole = number.extract::<i128>().ok();
        let Some([least, most]) = range_of(dtype) else {
            // An integer of 64 bits is rounded once, which by way of a float it would not be.
            return match whole.filter(|whole| (i64::MIN.into()..=u64::MAX.into()).contains(whole)) {
                Some(whole) => Self::of_integer(whole, dtype),
                None => Self::new(number.extract::<f64>()?).converted(Dtype::F64, dtype),
            };
        };
        let whole = match whole {
            Some(whole) => whole,
            None => match number.extract::<f64>()? {
                float if float.fract() == 0.0 => float as i128,
                _ => return Err(PyTypeError::new_err(format!("{number} is no value of {dtype}"))),
            },
        };
        if !(least..=most).contains(&whole) {
            return Err(PyOverflowError::new_err(format!(
                "{number} is out of the range of {dtype}"
            )));
        }
        Self::of_integer(whole, dtype)
    }
}

/// A scalar as the source of a copy to elements of `dst`, or `None` if it is no scalar. It converts as an
/// array's numbers do, except that an integer which no factor changes must fit an integer `dst`.
pub fn scalar<'py>(
    value: &Bound<'py, PyAny>,
    dst: &Element<'_>,
    is_scaled: bool,
) -> PyResult<Option<Imported<'py>>> {
    let imported = match Way::of(value)? {
        Way::Scalar => of_python(value)?,
        way @ Way::NumPyScalar => way.import(value, false, || Ok(None))?,
        _ => return Ok(None),
    };
    let is_integer = value.is_instance_of::<PyInt>()
        || imported.array.element.dtype().is_some_and(Dtype::is_integer);
    if let Some((dtype, _)) =
        dst.format().filter(|(dtype, _)| dtype.is_integer() && is_integer && !is_scaled)
    {
        Value::of(value, dtype)?;
    }
    Ok(Some(imported))
}

/// A `bool`, `int`, `float` or `complex` in a type that holds it, as far as 64 bits go.
fn of_python<'py>(number: &Bound<'py, PyAny>) -> PyResult<Imported<'py>> {
    let whole = number.is_instance_of::<PyInt>().then(|| number.extract::<i128>().ok()).flatten();
    let (value, dtype) = if let Ok(complex) = number.cast::<PyComplex>() {
        (Value::new([complex.real(), complex.imag()]), Dtype::C128)
    } else if number.is_instance_of::<PyBool>() {
        (Value::new(u8::from(number.is_truthy()?)), Dtype::Bool)
    } else if let Some(signed) = whole.and_then(|whole| i64::try_from(whole).ok()) {
        (Value::new(signed), Dtype::I64)
    } else if let Some(unsigned) = whole.and_then(|whole| u64::try_from(whole).ok()) {
        (Value::new(unsigned), Dtype::U64)
    } else {
        (Value::new(number.extract::<f64>()?), Dtype::F64)
    };
    let word = Box::new(value.word);
    let array = Array {
        origin: (&raw const *word).expose_provenance(),
        shape: PerAxis::new(),
        strides: PerAxis::new(),
        element: Element::of_dtype(dtype),
        place: Place::Host,
    };
    Ok(Imported::on_host(array, Owner::Bytes(word)))
}

/// The element of `dst` that a copy makes of a scalar, or `None` if `value` is no scalar.
pub fn element_bytes(value: &Bound<'_, PyAny>, dst: &Element<'_>) -> PyResult<Option<Vec<u8>>> {
    let Some(Imported { array: from, owner: _owner, .. }) = scalar(value, dst, false)? else {
        return Ok(None);
    };
    let mut bytes = vec![0; dst.size()];
    let origin = bytes.as_mut_ptr().expose_provenance();
    let (shape, strides, element) = (PerAxis::new(), PerAxis::new(), dst.clone());
    let to = Array { origin, shape, strides, element, place: Place::Host };
    let (src, dst) = from.views_to(&to)?;
    restride::assign(src, dst, &Host::new()).map_err(raise)?;
    Ok(Some(bytes))
}

/// What the text of an argument stands for.
pub fn by_name<T: Copy>(argument: &str, known: &[(&str, T)], name: &str) -> PyResult<T> {
    known.iter().find(|(own, _)| *own == name).map(|&(_, found)| found).ok_or_else(|| {
        let names: Vec<_> = known.iter().map(|&(name, _)| name).collect();
        PyValueError::new_err(format!("{argument} must be one of {names:?}, not {name:.80?}"))
    })
}
