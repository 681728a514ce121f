//! A `DLTensor`, checked, and its views.

use std::ptr::with_exposed_provenance_mut;

use dlpark::ffi::{DLDataType, DLTensor};
use restride::{
    Buffer, BufferMut, Dtype, Error, InOut, Layout, Place, Untyped, View, ViewMut, in_place,
};
use restride_foreign::dlpack;
use smallvec::SmallVec;

use crate::status::Failure;

/// Making one is the promise that its memory may be used until the call's work is done.
#[derive(PartialEq)]
pub struct Tensor {
    pub place: Place,
    pub layout: Layout,
    /// The address from which the layout counts.
    start: usize,
    pub element: usize,
    named: DLDataType,
}

/// `count` items, or none if the pointer is null.
///
/// # Safety
///
/// A pointer that is not null must lead to as many.
pub unsafe fn items<'a, T>(name: &str, start: *const T, count: usize) -> Result<&'a [T], Failure> {
    match count {
        0 => Ok(&[]),
        _ if start.is_null() => Err(Failure::invalid(format!("{name} is NULL"))),
        _ if count > isize::MAX as usize / size_of::<T>() => {
            Err(Failure::invalid(format!("{name} cannot have {count} items")))
        }
        // SAFETY: the caller's promise carries over.
        _ => Ok(unsafe { std::slice::from_raw_parts(start, count) }),
    }
}

impl Tensor {
    /// # Safety
    ///
    /// The tensor's pointers must be null or valid.
    pub unsafe fn new(name: &str, tensor: Option<&DLTensor>) -> Result<Self, Failure> {
        let refuse = |problem: &str| Failure::invalid(format!("{name} {problem}"));
        let tensor = tensor.ok_or_else(|| refuse("is NULL"))?;
        let rank =
            usize::try_from(tensor.ndim).ok().filter(|&rank| rank <= restride::layout::MAX_RANK);
        let rank = rank.ok_or_else(|| refuse("must have from 0 to 64 dimensions"))?;
        let numbers = |start| {
            // SAFETY: the caller's promise carries over.
            let numbers = unsafe { items(name, start, rank) };
            numbers.map(<[i64]>::iter).map_err(|_| refuse("has no shape"))
        };
        let shape: Option<SmallVec<[_; 8]>> =
            numbers(tensor.shape)?.map(|&it| usize::try_from(it).ok()).collect();
        let shape = shape.ok_or_else(|| refuse("has a negative extent"))?;
        let layout = match tensor.strides.is_null() {
            true => Layout::row_major(shape)?,
            false => Layout::strided(
                shape,
                numbers(tensor.strides)?.map(|&it| it as isize).collect::<SmallVec<[_; 8]>>(),
            )?,
        };

        let bits = usize::from(tensor.dtype.bits) * usize::from(tensor.dtype.lanes);
        if bits == 0 || !bits.is_multiple_of(8) {
            return Err(refuse("must have elements of whole bytes"));
        }
        if tensor.data.is_null() && !layout.is_empty() {
            return Err(refuse("has elements, but its data is NULL"));
        }
        let element = bits / 8;
        let start = || {
            let origin =
                tensor.data.expose_provenance().checked_add(tensor.byte_offset as usize)?;
            let start = origin.checked_sub(layout.offset().checked_mul(element)?)?;
            start.checked_add(layout.span().end.checked_mul(element)?).map(|_| start)
        };
        let start = start().ok_or_else(|| refuse("reaches outside all memory"))?;
        let place = dlpack::place((tensor.device.device_type, tensor.device.device_id), start)?;
        let place = place.ok_or_else(|| refuse("is on neither a CPU nor an NVIDIA GPU"))?;
        Ok(Self { place, layout, start, element, named: tensor.dtype })
    }

    fn dtype(&self) -> Option<Dtype> {
        dlpack::dtype(self.named)
    }

    fn bytes(&self) -> usize {
        self.layout.span().end * self.element
    }

    /// Refuses two types of which one is no number that converts.
    pub fn check_suits(&self, dst: &Self) -> Result<(), Failure> {
        if self.named == dst.named || self.dtype().and(dst.dtype()).is_some() {
            return Ok(());
        }
        Err(Failure::invalid(format!("{:?} does not convert to {:?}", self.named, dst.named)))
    }

    pub fn buffer(&self) -> Buffer<'_, u8> {
        // SAFETY: see the type.
        unsafe {
            Buffer::from_raw(self.place, with_exposed_provenance_mut(self.start), self.bytes())
        }
    }

    pub fn view(&self) -> Result<View<'_, Untyped>, Error> {
        match self.dtype() {
            Some(dtype) => View::of_dtype(self.buffer(), dtype, self.layout.clone()),
            None => View::untyped(self.buffer(), self.element, self.layout.clone()),
        }
    }

    pub fn view_mut(&self) -> Result<ViewMut<'_, Untyped>, Error> {
        // SAFETY: see the type. The library checks which raw views of a call overlap.
        let buffer = unsafe {
            BufferMut::from_raw(self.place, with_exposed_provenance_mut(self.start), self.bytes())
        };
        match self.dtype() {
            Some(dtype) => ViewMut::of_dtype(buffer, dtype, self.layout.clone()),
            None => ViewMut::untyped(buffer, self.element, self.layout.clone()),
        }
    }

    /// This tensor as the input of `dst`, which may be the same.
    pub fn input_of<'a>(&'a self, dst: &'a Self) -> Result<InOut<'a, Untyped>, Failure> {
        self.check_suits(dst)?;
        Ok(if self == dst {
            in_place(dst.view_mut()?)
        } else {
            (self.view()?, dst.view_mut()?).into()
        })
    }

    /// The place of a count.
    pub fn count(&self) -> Result<ViewMut<'_, u64>, Failure> {
        if !matches!(self.dtype(), Some(Dtype::I64 | Dtype::U64)) || self.layout.len() != 1 {
            return Err(Failure::invalid("a count must be a tensor of one 64-bit integer"));
        }
        // SAFETY: see the type.
        Ok(unsafe { BufferMut::from_raw(self.place, with_exposed_provenance_mut(self.start), 1) }
            .into())
    }
}
