//! The batched copy.

use pyo3::prelude::*;
use restride::{Error, untyped};

use crate::call::{Call, Object};
use crate::error::raise;

#[pyfunction]
#[pyo3(signature = (src, dst, src_offsets, dst_offsets, lengths, skipped, stream, /))]
pub fn copy_buffers<'py>(
    src: &Object<'py>,
    dst: &Object<'py>,
    src_offsets: &Object<'py>,
    dst_offsets: &Object<'py>,
    lengths: &Object<'py>,
    skipped: Option<&Object<'py>>,
    stream: Option<&Object<'py>>,
) -> PyResult<Option<u64>> {
    let mut call = Call::new(src.py(), stream)?;
    let (mut to, mut from) = (call.writes(dst)?, call.reads(src)?);
    let lists = [call.reads(src_offsets)?, call.reads(dst_offsets)?, call.reads(lengths)?];
    let skipped = skipped.map(|skipped| call.writes(skipped)).transpose()?;
    call.find_pinning(src, &mut from)?;
    call.find_pinning(dst, &mut to)?;
    let taken = from.items_to(&to)?;
    let (src, dst) = (from.view_as(&taken)?, to.view_mut_as(&taken)?);
    let lists = [lists[0].numbers()?, lists[1].numbers()?, lists[2].numbers()?];
    if skipped.is_none() && !call.is_on_a_gpu() {
        return call.run(|on| untyped::copy_buffers(src, dst, lists, None, on)).map(|()| Some(0));
    }
    // A count that is waited for leaves the CUDA context whole, as an assertion would not.
    let found = call.run_counting(skipped.as_ref(), |skipped, on| {
        untyped::copy_buffers(src, dst, lists, Some(skipped), on)
    })?;
    match found {
        Some(count @ 1..) => Err(raise(Error::bad_buffers(count))),
        _ => Ok(found),
    }
}
