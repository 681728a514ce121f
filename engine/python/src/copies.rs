//! The copies.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use restride::{ConvertOptions, Error, Layout, Pattern, Stream, Untyped, View, ViewMut, untyped};
use smallvec::SmallVec;

use crate::array::{Array, Taken};
use crate::call::{Call, Object};
use crate::error::raise;
use crate::import::Way;
use crate::options::{Given, Options, has_factors};
use crate::small::copy_if_small;
use crate::value::{element_bytes, scalar};

/// The source and the destination of a copy. Its large frame is off the stack again before the copy
/// runs, since a thread may have only 32 KiB.
#[inline(never)]
fn import<'py>(
    call: &mut Call<'py>,
    (src, dst): (&Object<'py>, &Object<'py>),
    is_scaled: bool,
) -> PyResult<(Array<'py>, Array<'py>)> {
    let mut to = call.import(Way::of(dst)?, dst, true)?;
    let mut from = match Way::of(src)? {
        Way::Scalar | Way::NumPyScalar => {
            call.add(scalar(src, &to.element, is_scaled)?.expect("it is a scalar"), src)?
        }
        way => call.import(way, src, false)?,
    };
    // Only a copy of bytes can reach the field of a packed record where it lies.
    if converts(&from, &to, is_scaled) {
        (to, from) =
            (call.in_whole_strides(to, dst, true)?, call.in_whole_strides(from, src, false)?);
    }
    call.find_pinning(src, &mut from)?;
    call.find_pinning(dst, &mut to)?;
    Ok((from, to))
}

/// Options take most of a kilobyte, which this keeps off the stack of a copy.
#[inline(never)]
fn boxed<'py>(imported: &Options<'py>) -> PyResult<Box<ConvertOptions<'py>>> {
    imported.get(0).map(Box::new).map_err(raise)
}

/// The views of each part of a copy.
type Parts<'a> = SmallVec<[(View<'a, Untyped>, ViewMut<'a, Untyped>); 1]>;

fn parts<'a>(src: &'a Array<'_>, dst: &'a Array<'_>, is_scaled: bool) -> PyResult<Parts<'a>> {
    let mut parts = Parts::new();
    add_parts(src, dst, is_scaled, &mut parts).map(|()| parts)
}

/// Arrays of one dtype are copied as bytes, whatever it is.
#[inline(never)]
fn add_parts<'a>(
    src: &'a Array<'_>,
    dst: &'a Array<'_>,
    is_scaled: bool,
    parts: &mut Parts<'a>,
) -> PyResult<()> {
    let mut add = |from: &Taken, to: &Taken| -> PyResult<()> {
        parts.push((src.view_as(from)?, dst.view_mut_as(to)?));
        Ok(())
    };
    if converts(src, dst, is_scaled) {
        let [from, to] = src.converted_to(dst)?;
        add(&from, &to)?;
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
    Ok(())
}

#[inline]
fn converts(src: &Array<'_>, dst: &Array<'_>, is_scaled: bool) -> bool {
    is_scaled || !src.element.is(&dst.element)
}

#[inline]
fn assign(
    parts: &mut Parts<'_>,
    options: Option<&ConvertOptions<'_>>,
    on: &dyn Stream,
) -> Result<(), Error> {
    let options = options.unwrap_or(const { &ConvertOptions::new() });
    parts.drain(..).try_for_each(|(src, dst)| untyped::assign(src, dst, options, on))
}

/// A scalar travels in the kernel's parameters, where a CUDA graph can keep it. Only a copy can leave
/// out the gaps of a record, or reach the field of a packed one.
#[inline(never)]
fn fill<'py>(dst: &Object<'py>, value: &Object<'py>, stream: Option<&Object<'py>>) -> PyResult<()> {
    let mut call = Call::new(dst.py(), stream)?;
    let to = call.import(Way::of(dst)?, dst, true)?;
    if to.has_whole_strides()
        && to.element.fields_with_gaps()?.is_none()
        && let Some(bytes) = element_bytes(value, &to.element)?
    {
        let dst = to.view_mut_as(&Taken::Bytes)?;
        return call.run(|on| untyped::fill(dst, &bytes, on));
    }
    copy_arrays(value, dst, stream, None)
}

/// Gives zero bytes to a new array of any dtype.
#[pyfunction]
#[pyo3(signature = (dst, stream, /))]
pub fn clear<'py>(dst: &Object<'py>, stream: Option<&Object<'py>>) -> PyResult<()> {
    let mut call = Call::new(dst.py(), stream)?;
    let to = call.writes(dst)?;
    let (dst, zeros) = (to.view_mut_as(&Taken::Bytes)?, vec![0; to.element.size()]);
    call.run(|on| untyped::fill(dst, &zeros, on))
}

