//! Views: a buffer and a layout that is known to fit it.

use std::fmt;
use std::marker::PhantomData;

use restride_kernels::{Dtype, Format};
use restride_layout::{Layout, Overlap, Region, Slice};

use super::buffer::{Buffer, BufferMut, Memory};
use crate::base::error::{Error, SIDES};

/// The element type of a view whose element size is given at run time.
#[derive(Clone, Copy, Debug)]
pub enum Untyped {}

/// A view without its type.
pub(crate) struct AnyView<'a> {
    pub memory: Memory<'a>,
    pub layout: Layout,
    pub element: usize,
    /// Only an untyped view keeps its type here.
    pub dtype: Option<Dtype>,
    /// Whether its numbers have their bytes in the other order.
    pub is_swapped: bool,
}

impl<'a> AnyView<'a> {
    #[inline(always)]
    fn new(memory: Memory<'a>, element: usize, layout: Layout) -> Result<Self, Error> {
        memory.check_holds(element, &layout)?;
        Ok(Self { memory, layout, element, dtype: None, is_swapped: false })
    }

    #[inline(always)]
    fn writable(memory: Memory<'a>, element: usize, layout: Layout) -> Result<Self, Error> {
        memory.check_holds(element, &layout)?;
        check_writable(&layout)?;
        Ok(Self { memory, layout, element, dtype: None, is_swapped: false })
    }

    /// All of `memory`, in row-major order.
    fn dense(memory: Memory<'a>, element: usize, shape: &[usize]) -> Result<Self, Error> {
        let view = Self::new(memory, element, Layout::row_major(shape)?)?;
        let held = ("in the buffer", view.memory.bytes / element);
        Error::check_lengths(("elements in the shape", view.layout.len()), held).map(|()| view)
    }

    /// All of `memory`, in one dimension. A call refuses an element of no bytes.
    #[inline(always)]
    fn whole(memory: Memory<'a>, element: usize) -> Self {
        let len = memory.bytes.checked_div(element).unwrap_or(0);
        Self {
            memory,
            layout: Layout::row_major([len]).expect("a buffer has under 2^63 bytes"),
            element,
            dtype: None,
            is_swapped: false,
        }
    }

    /// That of its numbers, if it has any.
    #[inline]
    pub fn format(&self) -> Option<Format> {
        Some(Format::new(self.dtype?, self.is_swapped))
    }

    fn swap_bytes(&mut self) -> Result<(), Error> {
        self.is_swapped =
            Format::new(self.dtype.ok_or(Error::NoDtype)?, !self.is_swapped).is_swapped;
        Ok(())
    }

    /// Refuses numbers of two types or byte orders, for a copy that does not convert.
    #[inline]
    pub fn check_same_dtype(&self, dst: &AnyView<'_>) -> Result<(), Error> {
        self.check_dtypes(dst, SIDES, "to change the type, use convert")
    }

    /// Refuses items of two types, byte orders or sizes, for a call that has no converting form.
    pub fn check_same_items(
        &self,
        other: &AnyView<'_>,
        names: [&'static str; 2],
    ) -> Result<(), Error> {
        self.check_dtypes(other, names, "pass a converted copy of one of them")?;
        match (self.element, other.element) {
            (src, dst) if src != dst => Err(Error::element_mismatch(names, src, dst)),
            _ => Ok(()),
        }
    }

    #[inline]
    fn check_dtypes(
        &self,
        other: &AnyView<'_>,
        names: [&'static str; 2],
        remedy: &'static str,
    ) -> Result<(), Error> {
        match (self.dtype, other.dtype) {
            (Some(src), Some(dst)) if src != dst => Err(Error::dtype(format_args!(
                "{} holds {src} and {} {dst}, but they must have one type; {remedy}",
                names[0], names[1]
            ))),
            (Some(_), Some(_)) if self.is_swapped != other.is_swapped => Err(Error::ByteOrder),
            _ => Ok(()),
        }
    }

    fn share(&self) -> AnyView<'_> {
        AnyView { memory: self.memory.share(), layout: self.layout.clone(), ..*self }
    }
}

/// Refuses a destination unless each index has an address of its own.
pub(crate) fn check_writable(layout: &Layout) -> Result<(), Error> {
    match layout.overlap() {
        Overlap::No => Ok(()),
        Overlap::Yes => Err(Error::overlap(format_args!(
            "destination {layout} puts two elements at one address; give each its own"
        ))),
        Overlap::Unknown => Err(Error::overlap(format_args!(
            "the strides of destination {layout} interleave in too many ways to show that no two \
             elements share an address; copy it in parts"
        ))),
    }
}

/// A tensor to read.
///
/// `T` is any plain data without padding, as [`bytemuck::NoUninit`] says. A view is checked once,
/// when it is made, and then clones, slices, permutes and flips freely.
#[repr(transparent)]
pub struct View<'a, T>(pub(crate) AnyView<'a>, PhantomData<&'a [T]>);

/// A tensor to write. No two of its elements share an address.
///
/// ```
/// use restride::{Host, View, ViewMut, copy};
///
/// let (mut text, letters) = (*b"______", View::from_shape(b"abc", [3, 1])?);
/// let (left, right) = ViewMut::from_shape(&mut text, [3, 2])?.split_at(1, 1)?;
/// copy(letters.clone(), left, &Host::new())?;
/// copy(letters, right.flip(0)?, &Host::new())?;
/// assert_eq!(&text, b"acbbca");
/// # Ok::<(), restride::Error>(())
/// ```
#[repr(transparent)]
pub struct ViewMut<'a, T>(pub(crate) AnyView<'a>, PhantomData<&'a mut [T]>);

impl<'a, T> View<'a, T> {
    /// Views `buffer` through `layout`, which must stay inside it.
    #[inline(always)]
    pub fn new(buffer: impl Into<Buffer<'a, T>>, layout: Layout) -> Result<Self, Error> {
        Ok(Self(AnyView::new(buffer.into().0, size_of::<T>(), layout)?, PhantomData))
    }

