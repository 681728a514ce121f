//! Weighted sums of the rows that an index names.

use restride_kernels::blocks::{Axis, DST};
use restride_kernels::gpu::DENSE_LANES;
use restride_kernels::routing::{Entries, GatherSum};
use restride_kernels::{Column, ReadSlot, WriteSlot};
use restride_layout::{Layout, PerDim};

use super::entries::{BoundIndex, Skips};
use crate::base::error::Error;
use crate::base::names::CopyKernel;
use crate::base::target::PlanContext;
use crate::memory::bound::BoundView;
use crate::plan::blocks::{Grid, Placed, Sides, WHOLE_AXIS, index_bytes, segment_length};
use crate::plan::copy::column::dense_copy;
use crate::plan::steps::{Choice, HostKernel, Plan, Request};

/// The index's last axis counts the terms. The destination has its other axes, and then those of a row.
#[derive(Clone, Hash)]
pub struct SumRows<'a> {
    pub src: Placed<ReadSlot>,
    pub index: BoundIndex<'a>,
    pub skips: Skips,
    /// They have the index's shape.
    pub weights: Option<Placed<ReadSlot>>,
    pub dst: Placed<WriteSlot>,
}

impl Request for SumRows<'_> {
    const NAME: &'static str = "gather_sum";

    fn plan(&self, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error> {
        let (Self { src, index, skips, dst, .. }, policy) = (self, context.policy);
        if !index.is_aligned() {
            let Column { origin, item, .. } =
                dense_copy(index.view, (None, index.view.element), context, plan)?;
            let dense = Layout::row_major(index.view.layout.shape())?;
            let index = BoundIndex { view: BoundView::at(origin, &dense, item), ..*index };
            return SumRows { index, ..self.clone() }.plan(context, plan);
        }
        if dst.places.is_empty() || !skips.is_left_to_the_kernel(context) {
            index.report(src.places.shape()[0], *skips, context, plan)?;
        }
        if dst.places.is_empty() {
            return Ok(());
        }
        let mut work = self.work()?;
        let choice = Choice {
            kernel: CopyKernel::GatherSum,
            reason: "each number adds up its terms in their order",
        };
        if context.is_host() {
            match work.axes.iter().position(|axis| axis.block == axis.extent) {
                Some(within_a_row) => work.axes[..=within_a_row].rotate_right(1),
                None => work.axes.insert(0, Axis::ONCE),
            }
            let kernel = HostKernel::GatherSum(work.into(), segment_length(policy));
            plan.on_host(choice, kernel, policy);
            return Ok(());
        }
        let mut axes = work.axes.clone();
        axes.push(Axis { strides: [work.row_stride, 0, 0, 0], ..Axis::ONCE });
        let has_words = Sides { src: Some(src), dst: Some(dst) }.have_words_in_blocks(&axes);
        let (lanes, index) =
            (if has_words { DENSE_LANES } else { 1 }, index_bytes(work.count(), policy));
        let launch = work.launch(lanes, policy.routing.threads, index, &mut plan.params);
        plan.launch(choice, launch)
    }
}

impl SumRows<'_> {
    /// The destination must not be empty.
    fn work(&self) -> Result<GatherSum, Error> {
        let (Self { src, index, weights, dst, .. }, entries) = (self, self.index.view.layout);
        let (leading, rank) = (entries.rank() - 1, dst.places.rank());
        let block: PerDim<_> =
            (0..rank).map(|axis| if axis < leading { 1 } else { WHOLE_AXIS }).collect();
        let (&row_stride, of_row) =
            src.places.strides().split_first().expect("the source has rows");
        let of_src: PerDim<_> =
            std::iter::repeat_n(0, leading).chain(of_row.iter().copied()).collect();
        let of_weights = weights.as_ref().map_or(&[][..], |it| &it.places.strides()[..leading]);
        // The strides of an index without terms may be anything.
        let of_index = if entries.is_empty() { &[] } else { &entries.strides()[..leading] };
        let strides = [&of_src, dst.places.strides(), of_weights, of_index];
        let terms = Entries {
            lookup: index.lookup(src.places.shape()[0]),
            count: entries.shape()[leading],
            stride: entries.strides()[leading].wrapping_mul(index.view.element as isize),
        };
        Ok(GatherSum {
            axes: Grid::new(dst.places.shape(), &block)?.axes(strides, DST)?,
            src: src.side,
            row_stride,
            dst: dst.side,
            terms,
            bad_entries: self.skips.of_kernel(),
            weights: weights.as_ref().map(|it| (it.side, it.places.strides()[leading])),
        })
    }
}
