//! A `DLTensor`, checked, and its views.

use dlpark::ffi::{DLDataType, DLTensor};
use restride::{Buffer, Counter, Error, InOut, Layout, Place, Untyped, View, ViewMut, in_place};
use restride_foreign::dlpack;
use restride_foreign::tensor::{Elements, Form, RawTensor};
use smallvec::SmallVec;

use crate::status::Failure;

/// Making one is the promise that its memory may be used until the call's work is done.
#[derive(PartialEq)]
pub struct Tensor {
    pub raw: RawTensor<'static>,
    pub named: DLDataType,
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

/// Refuses two types of which one is no number that converts.
pub fn check_types(src: DLDataType, dst: DLDataType) -> Result<(), Failure> {
    if src == dst || dlpack::dtype(src).and(dlpack::dtype(dst)).is_some() {
        return Ok(());
    }
    let [from, to] = [src, dst].map(dlpack::name);
    Err(Failure::invalid(format!("{from} does not convert to {to}; give both one type")))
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
        let origin = || {
            let origin =
                tensor.data.expose_provenance().checked_add(tensor.byte_offset as usize)?;
            let start = origin.checked_sub(layout.offset().checked_mul(element)?)?;
            start.checked_add(layout.span().end.checked_mul(element)?).map(|_| origin)
        };
        let origin = origin().ok_or_else(|| refuse("reaches outside all memory"))?;
        let place = dlpack::place((tensor.device.device_type, tensor.device.device_id), origin)?;
        let place = place.ok_or_else(|| refuse("is on neither a CPU nor an NVIDIA GPU"))?;
        let elements =
            dlpack::dtype(tensor.dtype).map_or(Elements::Bytes(element), Elements::Numbers);
        // SAFETY: see the type.
        let raw = unsafe { RawTensor::new(origin, Form { layout, elements, place }) };
        Ok(Self { raw, named: tensor.dtype })
    }

    pub fn layout(&self) -> &Layout {
        &self.raw.form().layout
    }

    pub fn place(&self) -> Place {
        self.raw.form().place
    }

    pub fn element(&self) -> usize {
        self.raw.form().elements.size()
    }

    pub fn check_suits(&self, dst: &Self) -> Result<(), Failure> {
        check_types(self.named, dst.named)
    }

    pub fn buffer(&self) -> Buffer<'_, u8> {
        self.raw.buffer()
    }

    pub fn view(&self) -> Result<View<'_, Untyped>, Error> {
        self.raw.clone().view()
    }

    pub fn view_mut(&self) -> Result<ViewMut<'_, Untyped>, Error> {
        self.raw.clone().view_mut()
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
    pub fn count(&self) -> Result<Counter<'_>, Failure> {
        self.raw
            .count()
            .ok_or_else(|| Failure::invalid("a count must be a tensor of one 64-bit integer"))
    }
}
