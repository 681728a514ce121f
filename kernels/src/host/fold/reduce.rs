//! The first key and the fold of each run of keys.
//!
//! The input is cut into chunks of a fixed size. Each writes the runs that it holds whole, and what
//! it has of the others is combined in order. So floats round alike on any number of threads.

use std::ops::Range;

use super::accumulators::Accumulator;
use super::surroundings::Surroundings;
use crate::gpu::Reduce;
use crate::host::column::{BLOCK, Bytes, Items, Of, blocks, put_count};
use crate::host::threads::Threads;

const CHUNK: usize = 256 * BLOCK;

/// # Safety
///
/// As for [`Folding`](super::Folding).
pub unsafe fn reduce<A: Accumulator>(accumulator: &A, work: &Reduce, around: Surroundings<'_>) {
    let (at, len) = (around.at, work.values.len);
    let (keys, width) = (at.column(work.keys), Bytes(work.keys.item));
    let equality = around.equality.expect("a reduction has keys");
    // SAFETY: the caller answers for the columns.
    let columns = unsafe {
        Columns {
            accumulator,
            keys: Items::new(keys, width),
            first_keys: Items::new(at.column(work.first_keys), width),
            values: Items::typed(at.column(work.values)),
            totals: Items::typed(at.column(work.totals)),
        }
    };
    // An output that replaces its input must be written in order.
    let is_in_place =
        columns.keys.starts_as(columns.first_keys) || columns.values.starts_as(columns.totals);
    let bytes = len.saturating_mul(work.keys.item + work.values.item);
    let threads = if is_in_place { 1 } else { around.threads.count(bytes) };

    let (runs, open) = Threads::relay(threads, len.div_ceil(CHUNK), (0, None), |k, baton| {
        let (chunk, mut masks) = (k * CHUNK..len.min((k + 1) * CHUNK), [0; CHUNK / BLOCK]);
        let masks = &mut masks[..chunk.len().div_ceil(BLOCK)];
        // SAFETY: as above.
        unsafe { equality.mark(&keys, chunk.clone(), around.simd, masks) };
        let (lead, trail) = columns.ends(chunk.clone(), masks);
        let heads: usize = masks.iter().map(|mask| mask.count_ones() as usize).sum();
        let closed =
            |open| [open, lead].into_iter().flatten().reduce(|a, b| accumulator.combine(a, b));
        let (runs, open) =
            baton.pass(|(runs, open)| (runs + heads, trail.or_else(|| closed(open))));
        if let Some(total) = closed(open).filter(|_| heads > 0) {
            columns.totals.put(runs - 1, A::leave(total));
        }
        columns.write(chunk, masks, runs);
    });
    columns.totals.put(runs - 1, A::leave(open.expect("the input is not empty")));
    // SAFETY: as above.
    unsafe { put_count(at.of(work.count), runs as u64) };
}

struct Columns<'a, A: Accumulator> {
    accumulator: &'a A,
    keys: Items<Bytes>,
    first_keys: Items<Bytes>,
    values: Items<Of<A::Item>>,
    totals: Items<Of<A::Item>>,
}

impl<A: Accumulator> Columns<'_, A> {
    /// The folds of a chunk's items before its first head, and from its last head on.
    fn ends(&self, chunk: Range<usize>, masks: &[u64]) -> (Option<A::Running>, Option<A::Running>) {
        let mut marked = blocks(chunk.clone()).zip(masks).filter(|&(_, &mask)| mask != 0);
        let first = marked.next().map(|(block, mask)| block.start + mask.trailing_zeros() as usize);
        let last = masks.iter().rposition(|&mask| mask != 0);
        let last = last.map(|block| chunk.start + block * BLOCK + masks[block].ilog2() as usize);
        let lead = self.fold(chunk.start..first.unwrap_or(chunk.end));
        (lead, last.and_then(|last| self.fold(last..chunk.end)))
    }

    /// Writes the key of each head of a chunk, and each run between two of them. The first head
    /// starts the run of this number.
    fn write(&self, chunk: Range<usize>, masks: &[u64], mut run: usize) {
        let mut previous = None;
        for (block, &(mut mask)) in blocks(chunk).zip(masks) {
            while mask != 0 {
                let head = block.start + mask.trailing_zeros() as usize;
                if let Some(total) = previous.and_then(|previous| self.fold(previous..head)) {
                    self.totals.put(run - 1, A::leave(total));
                }
                self.first_keys.put(run, self.keys.get(head));
                (previous, run, mask) = (Some(head), run + 1, mask & (mask - 1));
            }
        }
    }

    #[inline(always)]
    fn fold(&self, range: Range<usize>) -> Option<A::Running> {
        assert!(range.end <= self.values.len());
        self.values.specialized(|values| {
            // SAFETY: the range is in the column.
            let items = range.clone().map(|k| A::enter(unsafe { values.read(k) }));
            items.reduce(|a, b| self.accumulator.combine(a, b))
        })
    }
}
