//! Quantisation, and numbers of 4 bits.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use restride::{
    Codes, CodesMut, DequantizeOptions, Indexing, Nibble, QuantizeOptions, Quantized,
    ScaleRounding, WHOLE_AXIS,
};
use restride_foreign::tensor::RawTensor;

use crate::array::{Array, Taken};
use crate::call::{Call, Object};
use crate::copies::pattern_with;
use crate::error::raise;
use crate::options::Options;
use crate::value::by_name;

const NIBBLES: [(&str, Nibble); 3] =
    [("e2m1", Nibble::E2M1), ("int4", Nibble::I4), ("uint4", Nibble::U4)];
const ROUNDINGS: [(&str, ScaleRounding); 2] =
    [("up", ScaleRounding::Up), ("ocp", ScaleRounding::Ocp)];
const GLOBAL_SCALE: &str = "global scale";

/// As the Python half passes numbers: an array, and if it is packed, the type of its nibbles and their axis.
type Given<'py> = (Object<'py>, Option<String>, usize);

/// An array, as numbers in either byte order.
fn numbers<'py>(
    call: &Call<'py>,
    object: &Object<'py>,
    mut array: Array<'py>,
) -> PyResult<RawTensor<'py>> {
    call.find_pinning(object, &mut array)?;
    array.raw(&array.to_convert().map_or_else(|| array.element.number().map(Taken::Numbers), Ok)?)
}

fn read<'py>(call: &mut Call<'py>, object: &Object<'py>) -> PyResult<RawTensor<'py>> {
    call.reads(object).and_then(|array| numbers(call, object, array))
}

fn written<'py>(call: &mut Call<'py>, object: &Object<'py>) -> PyResult<RawTensor<'py>> {
    call.writes(object).and_then(|array| numbers(call, object, array))
}

fn codes<'py>(call: &mut Call<'py>, (object, nibble, axis): &Given<'py>) -> PyResult<Codes<'py>> {
    let view = read(call, object)?.view().map_err(raise)?;
    let Some(nibble) = nibble else { return Ok(view.into()) };
    view.packed(by_name("dtype", &NIBBLES, nibble)?, *axis).map_err(raise)
}

fn codes_mut<'py>(
    call: &mut Call<'py>,
    (object, nibble, axis): &Given<'py>,
) -> PyResult<CodesMut<'py>> {
    let view = written(call, object)?.view_mut().map_err(raise)?;
    let Some(nibble) = nibble else { return Ok(view.into()) };
    view.packed(by_name("dtype", &NIBBLES, nibble)?, *axis).map_err(raise)
}

fn extents(block: &[i64]) -> PyResult<Vec<usize>> {
    let extent = |&given: &i64| if given == -1 { Some(WHOLE_AXIS) } else { given.try_into().ok() };
    block.iter().map(extent).collect::<Option<_>>().ok_or_else(|| {
        PyValueError::new_err(format!(
            "each extent of the block {block:?} must be positive, or -1 for the whole axis"
        ))
    })
}

/// The three lists have one length.
#[pyfunction]
#[pyo3(signature = (src, dsts, blocks, scales, rule, scatter, stream, /))]
pub fn quantize<'py>(
    src: Given<'py>,
    dsts: Vec<Given<'py>>,
    blocks: Vec<Vec<i64>>,
    scales: Vec<Object<'py>>,
    rule: (f32, Option<String>, Option<Object<'py>>, bool),
    scatter: (Option<Object<'py>>, bool, bool),
    stream: Option<&Object<'py>>,
) -> PyResult<()> {
    let ((floor, rounding, global_scale, tiled), (index, skip_negative, disjoint)) =
        (rule, scatter);
    let (mut call, mut results) = (Call::new(src.0.py(), stream)?, Vec::new());
    for ((dst, block), scales) in dsts.iter().zip(&blocks).zip(&scales) {
        let (dst, scales) = (codes_mut(&mut call, dst)?, written(&mut call, scales)?);
        results.push(Quantized::new(dst, &extents(block)?, scales.view_mut().map_err(raise)?));
    }
    let src = codes(&mut call, &src)?;
    let mut indexing = Indexing::new().skip_negative(skip_negative).disjoint(disjoint);
    if let Some(index) = &index {
        indexing = indexing.dst(read(&mut call, index)?.view().map_err(raise)?, 1);
    }
    let mut options = QuantizeOptions::new().floor(floor).tiled(tiled).indexing(indexing);
    if let Some(name) = &rounding {
        options = options.scale_rounding(by_name("scale_rounding", &ROUNDINGS, name)?);
    }
    if let Some(scale) = Options::one(&mut call, GLOBAL_SCALE, global_scale.as_ref())? {
        options = options.global_scale(scale);
    }
    call.run(|on| restride::quantize_many(src, &mut results, options, on))
}

#[pyfunction]
#[pyo3(signature = (src, scales, block, dst, rule, stream, /))]
pub fn dequantize<'py>(
    src: Given<'py>,
    scales: &Object<'py>,
    block: Vec<i64>,
    dst: Given<'py>,
    rule: (Option<Given<'py>>, Option<Object<'py>>, bool),
    stream: Option<&Object<'py>>,
) -> PyResult<()> {
    let (mut call, (zero_points, global_scale, tiled)) = (Call::new(scales.py(), stream)?, rule);
    let (dst, src) = (codes_mut(&mut call, &dst)?, codes(&mut call, &src)?);
    let (scales, block) = (read(&mut call, scales)?.view().map_err(raise)?, extents(&block)?);
    let mut options = DequantizeOptions::new().tiled(tiled);
    if let Some(zero_points) = &zero_points {
        options = options.zero_points(codes(&mut call, zero_points)?);
    }
    if let Some(scale) = Options::one(&mut call, GLOBAL_SCALE, global_scale.as_ref())? {
        options = options.global_scale(scale);
    }
    call.run(|on| restride::dequantize(src, scales, &block, dst, &options, on))
}

#[pyfunction]
#[pyo3(signature = (src, block, dst, stream, /))]
pub fn abs_max<'py>(
    src: Given<'py>,
    block: Vec<i64>,
    dst: Given<'py>,
    stream: Option<&Object<'py>>,
) -> PyResult<()> {
    let (mut call, block) = (Call::new(src.0.py(), stream)?, extents(&block)?);
    let (dst, src) = (codes_mut(&mut call, &dst)?, codes(&mut call, &src)?);
    call.run(|on| restride::abs_max(src, &block, dst, on))
}

/// Any pattern comes with the extents of its axes.
#[pyfunction]
#[pyo3(signature = (src, pattern, dst, stream, /))]
pub fn convert_packed<'py>(
    src: Given<'py>,
    pattern: Option<(String, Object<'py>)>,
    dst: Given<'py>,
    stream: Option<&Object<'py>>,
) -> PyResult<()> {
    let pattern =
        pattern.map(|(text, extents)| pattern_with(&text, &PyDict::from_sequence(&extents)?));
    let (mut call, pattern) = (Call::new(src.0.py(), stream)?, pattern.transpose()?);
    let (dst, src) = (codes_mut(&mut call, &dst)?, codes(&mut call, &src)?);
    call.run(|on| match &pattern {
        Some(pattern) => restride::rearrange_packed(src, pattern, dst, on),
        None => restride::convert_packed(src, dst, on),
    })
}
