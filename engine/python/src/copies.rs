//! The copies.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use restride::{Error, Layout, Pattern, Scaling, Stream, Untyped, View, ViewMut, untyped};
use smallvec::SmallVec;

use crate::array::{Array, Taken};
use crate::call::{Call, Object};
use crate::element::Element;
use crate::error::{DtypeError, raise};
use crate::import::Way;
use crate::small::copy_if_small;
use crate::value::scalar;

/// The source and the destination of a copy.
#[inline]
fn import<'py>(
    call: &mut Call<'py>,
    (src, dst): (&Object<'py>, &Object<'py>),
    is_scaled: bool,
) -> PyResult<(Array<'py>, Array<'py>)> {
    let mut to = call.writes(dst)?;
    let mut from = match Way::of(src)? {
        Way::Scalar => call.add(scalar(src, &to.element, is_scaled)?),
        way => call.import(way, src, false)?,
    };
    call.find_pinning(src, &mut from)?;
    call.find_pinning(dst, &mut to)?;
    Ok((from, to))
}

type Views<'a> = (View<'a, Untyped>, ViewMut<'a, Untyped>);

/// The views of each part of a copy. Arrays of one dtype are copied as bytes, whatever it is.
#[inline]
fn parts<'a>(
    src: &'a Array<'_>,
    dst: &'a Array<'_>,
    is_scaled: bool,
) -> PyResult<SmallVec<[Views<'a>; 1]>> {
    let mut parts = SmallVec::new();
    let mut add = |from: &Taken, to: &Taken| -> PyResult<()> {
        parts.push((src.view_as(from)?, dst.view_mut_as(to)?));
        Ok(())
    };
    if is_scaled || !src.element.is(&dst.element) {
        let Some((from, to)) = src.element.dtype().zip(dst.element.dtype()) else {
            return Err(no_conversion(&src.element, &dst.element));
        };
        add(&Taken::Numbers(from), &Taken::Numbers(to))?;
    } else if let Some(fields) = dst.element.fields_with_gaps()? {
        // A record without fields still has a shape to check.
        let mut fields = fields.into_iter().chain(std::iter::once(0..0)).map(Taken::Part);
        fields.try_for_each(|field| add(&field, &field))?;
    } else if src.has_whole_strides() && dst.has_whole_strides() {
        add(&Taken::Bytes, &Taken::Bytes)?;
    } else {
        let whole = Taken::Part(0..dst.element.size());
        add(&whole, &whole)?;
    }
    Ok(parts)
}

#[cold]
fn no_conversion(src: &Element<'_>, dst: &Element<'_>) -> PyErr {
    let numbers =
        "only bools, and integers and floats of 8 to 64 bits in this machine's byte order";
    let message = match src.is(dst) {
        true => format!("{numbers}, can be scaled"),
        false => format!("the dtypes differ, and {numbers}, convert"),
    };
    match (src, dst) {
        (Element::Named(..), Element::Named(..)) => PyTypeError::new_err(message),
        _ => DtypeError::new_err(message),
    }
}

/// Adding -0 changes no number, where adding +0 would change the sign of one.
fn scaling(scale: Option<f64>, offset: Option<f64>) -> Option<Scaling> {
    scale.or(offset).map(|_| Scaling::new(scale.unwrap_or(1.0), offset.unwrap_or(-0.0)))
}

#[inline]
fn assign(
    parts: SmallVec<[Views<'_>; 1]>,
    scaling: Option<Scaling>,
    on: &dyn Stream,
) -> Result<(), Error> {
    parts.into_iter().try_for_each(|(src, dst)| untyped::assign(src, dst, scaling, on))
}

#[pyfunction]
#[pyo3(signature = (src, dst, stream, scale, offset, /))]
pub fn copy<'py>(
    src: &Object<'py>,
    dst: &Object<'py>,
    stream: Option<&Object<'py>>,
    scale: Option<f64>,
    offset: Option<f64>,
) -> PyResult<()> {
    let scaling = scaling(scale, offset);
    if stream.is_none() && scaling.is_none() && copy_if_small(src, dst).is_some() {
        return Ok(());
    }
    let mut call = Call::new(src.py(), stream)?;
    let (src, dst) = import(&mut call, (src, dst), scaling.is_some())?;
    let parts = parts(&src, &dst, scaling.is_some())?;
    call.run(|on| assign(parts, scaling, on))
}

