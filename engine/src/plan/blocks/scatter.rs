//! A quantisation whose rows go where an index says.

use itertools::{Itertools, izip};
use restride_kernels::blocks::{Axis, BESIDE, Blocks, DST, MAX_AXES};
use restride_kernels::gpu::{BadPairs, Scattering};
use restride_kernels::{Duplicates, WriteSlot};
use restride_layout::{Layout, PerDim};

use super::Quantize;
use super::fused::Fused;
use super::passes::Sides;
use crate::base::error::Error;
use crate::base::names::Route;
use crate::base::policy::BlocksPolicy;
use crate::base::target::PlanContext;
use crate::memory::bound::BoundView;
use crate::plan::copy::rows::RowCopy;
use crate::plan::indexed::Indexed;
use crate::plan::steps::{Plan, Request};

/// A GPU's fused pass stores each block in its row. Any other pass writes to scratch, and an indexed copy
/// follows it.
#[derive(Hash)]
pub struct Scatter<'a> {
    /// Its results are dense, and lie nowhere yet. Its leading axes broadcast to those of the index.
    pub quantize: Quantize<'a>,
    /// For each result, the copy of its codes and that of its scales, whose sources lie nowhere either.
    pub indexed: Indexed<'a>,
    /// The layout of the index.
    pub entries: &'a Layout,
}

impl Request for Scatter<'_> {
    const NAME: &'static str = "scatter of quantised rows";

    fn plan(&self, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error> {
        let (src, policy) = (&self.quantize.src.places, &context.policy.blocks);
        let may_fuse = !context.is_host()
            && self.indexed.max_multiprocessors.is_none()
            && self.indexed.has_aligned_entries()
            && !(src.is_empty() || self.entries.is_empty())
            && src.rank() <= MAX_AXES;
        // Neither the types of the rule nor the index's strides decide whether a team holds a block.
        let trial = Blocks { src: self.quantize.src.side, ..Blocks::new() };
        match may_fuse && self.fused(&trial, &[], policy)?.is_some() {
            true => self.in_one_pass(context, plan),
            false => self.through_scratch(context, plan),
        }
    }
}

impl Scatter<'_> {
    fn through_scratch(&self, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error> {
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

    fn in_one_pass(&self, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error> {
        let shared = self.quantize.shared_work(context, plan)?;
        let mut all_indices = self.indexed.resolve(context, plan)?;
        let Some(first) = all_indices.first() else { return Ok(()) };
        let dense = Layout::row_major(self.entries.shape())?;
        let entries =
            if first.duplicates == Duplicates::JustResolved { &dense } else { self.entries };
        let entry_bytes = first.dst.as_ref().expect("the destination has an index").entry_bytes;
        let in_bytes = |stride: &isize| stride.wrapping_mul(entry_bytes as isize);
        let strides: PerDim<_> = entries.strides().iter().map(in_bytes).collect();

        let mut repeats = Axis::ONCE;
        if let Some(k) = self.repeated_axis(&context.policy.blocks) {
            (repeats.extent, repeats.strides[BESIDE]) = (entries.shape()[k], strides[k]);
        }
        // All results have the same entries, which are reported once.
        all_indices[1..].iter_mut().for_each(|indices| indices.bad_pairs = BadPairs::Skipped);
        let passes = self.fused(&shared, &strides, &context.policy.blocks)?;
        for (fused, (indices, of_scales)) in
            passes.expect("teams hold the blocks").iter().zip(all_indices.iter().tuples())
        {
            let scale_rows = of_scales.dst.as_ref().expect("the destination has an index");
            fused.add(Some(Scattering { indices, scale_rows, repeats }), context.policy, plan)?;
        }
        Ok(())
    }

    /// The source's strides, with 0 where it repeats.
    fn src_strides(&self) -> PerDim<isize> {
        let places = &self.quantize.src.places;
        izip!(places.shape(), places.strides())
            .map(|(&extent, &it)| if extent > 1 { it } else { 0 })
            .collect()
    }

    /// An axis of the index along which the source repeats a few times. A team goes through that by itself.
    fn repeated_axis(&self, policy: &BlocksPolicy) -> Option<usize> {
        let (extents, strides) = (self.entries.shape(), self.src_strides());
        (0..extents.len())
            .rfind(|&k| strides[k] == 0 && (2..=policy.most_repeats).contains(&extents[k]))
    }

    /// The fused pass of each result, if all have one. The strides of the index count bytes.
    fn fused(
        &self,
        shared: &Blocks,
        entry_strides: &[isize],
        policy: &BlocksPolicy,
    ) -> Result<Option<Vec<Fused>>, Error> {
        let (src, src_strides) = (&self.quantize.src, self.src_strides());
        let mut leading = PerDim::from_slice(self.entries.shape());
        self.repeated_axis(policy).into_iter().for_each(|k| leading[k] = 1);
        let mut passes = Vec::new();
        for (result, (codes, scales)) in
            self.quantize.results.iter().zip(self.indexed.copies.iter().tuples())
        {
            let codes_row = with_unit_axes(leading.len(), codes.0.dst.layout)?;
            let scales_row = with_unit_axes(leading.len(), scales.0.dst.layout)?;
            let mut in_a_row = result.clone();
            in_a_row.codes.words = as_any_row(codes, &codes_row);
            in_a_row.scales.view = as_any_row(scales, &scales_row);
            in_a_row.grid.shape[..leading.len()].copy_from_slice(&leading);
            in_a_row.grid.blocks[..leading.len()].copy_from_slice(&leading);

            let output = in_a_row.output(shared)?;
            let [_, dst_strides, scale_strides, _] = output.strides(src);
            let strides = [&src_strides, dst_strides, scale_strides, entry_strides];
            let work = Blocks { axes: output.grid.axes(strides, DST)?, ..output.work.clone() };
            let sides = Sides { src: Some(src), dst: Some(&output.dst) };
            let Some(pass) = Fused::of(work, sides, false, policy) else { return Ok(None) };
            passes.push(pass);
        }
        Ok(Some(passes))
    }
}

/// A row under this many leading axes, which do not move it.
fn with_unit_axes(count: usize, row: &Layout) -> Result<Layout, Error> {
    let shape = [&vec![1; count], row.shape()].concat();
    Ok(Layout::strided(shape, [&vec![0; count], row.strides()].concat())?)
}

/// The first row of a copy's destination, which is taken to be only as aligned as all of its rows are.
fn as_any_row<'a>((copy, rows): &RowCopy<'_>, layout: &'a Layout) -> BoundView<'a, WriteSlot> {
    let [_, steps] = rows.as_ref().expect("it has an index").indices.steps();
    let BoundView { element, origin, misalignment, residence, .. } = copy.dst;
    BoundView { layout, element, origin, misalignment: misalignment | steps as usize, residence }
}
