//! The scale, the offset and the divisor of a conversion.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyComplex, PyInt};
use restride::untyped::LazyList;
use restride::{ConvertOptions, Error, Factor, Place};
use restride_foreign::tensor::TensorList;

use crate::call::{Call, Object};
use crate::error::raise;
use crate::import::Way;

const NAMES: [&str; 3] = ["scale", "offset", "divisor"];

/// As the Python half passes them: the three factors, and whether to saturate.
pub type Given<'py> = (Option<Object<'py>>, Option<Object<'py>>, Option<Object<'py>>, bool);

pub fn has_factors((scale, offset, divisor, _): &Given<'_>) -> bool {
    scale.is_some() || offset.is_some() || divisor.is_some()
}

#[derive(Clone, Copy)]
enum Imported {
    Absent,
    Real(f64),
    Signed(i64),
    Unsigned(u64),
    /// With its position among the arrays.
    Array(usize),
}

/// Those of all pieces of a call, or those of each.
#[derive(Default)]
pub struct Options<'py> {
    /// The factors, and whether to saturate.
    each: Vec<([Imported; 3], bool)>,
    arrays: TensorList<'py>,
}

impl<'py> Options<'py> {
    #[inline(never)]
    pub fn of_all(call: &mut Call<'py>, given: &Given<'py>) -> PyResult<Self> {
        let mut options = Self::default();
        options.push(call, given).map(|()| options)
    }

    /// The sources and the destinations must have been imported, since they decide where it runs.
    pub fn push(&mut self, call: &mut Call<'py>, given: &Given<'py>) -> PyResult<()> {
        let ((scale, offset, divisor, saturates), mut factors) = (given, [Imported::Absent; 3]);
        for (k, factor) in [scale, offset, divisor].into_iter().enumerate() {
            if let Some(factor) = factor {
                factors[k] = self.import(call, NAMES[k], factor)?;
            }
        }
        self.each.try_reserve(1).map_err(|_| raise(Error::OutOfMemory))?;
        self.each.push((factors, *saturates));
        Ok(())
    }

    #[inline(never)]
    pub fn get(&self, position: usize) -> Result<ConvertOptions<'py>, Error> {
        let (factors, saturates) = self.each[position];
        let setters = [ConvertOptions::scale, ConvertOptions::offset, ConvertOptions::divisor];
        let mut options = ConvertOptions::new().saturate(saturates);
        for (set, factor) in setters.into_iter().zip(factors) {
            options = self.factor(factor)?.into_iter().fold(options, set);
        }
        Ok(options)
    }

    fn factor(&self, imported: Imported) -> Result<Option<Factor<'py>>, Error> {
        Ok(Some(match imported {
            Imported::Absent => return Ok(None),
            Imported::Real(number) => number.into(),
            Imported::Signed(number) => number.into(),
            Imported::Unsigned(number) => number.into(),
            Imported::Array(position) => self.arrays.get(position).view()?.into(),
        }))
    }

    /// A factor by itself, if there is one.
    pub fn one(
        call: &mut Call<'py>,
        name: &str,
        given: Option<&Object<'py>>,
    ) -> PyResult<Option<Factor<'py>>> {
        let mut own = Self::default();
        let imported = given.map_or(Ok(Imported::Absent), |it| own.import(call, name, it))?;
        own.factor(imported).map_err(raise)
    }

    pub fn list(&self) -> LazyList<'_, ConvertOptions<'py>> {
        LazyList::new(self.each.len(), |position| self.get(position))
    }

    fn import(
        &mut self,
        call: &mut Call<'py>,
        name: &str,
        factor: &Object<'py>,
    ) -> PyResult<Imported> {
        match Way::of(factor)? {
            // It has no memory that a later replay could read.
            Way::NumPyScalar => number(name, &factor.call_method0("item")?),
            Way::Scalar => number(name, factor),
            _ => {
                let runs_on_the_host = !call.is_on_a_gpu();
                let mut array = call.reads(factor)?;
                if runs_on_the_host && let place @ Place::Gpu(_) = array.place {
                    let problem = format!(
                        "the {name} is on {place}, but both arrays are on the host; move it there"
                    );
                    return Err(PyValueError::new_err(problem));
                }
                call.find_pinning(factor, &mut array)?;
                let numbers = array.raw(&array.to_convert().ok_or_else(|| not_real(name))?)?;
                self.arrays.push(numbers).map(Imported::Array).map_err(raise)
            }
        }
    }
}

fn number(name: &str, number: &Object<'_>) -> PyResult<Imported> {
    if number.is_instance_of::<PyComplex>() {
        return Err(not_real(name));
    }
    let whole = || {
        number.extract().map(Imported::Signed).or_else(|_| number.extract().map(Imported::Unsigned))
    };
    match number.is_instance_of::<PyInt>().then(whole) {
        Some(Ok(whole)) => Ok(whole),
        _ => number.extract().map(Imported::Real),
    }
}

fn not_real(name: &str) -> PyErr {
    PyTypeError::new_err(format!("the {name} must be a real number, or an array of those"))
}
