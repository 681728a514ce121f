//! The twins of `rows.cuh`.

use restride_layout::ZipDim;

use super::tile::{SharedTile, Tile};
use crate::gpu::core::index::carries;
use crate::twin::{padded, twins};

twins! {
    pub(crate) struct TileRows<const RANK: usize> {
        count: u32,
        rank: u32,
        table: u32,
        unused: u32,
        terms: [RowTerm; RANK],
    }

    pub(crate) struct RowTerm {
        inner_count: TileDivisor,
        unused: u32,
        carry: i64,
    }

    pub(crate) struct TileDivisor {
        multiplier: u32,
    }
}

impl<const RANK: usize> TileRows<RANK> {
    pub fn new(
        tile: &Tile,
        shared_tile: &SharedTile,
        table: usize,
        stride: impl Fn(usize) -> isize,
    ) -> Self {
        // An entry has the global offset above the shared one. No GPU has addresses that this cuts.
        let entry = |k: usize| (stride(k) << 16).wrapping_add(shared_tile.pitches[k]);
        let terms = carries(
            shared_tile
                .rows
                .iter()
                .map(|&k| ZipDim { extent: tile.cuts[k].length(), strides: [entry(k)] }),
        );
        let terms = terms.map(|(inner_count, [carry])| RowTerm {
            inner_count: TileDivisor::new(inner_count),
            unused: 0,
            carry: carry as i64,
        });
        Self {
            count: shared_tile.count as u32,
            rank: shared_tile.rows.len() as u32,
            table: table as u32,
            unused: 0,
            terms: padded(terms),
        }
    }
}

impl TileDivisor {
    /// Nothing is ever divided by 0.
    pub fn new(divisor: usize) -> Self {
        Self { multiplier: (1_u32 << 31).div_ceil(divisor.max(1) as u32) }
    }
}
