//! Whether the simple transpose kernel takes a copy, and with what tile.

use restride_kernels::gpu::{Pieces, SimpleTile, ThreadShare};
use restride_kernels::{LINE, SECTOR, WARP, alignment};
use restride_layout::{Dim, Pair, PerDim, even_length};

use super::choice::{is_partly_cached, mean_bytes};
use crate::base::policy::{Policy, SimplePolicy};

/// Unlike the general kernel it has no halo, and does not `prefetch` the sectors that it writes in part. So the
/// less of a copy L2 holds, the better aligned that must be.
#[inline]
pub(super) fn tile(
    pieces: &Pieces<'_>,
    prefetch: bool,
    multiprocessors: usize,
    policy: &Policy,
) -> Option<Tiling> {
    let (pair, own, copied) = (pieces.pair, &policy.simple, mean_bytes(pieces.pair));
    let can_take = pieces.indices.is_none()
        && pieces.has_plain_numbers()
        && pair.dims().len() <= SimpleTile::MAX_RANK;
    if !can_take || prefetch || copied >= own.most_bytes {
        return None;
    }
    let bytes = if copied < policy.choice.crowded_bytes {
        let share = copied / (own.tiles_per_multiprocessor * multiprocessors);
        share.next_power_of_two().max(own.least_tile_bytes).min(own.tile_bytes)
    } else {
        2 * own.tile_bytes
    };
    let needs_no_alignment = is_partly_cached(pair, &policy.choice);
    Tiler::new(pair, bytes, own).tiling().filter(|it| needs_no_alignment || it.tile.is_aligned)
}

/// A tile, with its shape.
pub(super) struct Tiling {
    pub tile: SimpleTile,
    /// Its length on each dimension of the pair.
    pub lengths: PerDim<usize>,
}

struct Tiler<'a> {
    pair: &'a Pair,
    src: Side,
    dst: Side,
    /// The usual size of a tile.
    bytes: usize,
    policy: &'a SimplePolicy,
}

/// One side of a pair.
struct Side {
    word: usize,
    /// The dimensions that move it, innermost first.
    order: PerDim<usize>,
    /// The bytes that a row spans for each word.
    spacing: usize,
    /// Those that make its contiguous runs, in the same order.
    run: PerDim<RunDim>,
}

/// A dimension of a contiguous run.
#[derive(Clone, Copy)]
struct RunDim {
    /// A part of it keeps the alignment of the whole if it has a multiple of this many indices.
    quantum: usize,
    /// Whether the rows that end with it are worse aligned than some that go on past it.
    is_worth_joining: bool,
}

/// What a tile asks of one side.
#[derive(Clone, Copy)]
struct Rows {
    /// What each should span.
    bytes: usize,
    /// Whether the dimensions that are [worth joining](RunDim::is_worth_joining) go in whole.
    are_joined: bool,
}

impl<'a> Tiler<'a> {
    fn new(pair: &'a Pair, bytes: usize, policy: &'a SimplePolicy) -> Self {
        let (dims, in_order) = (pair.dims(), (0..pair.dims().len()).collect());
        let src = Side::new(pair.src_element(), pair.src_offset(), pair.src_order(), |k| {
            (dims[k].extent, dims[k].src)
        });
        let mut dst = Side::new(pair.element(), pair.dst_offset(), in_order, |k| {
            (dims[k].extent, dims[k].dst)
        });
        // The kernel lines its stores up with the sectors of any row that is long enough for whole ones.
        if let Some(first) = dst.run.first_mut() {
            first.quantum = SECTOR / dst.word;
        }
        Self { pair, src, dst, bytes, policy }
    }

    /// One of the usual size, or a smaller one if that would take too many threads.
    fn tiling(&self) -> Option<Tiling> {
        let (always, bytes_of_each) = self.policy.most_threads;
        let most_threads = always.max(self.bytes / bytes_of_each);
        let mut best: Option<Tiling> = None;
        for bytes in [self.bytes, self.bytes / 2, self.bytes / 4] {
            match self.of_size(bytes) {
                Some(new) if new.tile.threads() <= most_threads => return Some(new),
                Some(new)
                    if best.as_ref().is_none_or(|it| new.tile.threads() < it.tile.threads()) =>
                {
                    best = Some(new)
                }
                _ => {}
            }
        }
        best
    }

