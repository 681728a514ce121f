//! A batch of buffers on the host.
//!
//! Each thread owns a range of the destination's addresses, and copies what falls in it. So a huge
//! buffer is shared, and destinations that overlap are no race.

use std::ops::Range;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use super::column::{Items, Of, Unsigned, move_bytes, put_count, with_unsigned};
use super::simd::CACHE_LINE;
use super::threads::{Threads, part};
use crate::gpu::{Batch, Bounds};
use crate::operand::{Addresses, Column};

/// What some consecutive descriptors add up to.
#[derive(Clone)]
struct Survey {
    /// The smallest range that holds their destinations.
    span: Range<usize>,
    bytes: usize,
    skipped: u64,
}

impl Survey {
    const NONE: Self = Self { span: Range { start: usize::MAX, end: 0 }, bytes: 0, skipped: 0 };

    fn and(self, other: &Self) -> Self {
        let span = self.span.start.min(other.span.start)..self.span.end.max(other.span.end);
        Self {
            span,
            bytes: self.bytes.saturating_add(other.bytes),
            skipped: self.skipped + other.skipped,
        }
    }
}

#[derive(Clone, Copy)]
struct Descriptors<O, L> {
    offsets: [Items<Of<O>>; 2],
    lengths: Items<Of<L>>,
    bounds: [Column<u64>; 2],
}

impl<O: Unsigned, L: Unsigned> Descriptors<O, L> {
    /// Gives `visit` the source and the destination of each buffer that is to be copied, and counts
    /// those that are out of bounds.
    #[inline(always)]
    fn for_each(self, range: Range<usize>, mut visit: impl FnMut(usize, Range<usize>)) -> u64 {
        assert!(
            range.end <= self.lengths.len().min(self.offsets[0].len()).min(self.offsets[1].len())
        );
        let mut skipped = 0;
        for k in range {
            // SAFETY: each list has this entry.
            let [length, from, to] = unsafe {
                [
                    self.lengths.read(k).into(),
                    self.offsets[0].read(k).into(),
                    self.offsets[1].read(k).into(),
                ]
            }
            .map(|n| n as usize);
            let [src, dst] = self.bounds;
            let fits = |offset: usize, column: Column<u64>| {
                offset.checked_add(length).is_some_and(|end| end <= column.len)
            };
            if fits(from, src) && fits(to, dst) {
                let to = dst.origin as usize + to * dst.item;
                visit(src.origin as usize + from * dst.item, to..to + length * dst.item);
            } else {
                skipped += u64::from(length > 0);
            }
        }
        skipped
    }
}

/// Evaluates `$body` with a batch's [`Descriptors`], at their types. Its lists must be valid to read.
macro_rules! with_descriptors {
    ($batch:ident, $at:ident, $all:ident => $body:expr) => {
        with_unsigned!($batch.src_offsets.item, O => with_unsigned!($batch.lengths.item, L => {
            let Bounds { src, dst, .. } = $batch.bounds.unwrap_or_else(Bounds::anywhere);
            let $all = Descriptors::<O, L> {
                offsets: [$batch.src_offsets, $batch.dst_offsets].map(|c| Items::typed($at.column(c))),
                lengths: Items::typed($at.column($batch.lengths)),
                bounds: [$at.column(src), $at.column(dst)],
            };
            $body
        }))
    };
}

#[inline(always)]
unsafe fn copy_bytes(from: usize, to: Range<usize>) {
    // SAFETY: the caller answers for the bytes.
    unsafe {
        move_bytes(with_exposed_provenance(from), with_exposed_provenance_mut(to.start), to.len())
    }
}

/// Copies a batch.
///
/// # Safety
///
/// Its columns must lie at these addresses of the host, or without bounds its buffers at theirs. No
/// destination may meet a source.
pub unsafe fn copy_buffers(batch: &Batch, at: &Addresses<'_>, threads: Threads) {
    // SAFETY: the caller's promise carries over.
    unsafe {
        let skipped = with_descriptors!(batch, at, all => copy_all(all, threads));
        batch.bounds.and_then(|it| it.skipped).inspect(|&count| put_count(at.of(count), skipped));
    }
}

/// The number of buffers that leave their bounds.
///
/// # Safety
///
/// The batch's lists must lie at these addresses of the host.
pub unsafe fn count_bad_buffers(batch: &Batch, at: &Addresses<'_>) -> u64 {
    // SAFETY: the caller's promise carries over.
    unsafe { with_descriptors!(batch, at, all => all.for_each(0..all.lengths.len(), |_, _| {})) }
}

/// Gives the number of buffers that it skipped.
///
/// # Safety
///
/// As for [`copy_buffers`].
#[inline(never)]
unsafe fn copy_all<O: Unsigned, L: Unsigned>(all: Descriptors<O, L>, threads: Threads) -> u64 {
    let count = all.lengths.len();
    // SAFETY: each buffer lies inside its bounds, and the threads write different bytes.
    unsafe {
        let survey = |range: Range<usize>| {
            let mut sum = Survey::NONE;
            let skipped = all.for_each(range, |_, span| {
                if !span.is_empty() {
                    sum = sum.clone().and(&Survey { bytes: span.len(), span, skipped: 0 });
                }
            });
            Survey { skipped, ..sum }
        };
        // A descriptor costs about as much as a line. If that does not decide, there are few to add
        // up.
        let is_open = threads.grain < usize::MAX && count * CACHE_LINE / 2 < threads.grain;
        let bytes = if is_open { survey(0..count).bytes } else { 0 };
        let threads = threads.count(bytes.saturating_add(count * CACHE_LINE));
        if threads == 1 {
            return all.for_each(0..count, |from, to| copy_bytes(from, to));
        }
        let parts = 64 * threads;
        let mut surveys = vec![Survey::NONE; parts];
        Threads::each(&mut surveys, &|k, sum| *sum = survey(part(count, k, parts)));
        let whole = surveys.iter().fold(Survey::NONE, Survey::and);
        Threads::for_each(threads, &|thread| {
            let own = part(whole.span.len(), thread, threads);
            let own = whole.span.start + own.start..whole.span.start + own.end;
            let clip = |to: &Range<usize>| to.start.max(own.start)..to.end.min(own.end);
            for k in (0..parts).filter(|&k| !clip(&surveys[k].span).is_empty()) {
                all.for_each(part(count, k, parts), |from, to| {
                    copy_bytes(from + (clip(&to).start - to.start), clip(&to))
                });
            }
        });
        whole.skipped
    }
}
