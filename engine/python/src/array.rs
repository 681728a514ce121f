//! An array of any library, and its views.

use std::ops::Range;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use restride::{
    Buffer, Counter, Dtype, InOut, Layout, LayoutError, Place, Untyped, View, ViewMut, in_place,
};
use restride_foreign::tensor::{Elements, Form, RawTensor};
use smallvec::SmallVec;

use crate::element::{Element, no_conversion};
use crate::error::raise;

pub type PerAxis<T> = SmallVec<[T; 8]>;

/// The call that it was imported for keeps its memory alive.
pub struct Array<'py> {
    /// The address of index zero.
    pub origin: usize,
    pub shape: PerAxis<usize>,
    /// In bytes.
    pub strides: PerAxis<isize>,
    pub element: Element<'py>,
    pub place: Place,
}

/// What a view's elements are taken for.
#[derive(Clone)]
pub enum Taken {
    Bytes,
    Numbers(Dtype),
    /// Numbers whose bytes are in the other order.
    Swapped(Dtype),
    /// These bytes of each element, along a new last axis.
    Part(Range<usize>),
}

impl<'py> Array<'py> {
    /// Whether a layout can count its strides in elements. That of a record's field may not.
    pub fn has_whole_strides(&self) -> bool {
        let size = self.element.size() as isize;
        let is_whole = |(&extent, &stride): (&usize, &isize)| extent < 2 || stride % size == 0;
        size > 0 && self.shape.iter().zip(&self.strides).all(is_whole)
    }

    /// A negative axis counts from the last.
    pub fn axis(&self, axis: isize) -> PyResult<usize> {
        let rank = self.shape.len();
        let counted = if axis < 0 { rank.checked_add_signed(axis) } else { Some(axis as usize) };
        counted.filter(|&counted| counted < rank).ok_or_else(|| {
            PyValueError::new_err(format!(
                "there is no axis {axis} in an array of {rank} dimensions"
            ))
        })
    }

    pub fn bytes(&self) -> usize {
        self.shape.iter().fold(self.element.size(), |bytes, &extent| bytes.saturating_mul(extent))
    }

    /// The bytes that it spans, from its lowest address to its highest. Those of an empty one mean
    /// nothing.
    pub fn span(&self) -> Range<usize> {
        let ends = self.origin..self.origin.wrapping_add(self.element.size());
        self.shape.iter().zip(&self.strides).fold(
            ends,
            |Range { start, end }, (&extent, &stride)| {
                let reach = stride.wrapping_mul(extent as isize - 1);
                start.wrapping_add_signed(reach.min(0))..end.wrapping_add_signed(reach.max(0))
            },
        )
    }

