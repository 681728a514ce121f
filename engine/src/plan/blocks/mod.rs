//! Numbers that have a scale for each block, or only 4 bits each.
//!
//! The common blocks are quantised in one read: by a team of threads for each block, or by tiles where blocks or
//! codes run across the source's rows. Any other takes three passes: the blocks' maxima, their scales, and the
//! division. Transposed codes that tiles do not suit go through scratch, and a copy transposes them.

mod fused;
mod grid;
mod operands;
mod passes;
mod scatter;
mod tiles;

use itertools::Itertools;
use restride_kernels::blocks::{Blocks, DST, Pass, Rule, SCALES, SRC, ScaleRounding, Stored};
use restride_kernels::{Dtype, ReadSlot, WriteSlot};
use restride_layout::{Layout, PerDim};

use self::fused::add_fused;
pub use self::grid::{Grid, WHOLE_AXIS};
pub use self::operands::{BoundCodes, BoundScales, Placed};
use self::operands::{Output, SINGLE};
use self::passes::add_pass;
pub(super) use self::passes::{Sides, index_bytes, segment_length};
pub use self::scatter::Scatter;
use self::tiles::add_tiles;
use super::copy::bound::{BoundCopy, dense_in_order};
use super::list::{List, Piece};
use super::steps::{Plan, Request};
use crate::base::error::Error;
use crate::base::names::Route;
use crate::base::target::PlanContext;
use crate::memory::bound::BoundView;

/// A conversion between two sides of one shape.
#[derive(Hash)]
pub struct Recast<'a> {
    pub src: &'a Placed<ReadSlot>,
    pub dst: &'a Placed<WriteSlot>,
}

impl Request for Recast<'_> {
    const NAME: &'static str = "recast";

    fn plan(&self, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error> {
        let (&Self { src, dst }, grid) = (self, Grid::whole(self.dst.places.shape()));
        if grid.is_empty() {
            return Ok(());
        }
        let work = Blocks { src: src.side, dst: dst.side, ..Blocks::new() };
        let output = Output { work, grid: &grid, dst: dst.clone(), scale_strides: PerDim::new() };
        if add_tiles(src, std::slice::from_ref(&output), context, plan)? {
            return Ok(());
        }
        let work = Blocks { axes: grid.axes(output.strides(src), DST)?, ..output.work };
        add_pass(work, Sides { src: Some(src), dst: Some(dst) }, context, plan)
    }
}

/// The destination has the shape of the grid's blocks.
#[derive(Hash)]
pub struct AbsMax {
    pub src: Placed<ReadSlot>,
    pub grid: Grid,
    pub dst: Placed<WriteSlot>,
}

impl Request for AbsMax {
    const NAME: &'static str = "abs_max";

    fn plan(&self, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error> {
        let maxima = find_maxima(&self.src, &self.grid, context, plan)?;
        Recast { src: &maxima.to_read(), dst: &self.dst }.plan(context, plan)
    }
}

/// One result of a quantisation.
#[derive(Clone, Hash)]
pub struct Quantized<'a> {
    pub codes: BoundCodes<'a, WriteSlot>,
    pub grid: Grid,
    pub scales: BoundScales<'a, WriteSlot>,
}

/// All results have the source's shape.
#[derive(Clone, Hash)]
pub struct Quantize<'a> {
    pub src: Placed<ReadSlot>,
    pub results: Vec<Quantized<'a>>,
    pub rule: Rule,
    /// One number, which stands in for that of the rule.
    pub global_scale: Option<Placed<ReadSlot>>,
}

impl Request for Quantize<'_> {
    const NAME: &'static str = "quantize";

    fn plan(&self, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error> {
        let (src, shared) = (&self.src, self.shared_work(context, plan)?);
        for Quantized { grid, scales, .. } in &self.results {
            if scales.are_tiled && scales.view.layout.len() > grid.matrix().iter().product() {
                clear(scales.view, context, plan)?;
            }
        }
        let outputs: Vec<_> = self.results.iter().map(|it| it.output(&shared)).try_collect()?;
        let mut left = self.results.iter().zip(0..);
        while let Some((result, k)) = left.next() {
            if k + 1 < outputs.len() && add_tiles(src, &outputs[k..k + 2], context, plan)? {
                left.next();
            } else if !add_tiles(src, &outputs[k..=k], context, plan)? {
                self.plan_without_tiles(&outputs[k], result.codes.words, context, plan)?;
            }
        }
        Ok(())
    }
}

