//! Run-length decoding. Threads share out the output, so one long run among short ones is no
//! slower.

use std::ops::Range;

use super::column::{Items, Of, Unsigned, Width, put_count, with_unsigned, with_width};
use super::threads::{Threads, part};
use crate::gpu::Decode;
use crate::operand::Addresses;

/// This many bytes are written for a short run, whatever its length, which saves a branch. The runs
/// that follow overwrite the excess.
const BURST_BYTES: usize = 64;

/// The run that has one.
#[derive(Clone, Copy, Debug)]
pub struct NegativeLength(pub usize);

/// Runs a decoding. A negative length is found before anything is written.
///
/// # Safety
///
/// Its columns must lie at these addresses of the host, and be used by nothing else.
pub unsafe fn decode(
    work: &Decode,
    at: &Addresses<'_>,
    threads: Threads,
) -> Result<(), NegativeLength> {
    let (keys, lengths, output) =
        (at.column(work.keys), at.column(work.lengths), at.column(work.output));
    // SAFETY: the caller answers for the columns, and each is taken at its own width.
    unsafe {
        let count = with_width!(keys.item, width => with_unsigned!(lengths.item, L => {
            let (keys, output) = (Items::new(keys, width), Items::new(output, width));
            repeat::<_, L>(keys, (Items::typed(lengths), work.longest), output, threads)
        }))?;
        put_count(at.of(work.count), count);
    }
    Ok(())
}

/// Repeats each key, and gives the sum of the lengths, which saturates.
#[inline(never)]
fn repeat<W: Width, L: Unsigned>(
    keys: Items<W>,
    (lengths, longest): (Items<Of<L>>, u64),
    output: Items<W>,
    threads: Threads,
) -> Result<u64, NegativeLength> {
    let runs = keys.len();
    let sum =
        |runs: Range<usize>| runs.map(|run| lengths.get(run).into()).fold(0, u64::saturating_add);
    // Only a large sum can hide a negative length.
    let check = |total: u64| {
        let mut suspects = if total > longest { 0..runs } else { 0..0 };
        suspects
            .find(|&run| lengths.get(run).into() > longest)
            .map_or(Ok(total), |run| Err(NegativeLength(run)))
    };
    let filled = |total: u64| output.len().min(total as usize);
    let write = if output.is_dense() { write::<W, L, true> } else { write::<W, L, false> };
    let fill = |run, start, window| write((keys, lengths), (run, start), output, window);
    let threads = threads.count(output.len().saturating_mul(output.item_bytes()));
    if threads == 1 {
        let total = check(sum(0..runs))?;
        fill(0, 0, 0..filled(total));
        return Ok(total);
    }
    let parts = 16 * threads;
    let mut starts = vec![0; parts];
    Threads::each(&mut starts, &|k, start| *start = sum(part(runs, k, parts)));
    let total = starts
        .iter_mut()
        .fold(0_u64, |start, sum| start.saturating_add(std::mem::replace(sum, start)));
    check(total)?;
    Threads::for_each(parts, &|k| {
        let window = part(filled(total), k, parts);
        let first = starts.partition_point(|&start| start <= window.start as u64) - 1;
        fill(part(runs, first, parts).start, starts[first], window);
    });
    Ok(total)
}

/// Writes a window of the output, in which or before which `run` starts at `start`. Inlined, its two
/// forms would be merged again, and the dense one would lose its vectors.
#[inline(never)]
fn write<W: Width, L: Unsigned, const IS_DENSE: bool>(
    (keys, lengths): (Items<W>, Items<Of<L>>),
    (mut run, start): (usize, u64),
    output: Items<W>,
    window: Range<usize>,
) {
    assert!(window.end <= output.len());
    let output = if IS_DENSE { output.as_dense() } else { output };
    let (mut end, mut at) = (start as usize, window.start);
    let burst = BURST_BYTES / output.item_bytes();
    // The runs could end early only if another thread has changed their lengths.
    while at < window.end && run < keys.len() {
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
}
