//! The pairs of rows that indices name, on the host.

use std::ops::Range;
use std::ptr::with_exposed_provenance;

use restride_layout::{Dimension, ZipDim, offsets_of};

use super::column::put_count;
use super::simd::Simd;
use super::threads::{Threads, part};
use crate::conversion::{FACTORS, PerFactor};
use crate::gpu::{ENTRIES, Indices, Lookup, ROWS};
use crate::operand::Addresses;

/// The pairs that are looked up at a time, a column of entries after the other.
const STRETCH: usize = 256;

/// For each column of [`RowOffsets`], its place among the operands of [`Indices::dims`], and among
/// those of [`Lookup::axes`].
const OPERANDS: [(usize, usize); 5] = {
    let ([src, dst], [scale, offset, divisor], side) = (ROWS, FACTORS, FACTORS.len());
    [(src, side), (dst, side), (scale, scale), (offset, offset), (divisor, divisor)]
};

/// For each of some pairs, where its two rows start, and their factors, in bytes from those of index
/// zero. The columns of factors that do not move are empty.
#[derive(Default)]
pub struct RowOffsets {
    /// The source's, the destination's, and then each factor's.
    columns: [Vec<isize>; 5],
}

impl RowOffsets {
    /// The source's offsets and the destination's.
    #[inline]
    pub fn sides(&self) -> [&[isize]; 2] {
        [&self.columns[0], &self.columns[1]]
    }

    /// Those of one pair's factors.
    pub fn factors(&self, pair: usize) -> PerFactor<isize> {
        [2, 3, 4].map(|k| self.columns[k].get(pair).copied().unwrap_or(0))
    }

    fn len(&self) -> usize {
        self.columns[0].len()
    }

    /// Of the pairs from `start` on, keeps those at the places that are `kept`.
    fn keep(&mut self, start: usize, kept: &[usize]) {
        for column in self.columns.iter_mut().filter(|column| !column.is_empty()) {
            kept.iter()
                .enumerate()
                .for_each(|(k, &place)| column[start + k] = column[start + place]);
            column.truncate(start + kept.len());
        }
    }
}

/// An entry that names no row of its side, and is no padding.
#[derive(Clone, Copy, Debug)]
pub struct BadEntry {
    /// 0 for the source, and 1 for the destination.
    pub side: usize,
    /// Its value.
    pub entry: i128,
}

/// Copies some pairs of rows, on these threads.
type CopyRows<'a> = &'a (dyn Fn(&RowOffsets, Threads) + Sync);

/// Indices at their addresses, which are valid to read.
struct Reader<'a> {
    indices: &'a Indices,
    starts: [u64; 2],
    simd: Simd,
}

impl<'a> Reader<'a> {
    unsafe fn new(indices: &'a Indices, at: &Addresses<'_>, simd: Simd) -> Self {
        Self {
            indices,
            simd,
            starts: indices.lookups().map(|lookup| lookup.map_or(0, |it| at.of(it.entries))),
        }
    }

    /// Gives `visit` these pairs in stretches along their first dimension: the entries of each side,
    /// and the offsets of the first pair.
    #[inline(always)]
    fn for_each(&self, pairs: Range<usize>, mut visit: impl FnMut([&[u64]; 2], [isize; 7])) {
        let (inner, mut entries, mut pair) = (self.inner(), [[0; STRETCH]; 2], pairs.start);
        while pair < pairs.end {
            let first = offsets_of(&self.indices.dims, pair);
            let count = (inner.extent - pair % inner.extent).min(pairs.end - pair).min(STRETCH);
            for (side, lookup) in self.indices.lookups().into_iter().enumerate() {
                let start = self.starts[side].wrapping_add(first[ENTRIES[side]] as u64);
                // SAFETY: they are entries of the index.
                lookup.inspect(|it| unsafe {
                    it.read(start, inner.strides[ENTRIES[side]], &mut entries[side][..count])
                });
            }
            visit([&entries[0][..count], &entries[1][..count]], first);
            pair += count;
        }
    }

