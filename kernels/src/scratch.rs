//! The temporary memory of a plan, which its planners allocate from.

use crate::hardware::LINE;
use crate::operand::{Slot, WriteSlot};

/// What a plan needs of each of three kinds of memory. Every allocation starts on a line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Scratch {
    /// Bytes of words that carry an epoch, and do not start with this run's.
    pub tagged: usize,
    /// Bytes that are zeros before the plan's first step.
    pub zeroed: usize,
    /// Bytes that may hold anything.
    pub plain: usize,
    /// The plain bytes that are not free again.
    pub in_use: usize,
}

impl Scratch {
    /// Memory that may hold anything.
    pub fn alloc(&mut self, bytes: usize) -> WriteSlot {
        let slot = append(Slot::Scratch, &mut self.in_use, bytes);
        self.plain = self.plain.max(self.in_use);
        slot
    }

    /// Lets later steps reuse what [`Scratch::alloc`] gave as `slot`, and all that it gave since.
    pub fn free(&mut self, slot: WriteSlot) {
        assert_eq!(slot.0.slot, Slot::Scratch, "only plain scratch is used twice");
        self.in_use = self.in_use.min(slot.0.offset as usize);
    }

    /// Memory that starts as zeros.
    pub fn alloc_zeroed(&mut self, bytes: usize) -> WriteSlot {
        append(Slot::Zeroed, &mut self.zeroed, bytes)
    }

    /// Memory for the words of a look-back, none of which starts with the value of [`Slot::Epoch`].
    pub fn alloc_tagged(&mut self, bytes: usize) -> WriteSlot {
        append(Slot::Tagged, &mut self.tagged, bytes)
    }

    /// The size of one block that holds all three kinds.
    #[inline]
    pub fn bytes(self) -> usize {
        self.layout().1
    }

    /// Where the tagged, the zeroed and the plain memory start in such a block, and its size.
    #[inline]
    pub fn layout(self) -> ([usize; 3], usize) {
        let mut end = 0;
        ([self.tagged, self.zeroed, self.plain].map(|bytes| grow(&mut end, bytes)), end)
    }
}

fn append(slot: Slot, end: &mut usize, bytes: usize) -> WriteSlot {
    WriteSlot::from(slot) + grow(end, bytes) as isize
}

/// Gives the start of the new bytes. Sizes saturate, and then cannot be allocated.
#[inline]
fn grow(end: &mut usize, bytes: usize) -> usize {
    let start = end.checked_next_multiple_of(LINE).unwrap_or(usize::MAX);
    if bytes > 0 {
        *end = start.saturating_add(bytes);
    }
    start
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn allocations_lie_apart_until_they_are_freed() {
        let mut scratch = Scratch::default();
        let [first, second] = [200, 1000].map(|bytes| scratch.alloc(bytes));
        scratch.free(second);
        let [third, fourth] = [1, 1].map(|bytes| scratch.alloc(bytes));
        assert_eq!([first, second, third, fourth].map(|slot| slot.0.offset), [0, 256, 256, 384]);
        scratch.alloc_zeroed(8);
        assert_eq!(scratch.layout(), ([0, 0, 128], 128 + 1256));
    }
}
