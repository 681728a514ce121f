//! How a plan names memory without knowing where it is, and how a run finds it.

/// Something that has a value only when a plan runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Slot {
    /// Zero: an operand that is not used, or one to which whole addresses are added.
    #[default]
    Null,
    /// The address of index zero of one of the call's views, in the order of their leases.
    Lease(u32),
    /// The address of the plan's plain [scratch](crate::Scratch).
    Scratch,
    /// That of its zeroed scratch.
    Zeroed,
    /// That of its tagged scratch.
    Tagged,
    /// A number that the tagged scratch has never held.
    Epoch,
}

/// An address, as this many bytes from a slot's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Operand {
    /// What the offset counts from.
    pub slot: Slot,
    /// In bytes.
    pub offset: isize,
}

macro_rules! slots {
    ($($(#[$about:meta])* $name:ident),*) => {$(
        $(#[$about])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub Operand);

        impl From<Slot> for $name {
            fn from(slot: Slot) -> Self {
                Self(Operand { slot, offset: 0 })
            }
        }

        impl From<$name> for Operand {
            fn from(typed: $name) -> Self {
                typed.0
            }
        }

        impl std::ops::Add<isize> for $name {
            type Output = Self;

            fn add(self, bytes: isize) -> Self {
                Self(Operand { offset: self.0.offset.wrapping_add(bytes), ..self.0 })
            }
        }
    )*};
}

slots! {
    /// Memory that a kernel may read.
    ReadSlot,
    /// Memory that a kernel may write. Only a write lease and scratch give one.
    WriteSlot
}

impl From<WriteSlot> for ReadSlot {
    fn from(slot: WriteSlot) -> Self {
        Self(slot.0)
    }
}

/// A one-dimensional view, whose origin is a slot in a plan and an address in a run. The default
/// is a column that a kernel does not use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Column<Origin> {
    /// Where the first item is.
    pub origin: Origin,
    /// The number of items.
    pub len: usize,
    /// From one item to the next, in bytes.
    pub stride: isize,
    /// The size of an item, in bytes.
    pub item: usize,
}

impl<Origin> Column<Origin> {
    fn at<Other>(self, origin: Other) -> Column<Other> {
        Column { origin, len: self.len, stride: self.stride, item: self.item }
    }
}

impl From<Column<WriteSlot>> for Column<ReadSlot> {
    fn from(column: Column<WriteSlot>) -> Self {
        column.at(column.origin.into())
    }
}

/// What a lease's slot stands for in one run.
#[derive(Clone, Copy, Debug)]
pub struct Binding {
    /// The address of index zero.
    pub address: u64,
    /// Whether the bytes between the view's elements may be read.
    pub owns_gaps: bool,
}

/// The values of all slots in one run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Addresses<'a> {
    /// See [`Slot::Lease`].
    pub leases: &'a [Binding],
    /// See [`Slot::Scratch`].
    pub scratch: u64,
    /// See [`Slot::Zeroed`].
    pub zeroed: u64,
    /// See [`Slot::Tagged`].
    pub tagged: u64,
    /// See [`Slot::Epoch`].
    pub epoch: u32,
}

impl Addresses<'_> {
    /// An operand's address, and what is known of its memory.
    #[inline]
    pub fn binding(&self, operand: impl Into<Operand>) -> Binding {
        let Operand { slot, offset } = operand.into();
        let Binding { address, owns_gaps } = match slot {
            Slot::Null => Binding { address: 0, owns_gaps: false },
            Slot::Lease(k) => self.leases[k as usize],
            Slot::Scratch => Binding { address: self.scratch, owns_gaps: true },
            Slot::Zeroed => Binding { address: self.zeroed, owns_gaps: true },
            Slot::Tagged => Binding { address: self.tagged, owns_gaps: true },
            Slot::Epoch => Binding { address: self.epoch.into(), owns_gaps: false },
        };
        Binding { address: address.wrapping_add(offset as u64), owns_gaps }
    }

    /// An operand's address.
    #[inline]
    pub fn of(&self, operand: impl Into<Operand>) -> u64 {
        self.binding(operand).address
    }

    /// Whether a copy may load the bytes between its source's elements. Within one buffer, another
    /// thread may be writing them.
    #[inline]
    pub fn may_read_gaps(&self, src: ReadSlot, dst: WriteSlot) -> bool {
        self.binding(src).owns_gaps && src.0.slot != dst.0.slot
    }

    /// The same column, at its address.
    #[inline]
    pub fn column(&self, column: Column<impl Into<Operand> + Copy>) -> Column<u64> {
        column.at(self.of(column.origin))
    }
}