    /// Joined rows make for aligned vectors. If a tile has no room for both sides', it takes the better one's.
    fn of_size(&self, bytes: usize) -> Option<Tiling> {
        let joining = |sides: [bool; 2]| {
            let (lengths, policy) = (self.lengths(bytes, sides)?, self.policy);
            let usual = self.size(&lengths).max(self.bytes) / self.word() / policy.threads;
            let words = usual.next_power_of_two().max(policy.least_words);
            let share =
                ThreadShare { vectors: policy.thread_vectors, bytes: policy.thread_bytes, words };
            Some(Tiling {
                tile: SimpleTile::new(self.pair, &self.src.order, &lengths, share)?,
                lengths,
            })
        };
        let wanted =
            [&self.src, &self.dst].map(|side| side.run.iter().any(|dim| dim.is_worth_joining));
        let one_side = || {
            let both = [[false, true], [true, false]].into_iter().filter_map(joining);
            both.min_by_key(|it| it.tile.instructions(self.pair, &it.lengths))
        };
        match wanted {
            [false, false] => joining(wanted),
            [true, true] => joining(wanted).or_else(one_side).or_else(|| joining([false; 2])),
            _ => joining(wanted).or_else(|| joining([false; 2])),
        }
    }

    /// Each side gets rows of its usual length, or half that if the tile would be too large. The destination's
    /// then fill it up.
    fn lengths(&self, bytes: usize, [joins_src, joins_dst]: [bool; 2]) -> Option<PerDim<usize>> {
        let (dims, policy) = (self.pair.dims(), self.policy);
        let (src_rows, dst_rows) = policy.rows;
        let [src_row, dst_row] = match self.has_ragged_rows(joins_dst) {
            true => [policy.least_row, bytes / policy.ragged_rows],
            false => [(bytes / src_rows).max(self.warp_row(bytes)), LINE.min(bytes / dst_rows)],
        };
        let mut shapes = [1, 2].into_iter().map(|divisor| {
            let mut lengths = PerDim::from_elem(1, dims.len());
            let rows = |bytes: usize, are_joined| Rows {
                bytes: (bytes / divisor).max(policy.least_row),
                are_joined,
            };
            self.dst.lengthen(dims, &mut lengths, rows(dst_row, joins_dst));
            self.src.lengthen(dims, &mut lengths, rows(src_row, joins_src));
            lengths
        });
        let most = (2 * bytes).max(policy.room.min(4 * bytes));
        let mut lengths = shapes.find(|lengths| self.size(lengths) <= most)?;
        while 3 * self.size(&lengths) <= 2 * bytes
            && let Some(k) = (0..dims.len()).find(|&k| lengths[k] < dims[k].extent)
        {
            let quantum = self.dst.quantum(k).max(self.src.quantum(k));
            lengths[k] = part(dims[k].extent, 2 * lengths[k], quantum).max(lengths[k] + 1);
        }
        Some(lengths)
    }

    /// The wider side's, by which a tile is sized.
    fn word(&self) -> usize {
        self.src.word.max(self.dst.word)
    }

    fn size(&self, lengths: &[usize]) -> usize {
        self.word() * lengths.iter().product::<usize>()
    }

    /// A row of the source with a word for each thread of a warp, if a tile of `bytes` has room for those.
    fn warp_row(&self, bytes: usize) -> usize {
        (WARP * self.src.spacing).min(bytes / self.policy.ragged_rows)
    }

    /// Whether the destination's rows start inside sectors, and a tile does not mend that by joining them.
    fn has_ragged_rows(&self, joins: bool) -> bool {
        let [inner, outer @ ..] = self.pair.dims() else { return false };
        let starts = outer.iter().fold(self.pair.dst_offset(), |bits, dim| bits | dim.dst);
        let is_joined = joins && self.dst.run.first().is_some_and(|dim| dim.is_worth_joining);
        inner.dst == self.dst.word as isize && alignment(starts, SECTOR) < SECTOR && !is_joined
    }
}

