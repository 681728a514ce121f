//! The twins of `weave.cuh`, which explains bands and strands.

use std::cmp::Reverse;
use std::ops::Range;

use super::part::Source;
use super::rows::TileDivisor;
use super::walk::Hop;
use crate::conversion::Cast;
use crate::hardware::{MAX_SHARED, SECTOR, VECTOR, WARP};
use crate::index::{Divisor, Kinship, Span};
use crate::kernel::{Kernel, Word};
use crate::launch::{Launch, Params};
use crate::operand::Operand;
use crate::twin::{Twin, padded, twins};

/// What a turn costs a team before it moves anything, in items of each thread.
const TURN_COST: usize = 3;

/// Pieces that have the same rows.
pub struct Weave {
    /// The number of rows, and the extents of two dimensions outside them.
    pub extents: [usize; 3],
    /// The bands that are read, with those of fills first.
    pub sources: Vec<Band>,
    /// The bands that are written, of which the strands fill every byte.
    pub destinations: Vec<Band>,
    /// The pieces.
    pub strands: Vec<Strand>,
    /// The bytes of a word, on each side.
    pub words: [usize; 2],
    /// What becomes of the number that each word then is.
    pub cast: Option<Cast>,
}

/// Memory that is contiguous within each row.
#[derive(Clone, Copy, Debug)]
pub struct Band {
    /// Where its first row starts. A destination's is one that may be written.
    pub origin: Source,
    /// The bytes of a row.
    pub bytes: usize,
    /// Along each of the weave's extents.
    pub strides: [isize; 3],
}

/// One piece's way through a row.
#[derive(Clone, Copy, Debug)]
pub struct Strand {
    /// Its place among the sources, and among the destinations.
    pub bands: [usize; 2],
    /// Where its first word lies in a row of each.
    pub starts: [usize; 2],
    /// From one word of the source to the next. The destination's lie side by side.
    pub src_step: isize,
    /// Its words in a row.
    pub width: usize,
}

twins! {
    pub(crate) struct WeaveOperands {
        bands: [u64; Weave::MAX_BANDS],
    }

    pub(crate) struct WeaveParams {
        kinship: Kinship,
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
        bands: [BandParams; Weave::MAX_BANDS],
        strands: [StrandParams; Weave::MAX_STRANDS],
    }

    pub(crate) struct Shift {
        begin: u32,
        end: u32,
        log_size: u32,
    }

    pub(crate) struct BandParams {
        pitch: i64,
        outer: [i64; 2],
        span: Span,
        vectors: u32,
        slots: u32,
        line_bytes: u32,
        to_line: TileDivisor,
        image: u32,
        image_pitch: u32,
    }

    pub(crate) struct StrandParams {
        src_band: u32,
        dst_band: u32,
        first: Hop,
        carry: Hop,
        src_step: u32,
        words: u32,
        to_row: TileDivisor,
        is_fill: u32,
    }
}

/// A block's rows of one band, in shared memory.
struct Image {
    lines: usize,
    line_bytes: usize,
    /// From one row to the next.
    pitch: usize,
}

