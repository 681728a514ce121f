//! Which pieces interleave: those whose rows lie side by side, in the destination or the source.

use std::ops::Range;

use restride_kernels::gpu::{Interleave, Part, Source};
use restride_kernels::{SECTOR, Slot};
use restride_layout::{Dim, Dimension, Pair, ZipDim, merged};
use smallvec::SmallVec;

use crate::base::policy::ListPolicy;

#[derive(Clone, Copy)]
pub enum Side {
    Src,
    Dst,
}

impl Side {
    pub fn stride(self, dim: &Dim) -> isize {
        [dim.src, dim.dst][self as usize]
    }

    /// That of index zero, from the start of a sector.
    fn offset(self, pair: &Pair) -> isize {
        [pair.src_offset(), pair.dst_offset()][self as usize]
    }
}

/// A part as rows, each of which has no gaps on either side.
pub struct RowDims<'a> {
    pub part: &'a Part,
    /// The elements of a row.
    pub width: usize,
    /// From one to the next in the source, which may run forwards, backwards or stand still.
    pub src_step: isize,
    /// The dimensions that count the rows.
    pub outer: &'a [Dim],
}

/// Where the first row of a part lies on one side.
pub struct Run {
    pub slot: Slot,
    /// Its bytes, from the slot's address.
    pub bytes: Range<isize>,
    /// Where index zero is among those.
    pub first: isize,
}

impl<'a> RowDims<'a> {
    pub fn of(part: &'a Part) -> Self {
        let (pair, step) = (&part.pair, part.pair.src_element() as isize);
        match pair.dims() {
            [inner, outer @ ..]
                if inner.dst == pair.element() as isize
                    && [step, 0, -step].contains(&inner.src) =>
            {
                Self { part, width: inner.extent, src_step: inner.src, outer }
            }
            outer => Self { part, width: 1, src_step: step, outer },
        }
    }

    /// A fill has none in its source.
    pub fn run(&self, side: Side) -> Option<Run> {
        let pair = &self.part.pair;
        let (sector, element, step) = match (side, self.part.src) {
            (Side::Dst, _) => (self.part.dst.0, pair.element(), pair.element() as isize),
            (Side::Src, Source::Memory(slot)) => (slot.0, pair.src_element(), self.src_step),
            (Side::Src, Source::Pattern(_)) => return None,
        };
        let (first, reach) = (sector.offset + side.offset(pair), (self.width as isize - 1) * step);
        let bytes = first + reach.min(0)..first + reach.max(0) + element as isize;
        Some(Run { slot: sector.slot, bytes, first })
    }
}

/// A part that may be in a chain on one side.
struct Link {
    place: usize,
    run: Run,
    /// The extents and strides of its rows on that side, merged where that side alone allows it.
    rows: SmallVec<[ZipDim<1>; 3]>,
    /// Whether its rows start or end inside what DRAM moves at a time.
    is_ragged: bool,
}

impl Link {
    fn new(place: usize, part: &Part, side: Side, policy: &ListPolicy) -> Option<Self> {
        let rows = RowDims::of(part);
        let run = rows.run(side).filter(|run| run.bytes.len() < policy.interleave_row)?;
        let rows = merged(rows.outer.iter().map(|dim| dim.of([side as usize])));
        let ([pitch], rows) = (rows.first()?.strides, SmallVec::from_slice(&rows));
        let is_ragged = side.offset(&part.pair) % SECTOR as isize != 0
            || !(pitch.unsigned_abs() | run.bytes.len()).is_multiple_of(policy.seam_bytes);
        Some(Self { place, run, rows, is_ragged })
    }

    fn continues(&self, before: &Self) -> bool {
        (self.run.slot, &self.rows, self.run.bytes.start)
            == (before.run.slot, &before.rows, before.run.bytes.end)
    }
}

/// The places of parts that gain from being moved together. No part is in two chains.
pub fn chains(parts: &[Part], policy: &ListPolicy) -> Vec<Vec<usize>> {
    if bytes_of(parts) < policy.interleave_bytes {
        return Vec::new();
    }
    let gains = |chain: &&[Link]| {
        let row_bytes: usize = chain.iter().map(|link| link.run.bytes.len()).sum();
        let is_ragged = chain.iter().any(|link| link.is_ragged);
        let longest_run =
            if is_ragged { policy.interleave_run } else { policy.interleave_aligned_run };
        chain.len() > 1
            && row_bytes <= chain.len() * longest_run
            && bytes_of(chain.iter().map(|link| &parts[link.place])) >= policy.interleave_bytes
    };
    let (mut chains, mut is_taken) = (Vec::<Vec<_>>::new(), vec![false; parts.len()]);
    // A sector that is written twice costs more than one that is read twice.
    for side in [Side::Dst, Side::Src] {
        let free = parts.iter().enumerate().filter(|&(place, _)| !is_taken[place]);
        let mut links: Vec<_> =
            free.filter_map(|(place, part)| Link::new(place, part, side, policy)).collect();
        links.sort_by(|a, b| {
            (a.run.slot, &a.rows, a.run.bytes.start).cmp(&(b.run.slot, &b.rows, b.run.bytes.start))
        });
        let whole = links.chunk_by(|before, next| next.continues(before));
        for chain in whole.flat_map(|chain| within_limits(chain, policy)).filter(gains) {
            chain.iter().for_each(|link| is_taken[link.place] = true);
            chains.push(chain.iter().map(|link| link.place).collect());
        }
    }
    chains
}

/// What they write, which saturates.
pub fn bytes_of<'a>(parts: impl IntoIterator<Item = &'a Part>) -> usize {
    parts.into_iter().fold(0, |bytes, part| part.pair.bytes().saturating_add(bytes))
}

/// Cuts a chain into some that a block of the interleave kernel can hold.
fn within_limits<'a>(
    mut chain: &'a [Link],
    policy: &ListPolicy,
) -> impl Iterator<Item = &'a [Link]> {
    std::iter::from_fn(move || {
        let start = chain.first()?.run.bytes.start;
        let fits = |link: &&Link| link.run.bytes.end - start <= policy.interleave_row as isize;
        let count = chain.iter().take(Interleave::MAX_SEGMENT_COPIES).take_while(fits).count();
        chain.split_off(..count)
    })
}
