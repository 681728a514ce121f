//! Scans lines that interleave, a strip of them at a time. Each is folded from left to right.

use std::ops::Range;

use restride_layout::{Dimension, ZipDim};

use super::accumulators::Accumulator;
use super::lines::{Line, Lines, Offsets, for_each_start};
use super::steps::Rule;
use crate::host::column::{BLOCK, blocks};
use crate::host::threads::{Threads, part};

/// The running values of a strip stay in L1.
const STRIP_BYTES: usize = 16 << 10;
/// The least of a row that is cut off for the sake of another thread.
const SHARED_BYTES: usize = 1 << 10;

pub fn scan<A: Accumulator>(lines: &Lines<'_, A>) {
    let (&ZipDim { extent, .. }, outer) =
        lines.work.lines.split_first().expect("the lines interleave");
    let (planes, threads) = (lines.work.line_count() / extent, lines.threads());
    let for_threads = threads.div_ceil(planes).min(extent * size_of::<A::Item>() / SHARED_BYTES);
    let strips = (extent * size_of::<A::Running>()).div_ceil(STRIP_BYTES).max(for_threads);
    let tasks = planes * strips;
    let run = |tasks: Range<usize>| {
        let mut strip = Strip { lines, running: Vec::new(), heads: Vec::new() };
        let mut next = tasks.start / strips * strips;
        for_each_start(outer, tasks.start / strips..tasks.end.div_ceil(strips), |plane| {
            for k in (0..strips).filter(|k| tasks.contains(&(next + k))) {
                strip.scan(plane, part(extent, k, strips));
            }
            next += strips;
        });
    };
    match threads.min(tasks) {
        1 => run(0..tasks),
        parts => Threads::for_each(parts, &|k| run(part(tasks, k, parts))),
    }
}

struct Strip<'a, A: Accumulator> {
    lines: &'a Lines<'a, A>,
    /// That of each line.
    running: Vec<A::Running>,
    /// For each line that has keys of its own, the heads among a block of rows.
    heads: Vec<u64>,
}

impl<A: Accumulator> Strip<'_, A> {
    /// Scans these lines of the innermost dimension.
    fn scan(&mut self, plane: Offsets, range: Range<usize>) {
        let (lines, work, rule) = (self.lines, self.lines.work, self.lines.rule);
        let (across, along) = (ZipDim { extent: range.len(), ..work.lines[0] }, work.along());
        let corner = across.advance(plane, range.start as isize);
        // SAFETY: the strip is a part of the scan, and no other thread's.
        let row = |k: usize| unsafe { lines.through(along.advance(corner, k as isize), across) };
        self.running.clear();
        self.running.resize(range.len(), A::enter(row(0).values.get(0)));
        let with_own_keys = match lines.around.equality {
            None => 0,
            Some(_) if across.strides[0] == 0 => 1,
            Some(_) => range.len(),
        };
        self.heads.resize(with_own_keys, 0);

        for rows in blocks(0..work.values.len) {
            for (k, heads) in self.heads.iter_mut().enumerate() {
                // SAFETY: as above.
                let line = unsafe { lines.line(across.advance(corner, k as isize)) };
                lines.mark(&line, rows.clone(), std::slice::from_mut(heads));
            }
            let any = self.heads.iter().fold(u64::from(rows.start == 0), |any, heads| any | heads);
            let (running, heads) = (&mut self.running[..], &self.heads[..]);
            lines.around.simd.vectorise(
                #[inline(always)]
                || {
                    for k in rows {
                        let (row, bit) = (row(k), 1 << (k % BLOCK));
                        if any & bit != 0 {
                            step(rule, row, running, |line| {
                                heads.len() < 2 || heads[line] & bit != 0
                            });
                        } else {
                            row.values.specialized_with(
                                row.output,
                                #[inline(always)]
                                |(values, output)| {
                                    step(rule, Line { values, output, ..row }, running, |_| false);
                                },
                            );
                        }
                    }
                },
            );
        }
    }
}

/// Takes each line of a strip one item on.
#[inline(always)]
fn step<A: Accumulator>(
    rule: Rule<'_, A>,
    row: Line<A::Item>,
    running: &mut [A::Running],
    is_head: impl Fn(usize) -> bool,
) {
    assert_eq!(running.len(), row.values.len());
    for (k, running) in running.iter_mut().enumerate() {
        // SAFETY: the row has an item for each running value.
        let item = A::enter(unsafe { row.values.read(k) });
        let [before, after] = match is_head(k) {
            true => rule.start(item),
            false => [*running, rule.combine(*running, item)],
        };
        *running = after;
        // SAFETY: as above.
        unsafe { row.output.write(k, rule.result([before, after])) };
    }
}