    /// The call that it was imported for keeps its memory alive, and so it may outlive this.
    #[inline(always)]
    pub fn raw(&self, taken: &Taken) -> PyResult<RawTensor<'py>> {
        let size = self.element.size();
        let (layout, origin) = if let Taken::Part(part) = taken {
            (self.layout_of_part(part.len()), self.origin + part.start)
        } else if self.has_whole_strides() {
            let mut strides = PerAxis::from_slice(&self.strides);
            strides.iter_mut().for_each(|stride| *stride /= size as isize);
            (Layout::strided(&self.shape, &strides), self.origin)
        } else {
            return Err(PyValueError::new_err(format!(
                "the strides {:?} are not whole elements of {size} bytes; copy the array first",
                self.strides
            )));
        };
        let elements = match *taken {
            Taken::Bytes => Elements::Bytes(size),
            Taken::Numbers(dtype) => Elements::Numbers(dtype),
            Taken::Swapped(dtype) => Elements::Swapped(dtype),
            Taken::Part(_) => Elements::Bytes(1),
        };
        let form = Form { layout: layout.map_err(raise)?, elements, place: self.place };
        // SAFETY: its library answers for the span, and the caller for other threads that use it.
        Ok(unsafe { RawTensor::new(origin, form) })
    }

    /// In bytes, with a last axis for `bytes` of each element.
    #[cold]
    fn layout_of_part(&self, bytes: usize) -> Result<Layout, LayoutError> {
        Layout::strided([&self.shape[..], &[bytes]].concat(), [&self.strides[..], &[1]].concat())
    }

    #[inline]
    pub fn view_as(&self, taken: &Taken) -> PyResult<View<'_, Untyped>> {
        self.raw(taken)?.view().map_err(raise)
    }

    /// The array must have been imported to be written.
    #[inline]
    pub fn view_mut_as(&self, taken: &Taken) -> PyResult<ViewMut<'_, Untyped>> {
        self.raw(taken)?.view_mut().map_err(raise)
    }

    /// How a conversion takes its elements, if they are numbers.
    pub fn to_convert(&self) -> Option<Taken> {
        let (dtype, is_swapped) = self.element.format()?;
        Some(if is_swapped { Taken::Swapped(dtype) } else { Taken::Numbers(dtype) })
    }

    /// A view of its numbers.
    pub fn numbers(&self) -> PyResult<View<'_, Untyped>> {
        self.view_as(&Taken::Numbers(self.element.number()?))
    }

    pub fn numbers_mut(&self) -> PyResult<ViewMut<'_, Untyped>> {
        self.view_mut_as(&Taken::Numbers(self.element.number()?))
    }

    /// How the items of an operation that moves them whole, from this array to `dst`, are taken.
    pub fn items_to(&self, dst: &Self) -> PyResult<Taken> {
        if !self.element.is(&dst.element) {
            return Err(PyTypeError::new_err(format!(
                "an input holds {} and its destination {}, but this function converts nothing; give \
                 both one dtype",
                self.element, dst.element
            )));
        }
        dst.check_no_gaps()?;
        Ok(self.element.dtype().map_or(Taken::Bytes, Taken::Numbers))
    }

    /// How this array and `dst` are taken by an operation that converts, unless they have one dtype.
    #[inline]
    pub fn taken_to(&self, dst: &Array<'_>) -> PyResult<[Taken; 2]> {
        if self.element.is(&dst.element) {
            return dst.check_no_gaps().map(|()| [Taken::Bytes, Taken::Bytes]);
        }
        self.converted_to(dst)
    }

    /// How they are taken by one that converts in any case.
    #[inline]
    pub fn converted_to(&self, dst: &Array<'_>) -> PyResult<[Taken; 2]> {
        let numbers = self.to_convert().zip(dst.to_convert());
        numbers.map(Into::into).ok_or_else(|| no_conversion(&self.element, &dst.element))
    }

    /// Their views as [`Self::taken_to`] takes them.
    #[inline]
    pub fn views_to<'a>(
        &'a self,
        dst: &'a Array<'_>,
    ) -> PyResult<(View<'a, Untyped>, ViewMut<'a, Untyped>)> {
        let [from, to] = self.taken_to(dst)?;
        Ok((self.view_as(&from)?, dst.view_mut_as(&to)?))
    }

    fn check_no_gaps(&self) -> PyResult<()> {
        match self.element.fields_with_gaps()? {
            Some(_) => Err(PyTypeError::new_err(format!(
                "dtype {} has gaps between its fields, which only copy leaves out; pass each \
                     field by itself",
                self.element
            ))),
            None => Ok(()),
        }
    }

    /// This array as the input of `dst`, which may be the same.
    pub fn input_of<'a>(&'a self, dst: &'a Self) -> PyResult<InOut<'a, Untyped>> {
        let taken = self.items_to(dst)?;
        let is_same = (self.origin, &self.shape, self.place) == (dst.origin, &dst.shape, dst.place)
            && (self.strides == dst.strides || self.bytes() <= self.element.size());
        let output = dst.view_mut_as(&taken)?;
        Ok(if is_same { in_place(output) } else { (self.view_as(&taken)?, output).into() })
    }

    /// The place of a count.
    pub fn count(&self) -> PyResult<Counter<'_>> {
        let Some(dtype @ (Dtype::I64 | Dtype::U64)) = self.element.dtype() else {
            let problem =
                format!("a count must be an array of 64-bit integers, not {}", self.element);
            return Err(PyTypeError::new_err(problem));
        };
        self.raw(&Taken::Numbers(dtype))?.count().ok_or_else(|| {
            PyValueError::new_err(format!(
                "a count must have one element, not the shape {:?}",
                self.shape
            ))
        })
    }

    /// The bytes of a bitmask. Arrow's own buffers say that theirs are signed.
    pub fn mask(&self) -> PyResult<Buffer<'_, u8>> {
        if !matches!(self.element.dtype(), Some(Dtype::U8 | Dtype::I8)) {
            return Err(PyTypeError::new_err(format!(
                "a mask must be bytes with 8 bits in each, not {}; for a flag in each element, use \
                 select_flagged",
                self.element
            )));
        }
        let bytes = self.raw(&Taken::Bytes)?;
        if bytes.form().layout.rank() != 1 || !bytes.form().layout.is_row_major() {
            return Err(PyValueError::new_err("a mask must have one dimension, and no gaps"));
        }
        Ok(bytes.buffer())
    }
}
