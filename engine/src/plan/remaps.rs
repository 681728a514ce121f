//! Pads and rolls: lists whose pieces are boxes of one destination.

use itertools::Itertools;
use restride_layout::{Boundary, Layout, Region, Remap};

use super::copy::bound::{BoundCopy, compact_like};
use super::list::{List, Piece, plan_pass};
use super::steps::{Plan, Request};
use crate::base::error::Error;
use crate::base::names::Route;
use crate::base::target::PlanContext;
use crate::memory::bound::BoundView;

/// A pass of a roll moves this many axes at most, each of which doubles its pieces.
const ROLLED_AXES: usize = 6;
/// A pad that would have more pieces takes a pass for each axis.
const MOST_PIECES: usize = 1 << ROLLED_AXES;

/// What a pad puts around its source.
#[derive(Clone, Copy, Hash)]
pub enum Margin<'a> {
    /// The bytes of an element of the destination.
    Value(&'a [u8]),
    Extension(Boundary),
}

#[derive(Hash)]
pub struct Pad<'a> {
    /// The source and the destination, each with its own shape.
    pub whole: BoundCopy<'a>,
    /// The part of the destination that the source goes to.
    pub region: Region,
    pub margin: Margin<'a>,
    /// The copy to that part, unless the source is already there.
    pub centre: Option<Piece<'a>>,
    /// Whether the source shares no byte with the destination. If it may, it must have moved before the
    /// margins are written.
    pub is_apart: bool,
}

impl Request for Pad<'_> {
    const NAME: &'static str = "pad";

    fn plan(&self, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error> {
        let Self { whole, ref region, margin, centre, is_apart } = *self;
        let (src, dst) = (whole.src.layout, whole.dst.layout);
        let boundary = match margin {
            Margin::Extension(boundary) => boundary,
            Margin::Value(value) => {
                let boxes = dst.around(region)?;
                let fills = boxes.iter().map(|part| Piece::Fill(whole.dst.through(part), value));
                if is_apart {
                    return List(&centre.into_iter().chain(fills).collect_vec())
                        .plan(context, plan);
                }
                plan_pass(centre.as_slice(), context, plan)?;
                return plan_pass(&fills.collect_vec(), context, plan);
            }
        };
        let before = region.ranges().iter().map(|range| range.start).collect_vec();
        let remap = Remap::pad(src.shape(), dst.shape(), &before, boundary)?;
        if is_apart && remap.count() <= MOST_PIECES {
            return List(&copies(whole, &remap.pairs(src, dst)?)).plan(context, plan);
        }
        plan_pass(centre.as_slice(), context, plan)?;
        let within = BoundCopy::new(whole.dst.into(), whole.dst);
        let passes = margins(dst, region, boundary)?;
        passes.iter().try_for_each(|pairs| plan_pass(&copies(within, pairs), context, plan))
    }
}

/// For each axis, the copies that extend along it all of `dst` that is written so far. At first
/// that is `region`.
fn margins(
    dst: &Layout,
    region: &Region,
    boundary: Boundary,
) -> Result<Vec<Vec<[Layout; 2]>>, Error> {
    let (mut passes, mut ranges) = (Vec::new(), region.ranges().to_vec());
    for axis in (0..dst.rank()).rev() {
        let done = dst.crop(&Region::new(ranges.iter().cloned()))?;
        let mut before = vec![0; dst.rank()];
        before[axis] = std::mem::replace(&mut ranges[axis], 0..dst.shape()[axis]).start;
        let grown = dst.crop(&Region::new(ranges.iter().cloned()))?;
        let mut pairs =
            Remap::pad(done.shape(), grown.shape(), &before, boundary)?.pairs(&done, &grown)?;
        pairs.retain(|[src, dst]| src != dst);
        passes.push(pairs);
    }
    Ok(passes)
}

#[derive(Hash)]
pub struct Roll<'a> {
    pub whole: BoundCopy<'a>,
    /// Each axis that moves, with its shift. There is at least one.
    pub moves: Vec<(usize, isize)>,
    /// Whether the source shares no byte with the destination.
    pub is_apart: bool,
}

impl Request for Roll<'_> {
    const NAME: &'static str = "roll";

    /// The passes write the destination and scratch by turns, and end with the destination.
    fn plan(&self, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error> {
        let (whole, mut passes) = (self.whole, self.moves.chunks(ROLLED_AXES).collect_vec());
        if passes.len() % 2 == 1 && !self.is_apart {
            passes.push(&[]);
        }
        let (_, packed) = compact_like(whole.dst.layout, whole.dst.layout)?;
        let mut targets = [whole.dst; 2];
        if passes.len() > 1 {
            plan.takes(Route::Scratch);
            let scratch = plan.alloc(packed.len() * whole.dst.element);
            targets[passes.len() % 2] = BoundView::at(scratch, &packed, whole.dst.element);
        }
        let mut leg = BoundCopy { dst: targets[0], ..whole };
        for (k, moves) in passes.iter().enumerate() {
            let mut shifts = vec![0; packed.rank()];
            moves.iter().for_each(|&(axis, shift)| shifts[axis] = shift);
            let pairs =
                Remap::roll(packed.shape(), &shifts)?.pairs(leg.src.layout, leg.dst.layout)?;
            plan_pass(&copies(leg, &pairs), context, plan)?;
            leg = BoundCopy::new(leg.dst.into(), targets[(k + 1) % 2]);
        }
        Ok(())
    }
}

/// The parts of `whole` that these layouts name.
fn copies<'a>(whole: BoundCopy<'a>, pairs: &'a [[Layout; 2]]) -> Vec<Piece<'a>> {
    pairs.iter().map(|[src, dst]| Piece::Copy(whole.through(src, dst))).collect()
}
