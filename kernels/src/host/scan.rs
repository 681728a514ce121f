//! Scans, plain and by key.
//!
//! The input is cut into chunks of a fixed size. A chunk is scanned from left to right, starting
//! from the fold of the totals of those before it. One thread groups the operands in just that way
//! too, so floats round alike on any number of threads.

use std::ops::Range;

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
    /// Whether an item starts a segment. It is asked only of items after the first.
    pub is_head: H,
}

/// The fold of a chunk from its last head, and whether it has one.
type Total<T> = (T, bool);

impl<T: Copy + Send + Sync, C: Fn(T, T) -> T + Sync, H: Fn(usize) -> bool + Sync + Copy>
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
        let later_head = (chunk.start.max(1)..chunk.end).rfind(|&k| (self.is_head)(k));
        let head = later_head.or((chunk.start == 0).then_some(0));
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
        let (values, output, combine) = (self.values, self.output, &self.combine);
        let is_head = self.is_head;
        // SAFETY: the chunk is in both columns.
        let step = |running: T, k: usize, is_head: bool| unsafe {
            let item = values.read(k);
            let (before, after) =
                if is_head { start(item) } else { (running, combine(running, item)) };
            output.write(k, result(before, after));
            after
        };
        let (mut k, mut total) = (chunk.start, values.get(chunk.start));
        let mut running = carry.unwrap_or(total);
        // These items continue a segment of an earlier chunk.
        if k > 0 && !is_head(k) {
            (running, k) = (step(running, k, false), k + 1);
            while k < chunk.end && !is_head(k) {
                // SAFETY: as above.
                total = combine(total, unsafe { values.read(k) });
                (running, k) = (step(running, k, false), k + 1);
            }
            if k == chunk.end {
                return (total, false);
            }
        }
        running = step(running, k, true);
        ((k + 1..chunk.end).fold(running, |running, k| step(running, k, is_head(k))), true)
    }
}
