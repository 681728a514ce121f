//! The twins of `interleave.cuh`, which explains segments and segment copies.

use std::cmp::Reverse;
use std::ops::Range;

use super::rows::TileDivisor;
use super::thread_map::Hop;
use crate::conversion::Cast;
use crate::gpu::core::index::{DependentLaunch, Divisor, Span};
use crate::gpu::pieces::part::Source;
use crate::hardware::{MAX_SHARED, SECTOR, VECTOR, WARP};
use crate::kernel::{Kernel, Word};
use crate::launch::{Launch, Params};
use crate::operand::Operand;
use crate::twin::{Twin, padded, twins};

/// What a turn costs a thread group before it moves anything, in items of each thread.
const TURN_COST: usize = 3;

/// Pieces that have the same rows.
pub struct Interleave {
    /// The number of rows, and the extents of two dimensions outside them.
    pub extents: [usize; 3],
    /// The segments that are read, with those of fills first.
    pub sources: Vec<Segment>,
    /// The segments that are written, of which the segment copies fill every byte.
    pub destinations: Vec<Segment>,
    /// The pieces.
    pub segment_copies: Vec<SegmentCopy>,
    /// The bytes of a word, on each side.
    pub words: [usize; 2],
    /// What becomes of the number that each word then is.
    pub cast: Option<Cast>,
}

/// Memory that is contiguous within each row.
#[derive(Clone, Copy, Debug)]
pub struct Segment {
    /// Where its first row starts. A destination's is one that may be written.
    pub origin: Source,
    /// The bytes of a row.
    pub bytes: usize,
    /// Along each of the interleave's extents.
    pub strides: [isize; 3],
}

/// One piece's way through a row.
#[derive(Clone, Copy, Debug)]
pub struct SegmentCopy {
    /// Its place among the sources, and among the destinations.
    pub segments: [usize; 2],
    /// Where its first word lies in a row of each.
    pub starts: [usize; 2],
    /// From one word of the source to the next. The destination's lie side by side.
    pub src_step: isize,
    /// Its words in a row.
    pub width: usize,
}

twins! {
    pub(crate) struct InterleaveOperands {
        segments: [u64; Interleave::MAX_SEGMENTS],
    }

    pub(crate) struct InterleaveParams {
        dependent_launch: DependentLaunch,
        to_middle: Divisor,
        to_outer: Divisor,
        row_blocks: u32,
        middle_extent: u32,
        rows: u32,
        last_row: u32,
        loads: Shift,
        moves: Shift,
        stores: Shift,
        unused: u32,
        segments: [SegmentParams; Interleave::MAX_SEGMENTS],
        segment_copies: [SegmentCopyParams; Interleave::MAX_SEGMENT_COPIES],
    }

    pub(crate) struct Shift {
        begin: u32,
        end: u32,
        log_size: u32,
    }

    pub(crate) struct SegmentParams {
        pitch: i64,
        outer: [i64; 2],
        span: Span,
        vectors: u32,
        slots: u32,
        line_bytes: u32,
        to_line: TileDivisor,
        shared_tile: u32,
        shared_tile_pitch: u32,
    }

    pub(crate) struct SegmentCopyParams {
        src_segment: u32,
        dst_segment: u32,
        first: Hop,
        carry: Hop,
        src_step: u32,
        words: u32,
        to_row: TileDivisor,
        is_fill: u32,
    }
}

/// A block's rows of one segment, in shared memory.
struct SharedTile {
    lines: usize,
    line_bytes: usize,
    /// From one row to the next.
    pitch: usize,
}

impl SharedTile {
    fn new(segment: &Segment, is_read: bool, rows: usize) -> Self {
        let (bytes, pitch) = (segment.bytes, segment.strides[0]);
        // Gaps of under a sector would be loaded anyway.
        let touching = if is_read { 0..bytes + SECTOR } else { bytes..bytes + 1 };
        match usize::try_from(pitch) {
            _ if matches!(segment.origin, Source::Pattern(_)) => {
                Self { lines: 0, line_bytes: 0, pitch: 0 }
            }
            Ok(pitch) if touching.contains(&pitch) => {
                Self { lines: 1, line_bytes: (rows - 1) * pitch + bytes, pitch }
            }
            // No two lines share a vector.
            _ => {
                let least = bytes + VECTOR - 1;
                let pitch = least + (pitch as usize).wrapping_sub(least) % VECTOR;
                Self { lines: rows, line_bytes: bytes, pitch }
            }
        }
    }

