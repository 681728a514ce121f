//! Copies under indices.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use restride::Indexing;

use crate::call::{Call, Object};
use crate::lists::{check_paired, each, import};
use crate::options::{Given, Options};

/// An index, if there is one, and the axes that it spans.
type Index<'py> = (Option<Object<'py>>, i64);

fn at_least_one(name: &str, number: i64) -> PyResult<usize> {
    let positive = usize::try_from(number).ok().filter(|&number| number > 0);
    positive
        .ok_or_else(|| PyValueError::new_err(format!("{name} must be at least 1, not {number}")))
}

/// There are no `options`, or one for all pairs of arrays, or one for each.
#[pyfunction]
#[pyo3(signature = (srcs, dsts, indices, skipped, max_sms, options, stream, /))]
pub fn copy_indexed<'py>(
    srcs: Vec<Object<'py>>,
    dsts: Vec<Object<'py>>,
    indices: [Index<'py>; 2],
    skipped: Option<&Object<'py>>,
    max_sms: Option<i64>,
    options: Vec<Given<'py>>,
    stream: Option<&Object<'py>>,
) -> PyResult<()> {
    check_paired(&srcs, &dsts)?;
    let Some(py) = dsts.first().map(Bound::py) else {
        return Err(PyValueError::new_err("there must be at least one destination"));
    };
    let mut call = Call::new(py, stream)?;
    let [srcs, dsts] = import(&mut call, &srcs, &dsts)?;
    let [src_index, dst_index] = indices.each_ref().map(|(index, _)| {
        let import = |object| {
            let mut array = call.reads(object)?;
            call.find_pinning(object, &mut array).map(|()| array)
        };
        index.as_ref().map(import).transpose()
    });
    let (src_index, dst_index) = (src_index?, dst_index?);
    let skipped = skipped.map(|skipped| call.writes(skipped)).transpose()?;
    let options = each(py, options.iter(), |given| Options::import(&mut call, given))?;

    let mut to = Vec::with_capacity(dsts.len());
    let from = each(py, srcs.iter().zip(&dsts).enumerate(), |(k, (src, dst))| {
        let [read, written] = match options.get(k).or(options.first()) {
            Some(options) if options.is_scaled() => src.converted_to(dst)?,
            _ => src.taken_to(dst)?,
        };
        to.push(dst.view_mut_as(&written)?);
        src.view_as(&read)
    })?;
    let options = each(py, options.iter(), |options| options.views().map(|views| *views))?;

    let mut indexing = Indexing::new();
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
    call.run(|on| restride::convert_indexed(&from, &mut to, indexing, &options, on))
}