    fn inner(&self) -> ZipDim<7> {
        self.indices.dims.first().copied().unwrap_or(ZipDim::new(1, [0; 7]))
    }

    /// Whether all of these pairs name rows, as most stretches do.
    #[inline(always)]
    fn all_name_rows(&self, entries: [&[u64]; 2]) -> bool {
        self.indices.lookups().into_iter().zip(entries).all(|(lookup, entries)| {
            let largest = || entries.iter().fold(0, |most, &entry| most.max(entry));
            lookup.is_none_or(|it| self.simd.vectorise_widely(largest) < it.rows as u64)
        })
    }

    /// `Ok(false)` for a pair with padding.
    #[inline(always)]
    fn names_rows(&self, entries: [u64; 2]) -> Result<bool, BadEntry> {
        let lookups = self.indices.lookups();
        let is_outside =
            |side: usize| lookups[side].is_some_and(|it| entries[side] >= it.rows as u64);
        let is_negative = |side: usize| {
            lookups[side].is_some_and(|it| it.is_signed) && (entries[side] as i64) < 0
        };
        if !is_outside(0) && !is_outside(1) {
            return Ok(true);
        }
        if self.indices.skips_negative && (is_negative(0) || is_negative(1)) {
            return Ok(false);
        }
        let side = usize::from(!is_outside(0));
        let entry = i128::from(entries[side]) - (i128::from(is_negative(side)) << u64::BITS);
        Err(BadEntry { side, entry })
    }

    /// Copies those of `pairs` that name rows, and whose destination is `wanted`, in batches of at
    /// least this many. Gives the number of bad ones.
    #[inline(always)]
    fn copy(
        &self,
        pairs: Range<usize>,
        wanted: Option<&dyn Fn(isize) -> bool>,
        least: usize,
        copy: &dyn Fn(&RowOffsets),
    ) -> usize {
        let (mut batch, mut kept, mut skipped) = (RowOffsets::default(), Vec::new(), 0);
        let columns = if self.indices.move_factors() { 5 } else { 2 };
        let most = pairs.len().min(least + STRETCH);
        batch.columns[..columns].iter_mut().for_each(|column| column.reserve_exact(most));
        let ([src, dst], steps) = (self.indices.lookups(), self.inner().strides);
        self.for_each(pairs, |entries, first| {
            let start = batch.len();
            for (k, column) in batch.columns[..columns].iter_mut().enumerate() {
                // Each column but the destination's follows the source's index.
                let (lookup, entries) = if k == 1 { (dst, entries[1]) } else { (src, entries[0]) };
                let (of_pairs, of_axes) = OPERANDS[k];
                match lookup.filter(|lookup| !lookup.axes.is_empty()) {
                    Some(lookup) => self.simd.vectorise_widely(
                        #[inline(always)]
                        || lookup.locate(entries, of_axes, column),
                    ),
                    None => {
                        let (first, step) = (first[of_pairs], steps[of_pairs]);
                        let mut next = first.wrapping_sub(step);
                        column.extend(entries.iter().map(move |_| {
                            next = next.wrapping_add(step);
                            next
                        }));
                    }
                }
            }
            if wanted.is_some() || !self.all_name_rows(entries) {
                kept.clear();
                for (place, &row) in batch.columns[1][start..].iter().enumerate() {
                    match self.names_rows(entries.map(|side| side[place])) {
                        Ok(true) if wanted.is_none_or(|is_wanted| is_wanted(row)) => {
                            kept.push(place)
                        }
                        Ok(_) => {}
                        Err(_) => skipped += 1,
                    }
                }
                batch.keep(start, &kept);
            }
            if batch.len() >= least {
                copy(&batch);
                batch.columns.iter_mut().for_each(Vec::clear);
            }
        });
        copy(&batch);
        skipped
    }
}

