//! The views of one call: each is leased for its stream, and checked against the others.
//!
//! A lease to read gives a [`ReadSlot`], and a lease to write a [`WriteSlot`]. A plan names memory
//! by those alone, so holding the leases is what makes running it safe.

use std::ops::Add;

use itertools::Itertools;
use restride_kernels::{Binding, Column, Format, Operand, ReadSlot, SECTOR, Slot, WriteSlot};
use restride_layout::Layout;
use smallvec::SmallVec;

use super::bound::{BoundView, Residence};
use super::buffer::{Handle, Memory};
use super::footprint::Footprint;
use super::in_out::AnyInOut;
use super::view::{AnyView, Untyped, View, ViewMut};
use crate::base::error::Error;
use crate::base::place::Place;
use crate::device::buffer::Access;
use crate::device::interface::Device;
use crate::device::order::Guard;

/// Who will use the memory.
#[derive(Clone, Copy)]
pub enum Executor<'a> {
    Host,
    Device(&'a dyn Device),
    /// Nobody: the call is only planned, for this place.
    Planner(Place),
}

impl<'a> Executor<'a> {
    #[inline]
    pub fn place(self) -> Place {
        match self {
            Self::Host => Place::Host,
            Self::Device(device) => device.place(),
            Self::Planner(place) => place,
        }
    }

    #[inline]
    pub fn device(self) -> Option<&'a dyn Device> {
        if let Self::Device(device) = self { Some(device) } else { None }
    }
}

/// A view while a call uses it.
#[derive(Clone, Copy)]
pub struct Lease<'a, S> {
    slot: S,
    pub place: Place,
    /// That of its numbers, if it has any.
    pub format: Option<Format>,
    pub footprint: Footprint<'a>,
}

pub type ReadLease<'a> = Lease<'a, ReadSlot>;
pub type WriteLease<'a> = Lease<'a, WriteSlot>;

impl<'a, S: Add<isize, Output = S>> Lease<'a, S> {
    /// Some of its elements, through a layout of the same buffer.
    #[inline]
    pub fn through(self, layout: &'a Layout) -> Self {
        let footprint = Footprint { layout, ..self.footprint };
        let moved = footprint.origin().wrapping_sub(self.footprint.origin());
        Self { slot: self.slot + moved as isize, footprint, ..self }
    }

    #[inline]
    pub fn bound(self, residence: Residence) -> BoundView<'a, S> {
        let Footprint { layout, element, .. } = self.footprint;
        let misalignment = self.footprint.origin() as usize % SECTOR;
        BoundView { layout, element, origin: self.slot, misalignment, residence }
    }
}

impl<'a> WriteLease<'a> {
    /// The same elements, to read.
    pub fn to_read(self) -> ReadLease<'a> {
        let Self { slot, place, format, footprint } = self;
        Lease { slot: slot.into(), place, format, footprint }
    }
}

/// The proof that the addresses in a call's lists are valid, which no lease can give.
pub struct Vouched(());