    /// Views all of `buffer` as a row-major tensor. It must have just as many elements.
    pub fn from_shape(
        buffer: impl Into<Buffer<'a, T>>,
        shape: impl AsRef<[usize]>,
    ) -> Result<Self, Error> {
        Ok(Self(AnyView::dense(buffer.into().0, size_of::<T>(), shape.as_ref())?, PhantomData))
    }

    /// The same view, to give to a call while this one is kept.
    pub fn reborrow(&self) -> View<'_, T> {
        View(self.0.share(), PhantomData)
    }

    /// Repeats along new leading axes and along axes of extent 1. See [`Layout::broadcast`].
    pub fn broadcast(mut self, shape: impl AsRef<[usize]>) -> Result<Self, Error> {
        self.0.layout = self.0.layout.broadcast(shape)?;
        Ok(self)
    }

    /// The same view, which keeps its type at run time if that is a number.
    pub(crate) fn erased_as(self, dtype: Option<Dtype>) -> View<'a, Untyped> {
        View(AnyView { dtype: dtype.or(self.0.dtype), ..self.0 }, PhantomData)
    }

    #[inline]
    pub(crate) fn erased(&self) -> &View<'a, Untyped> {
        // SAFETY: both are transparent over the same type.
        unsafe { &*(&raw const *self).cast() }
    }

    pub(crate) fn all_erased(views: &[Self]) -> &[View<'a, Untyped>] {
        // SAFETY: as above.
        unsafe { std::slice::from_raw_parts(views.as_ptr().cast(), views.len()) }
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
        Ok(Self(AnyView::new(bytes.into().0, element_size, layout)?, PhantomData))
    }

    /// Views `bytes` as numbers, which [`convert`](crate::convert) can take.
    pub fn of_dtype(
        bytes: impl Into<Buffer<'a, u8>>,
        dtype: Dtype,
        layout: Layout,
    ) -> Result<Self, Error> {
        let view = Self::untyped(bytes, dtype.size(), layout)?;
        Ok(Self(AnyView { dtype: Some(dtype), ..view.0 }, PhantomData))
    }

    /// Takes the bytes of each number in the other order, such as a big-endian file's on a
    /// little-endian machine. A conversion then reorders them. The view must have a [`Dtype`].
    pub fn byte_swapped(mut self) -> Result<Self, Error> {
        self.0.swap_bytes().map(|()| self)
    }
}

impl<'a, T> ViewMut<'a, T> {
    /// Views `buffer` through `layout`, which must stay inside it and not overlap itself.
    #[inline(always)]
    pub fn new(buffer: impl Into<BufferMut<'a, T>>, layout: Layout) -> Result<Self, Error> {
        Ok(Self(AnyView::writable(buffer.into().0, size_of::<T>(), layout)?, PhantomData))
    }

    /// See [`View::from_shape`].
    pub fn from_shape(
        buffer: impl Into<BufferMut<'a, T>>,
        shape: impl AsRef<[usize]>,
    ) -> Result<Self, Error> {
        Ok(Self(AnyView::dense(buffer.into().0, size_of::<T>(), shape.as_ref())?, PhantomData))
    }

