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
use crate::import::origin_if_like;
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

/// `origin` is what [`origin_if_like`] gave for the object and `last`, with which the list ends.
#[inline]
fn push_like<'py>(
    call: &mut Call<'py>,
    list: &mut TensorList<'py>,
    (object, origin): (&Object<'py>, usize),
    last: &Array<'py>,
) -> PyResult<()> {
    call.add_like(object, last)?;
    // SAFETY: NumPy answers for the span, and the call keeps the array alive.
    unsafe { list.push_like_last(origin) }.map_err(raise)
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
    let mut last: Option<[Array<'_>; 2]> = None;
    for_each(dsts, |k, dst| {
        let src = srcs.get_item(k)?;
        if let Some([last_src, last_dst]) = last.as_ref().filter(|_| options.len() < 2)
            && let Some(read) = origin_if_like(&src, last_src, false)
            && let Some(written) = origin_if_like(&dst, last_dst, true)
        {
            push_like(call, &mut from, (&src, read), last_src)?;
            return push_like(call, &mut to, (&dst, written), last_dst);
        }
        let dst = call.writes(&dst)?;
        let [src, dst] = last.insert([call.reads(&src)?, dst]);
        let [read, written] = taken(src, dst, options, k)?;
        push(&mut from, src.raw(&read)?)?;
        push(&mut to, dst.raw(&written)?)
    })?;
    find_pinning(call, srcs, &mut from)?;
    find_pinning(call, dsts, &mut to)?;
    Ok([from, to])
}

/// The sources of a join, or if they `are_written`, the destinations of a split.
fn import_parts<'py>(
    call: &mut Call<'py>,
    (objects, are_written): (&List<'py>, bool),
    whole: &Array<'py>,
    options: &List<'py>,
) -> PyResult<TensorList<'py>> {
    let (mut parts, mut last) = (TensorList::default(), None);
    for_each(objects, |k, object| {
        if let Some(last) = last.as_ref().filter(|_| options.len() < 2)
            && let Some(origin) = origin_if_like(&object, last, are_written)
        {
            return push_like(call, &mut parts, (&object, origin), last);
        }
        let part =
            last.insert(if are_written { call.writes(&object)? } else { call.reads(&object)? });
        let (src, dst) = if are_written { (whole, &*part) } else { (&*part, whole) };
        push(&mut parts, part.raw(&taken(src, dst, options, k)?[usize::from(are_written)])?)
    })?;
    find_pinning(call, objects, &mut parts).map(|()| parts)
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
    let mut whole = call.writes(dst)?;
    let parts = import_parts(&mut call, (srcs, false), &whole, options)?;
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
    let mut whole = call.reads(src)?;
    let parts = import_parts(&mut call, (dsts, true), &whole, options)?;
    call.find_pinning(src, &mut whole)?;
    let options = import_options(&mut call, options)?;
    let (src, axis) = (whole.view_as(&taken_whole(&whole))?, whole.axis(axis)?);
    call.run(|on| untyped::split(src, parts.views_mut(), axis, options.list(), on))
}

/// The default of 0 suits elements that are no numbers too.
pub fn constant(value: &Object<'_>, element: &Element<'_>) -> PyResult<Vec<u8>> {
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
