//! The views of one call: each is borrowed for its stream, and checked against the others.

use restride_kernels::{Column, Job};
use smallvec::SmallVec;

use crate::backend::Backend;
use crate::cuda::order::Guard;
use crate::side::Side;
use crate::view::Operand;
use crate::{Error, InOut, Place};

/// A view's memory while a call uses it.
struct Lease<'a> {
    side: Side<'a>,
    access: Access,
    _guard: Option<Guard<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
    /// A write that may meet what the call reads, because the call reads that first.
    WriteLast,
}

/// It must outlive the queueing of the call's work.
pub(crate) struct Call<'a> {
    pub backend: Backend<'a>,
    /// What to advise if a view that is written meets another.
    pub overlap_remedy: &'static str,
    leases: SmallVec<[Lease<'a>; 6]>,
}

impl<'a> Call<'a> {
    pub fn new(backend: Backend<'a>) -> Self {
        let overlap_remedy = "write to a separate buffer, and then copy back from that";
        Self { backend, overlap_remedy, leases: SmallVec::new() }
    }

    /// Orders the stream after the other uses of a view's buffer, wherever that lies. Only raw
    /// buffers can fail to lie apart.
    #[inline]
    pub fn side(&mut self, view: &'a mut Operand<'_>, access: Access) -> Result<Side<'a>, Error> {
        let (place, element, layout) = (view.memory.place, view.element, &view.layout);
        let owns_gaps = view.memory.owns_gaps;
        let (base, _guard) = view.memory.address_on(self.backend)?;
        let side = Side { layout, element, base, place, owns_gaps };
        let clashes = |other: &&Lease<'_>| {
            [other.access, access].contains(&Access::Write) && !side.lies_apart(other.side)
        };
        if let Some(other) = self.leases.iter().find(clashes) {
            return Err(Error::Aliased {
                first: other.side.layout.to_string(),
                second: layout.to_string(),
                remedy: self.overlap_remedy,
            });
        }
        self.leases.push(Lease { side, access, _guard });
        Ok(side)
    }

    /// The same for a view that the stream must reach. Gives the address of index zero.
    pub fn borrow(&mut self, view: &'a mut Operand<'_>, access: Access) -> Result<u64, Error> {
        match (view.memory.place, self.backend.place()) {
            (buffer, stream) if stream.reaches(buffer) => Ok(self.side(view, access)?.origin()),
            (buffer, stream) => Err(Error::out_of_reach(buffer, stream)),
        }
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
        if self.backend.place() != Place::Host {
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
