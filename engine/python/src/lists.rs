//! Many copies in one call, and the operations that are made of them.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyInt;
use restride::{Padding, untyped};

use crate::array::{Array, Taken};
use crate::call::{Call, Object};
use crate::element::Element;
use crate::value::element_bytes;

/// What `work` makes of each piece. An error names its piece, if there are several.
pub fn each<T, R>(
    py: Python<'_>,
    pieces: impl ExactSizeIterator<Item = T>,
    mut work: impl FnMut(T) -> PyResult<R>,
) -> PyResult<Vec<R>> {
    let (mut results, is_alone) = (Vec::with_capacity(pieces.len()), pieces.len() == 1);
    for (position, piece) in pieces.enumerate() {
        let named = |error: PyErr| {
            PyErr::from_type(error.get_type(py), format!("piece {position}: {}", error.value(py)))
        };
        results.push(work(piece).map_err(|error| if is_alone { error } else { named(error) })?);
    }
    Ok(results)
}

/// The arrays of the sources, and those of the destinations.
pub fn import<'py>(
    call: &mut Call<'py>,
    srcs: &[Object<'py>],
    dsts: &[Object<'py>],
) -> PyResult<[Vec<Array<'py>>; 2]> {
    let py = call.py();
    let mut to = each(py, dsts.iter(), |dst| call.writes(dst))?;
    let mut from = each(py, srcs.iter(), |src| call.reads(src))?;
    let mut all = srcs.iter().zip(&mut from).chain(dsts.iter().zip(&mut to));
    all.try_for_each(|(object, array)| call.find_pinning(object, array))?;
    Ok([from, to])
}

pub fn check_paired(srcs: &[Object<'_>], dsts: &[Object<'_>]) -> PyResult<()> {
    match (srcs.len(), dsts.len()) {
        (sources, destinations) if sources != destinations => Err(PyValueError::new_err(format!(
            "there are {sources} sources but {destinations} destinations; they must match"
        ))),
        _ => Ok(()),
    }
}

/// How the whole of a join or a split is taken. Only the pieces that have numbers too convert.
pub fn taken_whole(whole: &Array<'_>) -> Taken {
    whole.to_convert().unwrap_or(Taken::Bytes)
}

#[pyfunction]
#[pyo3(signature = (srcs, dsts, stream, /))]
pub fn copy_many<'py>(
    py: Python<'py>,
    srcs: Vec<Object<'py>>,
    dsts: Vec<Object<'py>>,
    stream: Option<&Object<'py>>,
) -> PyResult<()> {
    check_paired(&srcs, &dsts)?;
    if srcs.is_empty() {
        return Ok(());
    }
    let mut call = Call::new(py, stream)?;
    let [srcs, dsts] = import(&mut call, &srcs, &dsts)?;
    let mut to = Vec::with_capacity(dsts.len());
    let from = each(py, srcs.iter().zip(&dsts), |(src, dst)| {
        let (src, dst) = src.views_to(dst)?;
        to.push(dst);
        Ok(src)
    })?;
    call.run(|on| restride::copy_many(&from, &mut to, on))
}

#[pyfunction]
#[pyo3(signature = (srcs, dst, axis, stream, /))]
pub fn concat<'py>(
    srcs: Vec<Object<'py>>,
    dst: &Object<'py>,
    axis: isize,
    stream: Option<&Object<'py>>,
) -> PyResult<()> {
    let (py, mut call) = (dst.py(), Call::new(dst.py(), stream)?);
    let mut whole = call.writes(dst)?;
    let [parts, _] = import(&mut call, &srcs, &[])?;
    call.find_pinning(dst, &mut whole)?;
    let srcs = each(py, parts.iter(), |part| part.view_as(&part.taken_to(&whole)?[0]))?;
    let (dst, axis) = (whole.view_mut_as(&taken_whole(&whole))?, whole.axis(axis)?);
    call.run(|on| restride::concat(&srcs, dst, axis, on))
}

#[pyfunction]
#[pyo3(signature = (src, dsts, axis, stream, /))]
pub fn split<'py>(
    src: &Object<'py>,
    dsts: Vec<Object<'py>>,
    axis: isize,
    stream: Option<&Object<'py>>,
) -> PyResult<()> {
    let (py, mut call) = (src.py(), Call::new(src.py(), stream)?);
    let mut whole = call.reads(src)?;
    let [_, parts] = import(&mut call, &[], &dsts)?;
    call.find_pinning(src, &mut whole)?;
    let mut dsts = each(py, parts.iter(), |part| part.view_mut_as(&whole.taken_to(part)?[1]))?;
    let (src, axis) = (whole.view_as(&taken_whole(&whole))?, whole.axis(axis)?);
    call.run(|on| restride::split(src, &mut dsts, axis, on))
}

/// The default of 0 suits elements that are no numbers too.
fn constant(value: &Object<'_>, element: &Element<'_>) -> PyResult<Vec<u8>> {
    if element.format().is_none() && value.is_exact_instance_of::<PyInt>() && value.eq(0)? {
        return Ok(vec![0; element.size()]);
    }
    element_bytes(value, element)?
        .ok_or_else(|| PyTypeError::new_err("the value must be a number, or a scalar of NumPy"))
}

#[pyfunction]
#[pyo3(signature = (src, dst, before, mode, value, stream, /))]
pub fn pad<'py>(
    src: &Object<'py>,
    dst: &Object<'py>,
    before: Vec<i64>,
    mode: &str,
    value: &Object<'py>,
    stream: Option<&Object<'py>>,
) -> PyResult<()> {
    let widths: Result<Vec<usize>, _> = before.iter().map(|&width| width.try_into()).collect();
    let widths = widths.map_err(|_| {
        PyValueError::new_err(format!("the widths {before:?} must not be negative"))
    })?;
    let mut call = Call::new(src.py(), stream)?;
    let (from, to) = call.reads_and_writes(src, dst)?;
    let bytes;
    let padding = match mode {
        "constant" => {
            bytes = constant(value, &to.element)?;
            Padding::Constant(&bytes[..])
        }
        "edge" => Padding::Edge,
        "reflect" => Padding::Reflect,
        "symmetric" => Padding::Symmetric,
        "wrap" => Padding::Wrap,
        _ => {
            let modes = "'constant', 'edge', 'reflect', 'symmetric' or 'wrap'";
            return Err(PyValueError::new_err(format!("the mode must be {modes}, not {mode:?}")));
        }
    };
    let (src, dst) = from.views_to(&to)?;
    call.run(|on| untyped::pad(src, dst, &widths, padding, on))
}

#[pyfunction]
#[pyo3(signature = (src, dst, shifts, axes, stream, /))]
pub fn roll<'py>(
    src: &Object<'py>,
    dst: &Object<'py>,
    shifts: Vec<isize>,
    axes: Vec<isize>,
    stream: Option<&Object<'py>>,
) -> PyResult<()> {
    let mut call = Call::new(src.py(), stream)?;
    let (from, to) = call.reads_and_writes(src, dst)?;
    let axes: Vec<_> = axes.into_iter().map(|axis| from.axis(axis)).collect::<PyResult<_>>()?;
    let (src, dst) = from.views_to(&to)?;
    call.run(|on| restride::roll(src, dst, &shifts, &axes, on))
}