    /// The same view, to give to a call while this one is kept.
    pub fn reborrow(&mut self) -> ViewMut<'_, T> {
        let AnyView { ref mut memory, ref layout, element, dtype, is_swapped } = self.0;
        let (memory, layout) = (memory.reborrow(), layout.clone());
        let view = AnyView { memory, layout, element, dtype, is_swapped };
        ViewMut(view, PhantomData)
    }

    /// The same elements, to read.
    pub fn view(&self) -> View<'_, T> {
        View(self.0.share(), PhantomData)
    }

    /// The indices before `index` on an axis, and the others. `index` may be the extent.
    ///
    /// The parts can go to different threads and streams. Those of one cudarc buffer share its
    /// events, so their calls run one after the other.
    pub fn split_at(self, axis: usize, index: usize) -> Result<(Self, Self), Error> {
        let AnyView { memory, layout, element, dtype, is_swapped } = self.0;
        if layout.shape().get(axis) != Some(&index) {
            layout.select(axis, index)?;
        }
        let part = |memory, layout| {
            Self(AnyView { memory, layout, element, dtype, is_swapped }, PhantomData)
        };
        let [first, second] = memory.split();
        Ok((part(first, layout.slice(axis, ..index)?), part(second, layout.slice(axis, index..)?)))
    }

    /// Whoever writes through the result must write only valid `T`s.
    #[inline]
    pub(crate) fn erased(&mut self) -> &mut ViewMut<'a, Untyped> {
        // SAFETY: both are transparent over the same type.
        unsafe { &mut *(&raw mut *self).cast() }
    }

    /// The same for a list.
    pub(crate) fn all_erased(views: &mut [Self]) -> &mut [ViewMut<'a, Untyped>] {
        // SAFETY: as above.
        unsafe { std::slice::from_raw_parts_mut(views.as_mut_ptr().cast(), views.len()) }
    }

    /// The same for good, with the type of its numbers.
    pub(crate) fn erased_as(self, dtype: Option<Dtype>) -> ViewMut<'a, Untyped> {
        ViewMut(AnyView { dtype: dtype.or(self.0.dtype), ..self.0 }, PhantomData)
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
        Ok(Self(AnyView::writable(bytes.into().0, element_size, layout)?, PhantomData))
    }

    /// Views `bytes` as numbers, which [`convert`](crate::convert) can take.
    pub fn of_dtype(
        bytes: impl Into<BufferMut<'a, u8>>,
        dtype: Dtype,
        layout: Layout,
    ) -> Result<Self, Error> {
        let view = Self::untyped(bytes, dtype.size(), layout)?;
        Ok(Self(AnyView { dtype: Some(dtype), ..view.0 }, PhantomData))
    }

    /// See [`View::byte_swapped`].
    pub fn byte_swapped(mut self) -> Result<Self, Error> {
        self.0.swap_bytes().map(|()| self)
    }
}

/// Gives a view the questions that its layout answers, and the operations that keep some of its elements,
/// each once. Those need no new check.
macro_rules! layout_methods {
    ($view:ident) => {
        layout_methods! { $view
            asks: shape -> &[usize], strides -> &[isize], rank -> usize, len -> usize, is_empty -> bool,
                is_row_major -> bool, is_column_major -> bool, is_contiguous -> bool;
            keeps:
                /// Keeps some indices of an axis.
                slice(axis: usize, slice: impl Into<Slice>)
                /// Fixes an axis at an index, and removes it.
                select(axis: usize, index: usize)
                /// Keeps a box.
                crop(region: &Region)
                /// Keeps the elements whose indices on two axes are equal.
                diagonal(first: usize, second: usize)
                /// Reorders the axes.
                permute(axes: impl AsRef<[usize]>)
                /// Reverses an axis.
                flip(axis: usize)
                /// The same elements in another shape, if strides can describe that.
                reshape(shape: impl AsRef<[usize]>)
                /// Makes several axes of one.
                split(axis: usize, extents: impl AsRef<[usize]>)
                /// Removes an axis of extent 1.
                squeeze(axis: usize)
                /// Adds an axis of extent 1.
                unsqueeze(axis: usize)
        }
    };
    ($view:ident asks: $($question:ident -> $answer:ty),*;
     keeps: $($(#[$about:meta])* $operation:ident($($argument:ident: $type:ty),*))*) => {
        impl<T> $view<'_, T> {
            /// The layout.
            pub fn layout(&self) -> &Layout {
                &self.0.layout
            }

            $(
                #[doc = concat!("See [`Layout::", stringify!($question), "`].")]
                pub fn $question(&self) -> $answer {
                    self.0.layout.$question()
                }
            )*

            $(
                $(#[$about])*
                #[doc = concat!("See [`Layout::", stringify!($operation), "`].")]
                pub fn $operation(mut self, $($argument: $type),*) -> Result<Self, Error> {
                    self.0.layout = self.0.layout.$operation($($argument),*)?;
                    Ok(self)
                }
            )*
        }
    };
}

layout_methods!(View);
layout_methods!(ViewMut);

impl<T> Clone for View<'_, T> {
    fn clone(&self) -> Self {
        let (memory, layout) = (self.0.memory.duplicate(), self.0.layout.clone());
        Self(AnyView { memory, layout, ..self.0 }, PhantomData)
    }
}

/// A whole buffer, in one dimension.
impl<'a, T, B: Into<Buffer<'a, T>>> From<B> for View<'a, T> {
    fn from(buffer: B) -> Self {
        Self(AnyView::whole(buffer.into().0, size_of::<T>()), PhantomData)
    }
}

/// A whole buffer, in one dimension.
impl<'a, T, B: Into<BufferMut<'a, T>>> From<B> for ViewMut<'a, T> {
    fn from(buffer: B) -> Self {
        Self(AnyView::whole(buffer.into().0, size_of::<T>()), PhantomData)
    }
}

impl fmt::Display for AnyView<'_> {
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