impl Quantized<'_> {
    /// `shared` is what all results' passes have in common.
    fn output(&self, shared: &Blocks) -> Result<Output<'_>, Error> {
        let (dst, (scales, scale_strides)) = (self.codes.placed()?, self.scales.placed(&self.grid));
        let mut work = Blocks { dst: dst.side, scales, ..shared.clone() };
        if scales.dtype == Dtype::F8E8M0 {
            work.rule.rounding.get_or_insert(ScaleRounding::Up);
        }
        Ok(Output { work, grid: &self.grid, dst, scale_strides })
    }
}

impl Quantize<'_> {
    /// What the passes of all results have in common. It adds any step that converts the global scale.
    fn shared_work(&self, context: PlanContext<'_>, plan: &mut Plan) -> Result<Blocks, Error> {
        let global_scale = as_one_single(self.global_scale.as_ref(), context, plan)?;
        let (src, rule) = (self.src.side, self.rule);
        Ok(Blocks { pass: Pass::Fused, src, rule, global_scale, ..Blocks::new() })
    }

    /// `codes` is the view of the output's destination.
    fn plan_without_tiles(
        &self,
        output: &Output<'_>,
        codes: BoundView<'_, WriteSlot>,
        context: PlanContext<'_>,
        plan: &mut Plan,
    ) -> Result<(), Error> {
        if !gains_from_staging(&output.dst, &self.src.places, context) {
            return self.plan_passes(output, context, plan);
        }
        let staged = staged_like(&output.dst, &self.src.places, plan)?;
        self.plan_passes(&output.to(staged.clone()), context, plan)?;
        let from = BoundView::at(staged.side.origin, &staged.places, codes.element);
        BoundCopy::new(from.into(), codes).plan(context, plan)?;
        plan.free(staged.side.origin);
        Ok(())
    }

    fn plan_passes(
        &self,
        output @ Output { grid, dst, scale_strides, .. }: &Output<'_>,
        context: PlanContext<'_>,
        plan: &mut Plan,
    ) -> Result<(), Error> {
        let (src, mut work) = (&self.src, output.work.clone());
        let sides = Sides { src: Some(src), dst: Some(dst) };
        if !grid.is_empty() {
            work.axes = grid.axes(output.strides(src), DST)?;
            if add_fused(work.clone(), sides, context, plan)? {
                return Ok(());
            }
        }

        let (maxima, of_blocks) = (find_maxima(src, grid, context, plan)?, grid.of_blocks());
        if !of_blocks.is_empty() {
            let axes =
                of_blocks.axes([&[], &[], scale_strides, maxima.places.strides()], SCALES)?;
            let beside = Some(maxima.side.origin);
            let making = Blocks { pass: Pass::Scales, axes, beside, ..work.clone() };
            add_pass(making, Sides::default(), context, plan)?;
        }
        if grid.is_empty() {
            return Ok(());
        }
        add_pass(Blocks { pass: Pass::Quantize, ..work }, sides, context, plan)
    }
}

/// Both sides have the grid's shape.
#[derive(Hash)]
pub struct Dequantize<'a> {
    pub src: BoundCodes<'a, ReadSlot>,
    pub grid: Grid,
    pub scales: BoundScales<'a, ReadSlot>,
    /// They have the shape of the grid's blocks, or no axes.
    pub zero_points: Option<Placed<ReadSlot>>,
    /// Only its global scale counts.
    pub rule: Rule,
    /// One number, which stands in for that.
    pub global_scale: Option<Placed<ReadSlot>>,
    pub dst: Placed<WriteSlot>,
}

