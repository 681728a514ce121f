//! Numbers that have a scale for each block, or only 4 bits each.
//!
//! The common blocks are quantised in one read. Any other takes three passes: the blocks' maxima, their
//! scales, and the division. Codes that lie in another order than their numbers go through scratch, so
//! that the tiles of a copy transpose them.

mod grid;
mod operands;
mod passes;

use restride_kernels::blocks::{Blocks, DST, Pass, Rule, SCALES, SRC, ScaleRounding, Stored};
use restride_kernels::{Dtype, ReadSlot, WriteSlot};
use restride_layout::Layout;

pub use self::grid::{Grid, WHOLE_AXIS};
use self::operands::SINGLE;
pub use self::operands::{BoundCodes, BoundScales, Placed};
pub(super) use self::passes::{Sides, index_bytes, segment_length};
use self::passes::{add_fused, add_pass};
use super::copy::bound::{BoundCopy, dense_in_order};
use super::indexed::Indexed;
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
        let axes = grid.axes([src.places.strides(), dst.places.strides(), &[], &[]], DST)?;
        let work = Blocks { axes, src: src.side, dst: dst.side, ..Blocks::new() };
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
        let global_scale = as_one_single(self.global_scale.as_ref(), context, plan)?;
        let shared = Blocks { src: self.src.side, rule: self.rule, global_scale, ..Blocks::new() };
        for result @ Quantized { codes, grid, scales } in &self.results {
            if scales.are_tiled && scales.view.layout.len() > grid.matrix().iter().product() {
                clear(scales.view, context, plan)?;
            }
            let dst = codes.placed()?;
            if !gains_from_tiles(&dst, &self.src.places, context) {
                self.plan_one(result, &dst, &shared, context, plan)?;
                continue;
            }
            let staged = staged_like(&dst, &self.src.places, plan)?;
            self.plan_one(result, &staged, &shared, context, plan)?;
            let from = BoundView::at(staged.side.origin, &staged.places, codes.words.element);
            BoundCopy::new(from.into(), codes.words).plan(context, plan)?;
            plan.free(staged.side.origin);
        }
        Ok(())
    }
}

impl Quantize<'_> {
    /// The codes go to `dst`.
    fn plan_one(
        &self,
        Quantized { grid, scales, .. }: &Quantized<'_>,
        dst: &Placed<WriteSlot>,
        shared: &Blocks,
        context: PlanContext<'_>,
        plan: &mut Plan,
    ) -> Result<(), Error> {
        let (src, (scales, scale_strides)) = (&self.src, scales.placed(grid));
        let mut work = Blocks { dst: dst.side, scales, ..shared.clone() };
        if scales.dtype == Dtype::F8E8M0 {
            work.rule.rounding.get_or_insert(ScaleRounding::Up);
        }
        let sides = Sides { src: Some(src), dst: Some(dst) };
        if !grid.is_empty() {
            let strides = [src.places.strides(), dst.places.strides(), &scale_strides, &[]];
            work.axes = grid.axes(strides, DST)?;
            if add_fused(Blocks { pass: Pass::Fused, ..work.clone() }, sides, context, plan)? {
                return Ok(());
            }
        }

        let (maxima, of_blocks) = (find_maxima(src, grid, context, plan)?, grid.of_blocks());
        if !of_blocks.is_empty() {
            let axes =
                of_blocks.axes([&[], &[], &scale_strides, maxima.places.strides()], SCALES)?;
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

/// A quantisation into scratch, from where an index scatters the rows.
#[derive(Hash)]
pub struct Scatter<'a> {
    /// Its results are dense, and lie nowhere yet.
    pub quantize: Quantize<'a>,
    /// For each result, the copy of its codes and that of its scales, whose sources lie nowhere either.
    pub indexed: Indexed<'a>,
}

impl Request for Scatter<'_> {
    const NAME: &'static str = "scatter of quantised rows";

    fn plan(&self, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error> {
        plan.takes(Route::Scratch);
        let (mut quantize, mut copies) = (self.quantize.clone(), self.indexed.copies.to_vec());
        let staged =
            quantize.results.iter_mut().flat_map(|it| [&mut it.codes.words, &mut it.scales.view]);
        for (view, (copy, _)) in staged.zip(&mut copies) {
            view.origin = plan.alloc(view.layout.len().saturating_mul(view.element));
            copy.src.origin = view.origin.into();
        }
        quantize.plan(context, plan)?;
        Indexed { copies: &copies, ..self.indexed }.plan(context, plan)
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
        if gains_from_tiles(&src, &dst.places, context) {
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
fn gains_from_tiles<S>(codes: &Placed<S>, numbers: &Layout, context: PlanContext<'_>) -> bool {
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
