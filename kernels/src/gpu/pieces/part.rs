//! One piece of a list, as the kernels of the host and of a GPU take it.

use restride_layout::Pair;

use crate::conversion::{Cast, Conversion};
use crate::operand::{Operand, ReadSlot, Slot, WriteSlot};

/// A copy or a fill that is not empty.
#[derive(Clone, Debug)]
pub struct Part {
    /// Normalised. Both sides of a fill's are its destination.
    pub pair: Pair,
    /// What becomes of each number. It has no factors.
    pub conversion: Option<Conversion>,
    /// From where the pair's offset counts, which is the start of a sector.
    pub src: Source,
    /// The same for the destination.
    pub dst: WriteSlot,
}

/// Where bytes come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// A copy's.
    Memory(ReadSlot),
    /// A fill's. The byte at address `a` is that at place `a % 8` here.
    Pattern([u8; 8]),
}

impl Source {
    /// What a kernel is given for the source that starts `offset` bytes on.
    pub(crate) fn operand(self, offset: isize) -> Operand {
        match self {
            Self::Memory(slot) => (slot + offset).into(),
            Self::Pattern(bytes) => {
                Operand { slot: Slot::Null, offset: i64::from_le_bytes(bytes) as isize }
            }
        }
    }
}

impl Part {
    /// Its two types, if it converts.
    pub fn cast(&self) -> Option<Cast> {
        self.conversion.map(|conversion| conversion.cast)
    }

    /// Whether it has no source in memory.
    pub fn is_fill(&self) -> bool {
        matches!(self.src, Source::Pattern(_))
    }
}
