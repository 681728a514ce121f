//! Many copies in one call, and the operations that are made of them.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList};
use restride::{Padding, untyped};
use restride_foreign::tensor::{RawTensor, TensorList};

use crate::array::{Array, Taken};
use crate::call::{Call, Object};
use crate::element::Element;
use crate::error::raise;
use crate::options::{Options, has_factors};
use crate::value::element_bytes;

/// One that the Python half has made, so that no other code can change it.
pub type List<'py> = Bound<'py, PyList>;

/// Does `work` for each piece, unless there are too many. An error names its piece, if there are several.
pub fn for_each<'py>(
    pieces: &List<'py>,
    mut work: impl FnMut(usize, Object<'py>) -> PyResult<()>,
) -> PyResult<()> {
    untyped::check_pieces(pieces.len()).map_err(raise)?;
    pieces.iter().enumerate().try_for_each(|(position, piece)| {
        let (py, is_alone) = (pieces.py(), pieces.len() == 1);
        let named = |error: PyErr| {
            PyErr::from_type(error.get_type(py), format!("piece {position}: {}", error.value(py)))
        };
        work(position, piece).map_err(|error| if is_alone { error } else { named(error) })
    })
}

fn push<'py>(list: &mut TensorList<'py>, tensor: RawTensor<'py>) -> PyResult<()> {
    list.push(tensor).map(drop).map_err(raise)
}

/// Finds which arrays of the host are pinned, once all of a call's are imported.
fn find_pinning<'py>(
    call: &Call<'py>,
    objects: &List<'py>,
    list: &mut TensorList<'py>,
) -> PyResult<()> {
    if !call.crosses_the_bus() {
        return Ok(());
    }
    for_each(objects, |k, object| match call.is_pinned(&object, list.get(k).form().place)? {
        // SAFETY: its library says so.
        true => unsafe { list.mark_pinned(k) }.map_err(raise),
        false => Ok(()),
    })
}

/// Whether a piece converts even if both sides have one dtype. There are no `options`, or one for all
/// pieces, or one for each.
fn is_scaled(options: &List<'_>, piece: usize) -> PyResult<bool> {
    match options.len() {
        0 => Ok(false),
        count => Ok(has_factors(&options.get_item(piece.min(count - 1))?.extract()?)),
    }
}

fn taken(
    src: &Array<'_>,
    dst: &Array<'_>,
    options: &List<'_>,
    piece: usize,
) -> PyResult<[Taken; 2]> {
    if is_scaled(options, piece)? { src.converted_to(dst) } else { src.taken_to(dst) }
}

/// The other arrays must have been imported, since they decide where the call runs.
pub fn import_options<'py>(call: &mut Call<'py>, given: &List<'py>) -> PyResult<Options<'py>> {
    let mut options = Options::default();
    for_each(given, |_, each| options.push(call, &each.extract()?)).map(|()| options)
}

/// Sources and their destinations.
pub fn import_pairs<'py>(
    call: &mut Call<'py>,
    [srcs, dsts]: [&List<'py>; 2],
    options: &List<'py>,
) -> PyResult<[TensorList<'py>; 2]> {
    let (sources, destinations) = (srcs.len(), dsts.len());
    if sources != destinations {
        return Err(PyValueError::new_err(format!(
            "there are {sources} sources but {destinations} destinations; they must match"
        )));
    }
    let [mut from, mut to] = <[TensorList<'_>; 2]>::default();
    for_each(dsts, |k, dst| {
        let (dst, src) = (call.writes(&dst)?, call.reads(&srcs.get_item(k)?)?);
        let [read, written] = taken(&src, &dst, options, k)?;
        push(&mut from, src.raw(&read)?)?;
        push(&mut to, dst.raw(&written)?)
    })?;
    find_pinning(call, srcs, &mut from)?;
    find_pinning(call, dsts, &mut to)?;
    Ok([from, to])
}

/// How the whole of a join or a split is taken. Only the pieces that have numbers too convert.
pub fn taken_whole(whole: &Array<'_>) -> Taken {
    whole.to_convert().unwrap_or(Taken::Bytes)
}

#[pyfunction]
#[pyo3(signature = (srcs, dsts, options, stream, /))]
pub fn copy_many<'py>(
    py: Python<'py>,
    srcs: &List<'py>,
    dsts: &List<'py>,
    options: &List<'py>,
    stream: Option<&Object<'py>>,
) -> PyResult<()> {
    let mut call = Call::new(py, stream)?;
    let [from, to] = import_pairs(&mut call, [srcs, dsts], options)?;
    if srcs.is_empty() {
        return Ok(());
    }
    let options = import_options(&mut call, options)?;
    call.run(|on| untyped::copy_many(from.views(), to.views_mut(), options.list(), on))
}

#[pyfunction]
#[pyo3(signature = (srcs, dst, axis, options, stream, /))]
pub fn concat<'py>(
    srcs: &List<'py>,
    dst: &Object<'py>,
    axis: isize,
    options: &List<'py>,
    stream: Option<&Object<'py>>,
) -> PyResult<()> {
    let mut call = Call::new(dst.py(), stream)?;
    let (mut whole, mut parts) = (call.writes(dst)?, TensorList::default());
    for_each(srcs, |k, src| {
        let part = call.reads(&src)?;
        push(&mut parts, part.raw(&taken(&part, &whole, options, k)?[0])?)
    })?;
    find_pinning(&call, srcs, &mut parts)?;
    call.find_pinning(dst, &mut whole)?;
    let options = import_options(&mut call, options)?;
    let (dst, axis) = (whole.view_mut_as(&taken_whole(&whole))?, whole.axis(axis)?);
    call.run(|on| untyped::concat(parts.views(), dst, axis, options.list(), on))
}

#[pyfunction]
#[pyo3(signature = (src, dsts, axis, options, stream, /))]
pub fn split<'py>(
    src: &Object<'py>,
    dsts: &List<'py>,
    axis: isize,
    options: &List<'py>,
    stream: Option<&Object<'py>>,
) -> PyResult<()> {
    let mut call = Call::new(src.py(), stream)?;
    let (mut whole, mut parts) = (call.reads(src)?, TensorList::default());
    for_each(dsts, |k, dst| {
        let part = call.writes(&dst)?;
        push(&mut parts, part.raw(&taken(&whole, &part, options, k)?[1])?)
    })?;
    find_pinning(&call, dsts, &mut parts)?;
    call.find_pinning(src, &mut whole)?;
    let options = import_options(&mut call, options)?;
    let (src, axis) = (whole.view_as(&taken_whole(&whole))?, whole.axis(axis)?);
    call.run(|on| untyped::split(src, parts.views_mut(), axis, options.list(), on))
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
