//! Copies under indices.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use restride::{Indexing, untyped};

use crate::call::{Call, Object};
use crate::lists::{List, import_options, import_pairs};

/// An index, if there is one, and the axes that it spans.
type Index<'py> = (Option<Object<'py>>, i64);

fn at_least_one(name: &str, number: i64) -> PyResult<usize> {
    let positive = usize::try_from(number).ok().filter(|&number| number > 0);
    positive
        .ok_or_else(|| PyValueError::new_err(format!("{name} must be at least 1, not {number}")))
}

/// There are no `options`, or one for all pairs of arrays, or one for each.
#[pyfunction]
#[pyo3(signature = (srcs, dsts, indices, skip_negative, disjoint, skipped, max_sms, options, stream, /))]
#[expect(clippy::too_many_arguments, reason = "they are those of the Python function")]
pub fn copy_indexed<'py>(
    srcs: &List<'py>,
    dsts: &List<'py>,
    indices: [Index<'py>; 2],
    skip_negative: bool,
    disjoint: bool,
    skipped: Option<&Object<'py>>,
    max_sms: Option<i64>,
    options: &List<'py>,
    stream: Option<&Object<'py>>,
) -> PyResult<()> {
    let mut call = Call::new(dsts.py(), stream)?;
    let [from, to] = import_pairs(&mut call, [srcs, dsts], options)?;
    let [src_index, dst_index] = indices
        .each_ref()
        .map(|(index, _)| index.as_ref().map(|index| call.reads_anywhere(index)).transpose());
    let (src_index, dst_index) = (src_index?, dst_index?);
    let skipped = skipped.map(|skipped| call.writes(skipped)).transpose()?;
    let factors = import_options(&mut call, options)?;

    let mut indexing = Indexing::new().skip_negative(skip_negative).disjoint(disjoint);
    if let Some(index) = &src_index {
        indexing = indexing.src(index.numbers()?, at_least_one("src_axes", indices[0].1)?);
    }
    if let Some(index) = &dst_index {
        indexing = indexing.dst(index.numbers()?, at_least_one("dst_axes", indices[1].1)?);
    }
    if let Some(skipped) = &skipped {
        indexing = indexing.skipped(skipped.count()?);
    }
    if let Some(most) = max_sms {
        indexing = indexing.max_sms(at_least_one("max_sms", most)?);
    }
    call.run(|on| untyped::copy_indexed(from.views(), to.views_mut(), indexing, factors.list(), on))
}
