//! Tokens to their groups and back, and sequences of different lengths.

use pyo3::prelude::*;
use restride::{Groups, PadSide, Skipping, untyped};

use crate::array::Array;
use crate::call::{Call, Object};
use crate::lists::constant;

fn skipping<'a>(skip_negative: bool, skipped: Option<&'a Array<'_>>) -> PyResult<Skipping<'a>> {
    let count = skipped.map(Array::count).transpose()?;
    Ok(count.into_iter().fold(Skipping::new().skip_negative(skip_negative), Skipping::skipped))
}

fn side(left: bool) -> PadSide {
    if left { PadSide::Left } else { PadSide::Right }
}

#[pyfunction]
#[pyo3(signature = (keys, groups, align, order, places, offsets, skip_negative, skipped, stream, /))]
#[expect(clippy::too_many_arguments, reason = "they are those of the Python function")]
pub fn group_by<'py>(
    keys: &Object<'py>,
    groups: usize,
    align: usize,
    order: &Object<'py>,
    places: &Object<'py>,
    offsets: &Object<'py>,
    skip_negative: bool,
    skipped: Option<&Object<'py>>,
    stream: Option<&Object<'py>>,
) -> PyResult<()> {
    let mut call = Call::new(keys.py(), stream)?;
    let (order, places) = (call.writes(order)?, call.writes(places)?);
    let (offsets, keys) = (call.writes(offsets)?, call.reads_anywhere(keys)?);
    let skipped = skipped.map(|skipped| call.writes(skipped)).transpose()?;
    let outputs = Groups {
        order: order.numbers_mut()?,
        places: places.numbers_mut()?,
        offsets: offsets.numbers_mut()?,
    };
    let (keys, skipping) = (keys.numbers()?, skipping(skip_negative, skipped.as_ref())?);
    call.run(|on| restride::group_by(keys, groups, align, outputs, skipping, on))
}

#[pyfunction]
#[pyo3(signature = (src, index, weights, dst, skip_negative, skipped, stream, /))]
pub fn gather_sum<'py>(
    src: &Object<'py>,
    index: &Object<'py>,
    weights: Option<&Object<'py>>,
    dst: &Object<'py>,
    skip_negative: bool,
    skipped: Option<&Object<'py>>,
    stream: Option<&Object<'py>>,
) -> PyResult<()> {
    let mut call = Call::new(src.py(), stream)?;
    let ((src, dst), index) = (call.reads_and_writes(src, dst)?, call.reads_anywhere(index)?);
    let weights = weights.map(|weights| call.reads_anywhere(weights)).transpose()?;
    let skipped = skipped.map(|skipped| call.writes(skipped)).transpose()?;
    let (src, index, dst) = (src.numbers()?, index.numbers()?, dst.numbers_mut()?);
    let weights = weights.as_ref().map(Array::numbers).transpose()?;
    let skipping = skipping(skip_negative, skipped.as_ref())?;
    call.run(|on| restride::gather_sum(src, index, weights, dst, skipping, on))
}

#[pyfunction]
#[pyo3(signature = (values, offsets, dst, value, left, stream, /))]
pub fn to_padded<'py>(
    values: &Object<'py>,
    offsets: &Object<'py>,
    dst: &Object<'py>,
    value: &Object<'py>,
    left: bool,
    stream: Option<&Object<'py>>,
) -> PyResult<()> {
    let mut call = Call::new(values.py(), stream)?;
    let ((from, to), offsets) =
        (call.reads_and_writes(values, dst)?, call.reads_anywhere(offsets)?);
    let (value, offsets) = (constant(value, &to.element)?, offsets.numbers()?);
    let (values, dst) = from.views_to(&to)?;
    call.run(|on| untyped::to_padded(values, offsets, dst, &value, side(left), on))
}

#[pyfunction]
#[pyo3(signature = (padded, offsets, dst, left, stream, /))]
pub fn from_padded<'py>(
    padded: &Object<'py>,
    offsets: &Object<'py>,
    dst: &Object<'py>,
    left: bool,
    stream: Option<&Object<'py>>,
) -> PyResult<()> {
    let mut call = Call::new(padded.py(), stream)?;
    let ((from, to), offsets) =
        (call.reads_and_writes(padded, dst)?, call.reads_anywhere(offsets)?);
    let ((padded, dst), offsets) = (from.views_to(&to)?, offsets.numbers()?);
    call.run(|on| restride::from_padded(padded, offsets, dst, side(left), on))
}
