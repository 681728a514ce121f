//! The bytes around a source's elements that a vector load may take in.
//!
//! A gap may be another thread's, or lie on a page that cannot be read. So a load that wants only
//! some of its bytes takes the rest only if they are known to be the source's own.

use restride_layout::{Dim, PerDim};

/// What may be read of a source.
#[derive(Clone, Copy, Debug)]
pub struct Readable {
    /// Every byte from the source's first up to this address may be read.
    end: usize,
    /// Each element lies in a block of this many bytes, all of which may be read.
    block: usize,
}

impl Readable {
    /// A source that may be read, gaps and all, up to `end`.
    #[inline]
    pub fn up_to(end: *const u8) -> Self {
        Self { end: end.addr(), block: usize::MAX }
    }

    /// A source with index zero at `origin`, of which only the elements may be read.
    pub fn elements(origin: *const u8, element: usize, dims: &[Dim]) -> Self {
        let mut dims = PerDim::from_slice(dims);
        dims.sort_unstable_by_key(|dim| dim.src.unsigned_abs());
        let (mut block, mut end) = (element, origin.wrapping_add(element));
        for Dim { extent, src: stride, .. } in dims {
            if stride.unsigned_abs() > block {
                return Self { end: 0, block };
            }
            let reach = (extent as isize - 1) * stride;
            (block, end) = (block + reach.unsigned_abs(), end.wrapping_offset(reach.max(0)));
        }
        Self::up_to(end)
    }

    /// Whether all of the source before `end` may be read.
    #[inline(always)]
    pub(super) fn reaches(self, end: *const u8) -> bool {
        end.addr() <= self.end
    }

    /// Whether the bytes between two elements at this stride may be read: their blocks touch.
    #[inline(always)]
    pub(super) fn bridges(self, stride: isize) -> bool {
        stride.unsigned_abs() <= self.block
    }

    /// The largest stride that it bridges.
    pub(super) fn block(self) -> usize {
        self.block
    }
}
