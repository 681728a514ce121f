//! A copy between the host and a GPU, cut along the host's outermost axes. Within one memory the
//! source stands for the host.
//!
//! Each chunk passes through a block in which it is dense and in the host's order. So the leg on
//! the host's side moves long runs, and the leg on the GPU's side does any permuting and
//! converting.

use std::ops::Range;

use itertools::Itertools;
use restride_kernels::{ReadSlot, SECTOR, Slot, WriteSlot};
use restride_layout::{Layout, PerDim, Zip, even_length};

use super::bound::{BoundCopy, Repeats, compact_like};
use crate::base::error::Error;
use crate::memory::bound::{BoundView, Residence};
use crate::plan::steps::{Block, Chunks, Plan, Repeat, Step};

pub(super) struct Chunking<'a> {
    whole: BoundCopy<'a>,
    /// The source's layout at the destination's shape.
    src: Layout,
    /// The size of a block that holds any chunk.
    pub block_bytes: usize,
    /// For each shape of chunk, where the chunks start and what the first holds. Both count the
    /// copy's indices.
    parts: Vec<[Layout; 2]>,
}

impl<'a> Chunking<'a> {
    /// Cuts a copy that is not empty into chunks of at most `bytes`, or one element.
    pub fn new(whole: &BoundCopy<'a>, bytes: usize) -> Result<Self, Error> {
        let src = whole.src.layout.broadcast(whole.dst.layout.shape())?;
        let (host, element) = match whole.dst.residence {
            Residence::Own => (&src, whole.src.element),
            _ => (whole.dst.layout, whole.dst.element),
        };
        let room = (bytes / element).max(1);
        let block_bytes = compact_like(host, host)?.1.len().min(room) * element;
        Ok(Self { parts: divide(host, room)?, whole: *whole, src, block_bytes })
    }

    /// The number of chunks.
    pub fn count(&self) -> usize {
        self.parts.iter().map(|[starts, _]| starts.len()).sum()
    }

    /// Which of the two legs is between the block and the GPU's own memory.
    pub fn gpu_leg(&self) -> usize {
        usize::from(self.whole.dst.residence == Residence::Own)
    }

    /// Adds the repeat to `plan` as its last step, with the scratch that it needs.
    pub fn add(&self, mut repeat: Repeat, plan: &mut Plan) {
        let legs = repeat.chunks.iter().flat_map(|chunks| &chunks.legs);
        let of_legs = legs.map(|leg| leg.scratch.bytes()).max().unwrap_or(0);
        assert!(repeat.block != Block::Scratch || of_legs == 0, "the block is all the scratch");
        let bytes = if repeat.block == Block::Scratch { self.block_bytes } else { of_legs };
        repeat.scratch = plan.alloc(bytes);
        plan.free(repeat.scratch);
        plan.steps.push(Step::Repeat(repeat.into()));
    }

