//! Views: a buffer and a layout that is known to fit it.

use std::fmt;
use std::marker::PhantomData;

use restride_layout::Overlap;

use crate::buffer::Memory;
use crate::{Buffer, BufferMut, Dtype, Error, Layout};

/// The element type of a view whose element size is given at run time.
#[derive(Clone, Copy, Debug)]
pub enum Untyped {}

/// A view without its type.
pub(crate) struct Operand<'a> {
    pub memory: Memory<'a>,
    pub layout: Layout,
    pub element: usize,
    /// Only an untyped view keeps its type here.
    pub dtype: Option<Dtype>,
}

impl<'a> Operand<'a> {
    #[inline(always)]
    fn new(memory: Memory<'a>, element: usize, layout: Layout) -> Result<Self, Error> {
        memory.check_holds(element, &layout)?;
        Ok(Self { memory, layout, element, dtype: None })
    }

    #[inline(always)]
    fn writable(memory: Memory<'a>, element: usize, layout: Layout) -> Result<Self, Error> {
        memory.check_holds(element, &layout)?;
        check_writable(&layout)?;
        Ok(Self { memory, layout, element, dtype: None })
    }

    /// All of `memory`, in one dimension. A call refuses an element of no bytes.
    fn whole(memory: Memory<'a>, element: usize) -> Self {
        let len = memory.bytes.checked_div(element).unwrap_or(0);
        Self {
            memory,
            layout: Layout::row_major([len]).expect("a buffer has under 2^63 bytes"),
            element,
            dtype: None,
        }
    }

    fn share(&self) -> Operand<'_> {
        Operand { memory: self.memory.share(), layout: self.layout.clone(), ..*self }
    }
}

/// Refuses numbers of two types, for a call that does not convert.
#[inline]
pub(crate) fn check_same_dtype(src: &Operand<'_>, dst: &Operand<'_>) -> Result<(), Error> {
    match (src.dtype, dst.dtype) {
        (Some(src), Some(dst)) if src != dst => Err(Error::DtypeMismatch { src, dst }),
        _ => Ok(()),
    }
}

/// Refuses a destination unless each index has an address of its own.
pub(crate) fn check_writable(layout: &Layout) -> Result<(), Error> {
    match layout.overlap() {
        Overlap::No => Ok(()),
        Overlap::Yes => Err(Error::SelfOverlap { layout: layout.to_string() }),
        Overlap::Unknown => Err(Error::UndecidedOverlap { layout: layout.to_string() }),
    }
}

/// A tensor to read.
///
/// `T` is any plain data without padding, as [`bytemuck::NoUninit`] says.
pub struct View<'a, T>(pub(crate) Operand<'a>, PhantomData<&'a [T]>);

/// A tensor to write. No two of its elements share an address.
pub struct ViewMut<'a, T>(pub(crate) Operand<'a>, PhantomData<&'a mut [T]>);

impl<'a, T> View<'a, T> {
    /// Views `buffer` through `layout`, which must stay inside it.
    #[inline(always)]
    pub fn new(buffer: impl Into<Buffer<'a, T>>, layout: Layout) -> Result<Self, Error> {
        Ok(Self(Operand::new(buffer.into().0, size_of::<T>(), layout)?, PhantomData))
    }

    /// The layout.
    pub fn layout(&self) -> &Layout {
        &self.0.layout
    }

    /// The same view, to give to a call while this one is kept.
    pub fn reborrow(&self) -> View<'_, T> {
        View(self.0.share(), PhantomData)
    }
}

impl<'a> View<'a, Untyped> {
    /// Views `bytes` as elements of `element_size` bytes, which `layout` counts.
    #[inline(always)]
    pub fn untyped(
        bytes: impl Into<Buffer<'a, u8>>,
        element_size: usize,
        layout: Layout,
    ) -> Result<Self, Error> {
        Ok(Self(Operand::new(bytes.into().0, element_size, layout)?, PhantomData))
    }

    /// Views `bytes` as numbers, which [`convert`](crate::convert) can take.
    pub fn of_dtype(
        bytes: impl Into<Buffer<'a, u8>>,
        dtype: Dtype,
        layout: Layout,
    ) -> Result<Self, Error> {
        let view = Self::untyped(bytes, dtype.size(), layout)?;
        Ok(Self(Operand { dtype: Some(dtype), ..view.0 }, PhantomData))
    }
}

impl<'a, T> ViewMut<'a, T> {
    /// Views `buffer` through `layout`, which must stay inside it and not overlap itself.
    #[inline(always)]
    pub fn new(buffer: impl Into<BufferMut<'a, T>>, layout: Layout) -> Result<Self, Error> {
        Ok(Self(Operand::writable(buffer.into().0, size_of::<T>(), layout)?, PhantomData))
    }

    /// The layout.
    pub fn layout(&self) -> &Layout {
        &self.0.layout
    }

    /// The same view, to give to a call while this one is kept.
    pub fn reborrow(&mut self) -> ViewMut<'_, T> {
        let Operand { memory, layout, element, dtype } = &mut self.0;
        let operand = Operand {
            memory: memory.reborrow(),
            layout: layout.clone(),
            element: *element,
            dtype: *dtype,
        };
        ViewMut(operand, PhantomData)
    }
}

impl<'a> ViewMut<'a, Untyped> {
    /// Views `bytes` as elements of `element_size` bytes, which `layout` counts.
    #[inline(always)]
    pub fn untyped(
        bytes: impl Into<BufferMut<'a, u8>>,
        element_size: usize,
        layout: Layout,
    ) -> Result<Self, Error> {
        Ok(Self(Operand::writable(bytes.into().0, element_size, layout)?, PhantomData))
    }

    /// Views `bytes` as numbers, which [`convert`](crate::convert) can take.
    pub fn of_dtype(
        bytes: impl Into<BufferMut<'a, u8>>,
        dtype: Dtype,
        layout: Layout,
    ) -> Result<Self, Error> {
        let view = Self::untyped(bytes, dtype.size(), layout)?;
        Ok(Self(Operand { dtype: Some(dtype), ..view.0 }, PhantomData))
    }
}

/// A whole buffer, in one dimension.
impl<'a, T, B: Into<Buffer<'a, T>>> From<B> for View<'a, T> {
    fn from(buffer: B) -> Self {
        Self(Operand::whole(buffer.into().0, size_of::<T>()), PhantomData)
    }
}

/// A whole buffer, in one dimension.
impl<'a, T, B: Into<BufferMut<'a, T>>> From<B> for ViewMut<'a, T> {
    fn from(buffer: B) -> Self {
        Self(Operand::whole(buffer.into().0, size_of::<T>()), PhantomData)
    }
}

impl fmt::Display for Operand<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}-byte elements on {}", self.layout, self.element, self.memory.place)
    }
}

impl<T> fmt::Debug for View<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "View({})", self.0)
    }
}

impl<T> fmt::Debug for ViewMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ViewMut({})", self.0)
    }
}