impl Lookup {
    /// Reads entries that lie `stride` bytes apart.
    pub(super) unsafe fn read(&self, start: u64, stride: isize, entries: &mut [u64]) {
        let start = with_exposed_provenance::<u8>(start as usize);
        let places = entries
            .iter_mut()
            .zip(0..)
            .map(|(entry, k)| (entry, start.wrapping_offset(k * stride)));
        // SAFETY: the caller answers for the entries.
        unsafe {
            match (self.entry_bytes, self.is_signed) {
                (4, false) => {
                    places.for_each(|(entry, at)| *entry = at.cast::<u32>().read_unaligned().into())
                }
                (4, true) => {
                    places.for_each(|(entry, at)| *entry = at.cast::<i32>().read_unaligned() as u64)
                }
                _ if stride == 8 => {
                    start.copy_to_nonoverlapping(entries.as_mut_ptr().cast(), size_of_val(entries))
                }
                _ => places.for_each(|(entry, at)| *entry = at.cast::<u64>().read_unaligned()),
            }
        }
    }

    /// Adds the offset of each entry's row in one operand of the axes. That of an entry which names no
    /// row means nothing.
    #[inline(always)]
    fn locate(&self, entries: &[u64], operand: usize, column: &mut Vec<isize>) {
        match self.axes[..] {
            [ZipDim { strides, .. }] => column
                .extend(entries.iter().map(|&it| (it as isize).wrapping_mul(strides[operand]))),
            _ => column
                .extend(entries.iter().map(|&it| offsets_of(&self.axes, it as usize)[operand])),
        }
    }
}

/// Finds an entry that names no row, unless its pair has padding.
///
/// # Safety
///
/// The indices must lie at these addresses of the host, and nothing may be writing them.
pub unsafe fn check_entries(
    indices: &Indices,
    at: &Addresses<'_>,
    simd: Simd,
) -> Result<(), BadEntry> {
    // SAFETY: the caller's promise carries over.
    let (reader, mut outcome) = (unsafe { Reader::new(indices, at, simd) }, Ok(()));
    reader.for_each(0..indices.pairs(), |entries @ [from, to], _| {
        if outcome.is_ok() && !reader.all_name_rows(entries) {
            outcome = from
                .iter()
                .zip(to)
                .try_for_each(|(&from, &to)| reader.names_rows([from, to]).map(drop));
        }
    });
    outcome
}

/// How the rows of an indexed copy may be taken.
#[derive(Clone, Copy)]
pub struct Pacing {
    /// The bytes of a row.
    pub row_bytes: usize,
    /// The least pairs that are copied at a time.
    pub batch: usize,
    /// Whether the two sides are one array, whose rows one thread alone may then read and write.
    pub are_one: bool,
}

/// Calls `copy` for the pairs of rows that exist, and counts the bad ones. All copies to one row are
/// made one after another, in the order of the pairs.
///
/// # Safety
///
/// That of [`check_entries`]. The count must be valid to write.
pub unsafe fn for_each_pair(
    indices: &Indices,
    Pacing { row_bytes, batch, are_one }: Pacing,
    at: &Addresses<'_>,
    (threads, simd): (Threads, Simd),
    copy: CopyRows<'_>,
) {
    // SAFETY: the caller's promise carries over.
    let (reader, pairs) = (unsafe { Reader::new(indices, at, simd) }, indices.pairs());
    let count = threads.count(pairs.saturating_mul(row_bytes));
    let fills_the_threads = threads.count(row_bytes) >= count.min(pairs);
    let skipped = if count == 1 || fills_the_threads || are_one {
        reader.copy(0..pairs, None, batch, &|rows| copy(rows, threads))
    } else {
        let (mut found, alone) = (vec![0; count], &|rows: &RowOffsets| copy(rows, Threads::ONE));
        Threads::each(&mut found, &|thread, skipped| {
            // A hash of a row that may be named twice picks its thread.
            let owner = |row: isize| {
                (((row as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize * count) >> 32
            };
            *skipped = match indices.dst {
                Some(_) => reader.copy(0..pairs, Some(&|row| owner(row) == thread), batch, alone),
                None => reader.copy(part(pairs, thread, count), None, batch, alone),
            };
        });
        if indices.dst.is_some() { found[0] } else { found.iter().sum() }
    };
    // SAFETY: as above.
    indices.bad_pairs.count().inspect(|&count| unsafe { put_count(at.of(count), skipped as u64) });
}
