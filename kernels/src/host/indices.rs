//! The pairs of rows that indices name, on the host.

use std::ops::Range;
use std::ptr::with_exposed_provenance;

use restride_layout::PerDim;

use super::column::put_count;
use super::threads::{Threads, part};
use crate::conversion::PerFactor;
use crate::copy::{Indices, Lookup, PairDim};
use crate::operand::Addresses;

/// The pairs that are looked up at a time, before any is copied.
const BATCH: usize = 256;

/// Where the two rows of a pair start, and their factors, in bytes from those of index zero.
#[derive(Clone, Copy, Default)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Rows {
    pub src: isize,
    pub dst: isize,
    pub factors: PerFactor<isize>,
}

/// An entry that is past the end of its side.
#[derive(Clone, Copy, Debug)]
pub struct BadEntry {
    /// 0 for the source, and 1 for the destination.
    pub side: usize,
    /// Its value.
    pub entry: u64,
}

/// Copies some pairs of rows, on these threads.
type CopyRows<'a> = &'a (dyn Fn(&[Rows], Threads) + Sync);

/// Indices at their addresses, which are valid to read.
struct Reader<'a> {
    indices: &'a Indices,
    starts: [u64; 2],
}

impl<'a> Reader<'a> {
    unsafe fn new(indices: &'a Indices, at: &Addresses<'_>) -> Self {
        Self {
            indices,
            starts: indices.lookups().map(|lookup| lookup.map_or(0, |it| at.of(it.entries))),
        }
    }

    /// Gives `visit` the entries of each of these pairs, and the part of its rows that needs none.
    #[inline(always)]
    fn for_each(&self, pairs: Range<usize>, mut visit: impl FnMut([u64; 2], Rows)) {
        let (dims, lookups) = (&self.indices.dims, self.indices.lookups());
        let inner = dims.first().copied().unwrap_or(PairDim { extent: 1, ..PairDim::default() });
        let mut pair = pairs.start;
        while pair < pairs.end {
            let mut place = offsets_of(dims, pair);
            let count = (inner.extent - pair % inner.extent).min(pairs.end - pair);
            for _ in 0..count {
                let entry = |side: usize| {
                    let address = self.starts[side].wrapping_add(place.entries[side] as u64);
                    // SAFETY: it is an entry of the index.
                    lookups[side].map_or(0, |lookup| unsafe { lookup.read(address) })
                };
                let [src, dst] = place.rows;
                visit([entry(0), entry(1)], Rows { src, dst, factors: place.factors });
                place = place.moved(&inner, 1);
            }
            pair += count;
        }
    }

    /// `Ok(false)` for a pair with padding.
    #[inline(always)]
    fn names_rows(&self, entries: [u64; 2]) -> Result<bool, BadEntry> {
        let lookups = self.indices.lookups();
        let is_outside =
            |side: usize| lookups[side].is_some_and(|it| entries[side] >= it.rows as u64);
        let is_padding = |side: usize| {
            lookups[side].is_some_and(|it| it.is_signed) && (entries[side] as i64) < 0
        };
        if !is_outside(0) && !is_outside(1) {
            return Ok(true);
        }
        let side = usize::from(!is_outside(0));
        if is_padding(0) || is_padding(1) {
            Ok(false)
        } else {
            Err(BadEntry { side, entry: entries[side] })
        }
    }

    /// Copies those of `pairs` that name rows, and whose destination is `wanted`. Gives the number
    /// of bad ones.
    #[inline(always)]
    fn copy(
        &self,
        pairs: Range<usize>,
        wanted: impl Fn(isize) -> bool,
        copy: CopyRows<'_>,
        threads: Threads,
    ) -> usize {
        let (mut batch, mut skipped) = (Vec::with_capacity(BATCH.min(pairs.len())), 0);
        let [src, dst] = self.indices.lookups();
        self.for_each(pairs, |entries, mut rows| match self.names_rows(entries) {
            Ok(true) => {
                if let Some([offset, factors @ ..]) = src.map(|lookup| lookup.row(entries[0])) {
                    (rows.src, rows.factors) = (offset, factors);
                }
                rows.dst += dst.map_or(0, |lookup| lookup.row(entries[1])[0]);
                batch.extend(wanted(rows.dst).then_some(rows));
                if batch.len() == BATCH {
                    copy(&batch, threads);
                    batch.clear();
                }
            }
            Ok(false) => {}
            Err(_) => skipped += 1,
        });
        copy(&batch, threads);
        skipped
    }
}

