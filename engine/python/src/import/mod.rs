//! From a Python object to an array, by the cheapest way that its library offers.

mod dlpack;
mod imported;
mod torch;

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use numpy::npyffi::{NPY_ARRAY_WRITEABLE, PyArrayObject_fields};
use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyDict, PyType};
use restride::Place;
use restride::cuda::LEGACY_STREAM;

use self::imported::read_only;
pub use self::imported::{Allocator, Imported, Ordering, Owner};
use crate::array::{Array, PerAxis};
use crate::element::Element;
use crate::error::DtypeError;

/// The twin of `_libraries.Way`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    NumPy,
    Torch,
    CuPy,
    Exchange,
    /// A subclass of `torch.Tensor`, or one of a version without the exchange API.
    TorchCapsule,
    Scalar,
    NumPyScalar,
    /// A capsule or a buffer.
    Other,
}

impl Way {
    /// Refuses an array that means more than its numbers.
    #[inline]
    pub fn of(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        use Way::*;
        const WAYS: [Way; 8] =
            [NumPy, Torch, CuPy, Exchange, TorchCapsule, Scalar, NumPyScalar, Other];
        /// The address of a class that was met lately, with its way's number in the low bits.
        static RECENT: [AtomicUsize; 64] = [const { AtomicUsize::new(0) }; 64];
        let class = object.get_type_ptr().addr();
        debug_assert!(class.is_multiple_of(WAYS.len()));
        let recent = &RECENT[class / 16 % RECENT.len()];
        if let Some(&way) = WAYS.get(recent.load(Relaxed) ^ class) {
            return Ok(way);
        }
        let number = Self::number_of(object.get_type())?;
        recent.store(class | number, Relaxed);
        Ok(WAYS[number])
    }

    /// It keeps the class alive, so that no other gets its address.
    #[cold]
    fn number_of(class: Bound<'_, PyType>) -> PyResult<usize> {
        static KNOWN: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
        let py = class.py();
        let known = KNOWN.get_or_init(py, || PyDict::new(py).unbind()).bind(py);
        if let Some(number) = known.get_item(&class)? {
            return number.extract();
        }
        let number = py.import("restride._libraries")?.call_method1("way_of", (&class,))?;
        known.set_item(class, &number)?;
        number.extract()
    }

    /// `stream` gives the one that an exporter is to make wait, if the call's is known yet.
    #[inline(always)]
    pub fn import<'py>(
        self,
        object: &Bound<'py, PyAny>,
        is_written: bool,
        stream: impl FnOnce() -> PyResult<Option<usize>>,
    ) -> PyResult<Imported<'py>> {
        let py = object.py();
        match self {
            Self::NumPy => from_numpy(object, is_written),
            Self::NumPyScalar if !is_written => {
                from_numpy(&object.call_method0("__array__")?, false)
            }
            Self::CuPy => from_cupy(object),
            Self::Torch => torch::from_torch(object, is_written),
            Self::TorchCapsule => torch::from_subclass(object, is_written),
            Self::Exchange => dlpack::from_exchange(object, is_written),
            _ if object.hasattr(intern!(py, "__dlpack_device__"))? && self != Self::NumPyScalar => {
                dlpack::from_capsule(object, is_written, stream()?)
            }
            _ => from_buffer(object, is_written),
        }
    }
}

#[inline]
fn from_numpy<'py>(object: &Bound<'py, PyAny>, is_written: bool) -> PyResult<Imported<'py>> {
    let array = object.cast::<PyUntypedArray>()?;
    // SAFETY: it is an array of NumPy's.
    let &PyArrayObject_fields { data, flags, .. } = unsafe { &(*array.as_array_ptr()).fields };
    if is_written && flags & NPY_ARRAY_WRITEABLE == 0 {
        return Err(read_only());
    }
    let array = Array {
        origin: data.expose_provenance(),
        shape: PerAxis::from_slice(array.shape()),
        strides: PerAxis::from_slice(array.strides()),
        element: Element::of_numpy(array.dtype())?,
        place: Place::Host,
    };
    Ok(Imported::on_host(array, Owner::Object(object.clone().unbind())))
}

