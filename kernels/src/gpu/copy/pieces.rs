//! Which pieces a copy kernel moves: one pair, or that pair for each of many rows (`paged.cuh`).

use restride_layout::{Dim, Pair, PerDim};
use smallvec::SmallVec;

use super::indices::{IndexedEnds, Indices, Lookups, PairDim};
use crate::conversion::{Conversion, Factors};
use crate::gpu::core::index::{Divisor, Indexer};
use crate::hardware::WARP;
use crate::kernel::{Copier, Kernel, Word};
use crate::launch::{Launch, Params};
use crate::operand::{Operand, ReadSlot, WriteSlot};
use crate::twin::{Operands, Twin, operands, twins};

/// What every copy kernel is given.
#[derive(Clone, Copy)]
pub struct Pieces<'a> {
    /// Normalised, and not empty.
    pub pair: &'a Pair,
    /// What becomes of each number.
    pub conversion: Option<&'a Conversion>,
    /// Where its factors lie, if any is a view.
    pub factors: Option<&'a Factors>,
    /// The destination's element is so many copies of the source's. See [`Pair::splat`].
    pub copies: usize,
    /// Where else each word goes.
    pub fanout: Fanout,
    /// From where the pair's offset counts. That is the start of a sector, unless a batch moves it.
    pub src: ReadSlot,
    /// The same for the destination.
    pub dst: WriteSlot,
    /// The rows, if there are several pieces.
    pub indices: Option<&'a Indices>,
    /// The threads of a block that holds several small rows.
    pub page_threads: usize,
}

/// The threads that copy one piece. A thread group is a block, unless it shares that with other rows.
pub(crate) struct ThreadGroups {
    pub copier: Copier,
    pub count: usize,
    pub size: usize,
    pub shared_bytes: usize,
}

operands! {
    pub(crate) struct Ends {
        src: ReadSlot,
        dst: WriteSlot,
    }
}

twins! {
    /// The offsets at which each word is stored: the multiples of `step` under `last`, and `last`.
    /// The default stores it once.
    #[derive(Debug, Default, PartialEq, Eq)]
    pub struct Fanout {
        /// In bytes.
        step: u64,
        /// In bytes.
        last: u64,
    }

    pub(crate) struct PagedParams for C {
        copy: C,
        lookups: Lookups,
        entries: Indexer<{ Indices::MAX_DIMS }>,
        rows: Indexer<{ Indices::MAX_DIMS }>,
        pairs: u64,
        thread_groups_per_pair: u64,
        to_pair: Divisor,
        log_thread_group_size: u64,
    }
}

impl<'a> Pieces<'a> {
    /// One pair, whose bytes stay as they are.
    #[inline]
    pub fn plain(pair: &'a Pair, src: ReadSlot, dst: WriteSlot) -> Self {
        let (conversion, factors, indices, fanout) = Default::default();
        Self { pair, conversion, factors, copies: 1, fanout, src, dst, indices, page_threads: 0 }
    }

    pub(crate) fn word(&self) -> Word {
        let cast = self.conversion.map(|conversion| conversion.cast);
        Word { bytes: self.pair.element() as u8, copies: self.copies as u8, cast }
    }

    /// Whether all indices of dimension `k` have the same factors.
    #[inline]
    pub fn is_steady(&self, k: usize) -> bool {
        self.factors.is_none_or(|factors| factors.is_steady(k))
    }

    /// The launch in which `thread_groups` copy each piece, by these parameters of their kernel.
    #[inline]
    pub(crate) fn launch<C: Twin>(
        &self,
        thread_groups: ThreadGroups,
        copy: &C,
        params: &mut Params,
    ) -> Launch {
        match self.indices {
            Some(indices) if !thread_groups.copier.takes_indices() => {
                self.launch_on_rows(indices, thread_groups, copy, params)
            }
            _ => Launch {
                kernel: Kernel::Copy(thread_groups.copier),
                blocks: thread_groups.count,
                threads: thread_groups.size,
                shared_bytes: thread_groups.shared_bytes,
                operands: self.ends(),
                params: params.push(copy),
            },
        }
    }

    /// The operands of a copy kernel.
    #[inline]
    pub(crate) fn ends(&self) -> SmallVec<[Operand; 8]> {
        match self.indices {
            Some(indices) => IndexedEnds::new(self.src, self.dst, indices).list(),
            None => Ends { src: self.src, dst: self.dst }.list(),
        }
    }

    #[inline(never)]
    fn launch_on_rows<C: Twin>(
        &self,
        indices: &Indices,
        thread_groups: ThreadGroups,
        copy: &C,
        params: &mut Params,
    ) -> Launch {
        debug_assert!(thread_groups.size.is_power_of_two());
        // Thread groups that use shared memory cannot share a block.
        let least = if thread_groups.shared_bytes > 0 {
            thread_groups.size
        } else {
            self.page_threads.max(WARP)
        };
        let threads = thread_groups.size.max(least);
        let all_thread_groups = indices.pairs().saturating_mul(thread_groups.count);
        let indexer = |strides: fn(&PairDim) -> [isize; 2]| {
            let dims = indices.dims.iter().map(|dim| (dim.extent.max(1), strides(dim)));
            let dims: PerDim<_> =
                dims.map(|(extent, [src, dst])| Dim { extent, src, dst }).collect();
            Indexer::new(&dims, 8)
        };
        Launch {
            kernel: Kernel::Paged(thread_groups.copier, indices.duplicates),
            blocks: all_thread_groups.div_ceil(threads / thread_groups.size).max(1),
            threads,
            shared_bytes: thread_groups.shared_bytes,
            operands: self.ends(),
            params: params.push(&PagedParams {
                copy: *copy,
                lookups: Lookups::new(indices),
                entries: indexer(|dim| dim.entries),
                rows: indexer(|dim| dim.rows),
                pairs: indices.pairs() as u64,
                thread_groups_per_pair: thread_groups.count as u64,
                to_pair: Divisor::new(thread_groups.count, 8),
                log_thread_group_size: thread_groups.size.ilog2().into(),
            }),
        }
    }
}

/// Evaluates `$body` with the constant `$max`: the dimensions that a kernel for `$rank` has room
/// for. Parameters take time to send, so the usual ranks have kernels of their own.
macro_rules! with_max_rank {
    ($rank:expr, $max:ident => $body:expr) => {
        match $rank {
            ..=4 => {
                const $max: usize = 4;
                $body
            }
            5..=9 => {
                const $max: usize = 9;
                $body
            }
            _ => {
                const $max: usize = 64;
                $body
            }
        }
    };
}
pub(crate) use with_max_rank;
