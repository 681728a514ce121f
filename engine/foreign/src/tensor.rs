//! Another library's tensors as views, one at a time or as long lists.

use std::marker::PhantomData;
use std::ptr::with_exposed_provenance_mut;

use indexmap::IndexSet;
use restride::untyped::LazyList;
use restride::{Buffer, BufferMut, Counter, Dtype, Error, Layout, Place, Untyped, View, ViewMut};
use rustc_hash::FxBuildHasher;

/// What a tensor's elements are taken for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Elements {
    /// This many bytes each.
    Bytes(usize),
    /// Numbers in this machine's byte order.
    Numbers(Dtype),
    /// Numbers whose bytes are in the other order.
    Swapped(Dtype),
}

impl Elements {
    /// The bytes of one.
    #[inline]
    pub fn size(self) -> usize {
        match self {
            Self::Bytes(size) => size,
            Self::Numbers(dtype) | Self::Swapped(dtype) => dtype.size(),
        }
    }
}

/// All of a tensor but its address.
#[derive(Clone, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the types say it")]
pub struct Form {
    pub layout: Layout,
    pub elements: Elements,
    pub place: Place,
}

impl Form {
    /// The address from which the layout counts, if index zero is at `origin`.
    #[inline(always)]
    fn start(&self, origin: usize) -> usize {
        origin.wrapping_sub(self.layout.offset().wrapping_mul(self.elements.size()))
    }
}

/// A tensor whose memory may be used for as long as `'a`.
#[derive(Clone, PartialEq)]
pub struct RawTensor<'a> {
    /// The address from which the layout counts.
    start: usize,
    form: Form,
    memory: PhantomData<&'a [u8]>,
}

impl<'a> RawTensor<'a> {
    /// The tensor whose index zero is at `origin`.
    ///
    /// # Safety
    ///
    /// Its span must be as [`Buffer::from_raw`] needs it, for `'a`. Before it is viewed to be written,
    /// the same goes for [`BufferMut::from_raw`]. The engine checks which views of a call overlap.
    #[inline(always)]
    pub unsafe fn new(origin: usize, form: Form) -> Self {
        Self { start: form.start(origin), form, memory: PhantomData }
    }

    /// Its layout, its elements and its place.
    pub fn form(&self) -> &Form {
        &self.form
    }

    #[inline(always)]
    fn span(&self) -> (Place, *mut u8, usize) {
        let Form { layout, elements, place } = &self.form;
        let bytes = layout.span().end.saturating_mul(elements.size());
        (*place, with_exposed_provenance_mut(self.start), bytes)
    }

    /// All the bytes that it spans.
    #[inline(always)]
    pub fn buffer(&self) -> Buffer<'a, u8> {
        let (place, start, bytes) = self.span();
        // SAFETY: see `new`.
        unsafe { Buffer::from_raw(place, start, bytes) }
    }

    /// To read.
    #[inline]
    pub fn view(self) -> Result<View<'a, Untyped>, Error> {
        let (buffer, Form { layout, elements, .. }) = (self.buffer(), self.form);
        match elements {
            Elements::Bytes(size) => View::untyped(buffer, size, layout),
            Elements::Numbers(dtype) => View::of_dtype(buffer, dtype, layout),
            Elements::Swapped(dtype) => View::of_dtype(buffer, dtype, layout)?.byte_swapped(),
        }
    }

    /// To write.
    #[inline]
    pub fn view_mut(self) -> Result<ViewMut<'a, Untyped>, Error> {
        let ((place, start, bytes), Form { layout, elements, .. }) = (self.span(), self.form);
        // SAFETY: see `new`.
        let buffer = unsafe { BufferMut::from_raw(place, start, bytes) };
        match elements {
            Elements::Bytes(size) => ViewMut::untyped(buffer, size, layout),
            Elements::Numbers(dtype) => ViewMut::of_dtype(buffer, dtype, layout),
            Elements::Swapped(dtype) => ViewMut::of_dtype(buffer, dtype, layout)?.byte_swapped(),
        }
    }

    /// The place of a count, if it is one integer of 64 bits.
    pub fn count(&self) -> Option<Counter<'a>> {
        let is_count = matches!(self.form.elements, Elements::Numbers(Dtype::I64 | Dtype::U64));
        let (place, start, _) = self.span();
        // SAFETY: see `new`.
        let word = || unsafe { BufferMut::<u64>::from_raw(place, start.cast(), 1) }.into();
        (is_count && self.form.layout.len() == 1).then(word)
    }
}

/// Tensors at 16 bytes each, apart from their forms, which most of a list's share.
#[derive(Default)]
pub struct TensorList<'a> {
    forms: IndexSet<Form, FxBuildHasher>,
    /// The start of each, and the place of its form.
    tensors: Vec<(usize, usize)>,
    memory: PhantomData<&'a [u8]>,
}

impl<'a> TensorList<'a> {
    /// Gives the tensor's position.
    #[inline]
    pub fn push(&mut self, tensor: RawTensor<'a>) -> Result<usize, Error> {
        self.tensors.try_reserve(1).map_err(|_| Error::OutOfMemory)?;
        let last = self.tensors.last().map(|&(_, form)| form);
        let form = match last.filter(|&form| self.forms[form] == tensor.form) {
            Some(form) => form,
            None => self.place_of(tensor.form)?,
        };
        self.tensors.push((tensor.start, form));
        Ok(self.tensors.len() - 1)
    }

    /// Adds a tensor that has the last one's form, and its index zero at `origin`.
    ///
    /// # Safety
    ///
    /// As for [`RawTensor::new`].
    #[inline]
    pub unsafe fn push_like_last(&mut self, origin: usize) -> Result<(), Error> {
        let &(_, form) = self.tensors.last().expect("there is a last one");
        self.tensors.try_reserve(1).map_err(|_| Error::OutOfMemory)?;
        self.tensors.push((self.forms[form].start(origin), form));
        Ok(())
    }

    fn place_of(&mut self, form: Form) -> Result<usize, Error> {
        self.forms.try_reserve(1).map_err(|_| Error::OutOfMemory)?;
        Ok(self.forms.insert_full(form).0)
    }

    /// The tensor at a position.
    pub fn get(&self, position: usize) -> RawTensor<'a> {
        let (start, form) = self.tensors[position];
        RawTensor { start, form: self.forms[form].clone(), memory: PhantomData }
    }

    /// Takes a tensor of the host for one that GPUs can reach.
    ///
    /// # Safety
    ///
    /// Its memory must be pinned.
    pub unsafe fn mark_pinned(&mut self, position: usize) -> Result<(), Error> {
        let form = Form { place: Place::Pinned, ..self.get(position).form };
        self.tensors[position].1 = self.place_of(form)?;
        Ok(())
    }

    /// The tensors, to read.
    pub fn views(&self) -> LazyList<'_, View<'a, Untyped>> {
        LazyList::new(self.tensors.len(), |position| self.get(position).view())
    }

    /// The same, to write.
    pub fn views_mut(&self) -> LazyList<'_, ViewMut<'a, Untyped>> {
        LazyList::new(self.tensors.len(), |position| self.get(position).view_mut())
    }
}