impl Vouched {
    /// # Safety
    ///
    /// The call that is given this must touch only memory that it may.
    pub unsafe fn new() -> Self {
        Self(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Read,
    Write,
    /// A write that may meet what the call reads.
    WriteLast,
}

/// What a lease keeps of its view, besides the address.
#[derive(Clone, Copy)]
struct About {
    place: Place,
    owns_gaps: bool,
    bytes: usize,
    format: Option<Format>,
}

impl About {
    #[inline]
    fn of(view: &AnyView<'_>) -> Self {
        let Memory { place, owns_gaps, bytes, .. } = view.memory;
        Self { place, owns_gaps, bytes, format: view.format() }
    }
}

struct Held<'a> {
    footprint: Footprint<'a>,
    usage: Use,
}

/// They must outlive the queueing of the call's work.
pub struct Leases<'a> {
    executor: Executor<'a>,
    /// What to advise if a view that is written meets another.
    pub overlap_remedy: &'static str,
    held: SmallVec<[Held<'a>; 6]>,
    /// Whether any of those must meet no other.
    has_exclusive: bool,
    bindings: SmallVec<[Binding; 6]>,
    guards: SmallVec<[Guard<'a>; 6]>,
}

impl<'a> Leases<'a> {
    #[inline]
    pub fn new(executor: Executor<'a>) -> Self {
        let overlap_remedy = "write to a separate buffer, and then copy back from that";
        let (held, bindings, guards) = (SmallVec::new(), SmallVec::new(), SmallVec::new());
        Self { executor, overlap_remedy, held, has_exclusive: false, bindings, guards }
    }

    /// Where the call runs.
    #[inline]
    pub fn place(&self) -> Place {
        self.executor.place()
    }

    /// What each slot stands for.
    #[inline]
    pub fn bindings(&self) -> &[Binding] {
        &self.bindings
    }

    /// Orders the stream after the writes to a view's buffer, wherever that lies.
    #[inline(always)]
    pub fn read(&mut self, view: &'a View<'_, Untyped>) -> Result<ReadLease<'a>, Error> {
        let AnyView { memory, layout, element, .. } = &view.0;
        let mut base = None;
        if self.has_address(memory) {
            base = Some(self.guarded(memory.access(self.executor.device())?));
        }
        self.hold(About::of(&view.0), (layout, *element), base, Use::Read)
    }

    /// Orders the stream after all other uses of a view's buffer. The view must meet no other.
    #[inline(always)]
    pub fn write(&mut self, view: &'a mut ViewMut<'_, Untyped>) -> Result<WriteLease<'a>, Error> {
        self.write_as(view, Use::Write)
    }

