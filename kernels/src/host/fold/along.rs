//! Scans one line after another.
//!
//! A line is cut into chunks of a fixed size. A result is the carry of the chunks before it, combined
//! with the chunk's own fold so far. So a carry is exactly the last result before it, which keeps a
//! sum of floats from falling. One thread groups the operands in just that way too, so floats round
//! alike on any number of threads.

use std::ops::Range;

use super::accumulators::{Accumulator, Grouping};
use super::lines::{Line, Lines, for_each_start};
use super::steps::{Ends, GROUP, Rule};
use crate::host::column::{BLOCK, blocks};
use crate::host::threads::{Threads, part};

const CHUNK_BYTES: usize = 128 << 10;
/// How far ahead a thread that works alone fetches values.
const NEAR_BYTES: usize = 4 << 10;
/// The blocks of keys that are marked at a time.
const BATCH: usize = 4;

/// The fold of a chunk from its last head, and whether it is closed: nothing before it counts.
type Total<R> = (R, bool);

pub fn scan<A: Accumulator>(lines: &Lines<'_, A>) {
    let (work, threads) = (lines.work, lines.threads());
    let (count, size) = (work.line_count(), CHUNK_BYTES.div_ceil(size_of::<A::Item>()));
    let scanner = |offsets| {
        // SAFETY: a line starts there, and it goes to one thread, or each of its chunks does.
        let line = unsafe { lines.line(offsets) };
        Scanner { lines, rule: lines.rule, line, size }
    };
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
    rule: Rule<'a, A>,
    line: Line<A::Item>,
    /// The items of a chunk.
    size: usize,
}

