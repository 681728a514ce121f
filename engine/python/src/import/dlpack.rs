//! Arrays that come by DLPack: through its table of C functions, or in a capsule.

use dlpark::DlpackFlags;
use dlpark::ffi::DLDeviceType;
use dlpark::python::consumer::exchange::ExchangeApi;
use dlpark::python::{ImportedDlpack, from_dlpack};
use dlpark::tensor::TensorRef;
use pyo3::exceptions::{PyBufferError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use restride::Place;
use restride::cuda::LEGACY_STREAM;
use restride_foreign::dlpack;

use super::imported::{Allocator, Imported, Ordering, Owner, read_only};
use crate::array::{Array, PerAxis};
use crate::element::Element;
use crate::error::raise;

pub fn from_exchange<'py>(object: &Bound<'py, PyAny>, is_written: bool) -> PyResult<Imported<'py>> {
    if is_written {
        object.py().import("restride._dlpack")?.call_method1("check_writable", (object,))?;
    }
    let Some(table) = ExchangeApi::from_object(object.as_borrowed())? else {
        return from_capsule(object, is_written, None);
    };
    let (tensor, stream) = table.import_managed_no_sync(object.as_borrowed())?.into_parts();
    let current = Ordering::Current(stream.addr().max(LEGACY_STREAM));
    imported(ImportedDlpack::Versioned(tensor), None, current, is_written)
}

/// A library whose current stream is not known makes `stream` wait, or else the default one.
pub fn from_capsule<'py>(
    object: &Bound<'py, PyAny>,
    is_written: bool,
    stream: Option<usize>,
) -> PyResult<Imported<'py>> {
    let arguments = (object, is_written, stream.unwrap_or(LEGACY_STREAM));
    let export = object.py().import("restride._dlpack")?.call_method1("export", arguments)?;
    let (capsule, (kind, ordinal), current): (Bound<'_, PyAny>, (u32, i32), Option<usize>) =
        export.extract()?;
    let tensor = from_dlpack(capsule.as_borrowed(), None, None)?;
    let ordering = current.map_or(Ordering::Done, Ordering::Current);
    imported(tensor, Some((DLDeviceType(kind), ordinal)), ordering, is_written)
}

/// `device` is what its producer said apart from the tensor, which alone tells of pinning.
#[inline]
fn imported<'py>(
    tensor: ImportedDlpack,
    device: Option<(DLDeviceType, i32)>,
    ordering: Ordering,
    is_written: bool,
) -> PyResult<Imported<'py>> {
    let flags = tensor.flags();
    if is_written && flags.contains(DlpackFlags::READ_ONLY) {
        return Err(read_only());
    }
    if is_written && flags.contains(DlpackFlags::IS_COPIED) {
        return Err(PyBufferError::new_err("the destination's library exported only a copy of it"));
    }
    let is_padded = flags.contains(DlpackFlags::IS_SUBBYTE_TYPE_PADDED);
    let array = array_of(&tensor.validate().map_err(invalid)?, is_padded, device)?;
    let stream = matches!(array.place, Place::Gpu(_)).then_some(ordering);
    Ok(Imported { array, owner: Owner::Tensor(tensor), allocator: Allocator::Unknown, stream })
}

#[cold]
pub fn no_memory() -> PyErr {
    PyBufferError::new_err(
        "an array has elements, but no memory of its own for them: its storage was freed or cut, or it \
         only wraps another tensor; pass one that holds the data",
    )
}

pub fn invalid(error: dlpark::tensor::Error) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// If `is_padded`, each number of under 8 bits takes a byte.
#[inline(always)]
pub fn array_of<'py>(
    descriptor: &TensorRef<'_>,
    is_padded: bool,
    device: Option<(DLDeviceType, i32)>,
) -> PyResult<Array<'py>> {
    let shape = per_axis(descriptor.shape(), |extent| extent as usize);
    if descriptor.data_ptr().is_null() && !shape.contains(&0) {
        return Err(no_memory());
    }

    let dtype = descriptor.dtype();
    let lane_bits = usize::from(dtype.bits).next_multiple_of(if is_padded { 8 } else { 1 });
    let bits = lane_bits * usize::from(dtype.lanes);
    if !bits.is_multiple_of(8) {
        return Err(PyTypeError::new_err(format!(
            "an element must be whole bytes, not {bits} bits; view the array as bytes"
        )));
    }
    // CuPy divides a negative stride of bytes as if it were unsigned. Wrapping undoes that.
    let in_bytes = |stride: i64| (stride as isize).wrapping_mul(bits as isize / 8);
    let strides = per_axis(&descriptor.strides_or_compact().map_err(invalid)?, in_bytes);

    let origin = descriptor.data_ptr().expose_provenance() + descriptor.byte_offset() as usize;
    let own = descriptor.device();
    let place = place(device.unwrap_or((own.device_type, own.device_id)), origin)?;
    Ok(Array { origin, shape, strides, element: Element::Named(dtype, bits / 8), place })
}

/// Collecting them would take as long as all the rest of an import.
#[inline(always)]
fn per_axis<T: Copy + Default>(numbers: &[i64], convert: impl Fn(i64) -> T) -> PerAxis<T> {
    let mut all = PerAxis::from_buf([T::default(); 8]);
    all.resize(numbers.len(), T::default());
    all.iter_mut().zip(numbers).for_each(|(own, &number)| *own = convert(number));
    all
}

fn place(device: (DLDeviceType, i32), address: usize) -> PyResult<Place> {
    dlpack::place(device, address).map_err(raise)?.ok_or_else(|| {
        let DLDeviceType(kind) = device.0;
        PyValueError::new_err(format!(
            "DLPack device type {kind} is neither a CPU nor an NVIDIA GPU"
        ))
    })
}
