//! The views of one call: each is leased for its stream, and checked against the others.
//!
//! A lease to read gives a [`ReadSlot`], and a lease to write a [`WriteSlot`]. A plan names memory
//! by those alone, so holding the leases is what makes running it safe.

use restride_kernels::{Binding, Column, ReadSlot, SECTOR, Slot, WriteSlot};
use restride_layout::{Layout, Overlap, PerDim};
use smallvec::SmallVec;

use super::bound::{BoundView, Residence};
use super::buffer::{Handle, Memory};
use super::view::{AnyInOut, AnyView, Untyped, View, ViewMut};
use crate::base::error::Error;
use crate::base::place::Place;
use crate::device::buffer::Access;
use crate::device::interface::Device;
use crate::device::order::Guard;

/// Who will use the memory.
#[derive(Clone, Copy)]
pub enum Tenant<'a> {
    Host,
    Device(&'a dyn Device),
    /// Nobody: the call is only planned, for this place.
    Planner(Place),
}

impl<'a> Tenant<'a> {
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
    pub footprint: Footprint<'a>,
}

pub type ReadLease<'a> = Lease<'a, ReadSlot>;
pub type WriteLease<'a> = Lease<'a, WriteSlot>;

impl<'a, S> Lease<'a, S> {
    #[inline]
    pub fn bound(self, residence: Residence) -> BoundView<'a, S> {
        let Footprint { layout, element, .. } = self.footprint;
        let skew = self.footprint.origin() as usize % SECTOR;
        BoundView { layout, element, origin: self.slot, skew, residence }
    }
}

/// The bytes that a view names.
#[derive(Clone, Copy)]
pub struct Footprint<'a> {
    pub layout: &'a Layout,
    pub element: usize,
    /// The address from which the layout counts. A placeholder has none.
    pub base: Option<u64>,
    /// The size of the buffer that starts there.
    pub buffer_bytes: usize,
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

/// What a lease keeps of its memory, besides the address.
#[derive(Clone, Copy)]
struct About {
    place: Place,
    owns_gaps: bool,
    bytes: usize,
}

impl About {
    #[inline]
    fn of(&Memory { place, owns_gaps, bytes, .. }: &Memory<'_>) -> Self {
        Self { place, owns_gaps, bytes }
    }
}

struct Held<'a> {
    footprint: Footprint<'a>,
    usage: Use,
    _guard: Option<Guard<'a>>,
}

/// They must outlive the queueing of the call's work.
pub struct Leases<'a> {
    tenant: Tenant<'a>,
    /// What to advise if a view that is written meets another.
    pub overlap_remedy: &'static str,
    held: SmallVec<[Held<'a>; 6]>,
    bindings: SmallVec<[Binding; 6]>,
}

impl<'a> Leases<'a> {
    #[inline]
    pub fn new(tenant: Tenant<'a>) -> Self {
        let overlap_remedy = "write to a separate buffer, and then copy back from that";
        Self { tenant, overlap_remedy, held: SmallVec::new(), bindings: SmallVec::new() }
    }

    /// Where the call runs.
    #[inline]
    pub fn place(&self) -> Place {
        self.tenant.place()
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
        let access = self.has_address(memory).then(|| memory.access(self.tenant.device()));
        self.hold(About::of(memory), (layout, *element), access, Use::Read)
    }

