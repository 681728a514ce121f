//! Scans, plain and by key.
//!
//! The input is cut into chunks of a fixed size. A chunk is scanned from left to right, starting
//! from the fold of the totals of those before it. One thread groups the operands in just that way
//! too, so floats round alike on any number of threads.

use std::marker::PhantomData;
use std::ops::Range;

use super::column::{Items, Of, blocks};
use super::marks::Marking;
use super::simd::Simd;
use super::threads::Threads;
use crate::instance::Start;
use crate::operand::Addresses;
use crate::sequence::Scan;

const CHUNK_BYTES: usize = 128 << 10;

/// Runs a scan, by the twins of its operator and of its equality.
///
/// # Safety
///
/// Its columns must lie at these addresses of the host, and be used by nothing else. Its values and
/// its initial value must suit `operator`, and its keys `equality`. The output may be the values.
pub unsafe fn scan(
    work: &Scan,
    (operator, equality): (&dyn Scanning, Option<&dyn Marking>),
    at: &Addresses<'_>,
    threads: Threads,
    simd: Simd,
) {
    let keys = at.column(work.keys);
    // SAFETY: the caller's promise carries over.
    unsafe {
        let heads = equality.map(|equality| {
            move |block| {
                let mut mask = [0];
                equality.mark(&keys, block, simd, &mut mask);
                mask[0]
            }
        });
        operator.scan(work, heads.as_ref().map(|heads| heads as _), at, threads);
    }
}

/// Marks the items of a block of up to 64 that start a segment.
type Heads<'a> = &'a (dyn Fn(Range<usize>) -> u64 + Sync);

/// The host's twin of an operator.
pub trait Scanning: Sync {
    /// # Safety
    ///
    /// As for [`scan`].
    unsafe fn scan(
        &self,
        work: &Scan,
        heads: Option<Heads<'_>>,
        at: &Addresses<'_>,
        threads: Threads,
    );
}

/// Scans by an operator on `T`.
pub struct Folding<T, F>(F, PhantomData<fn(T)>);

impl<T, F: Fn(T, T) -> T> Folding<T, F> {
    /// By this operator.
    pub fn new(combine: F) -> Self {
        Self(combine, PhantomData)
    }
}

impl<T: Copy + Send + Sync, F: Fn(T, T) -> T + Sync> Scanning for Folding<T, F> {
    unsafe fn scan(
        &self,
        work: &Scan,
        heads: Option<Heads<'_>>,
        at: &Addresses<'_>,
        threads: Threads,
    ) {
        // SAFETY: the caller answers for the columns and the initial value.
        let (values, output, initial) = unsafe {
            let initial = || work.initial[..size_of::<T>()].as_ptr().cast::<T>().read_unaligned();
            let initial = (work.start != Start::Inclusive).then(initial);
            (Items::typed(at.column(work.values)), Items::typed(at.column(work.output)), initial)
        };
        let (is_exclusive, combine) = (work.start == Start::Exclusive, &self.0);
        match heads {
            Some(heads) => {
                Typed { values, output, initial, is_exclusive, combine, heads }.run(threads)
            }
            None => {
                let heads = |block: Range<usize>| u64::from(block.start == 0);
                Typed { values, output, initial, is_exclusive, combine, heads }.run(threads);
            }
        }
    }
}

struct Typed<T, C, H> {
    values: Items<Of<T>>,
    output: Items<Of<T>>,
    /// What each segment starts from.
    initial: Option<T>,
    /// Whether an item's result leaves out the item. It needs an initial value.
    is_exclusive: bool,
    combine: C,
    /// The first item must be marked.
    heads: H,
}

/// The input and the output.
type Columns<T> = (Items<Of<T>>, Items<Of<T>>);

/// The fold of a chunk from its last head, and whether it has one.
type Total<T> = (T, bool);

impl<T: Copy + Send + Sync, C: Fn(T, T) -> T + Sync, H: Fn(Range<usize>) -> u64 + Sync>
    Typed<T, C, H>
{
    /// Writes the output.
    fn run(&self, threads: Threads) {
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
        let fold = |values: Items<Of<T>>| {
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
