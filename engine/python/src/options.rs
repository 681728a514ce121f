//! The scale, the offset and the divisor of a conversion.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyComplex;
use restride::{ConvertOptions, Factor, Place};

use crate::array::Array;
use crate::call::{Call, Object};
use crate::import::Way;

const NAMES: [&str; 3] = ["scale", "offset", "divisor"];

/// As the Python half passes them: the three factors, and whether to saturate.
pub type Given<'py> = (Option<Object<'py>>, Option<Object<'py>>, Option<Object<'py>>, bool);

enum Imported<'py> {
    Number(f64),
    Array(Array<'py>),
}

/// They are large and seldom given, so callers keep them in a box.
pub struct Options<'py> {
    factors: [Option<Imported<'py>>; 3],
    saturates: bool,
}

impl<'py> Options<'py> {
    /// The source and the destination must have been imported, since they decide where it runs.
    #[inline(never)]
    pub fn import(call: &mut Call<'py>, given: &Given<'py>) -> PyResult<Box<Self>> {
        let (scale, offset, divisor, saturates) = given;
        let mut options = Box::new(Self { factors: [None, None, None], saturates: *saturates });
        for (k, factor) in [scale, offset, divisor].into_iter().enumerate() {
            options.factors[k] =
                factor.as_ref().map(|it| import(call, NAMES[k], it)).transpose()?;
        }
        Ok(options)
    }

    pub fn is_scaled(&self) -> bool {
        self.factors.iter().any(Option::is_some)
    }

    #[inline(never)]
    pub fn views(&self) -> PyResult<Box<ConvertOptions<'_>>> {
        let setters = [ConvertOptions::scale, ConvertOptions::offset, ConvertOptions::divisor];
        let mut options = ConvertOptions::new().saturate(self.saturates);
        for (k, factor) in self.factors.iter().enumerate() {
            let factor: Factor<'_> = match factor {
                None => continue,
                Some(Imported::Number(number)) => (*number).into(),
                Some(Imported::Array(array)) => {
                    array.view_as(&array.to_convert().ok_or_else(|| not_real(NAMES[k]))?)?.into()
                }
            };
            options = setters[k](options, factor);
        }
        Ok(options.into())
    }
}

fn import<'py>(call: &mut Call<'py>, name: &str, factor: &Object<'py>) -> PyResult<Imported<'py>> {
    match Way::of(factor)? {
        // It has no memory that a later replay could read.
        Way::NumPyScalar => number(name, &factor.call_method0("item")?),
        Way::Scalar => number(name, factor),
        way => {
            let runs_on_the_host = !call.is_on_a_gpu();
            let mut array = call.import(way, factor, false)?;
            if runs_on_the_host && let place @ Place::Gpu(_) = array.place {
                let problem = format!("the {name} is on {place}, but both arrays are on the host");
                return Err(PyValueError::new_err(problem));
            }
            call.find_pinning(factor, &mut array)?;
            Ok(Imported::Array(array))
        }
    }
}

fn number<'py>(name: &str, number: &Object<'py>) -> PyResult<Imported<'py>> {
    if number.is_instance_of::<PyComplex>() {
        return Err(not_real(name));
    }
    number.extract().map(Imported::Number)
}

fn not_real(name: &str) -> PyErr {
    PyTypeError::new_err(format!("the {name} must be a real number, or an array of those"))
}
