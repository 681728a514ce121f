//! Scans one line after another.
//!
//! A line is cut into chunks of a fixed size. A result is the carry of the chunks before it, combined
//! with the chunk's own fold so far. So a carry is exactly the last result before it, which keeps a
//! sum of floats from falling. One thread groups the operands in just that way too, so floats round
//! alike on any number of threads.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::accumulators::{Accumulator, Grouping};
use super::lines::{Line, Lines, for_each_start};
use crate::host::column::{BLOCK, blocks};
use crate::host::threads::{Threads, part};

const CHUNK_BYTES: usize = 128 << 10;
/// The blocks of keys that are marked at a time.
const BATCH: usize = 16;
/// The items of a pipelined operator that are folded by themselves first.
const GROUP: usize = 4;

/// The fold of a chunk from its last head, and whether it is closed: nothing before it counts.
type Total<R> = (R, bool);

pub fn scan<A: Accumulator>(lines: &Lines<'_, A>) {
    let (work, threads) = (lines.work, lines.threads());
    let (count, size) = (work.line_count(), CHUNK_BYTES.div_ceil(size_of::<A::Item>()));
    // SAFETY: these are the starts of the lines, and each goes to one thread, or a chunk of it does.
    let scanner = |offsets| Scanner { lines, line: unsafe { lines.line(offsets) }, size };
    let alone = |numbers| for_each_start(&work.lines, numbers, |at| scanner(at).alone());
    if threads == 1 {
        alone(0..count);
    } else if count >= 4 * threads || count.is_multiple_of(threads) || work.values.len <= size {
        let parts = threads.min(count);
        Threads::for_each(parts, &|k| alone(part(count, k, parts)));
    } else {
        for_each_start(&work.lines, 0..count, |at| scanner(at).together(threads));
    }
}

struct Scanner<'a, A: Accumulator> {
    lines: &'a Lines<'a, A>,
    line: Line<A::Item>,
    /// The items of a chunk.
    size: usize,
}

