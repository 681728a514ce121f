//! Run-length decoding. Threads share out the output, so one long run among short ones is no
//! slower.

use std::ops::Range;

use super::threads::part;
use super::{Items, Threads};

/// So many bytes are written for a short run, whatever its length, which saves a branch. The runs
/// that follow overwrite the excess.
const BURST_BYTES: usize = 64;

/// Repeats each key, and gives the sum of the lengths, which saturates.
pub fn decode<K: Copy + Sync, L: Copy + Sync + Into<u64>>(
    keys: Items<K>,
    lengths: Items<L>,
    output: Items<K>,
    threads: Threads,
) -> u64 {
    let runs = keys.len();
    let sum =
        |runs: Range<usize>| runs.map(|run| lengths.get(run).into()).fold(0, u64::saturating_add);
    let filled = |total: u64| output.len().min(total as usize);
    // Writes `window`, in which or before which `run` starts at `start`.
    let fill = |run: usize, start: u64, window: Range<usize>| {
        output.specialized(
            #[inline(always)]
            |output| {
                let (mut run, mut end, mut at) = (run, start as usize, window.start);
                let burst = BURST_BYTES / size_of::<K>();
                while at < window.end {
                    let key = keys.get(run);
                    end = end.saturating_add(lengths.get(run).into() as usize);
                    let stop = end.clamp(at, window.end);
                    // SAFETY: the window is in the output.
                    let write = |k| unsafe { output.write(k, key) };
                    if stop - at <= burst && at + burst <= window.end {
                        (0..burst).for_each(|k| write(at + k));
                    } else {
                        (at..stop).for_each(write);
                    }
                    (run, at) = (run + 1, stop);
                }
            },
        );
    };
    let threads = threads.count(output.len().saturating_mul(size_of::<K>()));
    if threads == 1 {
        let total = sum(0..runs);
        fill(0, 0, 0..filled(total));
        return total;
    }
    let parts = 16 * threads;
    let mut starts = vec![0; parts];
    Threads::each(&mut starts, &|k, start| *start = sum(part(runs, k, parts)));
    let total = starts
        .iter_mut()
        .fold(0_u64, |start, sum| start.saturating_add(std::mem::replace(sum, start)));
    Threads::for_each(parts, &|k| {
        let window = part(filled(total), k, parts);
        let first = starts.partition_point(|&start| start <= window.start as u64) - 1;
        fill(part(runs, first, parts).start, starts[first], window);
    });
    total
}
