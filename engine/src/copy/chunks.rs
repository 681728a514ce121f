//! A copy between the host and a GPU, cut along the host's outermost axes.
//!
//! Each chunk passes through a block in which it is dense and in the host's order. So the leg on
//! the host's side moves long runs, and the leg on the GPU's side does any permuting and
//! converting.

use itertools::Itertools;

use super::route::{Move, compact_like};
use crate::side::Side;
use crate::{Error, Layout, Place};

/// The part of a chunk's way between the block and one of the views.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Leg {
    Host,
    Gpu,
}

pub(super) struct Chunks<'a> {
    whole: Move<'a>,
    /// In the order in which a chunk takes them.
    pub legs: [Leg; 2],
    /// The size of a block that holds any chunk. It is no larger for a part of the same copy.
    pub block_bytes: usize,
    /// The layouts of the two views, at one shape.
    host: Layout,
    gpu: Layout,
    /// The size of the host's elements.
    element: usize,
    /// Each axis that is cut, with the length of a chunk along it.
    cuts: Vec<(usize, usize)>,
}

impl<'a> Chunks<'a> {
    /// Cuts a copy that is not empty into chunks of at most `bytes`, or one element.
    pub fn new(whole: Move<'a>, bytes: usize) -> Result<Self, Error> {
        let dst = whole.dst.layout.clone();
        let src = whole.src.layout.broadcast(dst.shape())?;
        let (legs, host, gpu, element) = match whole.dst.place {
            Place::Gpu(_) => ([Leg::Host, Leg::Gpu], src, dst, whole.src.element),
            _ => ([Leg::Gpu, Leg::Host], dst, src, whole.dst.element),
        };
        let mut room = bytes / element;
        let moving = (0..host.rank()).filter(|&k| host.strides()[k] != 0);
        let cuts = moving.sorted_by_key(|&k| host.strides()[k].unsigned_abs()).filter_map(|k| {
            let extent = host.shape()[k];
            let length = extent.div_ceil(extent.div_ceil(room.max(1)));
            room = if length < extent { 1 } else { room / length };
            (length < extent).then_some((k, length))
        });
        let cuts = cuts.collect();
        let block_bytes =
            compact_like(&host, &host)?.1.len().min((bytes / element).max(1)) * element;
        Ok(Self { whole, legs, block_bytes, host, gpu, element, cuts })
    }

    pub fn count(&self) -> usize {
        self.cuts.iter().map(|&(k, length)| self.host.shape()[k].div_ceil(length)).product()
    }

    /// Gives `run` one leg of a chunk, whose block is at `base`.
    pub fn with_leg<R>(
        &self,
        (number, leg): (usize, Leg),
        (base, place): (u64, Place),
        run: impl FnOnce(Move<'_>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let [on_host, in_block, on_gpu] = self.layouts(number)?;
        let block = Side { layout: &in_block, element: self.element, base, place, owns_gaps: true };
        let (layout, conversion) = match leg {
            Leg::Host => (&on_host, None),
            Leg::Gpu => (&on_gpu, self.whole.conversion),
        };
        if leg == self.legs[0] {
            run(Move { src: self.whole.src.through(layout), dst: block, conversion })
        } else {
            run(Move { src: block, dst: self.whole.dst.through(layout), conversion })
        }
    }

    /// A chunk's layouts in the host's view, in the block, and in the GPU's view.
    fn layouts(&self, mut number: usize) -> Result<[Layout; 3], Error> {
        let (mut host, mut gpu) = (self.host.clone(), self.gpu.clone());
        for &(k, length) in &self.cuts {
            let count = host.shape()[k].div_ceil(length);
            let start = number % count * length;
            host = host.slice(k, start..start + length)?;
            gpu = gpu.slice(k, start..start + length)?;
            number /= count;
        }
        let (host, in_block) = compact_like(&host, &host)?;
        Ok([host, in_block, gpu])
    }
}