#[pyfunction]
#[pyo3(signature = (src, dst, scale, offset, /))]
pub fn explain<'py>(
    src: &Object<'py>,
    dst: &Object<'py>,
    scale: Option<f64>,
    offset: Option<f64>,
) -> PyResult<String> {
    let (mut call, scaling) = (Call::new(src.py(), None)?, scaling(scale, offset));
    let (src, dst) = import(&mut call, (src, dst), scaling.is_some())?;
    let parts = parts(&src, &dst, scaling.is_some())?;
    call.explain(|on| assign(parts, scaling, on))
}

#[pyfunction]
#[pyo3(signature = (src, dst, stream, /))]
pub fn copy_reshaped<'py>(
    src: &Object<'py>,
    dst: &Object<'py>,
    stream: Option<&Object<'py>>,
) -> PyResult<()> {
    let mut call = Call::new(src.py(), stream)?;
    let (src, dst) = import(&mut call, (src, dst), false)?;
    // Parts may have no bytes, and then would not tell.
    Layout::row_major(&src.shape).and_then(|layout| layout.reshape(&dst.shape)).map_err(raise)?;
    let parts = parts(&src, &dst, false)?;
    call.run(|on| {
        parts.into_iter().try_for_each(|(src, dst)| untyped::assign_reshaped(src, dst, on))
    })
}

fn pattern_with(text: &str, extents: &Bound<'_, PyDict>) -> PyResult<Pattern> {
    extents.iter().try_fold(Pattern::new(text).map_err(raise)?, |pattern, (axis, extent)| {
        let problem =
            format!("the extent of axis {axis} must be an integer from 0 on, not {extent:?}");
        let extent = extent.extract::<i128>().map_err(|_| PyTypeError::new_err(problem.clone()))?;
        let extent = extent.try_into().map_err(|_| PyValueError::new_err(problem))?;
        pattern.with(axis.extract()?, extent).map_err(raise)
    })
}

#[pyfunction]
#[pyo3(signature = (shape, pattern, extents, /))]
pub fn rearranged_shape(
    shape: Vec<usize>,
    pattern: &str,
    extents: &Bound<'_, PyDict>,
) -> PyResult<Vec<usize>> {
    let pattern = pattern_with(pattern, extents)?;
    Ok(Layout::row_major(shape).and_then(|layout| pattern.apply(&layout)).map_err(raise)?.1)
}

#[pyfunction]
#[pyo3(signature = (src, pattern, dst, stream, extents, /))]
pub fn rearrange<'py>(
    src: &Object<'py>,
    pattern: &str,
    dst: &Object<'py>,
    stream: Option<&Object<'py>>,
    extents: &Bound<'_, PyDict>,
) -> PyResult<()> {
    let (mut call, pattern) = (Call::new(src.py(), stream)?, pattern_with(pattern, extents)?);
    let (mut src, mut dst) = import(&mut call, (src, dst), false)?;
    // A pattern works on strides in any unit, and so on those in bytes.
    let in_bytes = |array: &Array<'_>| Layout::strided(&array.shape, &array.strides).map_err(raise);
    let aligned = pattern.align(&in_bytes(&src)?, &in_bytes(&dst)?).map_err(raise)?;
    for (array, layout) in [&mut src, &mut dst].into_iter().zip(aligned) {
        (array.shape, array.strides) = (layout.shape().into(), layout.strides().into());
    }
    let parts = parts(&src, &dst, false)?;
    call.run(|on| assign(parts, None, on))
}
