//! The views of one call: each is borrowed for its stream, and checked against the others.

use std::ops::Range;

use restride_kernels::{Column, Job};
use smallvec::SmallVec;

use crate::backend::Backend;
use crate::cuda::buffer::SyncOnDrop;
use crate::view::Operand;
use crate::{Error, InOut};

/// A view's memory while a call uses it.
struct Lease<'a> {
    span: Range<u64>,
    access: Access,
    _guard: Option<SyncOnDrop<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

/// It must outlive the queueing of the call's work.
pub(crate) struct Call<'a> {
    pub backend: Backend<'a>,
    leases: SmallVec<[Lease<'a>; 6]>,
}

impl<'a> Call<'a> {
    pub fn new(backend: Backend<'a>) -> Self {
        Self { backend, leases: SmallVec::new() }
    }

    /// Orders the stream after the other uses of a view's buffer, and gives the address of index
    /// zero. Only raw buffers can fail to lie apart.
    pub fn borrow(&mut self, view: &'a mut Operand<'_>, access: Access) -> Result<u64, Error> {
        let (start, _guard) = view.memory.address_on(self.backend)?;
        let address = |index: usize| start.wrapping_add(index.wrapping_mul(view.element) as u64);
        let span = view.layout.span();
        let span = address(span.start)..address(span.end);
        for other in self.leases.iter().filter(|other| [other.access, access] != [Access::Read; 2])
        {
            if let bytes @ 1.. =
                span.end.min(other.span.end).saturating_sub(span.start.max(other.span.start))
            {
                return Err(Error::Aliased { bytes: bytes as usize });
            }
        }
        self.leases.push(Lease { span, access, _guard });
        Ok(address(view.layout.offset()))
    }

    /// Borrows a view that must have one dimension.
    pub fn column(&mut self, view: &'a mut Operand<'_>, access: Access) -> Result<Column, Error> {
        let (&[len], &[stride], item @ 1..) =
            (view.layout.shape(), view.layout.strides(), view.element)
        else {
            let layout = view.layout.to_string();
            return Err(if view.element == 0 {
                Error::EmptyElement
            } else {
                Error::NotOneDimensional { layout }
            });
        };
        let stride = if len > 1 { stride } else { 1 } * item as isize;
        Ok(Column { origin: self.borrow(view, access)?, len, stride, item })
    }

    pub fn read(&mut self, view: &'a mut Operand<'_>) -> Result<Column, Error> {
        self.column(view, Access::Read)
    }

    pub fn write(&mut self, view: &'a mut Operand<'_>) -> Result<Column, Error> {
        self.column(view, Access::Write)
    }

    /// The input and the output, which may be the same.
    pub fn in_out<T>(&mut self, items: &'a mut InOut<'_, T>) -> Result<(Column, Column), Error> {
        let output = self.write(&mut items.output.0)?;
        Ok((items.input.as_mut().map_or(Ok(output), |input| self.read(&mut input.0))?, output))
    }

    /// The place of a count: the first item of a view of `u64`.
    pub fn count(&mut self, view: &'a mut Operand<'_>) -> Result<Column, Error> {
        match self.write(view)? {
            Column { len: 0, .. } => {
                Err(Error::OutOfBounds { layout: "a count".into(), needed: 1, len: 0 })
            }
            Column { origin, .. } if origin % 8 != 0 => {
                Err(Error::MisalignedCount { address: origin })
            }
            count => Ok(count),
        }
    }

    /// Runs `on_host`, or else the job that `plan` writes.
    ///
    /// # Safety
    ///
    /// The job must touch nothing but the views of this call, as they were borrowed.
    pub unsafe fn run(
        self,
        on_host: impl FnOnce(),
        plan: impl FnOnce(&mut Job),
    ) -> Result<(), Error> {
        let mut job = Job::default();
        if self.backend.device.is_some() {
            plan(&mut job);
        }
        // SAFETY: the leases last until this returns.
        unsafe { self.backend.dispatch(&job, job.buffers, on_host) }
    }
}

/// Refuses two views that must have an item for each other.
pub(crate) fn check_lengths(
    first: (&'static str, usize),
    second: (&'static str, usize),
) -> Result<(), Error> {
    if first.1 == second.1 { Ok(()) } else { Err(Error::LengthMismatch { first, second }) }
}
