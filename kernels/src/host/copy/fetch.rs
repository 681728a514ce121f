//! Brings a box's source into the cache, a line at a time and in the order of its addresses.

use restride_layout::{Dim, PerDim};

use super::shape::Offsets;
use crate::host::CACHE_LINE;
use crate::host::simd::prefetch;

/// A box's source, as rows of `bytes` in which no line is skipped.
pub struct Source {
    first: *const u8,
    bytes: usize,
    dims: PerDim<Dim>,
}

impl Source {
    pub fn of(src: *const u8, element: usize, dims: impl Iterator<Item = Dim>) -> Self {
        let mut sorted: PerDim<_> = dims.filter(|dim| dim.extent > 1).collect();
        sorted.sort_unstable_by_key(|dim| dim.src.unsigned_abs());
        let mut source = Self { first: src, bytes: element, dims: PerDim::new() };
        for dim in sorted {
            let reach = dim.src * (dim.extent as isize - 1);
            source.first = source.first.wrapping_offset(reach.min(0));
            if dim.src.unsigned_abs() < source.bytes + CACHE_LINE {
                source.bytes += reach.unsigned_abs();
            } else {
                source.dims.push(Dim { src: dim.src.abs(), ..dim });
            }
        }
        source
    }

    pub fn fetch(&self) -> Fetch<'_> {
        Fetch { source: self, offsets: Offsets::new(&self.dims), at: self.first, end: self.first }
    }
}

/// A walk over the lines of a [`Source`].
pub struct Fetch<'a> {
    source: &'a Source,
    offsets: Offsets<'a>,
    at: *const u8,
    end: *const u8,
}

impl Fetch<'_> {
    /// Starts on the next line, if there is one.
    #[inline(always)]
    pub fn line(&mut self) {
        if self.at >= self.end {
            let Some((offset, _)) = self.offsets.next() else { return };
            let row = self.source.first.wrapping_offset(offset);
            self.at = row.map_addr(|address| address & !(CACHE_LINE - 1));
            self.end = row.wrapping_add(self.source.bytes);
        }
        prefetch(self.at);
        self.at = self.at.wrapping_add(CACHE_LINE);
    }
}
