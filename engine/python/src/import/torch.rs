//! PyTorch's tensors, which its table of C functions describes without allocating.

use std::ops::Range;
use std::ptr::null_mut;

use dlpark::ffi::{DLDevice, DLDeviceType, DLPACK_MAJOR_VERSION, DLPackExchangeAPI, DLTensor};
use dlpark::tensor::TensorRef;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyCapsule;
use restride::Dtype;
use restride::cuda::LEGACY_STREAM;

use super::dlpack::{array_of, from_capsule, invalid, no_memory};
use super::imported::{Allocator, Imported, Ordering, Owner};
use crate::array::Array;

/// The table skips the checks that `Tensor.__dlpack__` makes. A tensor that would fail one goes that
/// way, for its error.
#[inline(always)]
pub fn from_torch<'py>(tensor: &Bound<'py, PyAny>, is_written: bool) -> PyResult<Imported<'py>> {
    let py = tensor.py();
    check_no_gradients(tensor)?;
    let is_plain = !tensor.call_method0(intern!(py, "is_neg"))?.is_truthy()?;
    let table = table(tensor)?.filter(|_| is_plain);
    let Some((description, stream)) = table.and_then(|table| describe(table, tensor)) else {
        return from_subclass(tensor, is_written);
    };
    // SAFETY: a description holds until Python code runs again.
    let array =
        array_of(&unsafe { TensorRef::from_raw(&description) }.map_err(invalid)?, false, None)?;
    if array.element.dtype().is_none_or(Dtype::is_complex)
        && tensor.call_method0(intern!(py, "is_conj"))?.is_truthy()?
    {
        return from_subclass(tensor, is_written);
    }
    let storage = Storage::of(tensor).filter(|storage| storage.holds(&array));
    storage.ok_or_else(no_memory)?.owning(array, stream)
}

/// Through a capsule, since a subclass may export in a way of its own.
pub fn from_subclass<'py>(tensor: &Bound<'py, PyAny>, is_written: bool) -> PyResult<Imported<'py>> {
    check_no_gradients(tensor)?;
    let (exported, storage) = (from_capsule(tensor, is_written, None)?, Storage::of(tensor));
    let start = storage.as_ref().map_or(0, |storage| storage.bytes.start);
    if let Some(storage) = storage.filter(|storage| storage.holds(&exported.array)) {
        return storage.owning(exported.array, exported.stream);
    }
    // PyTorch's own export adds the offset to the storage's address, even if that is null.
    let offset: usize = tensor.call_method0("storage_offset")?.extract()?;
    let is_elsewhere = exported.array.origin != start + offset * exported.array.element.size();
    if is_elsewhere || exported.array.shape.contains(&0) { Ok(exported) } else { Err(no_memory()) }
}

/// Autograd sees nothing of what the native half does.
#[inline]
fn check_no_gradients(tensor: &Bound<'_, PyAny>) -> PyResult<()> {
    static IS_RECORDING: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let py = tensor.py();
    if tensor.getattr(intern!(py, "requires_grad"))?.is_truthy()?
        && IS_RECORDING.import(py, "torch", "is_grad_enabled")?.call0()?.is_truthy()?
    {
        py.import("restride._errors")?.call_method0("refuse_gradients")?;
    }
    Ok(())
}

/// What holds a tensor's memory. The tensor itself may be given other memory at any time.
struct Storage<'py> {
    object: Bound<'py, PyAny>,
    bytes: Range<usize>,
}

impl<'py> Storage<'py> {
    /// `None` for a tensor that only wraps others.
    #[inline]
    fn of(tensor: &Bound<'py, PyAny>) -> Option<Self> {
        let py = tensor.py();
        let object = tensor.call_method0(intern!(py, "untyped_storage")).ok()?;
        // Python gives a signed number sooner than an unsigned one.
        let number =
            |name| object.call_method0(name).ok()?.extract::<isize>().ok()?.try_into().ok();
        let (start, len): (usize, usize) =
            (number(intern!(py, "data_ptr"))?, number(intern!(py, "nbytes"))?);
        Some(Self { object, bytes: start..start + if start == 0 { 0 } else { len } })
    }

    #[inline]
    fn holds(&self, array: &Array<'_>) -> bool {
        let span = array.span();
        array.shape.contains(&0) || (self.bytes.start <= span.start && span.end <= self.bytes.end)
    }

    /// Only the storage of memory that PyTorch has allocated itself can be resized.
    #[inline]
    fn owning(self, array: Array<'py>, stream: Option<Ordering>) -> PyResult<Imported<'py>> {
        let resizable = intern!(self.object.py(), "resizable");
        let is_its_own = stream.is_some() && self.object.call_method0(resizable)?.is_truthy()?;
        let allocator = if is_its_own { Allocator::Torch } else { Allocator::Unknown };
        Ok(Imported { array, owner: Owner::Object(self.object.unbind()), allocator, stream })
    }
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