impl<A: Accumulator> Scanner<'_, A> {
    #[inline(always)]
    fn chunk(&self, first: usize) -> Range<usize> {
        first..self.line.values.len().min(first + self.size)
    }

    fn has_keys(&self) -> bool {
        self.lines.around.equality.is_some()
    }

    #[inline(always)]
    fn alone(&self) {
        let (len, rule) = (self.line.values.len(), self.rule);
        if len <= BLOCK && !self.has_keys() {
            let ends = rule.start(self.item(0));
            self.writer()(0, ends);
            rule.stretch((self.line.values, 1..len), ends[1], self.writer());
            return;
        }
        let mut carry = None;
        for first in (0..len).step_by(self.size) {
            carry = Some(self.after(
                carry,
                self.write(self.chunk(first), carry, NEAR_BYTES / size_of::<A::Item>()),
            ));
        }
    }

    /// Each thread totals a chunk, waits for its carry, and writes it while it is in L2.
    fn together(&self, threads: usize) {
        let chunks = self.line.values.len().div_ceil(self.size);
        Threads::relay(threads, chunks, None, |k, baton| {
            let chunk = self.chunk(k * self.size);
            let total = self.total(chunk.clone());
            self.write(
                chunk,
                baton.pass(|carry| Some(self.after(carry, total))),
                threads * self.size,
            );
        });
    }

    /// The carry after a chunk.
    fn after(
        &self,
        carry: Option<A::Running>,
        (total, is_closed): Total<A::Running>,
    ) -> A::Running {
        carry.filter(|_| !is_closed).map_or(total, |carry| self.rule.combine(carry, total))
    }

    /// What [`Self::write`] would give, without a carry. It groups the items as that does.
    #[inline(never)]
    fn total(&self, chunk: Range<usize>) -> Total<A::Running> {
        let (rule, first) = (self.rule, self.item(chunk.start));
        let fold = |running, range: Range<usize>| {
            self.line.values.specialized(|values| match A::GROUPING {
                // This loop is vectorised.
                Grouping::Exact => range.clone().fold(running, |running, k| {
                    // SAFETY: the range is a part of the chunk.
                    rule.combine(running, A::enter(unsafe { values.read(k) }))
                }),
                _ => rule.stretch((values, range.clone()), running, |_, _| {}),
            })
        };
        if !self.has_keys() {
            let running = if chunk.start == 0 { rule.start(first)[1] } else { first };
            return (fold(running, chunk.start + 1..chunk.end), chunk.start == 0);
        }
        let Some((block, heads)) = self.last_heads(chunk.clone()) else {
            let rest = blocks(chunk.clone()).map(|it| it.start.max(chunk.start + 1)..it.end);
            return (rest.fold(first, fold), false);
        };
        let running = rule.segments((self.line.values, block.clone()), heads, first, |_, _| {});
        (blocks(block.end..chunk.end).fold(running, fold), true)
    }

    /// The last block of a chunk that has any heads, and those.
    fn last_heads(&self, chunk: Range<usize>) -> Option<(Range<usize>, u64)> {
        let mut masks = [0; BATCH];
        chunk.clone().step_by(BATCH * BLOCK).rev().find_map(|first| {
            let batch = first..chunk.end.min(first + BATCH * BLOCK);
            let masks = &mut masks[..batch.len().div_ceil(BLOCK)];
            self.lines.mark(&self.line, batch.clone(), masks);
            let last = masks.iter().rposition(|&mask| mask != 0)?;
            Some((blocks(batch).nth(last)?, masks[last]))
        })
    }

    /// Writes a chunk's results. Only the first of a line has no carry. It fetches the values that
    /// lie so far `ahead`, which the thread will want next.
    #[inline(never)]
    fn write(
        &self,
        chunk: Range<usize>,
        carry: Option<A::Running>,
        ahead: usize,
    ) -> Total<A::Running> {
        if !self.has_keys() {
            let (mut running, carry) = self.first(chunk.start, carry);
            for start in (chunk.start + 1..chunk.end).step_by(BATCH * BLOCK) {
                let batch = start..chunk.end.min(start + BATCH * BLOCK);
                self.line.values.prefetch(batch.start + ahead..batch.end + ahead);
                running = self.carried(batch, running, carry);
            }
            return (running, carry.is_none());
        }
        // The running value counts only once the first item has set it.
        let (mut masks, mut running, mut carry) = ([0; BATCH], self.item(chunk.start), carry);
        for start in chunk.clone().step_by(BATCH * BLOCK) {
            let batch = start..chunk.end.min(start + BATCH * BLOCK);
            let masks = &mut masks[..batch.len().div_ceil(BLOCK)];
            self.line.values.prefetch(batch.end..batch.end + batch.len());
            self.lines.mark(&self.line, batch.clone(), masks);
            for (block, &heads) in blocks(batch).zip(&*masks) {
                let mut next = block.start;
                if next == chunk.start && heads & 1 == 0 {
                    ((running, carry), next) = (self.first(next, carry), next + 1);
                }
                if heads == 0 {
                    running = self.carried(next..block.end, running, carry);
                } else if carry.is_none() && next == block.start {
                    running = self.segments(block, heads, running);
                } else {
                    let head = block.start + heads.trailing_zeros() as usize;
                    self.carried(next..head, running, carry.take());
                    running = self.segments_from(head, block, heads);
                }
            }
        }
        (running, carry.is_none())
    }

    /// Writes the first result of a chunk, which starts a segment unless it has a carry. Gives the
    /// chunk's own fold so far, and the carry if that is still to be combined with each result.
    #[inline(always)]
    fn first(&self, k: usize, carry: Option<A::Running>) -> (A::Running, Option<A::Running>) {
        let (rule, item) = (self.rule, self.item(k));
        let ends = carry.map_or(rule.start(item), |carry| [carry, rule.combine(carry, item)]);
        self.writer()(k, ends);
        if carry.is_none() || A::GROUPING == Grouping::Exact {
            (ends[1], None)
        } else {
            (item, carry)
        }
    }

    /// Writes the results of items that start no segment.
    #[inline(never)]
    fn carried(
        &self,
        range: Range<usize>,
        running: A::Running,
        carry: Option<A::Running>,
    ) -> A::Running {
        self.specialized(
            #[inline(always)]
            |this| {
                let (rule, items, write) =
                    (this.rule, (this.line.values, range.clone()), this.writer());
                match carry.filter(|_| A::GROUPING != Grouping::Exact) {
                    None => rule.stretch(items, running, write),
                    Some(carry) => rule.stretch(items, running, |k, [before, after]| {
                        write(k, [rule.combine(carry, before), rule.combine(carry, after)]);
                    }),
                }
            },
        )
    }

    /// Writes the results of a block that no carry reaches.
    #[inline(never)]
    fn segments(&self, block: Range<usize>, heads: u64, running: A::Running) -> A::Running {
        self.specialized(
            #[inline(always)]
            |this| {
                this.rule.segments((this.line.values, block.clone()), heads, running, this.writer())
            },
        )
    }

    /// The same from its first head on, in the same groups.
    #[inline(never)]
    fn segments_from(&self, head: usize, block: Range<usize>, heads: u64) -> A::Running {
        let skipped = (head - block.start) / GROUP * GROUP;
        let (items, write) = ((self.line.values, block.start + skipped..block.end), self.writer());
        self.rule.segments(items, heads >> skipped, self.item(head), |k, ends| {
            if k >= head {
                write(k, ends);
            }
        })
    }

    /// `work` is compiled apart for dense lines, and among those for the usual rule.
    #[inline(always)]
    fn specialized<R>(&self, work: impl Fn(Self) -> R) -> R {
        let Line { keys, values, output } = self.line;
        if !(values.is_dense() && output.is_dense()) {
            return work(Self { ..*self });
        }
        let line = Line { keys, values: values.as_dense(), output: output.as_dense() };
        self.rule.specialized(
            #[inline(always)]
            |rule| work(Self { rule, line, ..*self }),
        )
    }

    #[inline(always)]
    fn item(&self, k: usize) -> A::Running {
        A::enter(self.line.values.get(k))
    }

    /// It holds copies, which stay in registers where a store might change the originals.
    #[inline(always)]
    fn writer(&self) -> impl Fn(usize, Ends<A>) {
        let (rule, output) = (self.rule, self.line.output);
        // SAFETY: it is given only the places of values, and the output has as many.
        #[inline(always)]
        move |k, ends| unsafe { output.write(k, rule.result(ends)) }
    }
}