/// The address of an array of NumPy that differs from `model` in nothing else. Lists repeat their
/// layouts, and this takes a fifth of the time of an import.
#[inline]
pub fn origin_if_like(
    object: &Bound<'_, PyAny>,
    model: &Array<'_>,
    is_written: bool,
) -> Option<usize> {
    if model.place != Place::Host || Way::of(object).ok()? != Way::NumPy {
        return None;
    }
    // SAFETY: it is an array of NumPy's.
    let (array, fields) = unsafe {
        let array = object.cast_unchecked::<PyUntypedArray>();
        (array, &(*array.as_array_ptr()).fields)
    };
    let is_like = array.shape().iter().eq(&model.shape)
        && array.strides().iter().eq(&model.strides)
        && (!is_written || fields.flags & NPY_ARRAY_WRITEABLE != 0)
        && Element::of_numpy(array.dtype()).is_ok_and(|element| element.is(&model.element));
    is_like.then(|| fields.data.expose_provenance())
}

/// Its attributes are cheaper than a capsule, in which it also spoils negative strides.
fn from_cupy<'py>(object: &Bound<'py, PyAny>) -> PyResult<Imported<'py>> {
    fn numbers<'py, T: FromPyObjectOwned<'py>>(tuple: Bound<'py, PyAny>) -> PyResult<PerAxis<T>> {
        tuple.try_iter()?.map(|number| number?.extract().map_err(Into::into)).collect()
    }
    static CURRENT_STREAM: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let (py, data) = (object.py(), object.getattr(intern!(object.py(), "data"))?);
    let gpu: usize = data.getattr(intern!(py, "device_id"))?.extract()?;
    let current = CURRENT_STREAM.import(py, "cupy.cuda", "get_current_stream")?.call1((gpu,))?;
    let current = current.getattr(intern!(py, "ptr"))?.extract()?;
    let array = Array {
        origin: data.getattr(intern!(py, "ptr"))?.extract()?,
        shape: numbers(object.getattr(intern!(py, "shape"))?)?,
        strides: numbers(object.getattr(intern!(py, "strides"))?)?,
        element: Element::of_numpy(object.getattr(intern!(py, "dtype"))?.cast_into()?)?,
        place: Place::Gpu(gpu),
    };
    let stream = Some(Ordering::Current(usize::max(current, LEGACY_STREAM)));
    static POOLED: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    static ASYNC: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let memory = data.getattr(intern!(py, "mem"))?;
    let is_its_own =
        memory.is_exact_instance(POOLED.import(py, "cupy.cuda.memory", "PooledMemory")?)
            || memory.is_exact_instance(ASYNC.import(py, "cupy.cuda.memory", "MemoryAsync")?);
    let allocator = if is_its_own { Allocator::CuPy } else { Allocator::Unknown };
    Ok(Imported { array, owner: Owner::Object(memory.unbind()), allocator, stream })
}

/// The stable ABI of Python 3.10 has no buffers, so the Python half describes them.
fn from_buffer<'py>(object: &Bound<'py, PyAny>, is_written: bool) -> PyResult<Imported<'py>> {
    let description =
        object.py().import("restride._buffers")?.call_method1("describe", (object,))?;
    let (view, origin, kind): (Bound<'_, PyAny>, usize, u8) = description.extract()?;
    if is_written && view.getattr("readonly")?.is_truthy()? {
        return Err(read_only());
    }
    let Some(element) = Element::of_kind(kind, view.getattr("itemsize")?.extract()?) else {
        let format = view.getattr("format")?;
        let advice = "pass numpy.asarray of it";
        return Err(DtypeError::new_err(format!(
            "a buffer of format {format:?} holds no numbers; {advice}"
        )));
    };
    let shape = view.getattr("shape")?.extract::<Vec<_>>()?.into();
    let strides = view.getattr("strides")?.extract::<Vec<_>>()?.into();
    let array = Array { origin, shape, strides, element, place: Place::Host };
    // The view keeps a buffer from being resized, which `bytes` never are.
    let owner = if object.is_exact_instance_of::<PyBytes>() { object.clone() } else { view };
    Ok(Imported::on_host(array, Owner::Object(owner.unbind())))
}
