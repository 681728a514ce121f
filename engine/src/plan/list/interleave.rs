//! A chain of pieces as the interleave kernel's segments and segment copies, and the rows that a
//! block takes.

use itertools::Itertools;
use restride_kernels::gpu::{Interleave, Part, Segment, SegmentCopy, Source};
use restride_kernels::{Cast, Operand, ReadSlot, SECTOR, WARP, alignment};
use restride_layout::{Dim, even_length};

use super::chains::{RowDims, Side};
use crate::base::policy::ListPolicy;

/// An interleave, with the rows and the threads of a block.
pub struct Tiled {
    pub interleave: Interleave,
    pub rows: usize,
    pub threads: usize,
}

/// `None` if the kernel cannot take these parts, or would be slow on them.
pub fn tiled(parts: &[&Part], policy: &ListPolicy) -> Option<Tiled> {
    let interleave = interleave(parts)?;
    let rows = rows_of_a_block(&interleave, policy);
    let written = rows * interleave.destinations.iter().map(|segment| segment.bytes).sum::<usize>();
    let threads = (written / policy.interleave_thread_bytes).next_power_of_two();
    let threads = threads.clamp(WARP, Interleave::MAX_THREADS);
    (interleave.fits(rows) && written >= policy.least_interleave_tile).then_some(Tiled {
        interleave,
        rows,
        threads,
    })
}

fn interleave(parts: &[&Part]) -> Option<Interleave> {
    let copies = parts.iter().filter(|part| !part.is_fill());
    let cast = copies.map(|part| part.cast()).all_equal_value().ok()?;
    let words @ [src_word, word] = words(parts, cast)?;
    let all: Vec<_> = parts.iter().map(|part| RowDims::of(part)).collect();
    let extents = common_extents(&all)?;
    let (sources, in_sources) = segments(&all, extents, Side::Src);
    let (destinations, in_destinations) = segments(&all, extents, Side::Dst);

    let segment_copy = |(rows, from, to): (&RowDims<'_>, Place, Place)| {
        let pair = &rows.part.pair;
        // Only a row that runs forwards can be cut into smaller words.
        let src_step = match rows.src_step {
            1.. => src_word as isize,
            step => (pair.element() == word).then_some(step)?,
        };
        let width = rows.width * pair.element() / word;
        Some(SegmentCopy {
            segments: [from.segment, to.segment],
            starts: [from.start, to.start],
            src_step,
            width,
        })
    };
    let segment_copies = itertools::izip!(&all, in_sources, in_destinations).map(segment_copy);
    Some(Interleave {
        extents,
        sources,
        destinations,
        segment_copies: segment_copies.collect::<Option<_>>()?,
        words,
        cast,
    })
}

/// The size of a word on each side, if one suits all parts.
fn words(parts: &[&Part], cast: Option<Cast>) -> Option<[usize; 2]> {
    let words @ [_, word] = match cast {
        Some(Cast { from, to, .. }) if from.is_unaligned || to.is_unaligned => return None,
        Some(Cast { from, to, .. }) => [from.dtype.size(), to.dtype.size()],
        None => [parts.iter().map(|part| part.pair.element()).min()?; 2],
    };
    let suits = |part: &&Part| match part.src {
        Source::Memory(_) => true,
        Source::Pattern(bytes) => part.pair.element() >= word && bytes.chunks(word).all_equal(),
    };
    parts.iter().all(suits).then_some(words)
}

/// Three extents that count the rows of every part. One may have merged dimensions that another
/// could not, and so each is cut wherever any is.
fn common_extents(all: &[RowDims<'_>]) -> Option<[usize; 3]> {
    let cuts =
        all.iter().flat_map(|rows| inner_counts(rows.outer).map(|(count, dim)| count * dim.extent));
    let (mut extents, mut before) = ([1; 3], 1);
    for (k, cut) in cuts.sorted().dedup().enumerate() {
        *extents.get_mut(k)? = cut.is_multiple_of(before).then_some(cut / before)?;
        before = cut;
    }
    Some(extents)
}

/// Each dimension, after the number of the indices inside it.
fn inner_counts(dims: &[Dim]) -> impl Iterator<Item = (usize, &Dim)> {
    dims.iter().scan(1, |count, dim| Some((std::mem::replace(count, *count * dim.extent), dim)))
}

/// A part's strides along the common extents.
fn strides(rows: &RowDims<'_>, extents: [usize; 3], side: Side) -> [isize; 3] {
    [1, extents[0], extents[0] * extents[1]].map(|wanted| {
        let holder = inner_counts(rows.outer).find(|(count, dim)| wanted < count * dim.extent);
        holder.map_or(0, |(count, dim)| side.stride(dim) * (wanted / count) as isize)
    })
}

/// Where a part's first word is: in which segment, and how far into its row.
#[derive(Clone, Copy, Default)]
struct Place {
    segment: usize,
    start: usize,
}

/// The segments of one side, and each part's place in them. Rows that touch make one segment.
fn segments(all: &[RowDims<'_>], extents: [usize; 3], side: Side) -> (Vec<Segment>, Vec<Place>) {
    let (mut segments, mut places) = (Vec::<Segment>::new(), vec![Place::default(); all.len()]);
    let runs =
        all.iter().enumerate().map(|(k, rows)| (k, rows.run(side), strides(rows, extents, side)));
    let in_order = runs.sorted_by_key(|(_, run, strides)| {
        run.as_ref().map(|run| (run.slot, *strides, run.bytes.start))
    });
    for (k, run, strides) in in_order {
        let Some(run) = run else {
            places[k].segment = segments.len();
            segments.push(Segment { origin: all[k].part.src, bytes: 0, strides: [0; 3] });
            continue;
        };
        let start_of_last = segments.last().and_then(|last| match last.origin {
            Source::Memory(ReadSlot(Operand { slot, offset })) => {
                let touches = run.bytes.start <= offset + last.bytes as isize;
                ((slot, last.strides) == (run.slot, strides) && touches).then_some(offset)
            }
            Source::Pattern(_) => None,
        });
        let start = start_of_last.unwrap_or_else(|| {
            let origin = Source::Memory(ReadSlot::from(run.slot) + run.bytes.start);
            segments.push(Segment { origin, bytes: 0, strides });
            run.bytes.start
        });
        let segment = segments.len() - 1;
        segments[segment].bytes = segments[segment].bytes.max((run.bytes.end - start) as usize);
        places[k] = Place { segment, start: (run.first - start) as usize };
    }
    (segments, places)
}

/// As many as shared memory holds, evenly, and so that the blocks' seams fall between sectors.
fn rows_of_a_block(interleave: &Interleave, policy: &ListPolicy) -> usize {
    // Each shared tile is rounded to whole vectors, which shows less over many rows.
    const SAMPLE: usize = 256;
    let (all, first) = (interleave.extents[0], interleave.shared_bytes(1));
    let per_sample = (interleave.shared_bytes(1 + SAMPLE) - first).max(1);
    let most = 1 + policy.interleave_tile_bytes.saturating_sub(first) * SAMPLE / per_sample;
    if all <= most {
        return all;
    }
    let pitches = interleave.destinations.iter().fold(0, |bits, segment| bits | segment.strides[0]);
    let quantum = (SECTOR / alignment(pitches, SECTOR)).min(1 << most.ilog2());
    even_length(all, most - most % quantum).next_multiple_of(quantum)
}
