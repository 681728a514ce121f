//! A batch of buffers on the host.
//!
//! Each thread owns a range of the destination's addresses, and copies what falls in it. So a huge
//! buffer is shared, and destinations that overlap are no race.

use std::ops::Range;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use super::threads::part;
use super::{CACHE_LINE, Items, Threads};
use crate::Column;
use crate::batch::Batch;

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
    offsets: [Items<O>; 2],
    lengths: Items<L>,
    bounds: [Column; 2],
}

impl<O: Copy + Into<u64>, L: Copy + Into<u64>> Descriptors<O, L> {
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
            let fits = |offset: usize, column: Column| {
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

/// A few bytes take less time than a call of the C library does.
#[inline(always)]
unsafe fn copy_bytes(from: usize, to: Range<usize>) {
    let from = with_exposed_provenance::<u8>(from);
    let bytes = to.len();
    let to = with_exposed_provenance_mut::<u8>(to.start);
    // SAFETY: the caller answers for the bytes, and each piece is among them.
    unsafe {
        let ends = |piece: usize| {
            to.copy_from_nonoverlapping(from, piece);
            to.add(bytes - piece).copy_from_nonoverlapping(from.add(bytes - piece), piece);
        };
        match bytes {
            17.. => to.copy_from_nonoverlapping(from, bytes),
            8.. => ends(8),
            4.. => ends(4),
            1.. => [0, bytes / 2, bytes - 1]
                .into_iter()
                .for_each(|k| to.add(k).copy_from_nonoverlapping(from.add(k), 1)),
            0 => {}
        }
    }
}

/// Copies a batch whose offsets are `O` and whose lengths are `L`.
///
/// # Safety
///
/// The columns, or without bounds the addresses, must be valid on the host, and no destination may
/// meet a source.
pub unsafe fn copy_buffers<O, L>(batch: Batch, threads: Threads)
where
    O: Copy + Sync + Into<u64>,
    L: Copy + Sync + Into<u64>,
{
    let anywhere = Column { origin: 0, len: usize::MAX, stride: 1, item: 1 };
    let (src, dst, skipped) = batch.bounds.unwrap_or((anywhere, anywhere, Column::default()));
    let [from, to, lengths] = batch.descriptors;
    // SAFETY: the caller answers for the columns. Each buffer lies inside its own, and the threads
    // write different bytes.
    unsafe {
        let offsets = [Items::<O>::new(from), Items::new(to)];
        let skipped = Items::new(skipped);
        let all = Descriptors { offsets, lengths: Items::<L>::new(lengths), bounds: [src, dst] };
        let count = lengths.len;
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
            return skipped.put(0, all.for_each(0..count, |from, to| copy_bytes(from, to)));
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
        skipped.put(0, whole.skipped);
    }
}