impl Side {
    /// `dim` gives the extent and the stride of a dimension.
    fn new(
        word: usize,
        offset: isize,
        order: PerDim<usize>,
        dim: impl Fn(usize) -> (usize, isize),
    ) -> Self {
        /// Words that lie further apart than this many count as if they did not.
        const SPARSEST: usize = 4;
        let first_stride = order.first().map_or(0, |&k| dim(k).1);
        let spacing = first_stride.unsigned_abs().clamp(word, SPARSEST * word);
        let starts = |place: usize| {
            alignment(order[place..].iter().fold(offset, |bits, &k| bits | dim(k).1), SECTOR)
        };
        let (mut rank, mut reach) = (0, word as isize);
        while let Some((extent, _)) = order.get(rank).map(|&k| dim(k)).filter(|it| it.1 == reach) {
            (rank, reach) = (rank + 1, reach.wrapping_mul(extent as isize));
        }
        let of_runs = starts(rank);
        let run = (0..rank).map(|place| {
            let of_rows = starts(place + 1);
            let quantum = of_rows / alignment(dim(order[place]).1, of_rows);
            RunDim { quantum, is_worth_joining: of_rows < of_runs }
        });
        Self { word, spacing, run: run.collect(), order }
    }

    /// That of dimension `k` of the pair.
    fn quantum(&self, k: usize) -> usize {
        self.order.iter().zip(&self.run).find(|it| *it.0 == k).map_or(1, |(_, dim)| dim.quantum)
    }

    /// Makes `lengths` long enough for such rows.
    fn lengthen(&self, dims: &[Dim], lengths: &mut [usize], rows: Rows) {
        let mut spanned = self.spacing;
        for (place, &k) in self.order.iter().enumerate() {
            let (extent, wanted) = (dims[k].extent, rows.bytes.div_ceil(spanned));
            let length = match self.run.get(place) {
                Some(dim) if rows.are_joined && dim.is_worth_joining => extent,
                Some(dim) if rows.are_joined || place == 0 => part(extent, wanted, dim.quantum),
                _ => part(extent, wanted, 1),
            };
            lengths[k] = lengths[k].max(length);
            if lengths[k] < extent {
                return;
            }
            spanned = spanned.saturating_mul(extent);
        }
    }
}

/// A length near `wanted` in which to cut an extent: all of it, or else a multiple of `quantum`. It is the
/// roundest at which the last tile repeats little of the one before.
fn part(extent: usize, wanted: usize, quantum: usize) -> usize {
    let usual: usize = (1 << (wanted + wanted / 2).max(1).ilog2()).max(quantum);
    if 2 * extent <= 3 * usual {
        return extent;
    }
    let even = even_length(extent, usual);
    let units = (quantum.ilog2()..=usual.ilog2()).rev().map(|bits| 1 << bits);
    let repeats_little = |&length: &usize| extent.next_multiple_of(length) <= extent + extent / 8;
    units
        .map(|unit| even.next_multiple_of(unit))
        .find(repeats_little)
        .unwrap_or(even.next_multiple_of(quantum))
}

#[cfg(test)]
mod tests {
    use super::super::tile::tests::pair_of;
    use super::*;

    fn lengths(src: &str, element: usize) -> Vec<usize> {
        let pair = pair_of(src, element);
        Tiler::new(&pair, 8 << 10, &Policy::DEFAULT.simple).tiling().unwrap().lengths.to_vec()
    }

    #[test]
    fn a_matrix_gets_a_line_of_the_source_and_the_rest_in_the_destination() {
        assert_eq!(lengths("(1024,2048):(1,1024)", 4), [64, 32]);
    }

    #[test]
    fn joined_rows_go_in_whole_and_in_such_a_number_that_they_end_with_a_sector() {
        assert_eq!(lengths("(96,512,42):(1,96,49152)", 4), [42, 4, 16]);
    }

    #[test]
    fn a_part_is_round_unless_the_last_tile_would_repeat_much() {
        assert_eq!([1000, 144, 300, 90].map(|extent| part(extent, 64, 4)), [64, 48, 64, 90]);
    }
}
