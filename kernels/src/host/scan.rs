//! Scans, plain and by key.
//!
//! The input is cut into chunks of a fixed size. A chunk is scanned from left to right, starting
//! from the fold of the totals of those before it. One thread groups the operands in just that way
//! too, so floats round alike on any number of threads.

use std::ops::Range;

use super::column::blocks;
use super::{Items, Threads};

const CHUNK_BYTES: usize = 128 << 10;

/// A scan, plain or by key.
pub struct Scan<T, C, H> {
    /// The input.
    pub values: Items<T>,
    /// As many items, which may be the input.
    pub output: Items<T>,
    /// What each segment starts from.
    pub initial: Option<T>,
    /// Whether an item's result leaves out the item. It needs an initial value.
    pub is_exclusive: bool,
    /// The operator.
    pub combine: C,
    /// Marks the items of a block of up to 64 that start a segment. The first item must be marked.
    pub heads: H,
}

/// The input and the output.
type Columns<T> = (Items<T>, Items<T>);

/// The fold of a chunk from its last head, and whether it has one.
type Total<T> = (T, bool);

impl<T: Copy + Send + Sync, C: Fn(T, T) -> T + Sync, H: Fn(Range<usize>) -> u64 + Sync>
    Scan<T, C, H>
{
    /// Writes the output.
    pub fn run(&self, threads: Threads) {
        let len = self.values.len();
        let size = CHUNK_BYTES.div_ceil(size_of::<T>());
        assert_eq!(len, self.output.len());
        let (chunk, mut carry) = (|first: usize| first..len.min(first + size), None);
        let threads = threads.count(len.saturating_mul(size_of::<T>()));
        if threads == 1 {
            return (0..len)
                .step_by(size)
                .for_each(|first| carry = self.after(carry, self.scan(chunk(first), carry)));
        }
        let mut slots = vec![(None, None); 4 * threads];
        Threads::inside(|| {
            for wave in (0..len).step_by(size * slots.len()) {
                slots.truncate((len - wave).div_ceil(size));
                Threads::each(&mut slots, &|k, (total, _)| {
                    *total = Some(self.total(chunk(wave + k * size)))
                });
                for (total, before) in &mut slots {
                    (*before, carry) = (carry, total.and_then(|total| self.after(carry, total)));
                }
                Threads::each(&mut slots, &|k, (_, before)| {
                    _ = self.scan(chunk(wave + k * size), *before)
                });
            }
        });
    }

    fn after(&self, carry: Option<T>, (total, is_closed): Total<T>) -> Option<T> {
        Some(carry.filter(|_| !is_closed).map_or(total, |carry| (self.combine)(carry, total)))
    }

    fn total(&self, chunk: Range<usize>) -> Total<T> {
        let head = blocks(chunk.clone())
            .rev()
            .find_map(|block| Some(block.start + (self.heads)(block).checked_ilog2()? as usize));
        let first = head.unwrap_or(chunk.start);
        let item = self.values.get(first);
        let start = self
            .initial
            .filter(|_| head.is_some())
            .map_or(item, |initial| (self.combine)(initial, item));
        let fold = |values: Items<T>| {
            // SAFETY: the chunk is in the column.
            let rest = (first + 1..chunk.end).map(|k| unsafe { values.read(k) });
            rest.fold(start, &self.combine)
        };
        (self.values.specialized(fold), head.is_some())
    }

    /// Writes a chunk's results, and gives what [`Self::total`] would.
    fn scan(&self, chunk: Range<usize>, carry: Option<T>) -> Total<T> {
        match (self.initial, self.is_exclusive) {
            (None, _) => self.scan_as(chunk, carry, |item| (item, item), |_, after| after),
            (Some(initial), exclusive) => {
                let start = |item| (initial, (self.combine)(initial, item));
                match exclusive {
                    true => self.scan_as(chunk, carry, start, |before, _| before),
                    false => self.scan_as(chunk, carry, start, |_, after| after),
                }
            }
        }
    }

    /// `start` gives the running value before and after a head, and `result` picks one of those.
    #[inline(always)]
    fn scan_as(
        &self,
        chunk: Range<usize>,
        carry: Option<T>,
        start: impl Fn(T) -> (T, T),
        result: impl Fn(T, T) -> T,
    ) -> Total<T> {
        let (columns, combine) = ((self.values, self.output), &self.combine);
        let step = |(values, output): Columns<T>, running: T, k: usize, is_head: bool| {
            // SAFETY: the chunk is in both columns.
            let item = unsafe { values.read(k) };
            let (before, after) =
                if is_head { start(item) } else { (running, combine(running, item)) };
            // SAFETY: as above.
            unsafe { output.write(k, result(before, after)) };
            (item, after)
        };
        let head = blocks(chunk.clone()).find_map(|block| {
            let mask = (self.heads)(block.clone());
            (mask != 0).then(|| block.start + mask.trailing_zeros() as usize)
        });
        let mut total = self.values.get(chunk.start);
        let mut running = carry.unwrap_or(total);
        // These items continue a segment of an earlier chunk.
        let open = chunk.start..head.unwrap_or(chunk.end);
        if !open.is_empty() {
            (total, running) = self.values.specialized_with(self.output, |columns| {
                let first = step(columns, running, open.start, false);
                (open.start + 1..open.end).fold(first, |(total, running), k| {
                    let (item, running) = step(columns, running, k, false);
                    (combine(total, item), running)
                })
            });
        }
        for block in blocks(open.end..chunk.end) {
            let mut mask = (self.heads)(block.clone());
            for k in block {
                (running, mask) = (step(columns, running, k, mask & 1 == 1).1, mask >> 1);
            }
        }
        head.map_or((total, false), |_| (running, true))
    }
}