impl PairDim {
    /// These offsets, so many pairs further along `dim`.
    #[inline(always)]
    fn moved(self, dim: &Self, pairs: usize) -> Self {
        let add =
            |offset: isize, stride: isize| offset.wrapping_add(stride.wrapping_mul(pairs as isize));
        Self {
            entries: [0, 1].map(|k| add(self.entries[k], dim.entries[k])),
            rows: [0, 1].map(|k| add(self.rows[k], dim.rows[k])),
            factors: [0, 1, 2].map(|k| add(self.factors[k], dim.factors[k])),
            ..self
        }
    }
}

/// A pair's offsets, in the place of the strides.
fn offsets_of(dims: &PerDim<PairDim>, mut pair: usize) -> PairDim {
    dims.iter().fold(PairDim::default(), |offsets, dim| {
        let index = pair % dim.extent;
        pair /= dim.extent;
        offsets.moved(dim, index)
    })
}

impl Lookup {
    #[inline(always)]
    unsafe fn read(&self, address: u64) -> u64 {
        let at = with_exposed_provenance::<u8>(address as usize);
        // SAFETY: the caller answers for the entry.
        unsafe {
            match (self.entry_bytes, self.is_signed) {
                (4, false) => at.cast::<u32>().read_unaligned().into(),
                (4, true) => at.cast::<i32>().read_unaligned() as u64,
                _ => at.cast::<u64>().read_unaligned(),
            }
        }
    }

    /// The offset of a row that exists, and those of its factors.
    #[inline(always)]
    fn row(&self, entry: u64) -> [isize; 4] {
        let (mut offsets, mut rest) = ([0_isize; 4], entry as usize);
        for (k, &(extent, strides)) in self.axes.iter().enumerate() {
            let is_last = k + 1 == self.axes.len();
            let index = if is_last { rest } else { rest % extent };
            rest = if is_last { 0 } else { rest / extent };
            offsets = std::array::from_fn(|n| {
                offsets[n].wrapping_add(strides[n].wrapping_mul(index as isize))
            });
        }
        offsets
    }
}

/// Finds an entry past the end of its side, unless its pair has padding.
///
/// # Safety
///
/// The indices must lie at these addresses of the host, and nothing may be writing them.
pub unsafe fn check_entries(indices: &Indices, at: &Addresses<'_>) -> Result<(), BadEntry> {
    // SAFETY: the caller's promise carries over.
    let (reader, mut outcome) = (unsafe { Reader::new(indices, at) }, Ok(()));
    reader.for_each(0..indices.pairs(), |entries, _| {
        if let Err(bad) = reader.names_rows(entries) {
            outcome = outcome.and(Err(bad));
        }
    });
    outcome
}

/// Calls `copy` for the pairs of rows that exist, of `row_bytes` each, and counts the bad ones. All
/// copies to one row are made one after another, and so are all if the sides `are_one` array.
///
/// # Safety
///
/// That of [`check_entries`]. The count must be valid to write.
pub unsafe fn for_each_pair(
    indices: &Indices,
    (row_bytes, are_one): (usize, bool),
    at: &Addresses<'_>,
    threads: Threads,
    copy: CopyRows<'_>,
) {
    // SAFETY: the caller's promise carries over.
    let (reader, pairs) = (unsafe { Reader::new(indices, at) }, indices.pairs());
    let count = threads.count(pairs.saturating_mul(row_bytes));
    let fills_the_threads = threads.count(row_bytes) >= count.min(pairs);
    let skipped = if count == 1 || fills_the_threads || are_one {
        reader.copy(0..pairs, |_| true, copy, threads)
    } else {
        let mut found = vec![0; count];
        Threads::each(&mut found, &|thread, skipped| {
            // A hash of a row that may be named twice picks its thread.
            let owner = |row: isize| {
                (((row as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize * count) >> 32
            };
            *skipped = match indices.dst {
                Some(_) => reader.copy(0..pairs, |row| owner(row) == thread, copy, Threads::ONE),
                None => reader.copy(part(pairs, thread, count), |_| true, copy, Threads::ONE),
            };
        });
        if indices.dst.is_some() { found[0] } else { found.iter().sum() }
    };
    // SAFETY: as above.
    indices
        .skipped
        .inspect(|&count| unsafe { put_count(at.of(count), (skipped + indices.missing) as u64) });
}
