//! The twins of `repeated.cuh`.

use smallvec::SmallVec;

use super::table::MOST_TABLE_BYTES;
use crate::gpu::core::index::Divisor;
use crate::kernel::{Copying, Kernel, Sets};
use crate::launch::{Launch, Params};
use crate::operand::Operand;
use crate::twin::twins;

/// The sets of operands that parameters hold.
const SETS_IN_PARAMS: usize = 2;

twins! {
    /// What follows the parameters of the kernel that is repeated.
    pub(crate) struct Turns {
        turns: u64,
        turns_per_set: u64,
        to_set: Divisor,
        has_shared_memory: u64,
    }
}

impl Launch {
    /// The most sets of operands that [`Launch::repeated`] takes.
    pub fn most_sets(&self) -> usize {
        let in_a_table = MOST_TABLE_BYTES / (self.operands.len() * size_of::<u64>());
        in_a_table.min(i32::MAX as usize / self.blocks.max(1)).max(1)
    }

    /// This launch of a copy kernel, whose parameters are in `own`, on each of some sets of operands,
    /// which lie end to end. It has at most `most_blocks` blocks.
    pub fn repeated(
        &self,
        own: &Params,
        sets: &[Operand],
        most_blocks: usize,
        params: &mut Params,
    ) -> Self {
        let count = sets.len() / self.operands.len();
        debug_assert!((1..=self.most_sets()).contains(&count));
        let (turns, mut operands) = (count * self.blocks, SmallVec::from_slice(sets));
        let first = params.push_from(own, self);
        if count == 1 && turns <= most_blocks {
            return Self { operands, params: first, ..*self };
        }
        let has_table = count > SETS_IN_PARAMS;
        if !has_table {
            operands.resize(SETS_IN_PARAMS * self.operands.len(), Operand::default());
        }
        let last = params.push(&Turns {
            turns: turns as u64,
            turns_per_set: self.blocks as u64,
            to_set: Divisor::new(self.blocks, 4),
            has_shared_memory: (self.shared_bytes > 0).into(),
        });
        let Kernel::Copy(copy) = self.kernel else { unreachable!("only a copy is repeated") };
        let sets = if has_table { Sets::InMemory } else { Sets::InParams };
        let (kernel, blocks) = (Kernel::Copy(Copying { sets, ..copy }), turns.min(most_blocks));
        Self { kernel, blocks, operands, params: first.start..last.end, ..*self }
    }
}