    /// The same for a view that may meet others. The caller must then refuse that, or plan to read
    /// those first.
    pub fn write_last(
        &mut self,
        view: &'a mut ViewMut<'_, Untyped>,
    ) -> Result<WriteLease<'a>, Error> {
        self.write_as(view, Use::WriteLast)
    }

    /// Lets the leases whose spans meet count from one slot, so that a plan knows how they lie to one
    /// another. Each comes as its operand and its footprint. Gives whether any do meet.
    pub fn share_slots(&mut self, leases: &mut [(&mut Operand, Footprint<'_>)]) -> bool {
        let spans = leases.iter().enumerate().filter_map(|(k, (_, footprint))| {
            Some((footprint.claim()?.span(), k)).filter(|(span, _)| !span.is_empty())
        });
        let mut spans: Vec<_> = spans.collect();
        spans.sort_unstable_by_key(|(span, _)| span.start);
        let (mut reach, mut any_meet) = (0, false);
        let clusters = spans.chunk_by(|(before, _), (next, _)| {
            reach = before.end.max(reach);
            next.start < reach
        });
        for cluster in clusters.filter(|cluster| cluster.len() > 1) {
            any_meet = true;
            // The parts of one lease keep its slot, as they do in a plan made for a placeholder.
            if cluster.iter().map(|&(_, k)| leases[k].0.slot).all_equal() {
                continue;
            }
            let (slot, address) = (Slot::Lease(self.bindings.len() as u32), cluster[0].0.start);
            self.bindings.push(Binding { address, owns_gaps: false });
            for &(_, k) in cluster {
                let (operand, footprint) = &mut leases[k];
                **operand = Operand { slot, offset: (footprint.origin() - address) as isize };
            }
        }
        any_meet
    }

    /// Refuses a view that the stream does not reach.
    pub fn check_reach(&self, buffer: Place) -> Result<(), Error> {
        let stream = self.place();
        if stream.reaches(buffer) { Ok(()) } else { Err(Error::out_of_reach(buffer, stream)) }
    }

    /// Leases a view that must have one dimension, and lie within the stream's reach.
    pub fn read_column(
        &mut self,
        name: &'static str,
        view: &'a View<'_, Untyped>,
    ) -> Result<Column<ReadSlot>, Error> {
        let (len, stride, item) = self.check_column(name, &view.0)?;
        Ok(Column { origin: self.read(view)?.slot, len, stride, item })
    }

    pub fn write_column(
        &mut self,
        name: &'static str,
        view: &'a mut ViewMut<'_, Untyped>,
    ) -> Result<Column<WriteSlot>, Error> {
        let (len, stride, item) = self.check_column(name, &view.0)?;
        Ok(Column { origin: self.write(view)?.slot, len, stride, item })
    }

    /// An input and an output of the same items, which may be one column.
    pub fn in_out(
        &mut self,
        names @ [of_input, of_output]: [&'static str; 2],
        AnyInOut { input, output }: &'a mut AnyInOut<'_>,
    ) -> Result<(Column<ReadSlot>, Column<WriteSlot>), Error> {
        let Some(input) = input else {
            return self.write_column(of_input, output).map(|output| (output.into(), output));
        };
        input.0.check_same_items(&output.0, names)?;
        let input = self.read_column(of_input, input)?;
        Ok((input, self.write_column(of_output, output)?))
    }

    /// The place of a count: the first item of a view.
    pub fn count(&mut self, view: &'a mut ViewMut<'_, u64>) -> Result<WriteSlot, Error> {
        let (len, ..) = self.check_column("the count", &view.0)?;
        let Lease { slot, footprint, .. } = self.write(view.erased())?;
        match footprint.origin() {
            _ if len == 0 => Err(Error::OutOfBounds { layout: "a count".into(), needed: 1, len }),
            address if address % 8 != 0 => Err(Error::invalid(format_args!(
                "a count must lie at a multiple of 8 bytes, not at {address:#x}"
            ))),
            _ => Ok(slot),
        }
    }

    /// Refuses a view whose items a kernel cannot take as they lie.
    pub fn check_items(&self, view: &AnyView<'_>) -> Result<(), Error> {
        match view.element {
            0 => Err(Error::EmptyElement),
            _ if view.is_swapped => Err(Error::ByteOrder),
            _ => self.check_reach(view.memory.place),
        }
    }

    /// A column's length, its stride in bytes, and the size of its items.
    fn check_column(
        &self,
        name: &'static str,
        view: &AnyView<'_>,
    ) -> Result<(usize, isize, usize), Error> {
        self.check_items(view)?;
        let ((len, stride), item) = (Error::only_axis(name, &view.layout)?, view.element);
        Ok((len, if len > 1 { stride } else { 1 } * item as isize, item))
    }

    /// Only a planner does without.
    #[inline]
    fn has_address(&self, memory: &Memory<'_>) -> bool {
        !matches!((self.executor, &memory.handle), (Executor::Planner(_), Handle::Placeholder))
    }

    #[inline(always)]
    fn write_as(
        &mut self,
        view: &'a mut ViewMut<'_, Untyped>,
        usage: Use,
    ) -> Result<WriteLease<'a>, Error> {
        let (about, device) = (About::of(&view.0), self.executor.device());
        let AnyView { memory, layout, element, .. } = &mut view.0;
        let mut base = None;
        if self.has_address(memory) {
            base = Some(self.guarded(memory.access_mut(device)?));
        }
        self.hold(about, (layout, *element), base, usage)
    }

    /// Keeps the guard, and gives the address.
    #[inline(always)]
    fn guarded(&mut self, (address, guard): Access<'a>) -> u64 {
        if let Some(guard) = guard {
            self.guards.push(guard);
        }
        address
    }

    #[cold]
    fn aliased(&self, first: &Layout, second: &Layout) -> Error {
        Error::aliased(first, second, self.overlap_remedy)
    }

    /// Only raw buffers and the parts of one view can fail to lie apart.
    #[inline(always)]
    fn hold<S: From<Slot>>(
        &mut self,
        About { place, owns_gaps, bytes, format }: About,
        (layout, element): (&'a Layout, usize),
        base: Option<u64>,
        usage: Use,
    ) -> Result<Lease<'a, S>, Error> {
        let footprint = Footprint { layout, element, base, buffer_bytes: bytes };
        let clashes = |other: &&Held<'_>| {
            [other.usage, usage].contains(&Use::Write) && !footprint.lies_apart(&other.footprint)
        };
        self.has_exclusive |= usage == Use::Write;
        if self.has_exclusive
            && let Some(other) = self.held.iter().find(clashes)
        {
            return Err(self.aliased(other.footprint.layout, layout));
        }
        let slot = Slot::Lease(self.bindings.len() as u32).into();
        self.held.push(Held { footprint, usage });
        self.bindings.push(Binding { address: footprint.origin(), owns_gaps });
        Ok(Lease { slot, place, format, footprint })
    }
}
