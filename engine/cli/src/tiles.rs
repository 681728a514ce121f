//! A copy into a file, cut into tiles that fit memory.
//!
//! A tile has long runs in the source and in the file, so that neither is visited in small parts.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};

use anyhow::Result;
use itertools::Itertools;
use restride::Layout;
use restride::layout::{Region, Zip};

/// A run in the file tends to this many times one in the source, because it costs a system call.
const ASPECT: usize = 4;

/// Both sides have the copy's axes merged, and the file's innermost first.
pub struct Tiles {
    src: Layout,
    dst: Layout,
    /// Those of a tile that is not at an edge.
    extents: Vec<usize>,
}

pub struct Tile {
    pub src: Layout,
    /// Its elements in a block of their own.
    pub dense: Layout,
    /// Where they are in the file.
    dst: Layout,
}

impl Tiles {
    /// `dst` is contiguous and not empty. A tile has up to `room` elements, and at least one.
    pub fn new(src: &Layout, dst: &Layout, room: usize) -> Result<Self> {
        let pair = Zip::new([(src, 1), (dst, 1)])?.normalize().pair();
        let shape = pair.dims().iter().map(|dim| dim.extent).collect_vec();
        let strides = pair.dims().iter().map(|dim| dim.src).collect_vec();
        Ok(Self {
            src: Layout::new(&shape, strides, pair.src_offset() as usize)?,
            dst: Layout::column_major(&shape)?,
            extents: pair.tile_extents(&pair.src_order(), room.max(1), [1, ASPECT]).to_vec(),
        })
    }

    /// The elements of the largest tile.
    pub fn room(&self) -> usize {
        self.extents.iter().product()
    }

    /// In the order of the file.
    pub fn iter(&self) -> impl Iterator<Item = Result<Tile>> {
        let axes = self.dst.shape().iter().zip(&self.extents).rev();
        let ranges =
            axes.map(|(&whole, &length)| (0..whole).step_by(length).map(move |k| k..k + length));
        ranges.multi_cartesian_product().map(|ranges| {
            let region = Region::new(ranges.into_iter().rev());
            let (src, dst) = (self.src.crop(&region)?, self.dst.crop(&region)?);
            Ok(Tile { dense: Layout::column_major(dst.shape())?, src, dst })
        })
    }
}

impl Tile {
    /// Writes its block to a file whose first element is at byte `start`.
    pub fn write(&self, block: &[u8], file: &mut File, start: u64) -> Result<()> {
        let element = block.len() / self.dense.len();
        let runs = Zip::new([(&self.dense, element), (&self.dst, element)])?.normalize();
        let run = match runs.dims() {
            [inner, ..] if inner.strides[1] == element as isize => inner.extent,
            _ => 1,
        };
        for (k, bytes) in block.chunks(run * element).enumerate() {
            file.seek(SeekFrom::Start(start + runs.offsets(k * run)[1] as u64))?;
            file.write_all(bytes)?;
        }
        Ok(())
    }
}
