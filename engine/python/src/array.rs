//! An array of any library, and its views.

use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use restride::{
    Buffer, BufferMut, Dtype, InOut, Layout, LayoutError, Place, Untyped, View, ViewMut, in_place,
};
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

impl Array<'_> {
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

    /// The layout, the size of its elements, and the start and the bytes of its buffer.
    #[inline(always)]
    fn memory(&self, taken: &Taken) -> PyResult<(Layout, usize, *mut u8, usize)> {
        let (layout, size, origin) = if let Taken::Part(part) = taken {
            (self.layout_of_part(part.len()), 1, self.origin + part.start)
        } else if self.has_whole_strides() {
            let (size, mut strides) = (self.element.size(), PerAxis::from_slice(&self.strides));
            strides.iter_mut().for_each(|stride| *stride /= size as isize);
            (Layout::strided(&self.shape, &strides), size, self.origin)
        } else {
            let problem = "the strides of an array are not whole elements; copy it first";
            return Err(PyValueError::new_err(problem));
        };
        let layout = layout.map_err(raise)?;
        let start = origin.wrapping_sub(layout.offset().wrapping_mul(size));
        let bytes = layout.span().end.saturating_mul(size);
        Ok((layout, size, with_exposed_provenance_mut(start), bytes))
    }

    /// In bytes, with a last axis for so many of each element.
    #[cold]
    fn layout_of_part(&self, bytes: usize) -> Result<Layout, LayoutError> {
        Layout::strided([&self.shape[..], &[bytes]].concat(), [&self.strides[..], &[1]].concat())
    }

    #[inline]
    pub fn view_as(&self, taken: &Taken) -> PyResult<View<'_, Untyped>> {
        let (layout, size, start, bytes) = self.memory(taken)?;
        // SAFETY: its library answers for the span, and the caller for other threads that use it.
        let buffer = unsafe { Buffer::from_raw(self.place, start, bytes) };
        match *taken {
            Taken::Numbers(dtype) => View::of_dtype(buffer, dtype, layout).map_err(raise),
            Taken::Swapped(dtype) => {
                View::of_dtype(buffer, dtype, layout).and_then(View::byte_swapped).map_err(raise)
            }
            _ => View::untyped(buffer, size, layout).map_err(raise),
        }
    }

    /// The array must have been imported to be written.
    #[inline]
    pub fn view_mut_as(&self, taken: &Taken) -> PyResult<ViewMut<'_, Untyped>> {
        let (layout, size, start, bytes) = self.memory(taken)?;
        // SAFETY: as above.
        let buffer = unsafe { BufferMut::from_raw(self.place, start, bytes) };
        match *taken {
            Taken::Numbers(dtype) => ViewMut::of_dtype(buffer, dtype, layout).map_err(raise),
            Taken::Swapped(dtype) => ViewMut::of_dtype(buffer, dtype, layout)
                .and_then(ViewMut::byte_swapped)
                .map_err(raise),
            _ => ViewMut::untyped(buffer, size, layout).map_err(raise),
        }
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
            return Err(PyTypeError::new_err("the dtypes differ, and only a copy converts"));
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
            Some(_) => {
                Err(PyTypeError::new_err("only a copy takes records with gaps between fields"))
            }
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
    pub fn count(&self) -> PyResult<ViewMut<'_, u64>> {
        if !matches!(self.element.dtype(), Some(Dtype::I64 | Dtype::U64)) {
            return Err(PyTypeError::new_err("a count must be an array of 64-bit integers"));
        }
        if self.bytes() != size_of::<u64>() {
            return Err(PyValueError::new_err("a count must be an array of one element"));
        }
        // SAFETY: as for any view.
        Ok(unsafe { BufferMut::from_raw(self.place, with_exposed_provenance_mut(self.origin), 1) }
            .into())
    }

    /// The bytes of a bitmask.
    pub fn mask(&self) -> PyResult<Buffer<'_, u8>> {
        if self.element.dtype() != Some(Dtype::U8) {
            return Err(PyTypeError::new_err(
                "a mask must be an array of uint8, with 8 bits in each",
            ));
        }
        let (layout, _, start, bytes) = self.memory(&Taken::Bytes)?;
        if layout.rank() != 1 || !layout.is_row_major() {
            return Err(PyValueError::new_err("a mask must have one dimension, and no gaps"));
        }
        // SAFETY: as for any view.
        Ok(unsafe { Buffer::from_raw(self.place, start, bytes) })
    }
}
