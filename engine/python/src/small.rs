//! A small copy between NumPy's arrays, which is over sooner than they could be imported.

use numpy::npyffi::NPY_ARRAY_WRITEABLE;
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use restride::{Buffer, BufferMut, Host, Layout, Place, View, ViewMut};

use crate::call::{DETACHED_BYTES, Object};
use crate::import::Way;

const MOST_AXES: usize = 8;
/// A larger copy may be worth several threads.
const MOST_BYTES: usize = 1 << 20;

/// Makes the copy if it is small, moves numbers of one dtype, and is plainly valid. `None` leaves
/// everything else, and the wording of any error, to the usual path.
#[inline(never)]
pub fn copy_if_small(src: &Object<'_>, dst: &Object<'_>) -> Option<()> {
    if Way::of(dst).ok()? != Way::NumPy || src.get_type_ptr() != dst.get_type_ptr() {
        return None;
    }
    let py = dst.py();
    // SAFETY: both are NumPy's arrays, which the caller keeps alive. NumPy answers for their spans.
    unsafe {
        let [src, dst] = [src, dst].map(|array| array.cast_unchecked::<PyUntypedArray>());
        let [from, to] = [src, dst].map(|array| &(*array.as_array_ptr()).fields);
        let dtype = dst.dtype();
        let size = dtype.itemsize();
        let bytes = dst.len() * size;
        let is_plain = from.descr == to.descr
            && b"fiubc".contains(&dtype.kind())
            && size.is_power_of_two()
            && to.flags & NPY_ARRAY_WRITEABLE != 0
            && bytes < MOST_BYTES;
        if !is_plain {
            return None;
        }
        let (layout, start, span) = memory(src, from.data.cast(), size)?;
        let src = View::untyped(Buffer::from_raw(Place::Host, start, span), size, layout).ok()?;
        let (layout, start, span) = memory(dst, to.data.cast(), size)?;
        let dst =
            ViewMut::untyped(BufferMut::from_raw(Place::Host, start, span), size, layout).ok()?;
        let copy = || restride::copy(src, dst, &Host::single_threaded()).ok();
        if bytes < DETACHED_BYTES { copy() } else { py.detach(copy) }
    }
}

/// The layout of an array that runs forwards, and the start and the bytes of its buffer.
#[inline(always)]
fn memory(
    array: &Bound<'_, PyUntypedArray>,
    start: *mut u8,
    size: usize,
) -> Option<(Layout, *mut u8, usize)> {
    let (mut room, mut bytes) = ([0; MOST_AXES], size);
    let strides = room.get_mut(..array.ndim())?;
    for ((own, &stride), &extent) in strides.iter_mut().zip(array.strides()).zip(array.shape()) {
        let stride = usize::try_from(stride).ok().filter(|stride| stride & (size - 1) == 0)?;
        *own = (stride >> size.trailing_zeros()) as isize;
        bytes = bytes.checked_add(extent.checked_sub(1)?.checked_mul(stride)?)?;
    }
    Some((Layout::new(array.shape(), strides, 0).ok()?, start, bytes))
}