impl<A: Accumulator> Scanner<'_, A> {
    #[inline(always)]
    fn chunk(&self, first: usize) -> Range<usize> {
        first..self.line.values.len().min(first + self.size)
    }

    #[inline(always)]
    fn alone(&self) {
        let (len, combine) = (self.line.values.len(), self.lines.accumulator);
        if len <= BLOCK && self.lines.around.equality.is_none() {
            let running = self.head(0, &|k, ends| self.put(k, ends));
            self.stretch(1..len, running, &|k, ends| self.put(k, ends));
            return;
        }
        let mut carry = None;
        for first in (0..len).step_by(self.size) {
            carry = Some(after(combine, carry, self.write(self.chunk(first), carry)));
        }
    }

    /// Each thread totals a chunk, waits for its carry, and writes it while it is in L2.
    fn together(&self, threads: usize) {
        let chunks = self.line.values.len().div_ceil(self.size);
        Threads::relay(threads, chunks, None, |k, baton| {
            let chunk = self.chunk(k * self.size);
            let total = self.total(chunk.clone());
            let carry = baton.pass(|carry| Some(after(self.lines.accumulator, carry, total)));
            self.write(chunk, carry);
        });
    }

    /// What [`Self::write`] would give, without a carry.
    #[inline(never)]
    fn total(&self, chunk: Range<usize>) -> Total<A::Running> {
        let last_head = self.last_head(chunk.clone());
        let first = last_head.unwrap_or(chunk.start);
        let ignore = &|_, _| {};
        let mut running = last_head.map_or_else(|| self.item(first), |k| self.head(k, ignore));
        if self.lines.around.equality.is_none() {
            running = self.stretch(first + 1..chunk.end, running, ignore);
        } else {
            // Groups start anew with each block, as they do where the heads are looked for.
            for block in blocks(chunk).filter(|block| block.end > first) {
                running = self.stretch(block.start.max(first + 1)..block.end, running, ignore);
            }
        }
        (running, last_head.is_some())
    }

    fn last_head(&self, chunk: Range<usize>) -> Option<usize> {
        if self.lines.around.equality.is_none() {
            return (chunk.start == 0).then_some(0);
        }
        let mut masks = [0; BATCH];
        chunk.clone().step_by(BATCH * BLOCK).rev().find_map(|first| {
            let batch = first..chunk.end.min(first + BATCH * BLOCK);
            let masks = &mut masks[..batch.len().div_ceil(BLOCK)];
            self.lines.mark(&self.line, batch, masks);
            let block = masks.iter().rposition(|&mask| mask != 0)?;
            Some(first + block * BLOCK + masks[block].ilog2() as usize)
        })
    }

    /// Writes a chunk's results. Only the first of a line has no carry.
    #[inline(never)]
    fn write(&self, chunk: Range<usize>, carry: Option<A::Running>) -> Total<A::Running> {
        if self.lines.around.equality.is_none() {
            let (running, carry) = self.first(chunk.start, carry);
            return (self.carried(chunk.start + 1..chunk.end, running, carry), carry.is_none());
        }
        let (mut masks, mut state) = ([0; BATCH], None);
        for first in chunk.clone().step_by(BATCH * BLOCK) {
            let batch = first..chunk.end.min(first + BATCH * BLOCK);
            let masks = &mut masks[..batch.len().div_ceil(BLOCK)];
            self.lines.mark(&self.line, batch.clone(), masks);
            for (block, &heads) in blocks(batch).zip(&*masks) {
                state = Some(match state {
                    Some(state) => self.block(block, heads, state),
                    None => {
                        let state = self.first(block.start, carry.filter(|_| heads & 1 == 0));
                        self.block(block.start + 1..block.end, heads >> 1, state)
                    }
                });
            }
        }
        let (running, carry) = state.expect("a chunk is not empty");
        (running, carry.is_none())
    }

    /// Writes the first result of a chunk, which starts a segment unless it has a carry.
    #[inline(always)]
    fn first(&self, k: usize, carry: Option<A::Running>) -> State<A> {
        let Some(carry) = carry else { return (self.head(k, &|k, ends| self.put(k, ends)), None) };
        let item = self.item(k);
        let result = self.lines.accumulator.combine(carry, item);
        self.put(k, [carry, result]);
        if A::GROUPING == Grouping::Exact { (result, None) } else { (item, Some(carry)) }
    }

    /// Writes the results of a block, of which `heads` marks those that start a segment.
    #[inline(always)]
    fn block(&self, block: Range<usize>, heads: u64, (running, carry): State<A>) -> State<A> {
        let Some(last) = heads.checked_ilog2() else {
            return (self.carried(block, running, carry), carry);
        };
        let first = if carry.is_some() { heads.trailing_zeros() } else { 0 };
        let place = |bit: u32| block.start + bit as usize;
        let mut running = self.carried(block.start..place(first), running, carry);
        for bit in first..=last {
            let item = self.item(place(bit));
            let continued = [running, self.lines.accumulator.combine(running, item)];
            let ends =
                select_unpredictable(heads >> bit & 1 == 1, self.lines.start(item), continued);
            self.put(place(bit), ends);
            running = ends[1];
        }
        (self.carried(place(last + 1)..block.end, running, None), None)
    }

    /// Writes the results of items that start no segment.
    #[inline(never)]
    fn carried(
        &self,
        range: Range<usize>,
        running: A::Running,
        carry: Option<A::Running>,
    ) -> A::Running {
        let Line { values, output, keys } = self.line;
        values.specialized_with(
            output,
            #[inline(always)]
            |(values, output)| {
                let this = Scanner { line: Line { keys, values, output }, ..*self };
                match carry.filter(|_| A::GROUPING != Grouping::Exact) {
                    None => this.stretch(range.clone(), running, &|k, ends| this.put(k, ends)),
                    Some(carry) => this.stretch(range.clone(), running, &|k, [before, after]| {
                        let combine = |own| self.lines.accumulator.combine(carry, own);
                        this.put(k, [combine(before), combine(after)]);
                    }),
                }
            },
        )
    }

    /// Folds items that start no segment. `visit` gets the running values before and after each.
    #[inline(always)]
    fn stretch(
        &self,
        mut range: Range<usize>,
        mut running: A::Running,
        visit: &impl Fn(usize, [A::Running; 2]),
    ) -> A::Running {
        let combine = |a, b| self.lines.accumulator.combine(a, b);
        while A::GROUPING == Grouping::Pipelined && range.len() >= GROUP {
            let mut own: [_; GROUP] = std::array::from_fn(|k| self.item(range.start + k));
            (1..GROUP).for_each(|k| own[k] = combine(own[k - 1], own[k]));
            let carry = running;
            for own in own {
                let before = std::mem::replace(&mut running, combine(carry, own));
                visit(range.start, [before, running]);
                range.start += 1;
            }
        }
        range.fold(running, |before, k| {
            let after = combine(before, self.item(k));
            visit(k, [before, after]);
            after
        })
    }

    /// The same for one that does.
    #[inline(always)]
    fn head(&self, k: usize, visit: &impl Fn(usize, [A::Running; 2])) -> A::Running {
        let ends = self.lines.start(self.item(k));
        visit(k, ends);
        ends[1]
    }

    #[inline(always)]
    fn item(&self, k: usize) -> A::Running {
        debug_assert!(k < self.line.values.len());
        // SAFETY: every range here is a part of a chunk.
        A::enter(unsafe { self.line.values.read(k) })
    }

    #[inline(always)]
    fn put(&self, k: usize, [before, after]: [A::Running; 2]) {
        let result = A::leave(if self.lines.is_exclusive { before } else { after });
        // SAFETY: as above.
        unsafe { self.line.output.write(k, result) }
    }
}

/// Within a chunk: its own fold so far, and the carry for as long as that counts.
type State<A> = (<A as Accumulator>::Running, Option<<A as Accumulator>::Running>);

/// The carry after a chunk.
fn after<A: Accumulator>(
    accumulator: &A,
    carry: Option<A::Running>,
    (total, is_closed): Total<A::Running>,
) -> A::Running {
    carry.filter(|_| !is_closed).map_or(total, |carry| accumulator.combine(carry, total))
}
