//! A DLPack tensor as a view.

use dlpark::DlpackFlags;
use dlpark::ffi::{DLDataType, DLDataTypeCode};
use dlpark::python::{ImportedDlpack, from_dlpack};
use pyo3::exceptions::{PyBufferError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use restride::{Buffer, BufferMut, Dtype, Layout, Place, Untyped, View, ViewMut};

use crate::error::raise;

/// A tensor whose memory stays alive as long as this does.
pub struct Array {
    layout: Layout,
    element: DLDataType,
    /// The bits that an element takes in memory.
    bits: usize,
    place: Place,
    /// The address of index zero.
    pub origin: usize,
    tensor: ImportedDlpack,
}

// SAFETY: DLPack lets any thread read a tensor's descriptor, and call its deleter.
unsafe impl Send for Array {}
// SAFETY: as above.
unsafe impl Sync for Array {}

impl FromPyObject<'_, '_> for Array {
    type Error = PyErr;

    /// Takes a capsule with the device that its producer gave, which alone tells of pinning.
    fn extract(export: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let (capsule, gpu, is_pinned): (Bound<'_, PyAny>, Option<usize>, bool) =
            export.extract()?;
        let tensor = from_dlpack(capsule.as_borrowed(), None, None)?;
        let invalid = |error: dlpark::tensor::Error| PyValueError::new_err(error.to_string());
        let descriptor = tensor.validate().map_err(invalid)?;
        let shape: Vec<_> = descriptor.shape().iter().map(|&extent| extent as usize).collect();
        let strides = descriptor.strides_or_compact().map_err(invalid)?;
        let element = descriptor.dtype();
        let is_padded = tensor.flags().contains(DlpackFlags::IS_SUBBYTE_TYPE_PADDED);
        let lane_bits = usize::from(element.bits).next_multiple_of(if is_padded { 8 } else { 1 });
        let bits = lane_bits * usize::from(element.lanes);
        if descriptor.data_ptr().is_null() && !shape.contains(&0) {
            return Err(PyBufferError::new_err("an array has elements, but no memory for them"));
        }
        // CuPy divides a negative stride of bytes as if it were unsigned. Wrapping undoes that.
        let size = (bits as isize / 8).max(1);
        let signed = |&stride: &i64| (stride as isize).wrapping_mul(size) / size;
        let strides: Vec<_> = strides.iter().map(signed).collect();
        Ok(Self {
            layout: Layout::strided(shape, strides).map_err(raise)?,
            element,
            bits,
            place: gpu.map_or(if is_pinned { Place::Pinned } else { Place::Host }, Place::Gpu),
            origin: descriptor.data_ptr().expose_provenance() + descriptor.byte_offset() as usize,
            tensor,
        })
    }
}

impl Array {
    /// Its type, if that is one that converts.
    fn dtype(&self) -> PyResult<Dtype> {
        let DLDataType { code, bits, lanes } = self.element;
        let kind = match code {
            DLDataTypeCode::INT => "i",
            DLDataTypeCode::UINT => "u",
            DLDataTypeCode::FLOAT => "f",
            DLDataTypeCode::BFLOAT => "bf",
            _ => "",
        };
        let is_bool = code == DLDataTypeCode::BOOL && bits == 8;
        let name = if is_bool { "bool".into() } else { format!("{kind}{bits}") };
        let dtype = Dtype::ALL.iter().find(|dtype| lanes == 1 && dtype.to_string() == name);
        dtype.copied().ok_or_else(|| {
            PyTypeError::new_err(
                "the dtypes differ, and only bools, and integers and floats of 8 to 64 bits, convert",
            )
        })
    }

    /// The size of an element, and the start and the size of the span, all in bytes.
    fn memory(&self) -> PyResult<(usize, *mut u8, usize)> {
        if !self.bits.is_multiple_of(8) {
            return Err(PyTypeError::new_err("an element must be whole bytes"));
        }
        let size = self.bits / 8;
        let start = self.origin.wrapping_sub(self.layout.offset().wrapping_mul(size));
        let bytes = self.layout.span().end.saturating_mul(size);
        Ok((size, std::ptr::with_exposed_provenance_mut(start), bytes))
    }
}

/// The views of a copy. Arrays of one dtype are copied as bytes, whatever it is.
pub fn views<'a>(
    src: &'a Array,
    dst: &'a Array,
) -> PyResult<(View<'a, Untyped>, ViewMut<'a, Untyped>)> {
    if dst.tensor.flags().contains(DlpackFlags::READ_ONLY) {
        return Err(PyValueError::new_err("the destination is read-only"));
    }
    if dst.tensor.flags().contains(DlpackFlags::IS_COPIED) {
        return Err(PyBufferError::new_err("the destination's library exported only a copy of it"));
    }
    let (size, src_start, src_bytes) = src.memory()?;
    let (_, dst_start, dst_bytes) = dst.memory()?;
    // SAFETY: the producers answer for the spans, and the caller for other threads that use them.
    let from = unsafe { Buffer::from_raw(src.place, src_start, src_bytes) };
    // SAFETY: as above.
    let to = unsafe { BufferMut::from_raw(dst.place, dst_start, dst_bytes) };
    let (src_layout, dst_layout) = (src.layout.clone(), dst.layout.clone());
    let (src, dst) = if (src.element, src.bits) == (dst.element, dst.bits) {
        (View::untyped(from, size, src_layout), ViewMut::untyped(to, size, dst_layout))
    } else {
        let dtype = src.dtype()?;
        (View::of_dtype(from, dtype, src_layout), ViewMut::of_dtype(to, dst.dtype()?, dst_layout))
    };
    Ok((src.map_err(raise)?, dst.map_err(raise)?))
}