impl Image {
    fn new(band: &Band, is_read: bool, rows: usize) -> Self {
        let (bytes, pitch) = (band.bytes, band.strides[0]);
        // Gaps of under a sector would be loaded anyway.
        let touching = if is_read { 0..bytes + SECTOR } else { bytes..bytes + 1 };
        match usize::try_from(pitch) {
            _ if matches!(band.origin, Source::Pattern(_)) => {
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

impl Weave {
    /// The most bands, of both sides.
    pub const MAX_BANDS: usize = 36;
    /// The most strands.
    pub const MAX_STRANDS: usize = 32;
    /// The most threads of a block.
    pub const MAX_THREADS: usize = 256;
    /// The most words of a strand in a block, times those in a row, that can be divided exactly.
    const MOST_DIVIDED: usize = (1 << 31) - 1;
    /// The table of the bands' starts, with which shared memory begins.
    const TABLE_BYTES: usize = Self::MAX_BANDS * VECTOR;

    fn images(&self, rows: usize) -> impl Iterator<Item = (&Band, Image)> {
        let sources = self.sources.iter().map(move |band| (band, Image::new(band, true, rows)));
        sources
            .chain(self.destinations.iter().map(move |band| (band, Image::new(band, false, rows))))
    }

    /// The shared memory of a block that takes so many rows.
    pub fn shared_bytes(&self, rows: usize) -> usize {
        Self::TABLE_BYTES + self.images(rows).map(|(_, image)| image.bytes()).sum::<usize>()
    }

    /// The length of the grid, which saturates.
    pub fn blocks(&self, rows: usize) -> usize {
        self.extents[1..].iter().fold(self.extents[0].div_ceil(rows), |n, &k| n.saturating_mul(k))
    }

    /// Whether the kernel can take so many rows in a block.
    pub fn fits(&self, rows: usize) -> bool {
        let is_exact = |strand: &Strand| rows * strand.width.pow(2) <= Self::MOST_DIVIDED;
        self.sources.len() + self.destinations.len() <= Self::MAX_BANDS
            && self.strands.len() <= Self::MAX_STRANDS
            && self.extents[0].max(self.blocks(rows)) <= i32::MAX as usize
            && self.shared_bytes(rows) <= MAX_SHARED
            && self.strands.iter().all(is_exact)
    }

    /// Blocks of so many `threads` take so many `rows` each. For siblings see [`Tabled`](super::Tabled).
    pub fn launch(
        &self,
        rows: usize,
        threads: usize,
        is_sibling: bool,
        params: &mut Params,
    ) -> Launch {
        debug_assert!(self.fits(rows) && rows <= self.extents[0]);
        let (mut bands, mut shared_bytes) = (Vec::new(), Self::TABLE_BYTES);
        for (band, image) in self.images(rows) {
            bands.push(self.band_params(band, &image, shared_bytes));
            shared_bytes += image.bytes();
        }
        let mut strands: Vec<_> =
            self.strands.iter().map(|strand| self.strand_params(strand, &bands, rows)).collect();
        strands.sort_by_key(|strand| Reverse(strand.words));

        let vectors = |k: usize| bands[k].vectors as usize;
        let fills = bands.iter().take_while(|band| band.vectors == 0).count();
        let (read, row_blocks) = (self.sources.len(), self.extents[0].div_ceil(rows));
        let mut operands: smallvec::SmallVec<_> =
            self.images(rows).map(|(band, _)| band.origin.operand(0)).collect();
        operands.resize(Self::MAX_BANDS, Operand::default());
        let word = Word { bytes: self.words[1] as u8, copies: 1, cast: self.cast };
        let weave = WeaveParams {
            kinship: Kinship { is_sibling: is_sibling.into() },
            to_middle: Divisor::new(row_blocks, 4),
            to_outer: Divisor::new(self.extents[1], 4),
            row_blocks: row_blocks as u32,
            middle_extent: self.extents[1] as u32,
            rows: rows as u32,
            last_row: (self.extents[0] - rows) as u32,
            loads: Shift::new(fills..read, threads, vectors),
            moves: Shift::new(0..strands.len(), threads, |k| strands[k].words as usize),
            stores: Shift::new(read..bands.len(), threads, vectors),
            unused: 0,
            bands: padded(bands),
            strands: padded(strands),
        };
        let (kernel, blocks) = (Kernel::Weave(word), self.blocks(rows));
        Launch { kernel, blocks, threads, shared_bytes, operands, params: params.push(&weave) }
    }

    fn band_params(&self, band: &Band, image: &Image, place: usize) -> BandParams {
        if image.lines == 0 {
            return BandParams { image: place as u32, ..BandParams::ZERO };
        }
        let reaches = (0..3).map(|k| (self.extents[k] as isize - 1) * band.strides[k]);
        let first_row = 0..band.bytes as isize;
        let span = reaches.fold(first_row, |span, by| span.start + by.min(0)..span.end + by.max(0));
        let [pitch, middle, outer] = band.strides.map(|stride| stride as i64);
        BandParams {
            pitch,
            outer: [middle, outer],
            span: span.into(),
            vectors: (image.lines * image.slots()) as u32,
            slots: image.slots() as u32,
            line_bytes: image.line_bytes as u32,
            to_line: TileDivisor::new(image.slots()),
            image: place as u32,
            image_pitch: image.pitch as u32,
        }
    }

    fn strand_params(&self, strand: &Strand, bands: &[BandParams], rows: usize) -> StrandParams {
        let (src_band, dst_band) = (strand.bands[0], self.sources.len() + strand.bands[1]);
        let carry = |band: usize, step: isize| {
            bands[band].image_pitch as isize - strand.width as isize * step
        };
        StrandParams {
            src_band: src_band as u32,
            dst_band: dst_band as u32,
            first: Hop::new(strand.starts[0] as isize, strand.starts[1] as isize),
            carry: Hop::new(
                carry(src_band, strand.src_step),
                carry(dst_band, self.words[1] as isize),
            ),
            src_step: strand.src_step as u32,
            words: (rows * strand.width) as u32,
            to_row: TileDivisor::new(strand.width),
            is_fill: (bands[src_band].vectors == 0).into(),
        }
    }
}

impl Shift {
    /// With the teams of whole warps that finish soonest.
    fn new(jobs: Range<usize>, threads: usize, items: impl Fn(usize) -> usize) -> Self {
        let time = |&log_size: &u32| {
            let (size, teams) = (1 << log_size, threads >> log_size);
            let turn = |job| TURN_COST + items(job).div_ceil(size);
            (0..teams).map(|k| jobs.clone().skip(k).step_by(teams).map(turn).sum::<usize>()).max()
        };
        let log_size = (WARP.ilog2()..=threads.ilog2()).min_by_key(time);
        let log_size = log_size.expect("a block has a warp");
        Self { begin: jobs.start as u32, end: jobs.end as u32, log_size }
    }
}