    /// `plan_leg` is given each leg of each shape of chunk, with its number.
    pub fn repeat(
        &self,
        block: Block,
        plan_leg: impl Fn(&BoundCopy<'_>, usize, &mut Plan) -> Result<(), Error>,
    ) -> Result<Repeat, Error> {
        let residence = if block == Block::Scratch { Residence::Own } else { Residence::Pinned };
        let chunks = self.parts.iter().map(|part| self.chunks(part, residence, &plan_leg));
        // The starts of chunks count from where the layouts do.
        let base = |offset: usize, element: usize| -((offset * element) as isize);
        let (src, dst) = (self.whole.src, self.whole.dst);
        Ok(Repeat {
            src: src.origin + base(src.layout.offset(), src.element),
            dst: dst.origin + base(dst.layout.offset(), dst.element),
            chunks: chunks.try_collect()?,
            block,
            scratch: WriteSlot::default(),
            order: None,
        })
    }

    /// The bytes that each chunk of a repeat spans on each side, counted from that side's index zero.
    pub fn spans(&self, repeat: &Repeat) -> Result<Vec<[Range<isize>; 2]>, Error> {
        let (src, dst) = (self.whole.src, self.whole.dst);
        let mut spans = Vec::new();
        for ([_, chunk], Chunks { starts, .. }) in self.parts.iter().zip(&repeat.chunks) {
            let sides = [
                (self.src.compose(chunk)?, src.layout, src.element),
                (dst.layout.compose(chunk)?, dst.layout, dst.element),
            ];
            spans.extend((0..starts.count()).map(|number| {
                std::array::from_fn(|side| {
                    let (chunk, whole, element) = &sides[side];
                    let first = starts.offsets(number)[side] - (whole.offset() * element) as isize;
                    let at = |place: usize| {
                        first + (place as isize - chunk.offset() as isize) * *element as isize
                    };
                    at(chunk.span().start)..at(chunk.span().end)
                })
            }));
        }
        Ok(spans)
    }

    fn chunks(
        &self,
        [starts, chunk]: &[Layout; 2],
        residence: Residence,
        plan_leg: impl Fn(&BoundCopy<'_>, usize, &mut Plan) -> Result<(), Error>,
    ) -> Result<Chunks, Error> {
        let BoundCopy { src, dst, conversion, factors, repeats } = self.whole;
        debug_assert!(factors.is_none(), "each chunk would need its own");
        let src_starts = (&self.src.compose(starts)?, src.element);
        let starts =
            Zip::new([src_starts, (&dst.layout.compose(starts)?, dst.element)])?.normalize();
        // One plan serves all chunks, wherever in a sector each starts.
        let steps = [0, 1].map(|side| {
            let strides = starts.dims().iter().map(|dim| dim.strides[side] % SECTOR as isize);
            strides.fold(repeats.steps[side], |bits, stride| bits | stride)
        });

        let mut layouts = [self.src.compose(chunk)?, dst.layout.compose(chunk)?];
        let host_side = 1 - self.gpu_leg();
        let (on_host, in_block) = compact_like(&layouts[host_side], &layouts[host_side])?;
        layouts[host_side] = on_host;
        let (from, to) = (ReadSlot::from(Slot::Lease(0)), WriteSlot::from(Slot::Lease(1)));
        let element = [src.element, dst.element][host_side];
        let first = BoundCopy {
            src: BoundView { origin: from, ..src.through(&layouts[0]) },
            dst: BoundView { residence, ..BoundView::at(to, &in_block, element) },
            conversion: conversion.filter(|_| host_side == 1),
            factors: None,
            repeats: Repeats { count: 1, steps: [steps[0], 0] },
        };
        let second = BoundCopy {
            src: BoundView { residence, ..BoundView::at(from, &in_block, element) },
            dst: BoundView { origin: to, ..dst.through(&layouts[1]) },
            conversion: conversion.filter(|_| host_side == 0),
            factors: None,
            repeats: Repeats { count: 1, steps: [0, steps[1]] },
        };
        let mut legs = [(); 2].map(|()| Box::new(Plan::new()));
        plan_leg(&first, 0, &mut legs[0])?;
        plan_leg(&second, 1, &mut legs[1])?;
        Ok(Chunks { starts, legs })
    }
}

/// Divides the indices of `host` into chunks of at most `room` of its elements. A chunk has the
/// inner axes whole, a part of the next, and one index of each outer axis.
pub fn divide(host: &Layout, mut room: usize) -> Result<Vec<[Layout; 2]>, Error> {
    // Without its axes of extent 1, any layout has room for the one that dividing adds.
    let axes = host.shape().iter().copied().zip(host.strides().iter().copied());
    let (shape, strides): (PerDim<usize>, PerDim<isize>) = axes.filter(|axis| axis.0 > 1).unzip();
    let indices = Layout::row_major(&shape)?;

    let moving = (0..shape.len()).filter(|&k| strides[k] != 0);
    let mut outer = moving.sorted_by_key(|&k| strides[k].unsigned_abs()).peekable();
    while let Some(whole) = outer.next_if(|&k| shape[k] <= room) {
        room /= shape[whole];
    }
    let Some(cut) = outer.next() else { return Ok(vec![separate(&indices, &[])?]) };
    let outer = outer.collect_vec();

    let (tiles, rest) = indices.divide(cut, even_length(shape[cut], room))?;
    let between_tiles = outer.iter().map(|&k| k + usize::from(k > cut)).chain([cut]);
    let mut parts = vec![separate(&tiles, &between_tiles.collect_vec())?];
    if !rest.is_empty() {
        parts.push(separate(&rest, &outer)?);
    }
    Ok(parts)
}

/// The layout of these axes, and that of the others.
fn separate(layout: &Layout, axes: &[usize]) -> Result<[Layout; 2], Error> {
    let keeping = |is_wanted: bool| {
        let mut others = (0..layout.rank()).rev().filter(|k| axes.contains(k) != is_wanted);
        others.try_fold(layout.clone(), |layout, k| layout.select(k, 0))
    };
    Ok([keeping(true)?, keeping(false)?])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(host: &str, room: usize) -> Vec<String> {
        let parts = divide(&host.parse().unwrap(), room).unwrap();
        parts.iter().map(|[starts, chunk]| format!("{chunk} at {starts}")).collect()
    }

    #[test]
    fn a_copy_that_fits_is_one_chunk() {
        assert_eq!(parts("(4,5)", 20), ["(4,5):(5,1) at ():()"]);
    }

    #[test]
    fn the_hosts_outermost_axes_are_cut_evenly() {
        assert_eq!(
            parts("(4,7,3):(1,4,28)", 23),
            ["(4,4):(21,3) at (1,3):(12,1)", "(4,3):(21,3)+12 at (3):(1)+12"]
        );
    }

    #[test]
    fn what_the_host_repeats_takes_no_room() {
        assert_eq!(parts("(1000,6):(0,1)", 3), ["(1000,3):(6,1) at (2):(3)"]);
    }
}