#[pyfunction]
#[pyo3(signature = (src, dst, stream, options, /))]
pub fn copy<'py>(
    src: &Object<'py>,
    dst: &Object<'py>,
    stream: Option<&Object<'py>>,
    options: Option<Given<'py>>,
) -> PyResult<()> {
    if stream.is_none() && options.is_none() && copy_if_small(src, dst).is_some() {
        return Ok(());
    }
    match (Way::of(src)?, &options) {
        (Way::Scalar | Way::NumPyScalar, None) => fill(dst, src, stream),
        _ => copy_arrays(src, dst, stream, options),
    }
}

#[inline(never)]
fn copy_arrays<'py>(
    src: &Object<'py>,
    dst: &Object<'py>,
    stream: Option<&Object<'py>>,
    options: Option<Given<'py>>,
) -> PyResult<()> {
    let mut call = Call::new(src.py(), stream)?;
    let is_scaled = options.as_ref().is_some_and(has_factors);
    let (from, to) = import(&mut call, (src, dst), is_scaled)?;
    let imported = options.as_ref().map(|given| Options::of_all(&mut call, given)).transpose()?;
    let options = imported.as_ref().map(boxed).transpose()?;
    let mut parts = Parts::new();
    add_parts(&from, &to, is_scaled, &mut parts)?;
    call.run(|on| assign(&mut parts, options.as_deref(), on))
}

#[pyfunction]
#[pyo3(signature = (src, dst, options, /))]
pub fn explain<'py>(
    src: &Object<'py>,
    dst: &Object<'py>,
    options: Option<Given<'py>>,
) -> PyResult<String> {
    let mut call = Call::new(src.py(), None)?;
    let is_scaled = options.as_ref().is_some_and(has_factors);
    let (src, dst) = import(&mut call, (src, dst), is_scaled)?;
    let imported = options.map(|given| Options::of_all(&mut call, &given)).transpose()?;
    let mut parts = parts(&src, &dst, is_scaled)?;
    let options = imported.as_ref().map(boxed).transpose()?;
    call.explain(|on| assign(&mut parts, options.as_deref(), on))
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

pub fn pattern_with(text: &str, extents: &Bound<'_, PyDict>) -> PyResult<Pattern> {
    extents.iter().try_fold(Pattern::new(text).map_err(raise)?, |pattern, (axis, extent)| {
        let problem =
            || format!("the extent of axis {axis} must be an integer from 0 on, not {extent:?}");
        let whole = extent.extract::<i128>().map_err(|_| PyTypeError::new_err(problem()))?;
        let whole = whole.try_into().map_err(|_| PyValueError::new_err(problem()))?;
        pattern.with(axis.extract()?, whole).map_err(raise)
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

/// The names in each axis of a source of this rank, and in each axis of the result.
#[pyfunction]
#[pyo3(signature = (rank, pattern, extents, /))]
pub fn pattern_axes(
    rank: usize,
    pattern: &str,
    extents: &Bound<'_, PyDict>,
) -> PyResult<[Vec<Vec<String>>; 2]> {
    pattern_with(pattern, extents)?.axes(rank).map_err(raise)
}

#[pyfunction]
#[pyo3(signature = (src, pattern, dst, stream, extents, options, /))]
pub fn rearrange<'py>(
    src: &Object<'py>,
    pattern: &str,
    dst: &Object<'py>,
    stream: Option<&Object<'py>>,
    extents: &Bound<'_, PyDict>,
    options: Option<Given<'py>>,
) -> PyResult<()> {
    let (mut call, pattern) = (Call::new(src.py(), stream)?, pattern_with(pattern, extents)?);
    let is_scaled = options.as_ref().is_some_and(has_factors);
    let (mut src, mut dst) = import(&mut call, (src, dst), is_scaled)?;
    if let Some(given) = options.filter(|_| converts(&src, &dst, is_scaled)) {
        let (imported, [from, to]) = (Options::of_all(&mut call, &given)?, src.converted_to(&dst)?);
        let (src, dst) = (src.view_as(&from)?, dst.view_mut_as(&to)?);
        return call.run(|on| untyped::rearrange(src, &pattern, dst, &imported.get(0)?, on));
    }
    // A pattern works on strides in any unit, and so on those in bytes.
    let in_bytes = |array: &Array<'_>| Layout::strided(&array.shape, &array.strides).map_err(raise);
    let aligned = pattern.align(&in_bytes(&src)?, &in_bytes(&dst)?).map_err(raise)?;
    for (array, layout) in [&mut src, &mut dst].into_iter().zip(aligned) {
        (array.shape, array.strides) = (layout.shape().into(), layout.strides().into());
    }
    let mut parts = parts(&src, &dst, false)?;
    call.run(|on| assign(&mut parts, None, on))
}