    /// The most vectors that a line touches.
    fn slots(&self) -> usize {
        (self.line_bytes + VECTOR - 1).div_ceil(VECTOR)
    }

    fn bytes(&self) -> usize {
        (self.lines.saturating_sub(1) * self.pitch).next_multiple_of(VECTOR) + self.slots() * VECTOR
    }
}

impl Interleave {
    /// The most segments, of both sides.
    pub const MAX_SEGMENTS: usize = 36;
    /// The most segment copies.
    pub const MAX_SEGMENT_COPIES: usize = 32;
    /// The most threads of a block.
    pub const MAX_THREADS: usize = 256;
    /// The most words of a segment copy in a block, times those in a row, that can be divided exactly.
    const MOST_DIVIDED: usize = (1 << 31) - 1;
    /// The table of the segments' starts, with which shared memory begins.
    const TABLE_BYTES: usize = Self::MAX_SEGMENTS * VECTOR;

    fn shared_tiles(&self, rows: usize) -> impl Iterator<Item = (&Segment, SharedTile)> {
        let sources =
            self.sources.iter().map(move |segment| (segment, SharedTile::new(segment, true, rows)));
        sources.chain(
            self.destinations
                .iter()
                .map(move |segment| (segment, SharedTile::new(segment, false, rows))),
        )
    }

    /// The shared memory of a block that takes `rows` rows.
    pub fn shared_bytes(&self, rows: usize) -> usize {
        Self::TABLE_BYTES
            + self.shared_tiles(rows).map(|(_, shared_tile)| shared_tile.bytes()).sum::<usize>()
    }

    /// The length of the grid, which saturates.
    pub fn blocks(&self, rows: usize) -> usize {
        self.extents[1..].iter().fold(self.extents[0].div_ceil(rows), |n, &k| n.saturating_mul(k))
    }

    /// Whether the kernel can take `rows` rows in a block.
    pub fn fits(&self, rows: usize) -> bool {
        let is_exact =
            |segment_copy: &SegmentCopy| rows * segment_copy.width.pow(2) <= Self::MOST_DIVIDED;
        self.sources.len() + self.destinations.len() <= Self::MAX_SEGMENTS
            && self.segment_copies.len() <= Self::MAX_SEGMENT_COPIES
            && self.extents[0].max(self.blocks(rows)) <= i32::MAX as usize
            && self.shared_bytes(rows) <= MAX_SHARED
            && self.segment_copies.iter().all(is_exact)
    }

