//! PyTorch's tensors, which its table of C functions describes without allocating.

use std::ptr::null_mut;

use dlpark::ffi::{DLDevice, DLDeviceType, DLPACK_MAJOR_VERSION, DLPackExchangeAPI, DLTensor};
use dlpark::tensor::TensorRef;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyCapsule;
use restride::Dtype;

use super::dlpack::{array_of, from_capsule, invalid};
use super::imported::{Imported, LEGACY_STREAM, Ordering, Owner};

/// The table skips the checks that `Tensor.__dlpack__` makes. A tensor that would fail one goes that
/// way, for its error.
#[inline(always)]
pub fn from_torch<'py>(tensor: &Bound<'py, PyAny>, is_written: bool) -> PyResult<Imported<'py>> {
    let py = tensor.py();
    let is_plain = !tensor.getattr(intern!(py, "requires_grad"))?.is_truthy()?
        && !tensor.call_method0(intern!(py, "is_neg"))?.is_truthy()?;
    let table = table(tensor)?.filter(|_| is_plain);
    let Some((description, stream)) = table.and_then(|table| describe(table, tensor)) else {
        return from_capsule(tensor, is_written, None);
    };
    // SAFETY: a description holds until Python code runs again.
    let array =
        array_of(&unsafe { TensorRef::from_raw(&description) }.map_err(invalid)?, false, None)?;
    if array.element.dtype().is_none_or(Dtype::is_complex)
        && tensor.call_method0(intern!(py, "is_conj"))?.is_truthy()?
    {
        return from_capsule(tensor, is_written, None);
    }
    Ok(Imported { array, owner: Owner::Object(tensor.clone().unbind()), stream })
}

/// `None` if its version is not known.
#[inline]
fn table(tensor: &Bound<'_, PyAny>) -> PyResult<Option<&'static DLPackExchangeAPI>> {
    static ADDRESS: PyOnceLock<usize> = PyOnceLock::new();
    let &address = ADDRESS.get_or_try_init(tensor.py(), || {
        let capsule = tensor.get_type().getattr("__dlpack_c_exchange_api__")?;
        let capsule = capsule.cast::<PyCapsule>()?;
        PyResult::Ok(
            capsule.pointer_checked(Some(c"dlpack_exchange_api"))?.expose_provenance().get(),
        )
    })?;
    // SAFETY: DLPack has a table last as long as the process.
    let table = unsafe { &*std::ptr::with_exposed_provenance::<DLPackExchangeAPI>(address) };
    Ok((table.header.version.major == DLPACK_MAJOR_VERSION).then_some(table))
}

/// With the current stream, if it is on a GPU. `None` if the table cannot.
#[inline]
fn describe(
    table: &DLPackExchangeAPI,
    tensor: &Bound<'_, PyAny>,
) -> Option<(DLTensor, Option<Ordering>)> {
    let (mut description, mut stream) = (DLTensor::default(), null_mut());
    let (describe, current_stream) =
        table.dltensor_from_py_object_no_sync.zip(table.current_work_stream)?;
    // SAFETY: the table is that of the tensor's class.
    let mut status = unsafe { describe(tensor.as_ptr().cast(), &mut description) };
    let DLDevice { device_type, device_id } = description.device;
    let is_on_gpu = status == 0 && device_type == DLDeviceType::CUDA;
    if is_on_gpu {
        // SAFETY: it only writes `stream`.
        status = unsafe { current_stream(device_type, device_id, &mut stream) };
    }
    if status != 0 {
        drop(PyErr::take(tensor.py()));
        return None;
    }
    Some((description, is_on_gpu.then(|| Ordering::Current(stream.addr().max(LEGACY_STREAM)))))
}