    /// Orders the stream after all other uses of a view's buffer. The view must meet no other.
    #[inline(always)]
    pub fn write(&mut self, view: &'a mut ViewMut<'_, Untyped>) -> Result<WriteLease<'a>, Error> {
        self.write_as(view, Use::Write)
    }

    /// The same for a view that may meet those that are read. The caller must then plan to read
    /// those first.
    pub fn write_last(
        &mut self,
        view: &'a mut ViewMut<'_, Untyped>,
    ) -> Result<WriteLease<'a>, Error> {
        self.write_as(view, Use::WriteLast)
    }

    /// Refuses a view that the stream does not reach.
    pub fn check_reach(&self, buffer: Place) -> Result<(), Error> {
        let stream = self.place();
        if stream.reaches(buffer) { Ok(()) } else { Err(Error::out_of_reach(buffer, stream)) }
    }

    /// Leases a view that must have one dimension, and lie within the stream's reach.
    pub fn read_column(&mut self, view: &'a View<'_, Untyped>) -> Result<Column<ReadSlot>, Error> {
        let (len, stride, item) = self.check_column(&view.0)?;
        Ok(Column { origin: self.read(view)?.slot, len, stride, item })
    }

    pub fn write_column(
        &mut self,
        view: &'a mut ViewMut<'_, Untyped>,
    ) -> Result<Column<WriteSlot>, Error> {
        let (len, stride, item) = self.check_column(&view.0)?;
        Ok(Column { origin: self.write(view)?.slot, len, stride, item })
    }

    /// An input and an output of the same items, which may be one column.
    pub fn in_out(
        &mut self,
        AnyInOut { input, output }: &'a mut AnyInOut<'_>,
    ) -> Result<(Column<ReadSlot>, Column<WriteSlot>), Error> {
        let Some(input) = input else {
            return self.write_column(output).map(|output| (output.into(), output));
        };
        input.0.check_same_items(&output.0)?;
        let output = self.write_column(output)?;
        Ok((self.read_column(input)?, output))
    }

    /// The place of a count: the first item of a view.
    pub fn count(&mut self, view: &'a mut ViewMut<'_, u64>) -> Result<WriteSlot, Error> {
        let (len, ..) = self.check_column(&view.0)?;
        let Lease { slot, footprint, .. } = self.write(view.erased())?;
        match footprint.origin() {
            _ if len == 0 => Err(Error::OutOfBounds { layout: "a count".into(), needed: 1, len }),
            address if address % 8 != 0 => Err(Error::MisalignedCount { address }),
            _ => Ok(slot),
        }
    }

    /// A column's length, its stride in bytes, and the size of its items.
    fn check_column(&self, view: &AnyView<'_>) -> Result<(usize, isize, usize), Error> {
        match (view.layout.shape(), view.layout.strides(), view.element) {
            (_, _, 0) => Err(Error::EmptyElement),
            _ if view.is_swapped => Err(Error::ByteOrder),
            (&[len], &[stride], item) => {
                self.check_reach(view.memory.place)?;
                Ok((len, if len > 1 { stride } else { 1 } * item as isize, item))
            }
            _ => Err(Error::NotOneDimensional { layout: view.layout.to_string() }),
        }
    }

    /// Only a planner does without.
    #[inline]
    fn has_address(&self, memory: &Memory<'_>) -> bool {
        !matches!((self.tenant, &memory.handle), (Tenant::Planner(_), Handle::Placeholder))
    }

    #[inline(always)]
    fn write_as(
        &mut self,
        view: &'a mut ViewMut<'_, Untyped>,
        usage: Use,
    ) -> Result<WriteLease<'a>, Error> {
        let AnyView { memory, layout, element, .. } = &mut view.0;
        let (about, device) = (About::of(memory), self.tenant.device());
        let access = self.has_address(memory).then(move || memory.access_mut(device));
        self.hold(about, (layout, *element), access, usage)
    }

    #[cold]
    fn aliased(&self, first: &Layout, second: &Layout) -> Error {
        let (first, second) = (first.to_string(), second.to_string());
        Error::Aliased { first, second, remedy: self.overlap_remedy }
    }

    /// Only raw buffers and the parts of one view can fail to lie apart.
    #[inline(always)]
    fn hold<S: From<Slot>>(
        &mut self,
        About { place, owns_gaps, bytes }: About,
        (layout, element): (&'a Layout, usize),
        access: Option<Result<Access<'a>, Error>>,
        usage: Use,
    ) -> Result<Lease<'a, S>, Error> {
        let (base, guard) = access.transpose()?.unzip();
        let footprint = Footprint { layout, element, base, buffer_bytes: bytes };
        let clashes = |other: &&Held<'_>| {
            [other.usage, usage].contains(&Use::Write) && !footprint.lies_apart(&other.footprint)
        };
        if let Some(other) = self.held.iter().find(clashes) {
            return Err(self.aliased(other.footprint.layout, layout));
        }
        let slot = Slot::Lease(self.held.len() as u32).into();
        self.held.push(Held { footprint, usage, _guard: guard.flatten() });
        self.bindings.push(Binding { address: footprint.origin(), owns_gaps });
        Ok(Lease { slot, place, footprint })
    }
}

impl Footprint<'_> {
    #[inline]
    fn address(self, index: usize) -> u64 {
        self.base.unwrap_or(0).wrapping_add(index.wrapping_mul(self.element) as u64)
    }

    /// The address of index zero.
    #[inline]
    fn origin(self) -> u64 {
        self.address(self.layout.offset())
    }

    /// Whether each index has the same bytes in both.
    pub fn is(&self, other: &Self) -> bool {
        let (mine, theirs) = (self.layout, other.layout);
        let mut axes = itertools::izip!(mine.shape(), mine.strides(), theirs.strides());
        (self.origin(), self.element, mine.shape())
            == (other.origin(), other.element, theirs.shape())
            && axes.all(|(&extent, mine, theirs)| extent == 1 || mine == theirs)
    }

    /// Whether it is certain that no byte is in both.
    #[inline]
    pub fn lies_apart(&self, other: &Self) -> bool {
        let Some((mine, theirs)) = self.base.zip(other.base) else { return true };
        let ends_before =
            |start: u64, bytes: usize, next| start.saturating_add(bytes as u64) <= next;
        ends_before(mine, self.buffer_bytes, theirs)
            || ends_before(theirs, other.buffer_bytes, mine)
            || self.elements_lie_apart(*other)
    }

    #[inline(never)]
    fn elements_lie_apart(self, other: Self) -> bool {
        let [mine, theirs] = [self, other].map(|view| {
            let span = view.layout.span();
            view.address(span.start)..view.address(span.end)
        });
        let first = mine.start.min(theirs.start);
        let is_apart = |(a, b): (Layout, Layout)| a.overlap_with(&b) == Overlap::No;
        mine.end.min(theirs.end) <= mine.start.max(theirs.start)
            || self.bytes_from(first).zip(other.bytes_from(first)).is_some_and(is_apart)
    }

    /// The layout of its bytes, counted from `first`.
    fn bytes_from(self, first: u64) -> Option<Layout> {
        let axes = self
            .layout
            .shape()
            .iter()
            .zip(self.layout.strides())
            .filter(|&(&extent, &stride)| extent > 1 && stride != 0);
        let axes = axes.map(|(&extent, stride)| (extent, stride * self.element as isize));
        let (shape, strides): (PerDim<_>, PerDim<_>) = axes.chain([(self.element, 1)]).unzip();
        Layout::new(shape, strides, self.origin().wrapping_sub(first) as usize).ok()
    }
}
