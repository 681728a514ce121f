//! The arrays of a call on blocks, and the places by which its kernels address them.

use std::ops::Add;

use restride_kernels::blocks::{Axis, Blocks, Packing, Scales, Side, Stored, Tiles};
use restride_kernels::{Dtype, Format, Operand, ReadSlot, VECTOR, WriteSlot};
use restride_layout::{Layout, PerDim};

use super::grid::{Grid, Strides};
use crate::base::error::Error;
use crate::memory::bound::BoundView;

/// Real numbers in leased memory.
#[derive(Clone, Copy, Hash)]
pub struct BoundCodes<'a, S> {
    /// Its numbers, or the words that hold its nibbles.
    pub words: BoundView<'a, S>,
    pub stored: Stored,
    /// The axis along which any nibbles are packed.
    pub axis: usize,
}

impl<S: Copy + Add<isize, Output = S>> BoundCodes<'_, S> {
    /// The numbers of a word.
    fn lanes(&self) -> usize {
        8 * self.words.element / self.stored.bits()
    }

    /// That of its numbers.
    pub fn shape(&self) -> PerDim<usize> {
        let mut shape = PerDim::from_slice(self.words.layout.shape());
        shape.get_mut(self.axis).into_iter().for_each(|extent| *extent *= self.lanes());
        shape
    }

    pub fn placed(&self) -> Result<Placed<S>, Error> {
        let (BoundView { layout: words, origin, misalignment, .. }, shape) =
            (self.words, self.shape());
        let lanes = self.lanes() as isize;
        // A stride that is never taken may be anything.
        let taken = |(&extent, &stride): (&usize, &isize)| match extent {
            2.. if !words.is_empty() => stride.saturating_mul(lanes),
            _ => 0,
        };
        let mut strides: PerDim<_> = words.shape().iter().zip(words.strides()).map(taken).collect();
        let (mut stored, mut packing) = (self.stored, Packing::default());
        match &mut stored {
            Stored::Number(format) => *format = format.misaligned(misalignment),
            Stored::Nibble(_) => {
                let word_stride = strides[self.axis];
                if words.shape()[self.axis] > 1 && word_stride != lanes && !words.is_empty() {
                    let index_bits = shape[self.axis].next_power_of_two().ilog2().min(62);
                    strides.iter_mut().for_each(|it| *it = it.saturating_mul(1 << index_bits));
                    packing = Packing { index_bits, word_bits: lanes.ilog2(), word_stride };
                }
                strides[self.axis] = 1;
            }
        }
        Ok(Placed {
            side: Side { origin, stored, packing },
            places: Layout::strided(shape, strides)?,
            misalignment,
        })
    }
}

/// Numbers as the kernels of blocks address them.
#[derive(Clone, Hash)]
pub struct Placed<S> {
    pub side: Side<S>,
    /// Its offset means nothing: index zero has the place 0. See [`Packing`].
    pub places: Layout,
    pub misalignment: usize,
}

impl Placed<WriteSlot> {
    /// Numbers in scratch.
    pub fn at(origin: WriteSlot, stored: Stored, places: Layout) -> Self {
        Self { side: Side { origin, stored, packing: Packing::default() }, places, misalignment: 0 }
    }

    pub fn to_read(&self) -> Placed<ReadSlot> {
        let Side { origin, stored, packing } = self.side;
        let side = Side { origin: origin.into(), stored, packing };
        Placed { side, places: self.places.clone(), misalignment: self.misalignment }
    }
}

impl<S> Placed<S> {
    /// Whether axis `dense` is whole, aligned words of this many numbers. `side` is the place of this
    /// operand among the axes' strides.
    pub fn has_words(&self, lanes: usize, axes: &[Axis], dense: usize, side: usize) -> bool {
        let Side { stored, packing, .. } = self.side;
        let bytes = VECTOR.min(lanes * stored.bits() / 8);
        let numbers = (8 * bytes / stored.bits()) as isize;
        let suits = |(k, axis): (usize, &Axis)| match k == dense {
            true => axis.strides[side] == 1 && axis.extent.is_multiple_of(lanes),
            false => axis.strides[side] % numbers == 0,
        };
        self.misalignment.is_multiple_of(bytes)
            && (packing == Packing::default() || 1 << packing.word_bits >= lanes)
            && axes.iter().enumerate().all(suits)
    }
}

/// That of maxima and zero points in scratch, and of a global scale.
pub const SINGLE: Stored =
    Stored::Number(Format { dtype: Dtype::F32, is_swapped: false, is_unaligned: false });

/// The scales of a [`Grid`]. They have its shape, or are the flat array of its tiles.
#[derive(Clone, Copy, Hash)]
pub struct BoundScales<'a, S> {
    pub view: BoundView<'a, S>,
    pub dtype: Dtype,
    pub are_tiled: bool,
}

impl<S: Copy + Into<Operand>> BoundScales<'_, S> {
    /// With the strides of their places along the grid's axes.
    pub fn placed(&self, grid: &Grid) -> (Scales, PerDim<isize>) {
        let scales = Scales { origin: self.view.origin.into(), dtype: self.dtype, tiles: None };
        if !self.are_tiled {
            return (scales, self.view.layout.strides().into());
        }
        let [_, columns] = grid.matrix();
        let tiles = Tiles {
            across: columns.div_ceil(Tiles::SHAPE[1]),
            stride: self.view.layout.strides()[0],
        };
        let mut strides = PerDim::from_elem(1, grid.blocks.len());
        let mut rows = 1_isize;
        for (stride, &blocks) in strides.iter_mut().zip(&grid.blocks).rev().skip(1) {
            (*stride, rows) = (rows << Tiles::COLUMN_BITS, rows.wrapping_mul(blocks as isize));
        }
        (Scales { tiles: Some(tiles), ..scales }, strides)
    }
}

/// One result of a cast or a quantisation.
#[derive(Clone)]
pub struct Output<'a> {
    /// The cast or the fused pass that would make it, but for the axes.
    pub work: Blocks,
    pub grid: &'a Grid,
    pub dst: Placed<WriteSlot>,
    pub scale_strides: PerDim<isize>,
}

impl Output<'_> {
    pub fn strides<'a>(&'a self, src: &'a Placed<ReadSlot>) -> Strides<'a> {
        [src.places.strides(), self.dst.places.strides(), &self.scale_strides, &[]]
    }

    /// The same, with its codes elsewhere.
    pub fn to(&self, dst: Placed<WriteSlot>) -> Self {
        Self { work: Blocks { dst: dst.side, ..self.work.clone() }, dst, ..self.clone() }
    }
}