    /// Blocks of `threads` threads take `rows` rows each. For siblings see `table.rs`.
    pub fn launch(
        &self,
        rows: usize,
        threads: usize,
        is_sibling: bool,
        params: &mut Params,
    ) -> Launch {
        debug_assert!(self.fits(rows) && rows <= self.extents[0]);
        let (mut segments, mut shared_bytes) = (Vec::new(), Self::TABLE_BYTES);
        for (segment, shared_tile) in self.shared_tiles(rows) {
            segments.push(self.segment_params(segment, &shared_tile, shared_bytes));
            shared_bytes += shared_tile.bytes();
        }
        let mut segment_copies: Vec<_> = self
            .segment_copies
            .iter()
            .map(|segment_copy| self.segment_copy_params(segment_copy, &segments, rows))
            .collect();
        segment_copies.sort_by_key(|segment_copy| Reverse(segment_copy.words));

        let vectors = |k: usize| segments[k].vectors as usize;
        let fills = segments.iter().take_while(|segment| segment.vectors == 0).count();
        let (read, row_blocks) = (self.sources.len(), self.extents[0].div_ceil(rows));
        let mut operands: smallvec::SmallVec<_> =
            self.shared_tiles(rows).map(|(segment, _)| segment.origin.operand(0)).collect();
        operands.resize(Self::MAX_SEGMENTS, Operand::default());
        let word = Word { bytes: self.words[1] as u8, copies: 1, cast: self.cast };
        let interleave = InterleaveParams {
            dependent_launch: DependentLaunch { is_sibling: is_sibling.into() },
            to_middle: Divisor::new(row_blocks, 4),
            to_outer: Divisor::new(self.extents[1], 4),
            row_blocks: row_blocks as u32,
            middle_extent: self.extents[1] as u32,
            rows: rows as u32,
            last_row: (self.extents[0] - rows) as u32,
            loads: Shift::new(fills..read, threads, vectors),
            moves: Shift::new(0..segment_copies.len(), threads, |k| {
                segment_copies[k].words as usize
            }),
            stores: Shift::new(read..segments.len(), threads, vectors),
            unused: 0,
            segments: padded(segments),
            segment_copies: padded(segment_copies),
        };
        let (kernel, blocks) = (Kernel::Interleave(word), self.blocks(rows));
        Launch { kernel, blocks, threads, shared_bytes, operands, params: params.push(&interleave) }
    }

    fn segment_params(
        &self,
        segment: &Segment,
        shared_tile: &SharedTile,
        place: usize,
    ) -> SegmentParams {
        if shared_tile.lines == 0 {
            return SegmentParams { shared_tile: place as u32, ..SegmentParams::ZERO };
        }
        let reaches = (0..3).map(|k| (self.extents[k] as isize - 1) * segment.strides[k]);
        let first_row = 0..segment.bytes as isize;
        let span = reaches.fold(first_row, |span, by| span.start + by.min(0)..span.end + by.max(0));
        let [pitch, middle, outer] = segment.strides.map(|stride| stride as i64);
        SegmentParams {
            pitch,
            outer: [middle, outer],
            span: span.into(),
            vectors: (shared_tile.lines * shared_tile.slots()) as u32,
            slots: shared_tile.slots() as u32,
            line_bytes: shared_tile.line_bytes as u32,
            to_line: TileDivisor::new(shared_tile.slots()),
            shared_tile: place as u32,
            shared_tile_pitch: shared_tile.pitch as u32,
        }
    }

    fn segment_copy_params(
        &self,
        segment_copy: &SegmentCopy,
        segments: &[SegmentParams],
        rows: usize,
    ) -> SegmentCopyParams {
        let (src_segment, dst_segment) =
            (segment_copy.segments[0], self.sources.len() + segment_copy.segments[1]);
        let carry = |segment: usize, step: isize| {
            segments[segment].shared_tile_pitch as isize - segment_copy.width as isize * step
        };
        SegmentCopyParams {
            src_segment: src_segment as u32,
            dst_segment: dst_segment as u32,
            first: Hop::new(segment_copy.starts[0] as isize, segment_copy.starts[1] as isize),
            carry: Hop::new(
                carry(src_segment, segment_copy.src_step),
                carry(dst_segment, self.words[1] as isize),
            ),
            src_step: segment_copy.src_step as u32,
            words: (rows * segment_copy.width) as u32,
            to_row: TileDivisor::new(segment_copy.width),
            is_fill: (segments[src_segment].vectors == 0).into(),
        }
    }
}

impl Shift {
    /// With the thread groups of whole warps that finish soonest.
    fn new(jobs: Range<usize>, threads: usize, items: impl Fn(usize) -> usize) -> Self {
        let time = |&log_size: &u32| {
            let (size, thread_groups) = (1 << log_size, threads >> log_size);
            let turn = |job| TURN_COST + items(job).div_ceil(size);
            (0..thread_groups)
                .map(|k| jobs.clone().skip(k).step_by(thread_groups).map(turn).sum::<usize>())
                .max()
        };
        let log_size = (WARP.ilog2()..=threads.ilog2()).min_by_key(time);
        let log_size = log_size.expect("a block has a warp");
        Self { begin: jobs.start as u32, end: jobs.end as u32, log_size }
    }
}
