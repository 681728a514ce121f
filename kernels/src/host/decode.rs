//! Run-length decoding. Threads share out the output, so one long run among short ones is no
//! slower.

use std::ops::Range;

use super::threads::part;
use super::{Items, Threads};

/// Repeats each key, and gives the sum of the lengths, which saturates.
pub fn decode<K: Copy + Sync, L: Copy + Sync + Into<u64>>(
    keys: Items<K>,
    lengths: Items<L>,
    output: Items<K>,
    threads: Threads,
) -> u64 {
    // Writes the part of `window` that `runs` cover from `start` on, and gives where it stopped.
    let fill = |runs: Range<usize>, mut start: u64, window: Range<usize>, stops: bool| {
        output.specialized(
            #[inline(always)]
            |output| {
                for run in runs.clone() {
                    let key = keys.get(run);
                    let end = start.saturating_add(lengths.get(run).into());
                    let items = (start as usize).max(window.start)..(end as usize).min(window.end);
                    // SAFETY: the window is in the output.
                    items.for_each(|k| unsafe { output.write(k, key) });
                    start = end;
                    if stops && end >= window.end as u64 {
                        break;
                    }
                }
                start
            },
        )
    };
    let runs = keys.len();
    let threads = threads.count(output.len().saturating_mul(size_of::<K>()));
    if threads == 1 {
        return fill(0..runs, 0, 0..output.len(), false);
    }
    let parts = 16 * threads;
    let mut starts = vec![0; parts];
    Threads::each(&mut starts, &|k, sum| {
        *sum = part(runs, k, parts)
            .fold(0, |sum: u64, run| sum.saturating_add(lengths.get(run).into()))
    });
    let total = starts
        .iter_mut()
        .fold(0_u64, |start, sum| start.saturating_add(std::mem::replace(sum, start)));
    Threads::for_each(parts, &|k| {
        let window = part(output.len().min(total as usize), k, parts);
        let first = starts.partition_point(|&start| start <= window.start as u64) - 1;
        fill(part(runs, first, parts).start..runs, starts[first], window, true);
    });
    total
}
