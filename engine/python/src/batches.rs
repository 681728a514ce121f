//! The batched copies.

use pyo3::prelude::*;
use restride::untyped;

use crate::array::Array;
use crate::call::{Call, Object};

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
    call.run_counting(skipped.as_ref(), |skipped, on| {
        untyped::copy_buffers(src, dst, lists, skipped, on)
    })
}

#[pyfunction]
#[pyo3(signature = (src, dst, src_pages, dst_pages, skipped, stream, /))]
pub fn copy_pages<'py>(
    src: &Object<'py>,
    dst: &Object<'py>,
    src_pages: Option<&Object<'py>>,
    dst_pages: Option<&Object<'py>>,
    skipped: Option<&Object<'py>>,
    stream: Option<&Object<'py>>,
) -> PyResult<Option<u64>> {
    let mut call = Call::new(src.py(), stream)?;
    let (mut to, mut from) = (call.writes(dst)?, call.reads(src)?);
    let src_pages = src_pages.map(|list| call.reads(list)).transpose()?;
    let dst_pages = dst_pages.map(|list| call.reads(list)).transpose()?;
    let skipped = skipped.map(|skipped| call.writes(skipped)).transpose()?;
    call.find_pinning(src, &mut from)?;
    call.find_pinning(dst, &mut to)?;
    let taken = from.items_to(&to)?;
    let (src, dst) = (from.view_as(&taken)?, to.view_mut_as(&taken)?);
    let src_pages = src_pages.as_ref().map(Array::numbers).transpose()?;
    let dst_pages = dst_pages.as_ref().map(Array::numbers).transpose()?;
    call.run_counting(skipped.as_ref(), |skipped, on| {
        untyped::copy_pages(src, src_pages, dst, dst_pages, skipped, on)
    })
}