impl Request for Dequantize<'_> {
    const NAME: &'static str = "dequantize";

    fn plan(&self, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error> {
        let Self { grid, dst, rule, .. } = self;
        if grid.is_empty() {
            return Ok(());
        }
        let global_scale = as_one_single(self.global_scale.as_ref(), context, plan)?;
        let zero_points =
            self.zero_points.as_ref().map(|it| as_singles(it, context, plan)).transpose()?;
        let of_blocks =
            zero_points.as_ref().map(|it| it.places.broadcast(&grid.blocks)).transpose()?;

        let mut src = self.src.placed()?;
        if gains_from_staging(&src, &dst.places, context) {
            let staged = staged_like(&src, &dst.places, plan)?;
            let to = BoundView::at(staged.side.origin, &staged.places, self.src.words.element);
            BoundCopy::new(self.src.words, to).plan(context, plan)?;
            src = staged.to_read();
        }

        let (scales, scale_strides) = self.scales.placed(grid);
        let zero_strides = of_blocks.as_ref().map_or(&[][..], Layout::strides);
        let strides = [src.places.strides(), dst.places.strides(), &scale_strides, zero_strides];
        let work = Blocks {
            pass: Pass::Dequantize,
            axes: grid.axes(strides, DST)?,
            src: src.side,
            dst: dst.side,
            scales,
            beside: zero_points.map(|it| it.side.origin),
            global_scale,
            rule: *rule,
        };
        add_pass(work, Sides { src: Some(&src), dst: Some(dst) }, context, plan)
    }
}

/// The largest magnitude of each block, in scratch.
fn find_maxima(
    src: &Placed<ReadSlot>,
    grid: &Grid,
    context: PlanContext<'_>,
    plan: &mut Plan,
) -> Result<Placed<WriteSlot>, Error> {
    let places = dense_in_order(&grid.blocks, src.places.strides())?;
    let bytes = places.len().saturating_mul(size_of::<f32>());
    let origin =
        if context.is_host() { plan.alloc(bytes) } else { plan.scratch.alloc_zeroed(bytes) };
    if context.is_host() {
        clear(BoundView::at(origin, &places, size_of::<f32>()), context, plan)?;
    }
    if !grid.is_empty() {
        let axes = grid.axes([src.places.strides(), &[], &[], places.strides()], SRC)?;
        let work = Blocks {
            pass: Pass::Maxima,
            axes,
            src: src.side,
            beside: Some(origin),
            ..Blocks::new()
        };
        add_pass(work, Sides { src: Some(src), dst: None }, context, plan)?;
    }
    Ok(Placed::at(origin, SINGLE, places))
}

fn clear(
    view: BoundView<'_, WriteSlot>,
    context: PlanContext<'_>,
    plan: &mut Plan,
) -> Result<(), Error> {
    List(&[Piece::Fill(view, &[0; size_of::<f32>()][..view.element])]).plan(context, plan)
}

/// A dense copy in scratch, as `f32`.
fn as_singles(
    numbers: &Placed<ReadSlot>,
    context: PlanContext<'_>,
    plan: &mut Plan,
) -> Result<Placed<WriteSlot>, Error> {
    let places = dense_in_order(numbers.places.shape(), numbers.places.strides())?;
    let dst = Placed::at(plan.alloc(places.len().saturating_mul(size_of::<f32>())), SINGLE, places);
    Recast { src: numbers, dst: &dst }.plan(context, plan).map(|()| dst)
}

/// The place of a number as an aligned `f32`.
fn as_one_single(
    number: Option<&Placed<ReadSlot>>,
    context: PlanContext<'_>,
    plan: &mut Plan,
) -> Result<Option<ReadSlot>, Error> {
    Ok(match number {
        Some(number) if number.side.stored == SINGLE => Some(number.side.origin),
        Some(number) => Some(as_singles(number, context, plan)?.side.origin.into()),
        None => None,
    })
}

/// Whether some codes of whole bytes have another innermost axis than their `numbers`.
fn gains_from_staging<S>(codes: &Placed<S>, numbers: &Layout, context: PlanContext<'_>) -> bool {
    let innermost = |layout: &Layout| {
        let moving =
            (0..layout.rank()).filter(|&k| layout.shape()[k] > 1 && layout.strides()[k] != 0);
        moving.min_by_key(|&k| layout.strides()[k].unsigned_abs())
    };
    matches!(codes.side.stored, Stored::Number(_))
        && codes.places.len() >= context.policy.choice.tiny_bytes.max(1)
        && innermost(&codes.places).zip(innermost(numbers)).is_some_and(|(own, other)| own != other)
}

/// Scratch for such codes, in the order of their numbers.
fn staged_like<S>(
    codes: &Placed<S>,
    numbers: &Layout,
    plan: &mut Plan,
) -> Result<Placed<WriteSlot>, Error> {
    plan.takes(Route::Scratch);
    let (places, stored) = (dense_in_order(numbers.shape(), numbers.strides())?, codes.side.stored);
    Ok(Placed::at(plan.alloc(places.len().saturating_mul(stored.bits() / 8)), stored, places))
}
