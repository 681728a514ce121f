//! The pairs of rows that indices name, on the host.

use std::ops::Range;
use std::ptr::with_exposed_provenance;

use restride_layout::PerDim;

use super::column::put_count;
use super::threads::{Threads, part};
use crate::conversion::PerFactor;
use crate::copy::{Indices, Lookup, PairDim};
use crate::operand::Addresses;

/// The pairs that are looked up at a time, a column of entries after the other.
const STRETCH: usize = 256;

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

    /// Gives `visit` these pairs in stretches along their first dimension: the entries of each side,
    /// and the offsets of the first pair.
    #[inline(always)]
    fn for_each(&self, pairs: Range<usize>, mut visit: impl FnMut([&[u64]; 2], PairDim)) {
        let (inner, mut entries, mut pair) = (self.inner(), [[0; STRETCH]; 2], pairs.start);
        while pair < pairs.end {
            let first = offsets_of(&self.indices.dims, pair);
            let count = (inner.extent - pair % inner.extent).min(pairs.end - pair).min(STRETCH);
            for (side, lookup) in self.indices.lookups().into_iter().enumerate() {
                let start = self.starts[side].wrapping_add(first.entries[side] as u64);
                // SAFETY: they are entries of the index.
                lookup.inspect(|it| unsafe {
                    it.read(start, inner.entries[side], &mut entries[side][..count])
                });
            }
            visit([&entries[0][..count], &entries[1][..count]], first);
            pair += count;
        }
    }

    fn inner(&self) -> PairDim {
        self.indices.dims.first().copied().unwrap_or(PairDim { extent: 1, ..PairDim::default() })
    }

    /// Whether all of these pairs name rows, as most stretches do.
    #[inline(always)]
    fn all_name_rows(&self, entries: [&[u64]; 2]) -> bool {
        self.indices.lookups().into_iter().zip(entries).all(|(lookup, entries)| {
            lookup.is_none_or(|it| {
                entries.iter().fold(true, |all, &entry| all & (entry < it.rows as u64))
            })
        })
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

    /// Copies those of `pairs` that name rows, and whose destination is `wanted`, in batches of at
    /// least so many. Gives the number of bad ones.
    #[inline(always)]
    fn copy(
        &self,
        pairs: Range<usize>,
        wanted: Option<&dyn Fn(isize) -> bool>,
        least: usize,
        copy: &dyn Fn(&[Rows]),
    ) -> usize {
        let mut batch = Vec::with_capacity((least + STRETCH).min(pairs.len()));
        let (inner, mut skipped) = (self.inner(), 0);
        self.for_each(pairs, |entries, first| {
            let start = batch.len();
            batch.extend((0..entries[0].len()).map(|k| {
                let PairDim { rows: [src, dst], factors, .. } = first.moved(&inner, k);
                Rows { src, dst, factors }
            }));
            let new = &mut batch[start..];
            if let Some(lookup) = &self.indices.src {
                lookup.locate(entries[0], new, |rows, [src, factors @ ..]| {
                    (rows.src, rows.factors) = (src, factors)
                });
            }
            if let Some(lookup) = &self.indices.dst {
                lookup.locate(entries[1], new, |rows, [dst, ..]| rows.dst = dst);
            }
            if wanted.is_some() || !self.all_name_rows(entries) {
                let mut kept = start;
                for k in 0..entries[0].len() {
                    let (rows, names_rows) =
                        (batch[start + k], self.names_rows(entries.map(|side| side[k])));
                    batch[kept] = rows;
                    kept += usize::from(
                        names_rows.is_ok_and(|does| does) && wanted.is_none_or(|is| is(rows.dst)),
                    );
                    skipped += usize::from(names_rows.is_err());
                }
                batch.truncate(kept);
            }
            if batch.len() >= least {
                copy(&batch);
                batch.clear();
            }
        });
        copy(&batch);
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
    /// Reads entries that lie `stride` bytes apart.
    unsafe fn read(&self, start: u64, stride: isize, entries: &mut [u64]) {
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
                _ => places.for_each(|(entry, at)| *entry = at.cast::<u64>().read_unaligned()),
            }
        }
    }

    /// Gives `set` each of `rows` with the offsets of its entry's row and factors. Those of an entry
    /// that names no row mean nothing.
    #[inline(always)]
    fn locate(&self, entries: &[u64], rows: &mut [Rows], set: impl Fn(&mut Rows, [isize; 4])) {
        let each = rows.iter_mut().zip(entries);
        match self.axes[..] {
            _ if self.rows == 0 => {}
            [(_, strides)] => each.for_each(|(rows, &entry)| {
                set(rows, strides.map(|by| by.wrapping_mul(entry as isize)))
            }),
            _ => each.for_each(|(rows, &entry)| set(rows, self.row(entry))),
        }
    }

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
/// made one after another.
///
/// # Safety
///
/// That of [`check_entries`]. The count must be valid to write.
pub unsafe fn for_each_pair(
    indices: &Indices,
    Pacing { row_bytes, batch, are_one }: Pacing,
    at: &Addresses<'_>,
    threads: Threads,
    copy: CopyRows<'_>,
) {
    // SAFETY: the caller's promise carries over.
    let (reader, pairs) = (unsafe { Reader::new(indices, at) }, indices.pairs());
    let count = threads.count(pairs.saturating_mul(row_bytes));
    let fills_the_threads = threads.count(row_bytes) >= count.min(pairs);
    let skipped = if count == 1 || fills_the_threads || are_one {
        reader.copy(0..pairs, None, batch, &|rows| copy(rows, threads))
    } else {
        let (mut found, alone) = (vec![0; count], &|rows: &[Rows]| copy(rows, Threads::ONE));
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
    indices
        .skipped
        .inspect(|&count| unsafe { put_count(at.of(count), (skipped + indices.missing) as u64) });
}
