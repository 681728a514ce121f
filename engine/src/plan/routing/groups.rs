//! A stable counting sort.

use restride_kernels::gpu::KeyTiles;
use restride_kernels::routing::Grouping;
use restride_kernels::{Column, WARP, WriteSlot};
use restride_layout::Layout;

use super::entries::{Integers, Skips, report};
use crate::base::error::Error;
use crate::base::names::CopyKernel;
use crate::base::target::PlanContext;
use crate::memory::bound::BoundView;
use crate::plan::copy::bound::BoundCopy;
use crate::plan::copy::column::as_column;
use crate::plan::steps::{Choice, HostKernel, Plan, Request};

/// Its outputs are aligned `i32`, of the right shapes.
#[derive(Hash)]
pub struct GroupBy<'a> {
    pub keys: Integers<'a>,
    pub groups: usize,
    pub align: usize,
    pub skips: Skips,
    pub order: Column<WriteSlot>,
    pub places: BoundView<'a, WriteSlot>,
    pub offsets: Column<WriteSlot>,
}

impl Request for GroupBy<'_> {
    const NAME: &'static str = "group_by";

    fn plan(&self, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error> {
        let Self { align, skips, order, places, offsets, .. } = *self;
        let keys = self.keys.entries(self.groups, context, plan)?;
        if !skips.is_left_to_the_kernel(context) {
            report(&keys, skips, context, plan)?;
        }
        let dense = Layout::row_major(places.layout.shape())?;
        let stage =
            || BoundView::at(plan.alloc(dense.len() * places.element), &dense, places.element);
        let staged = as_column(places).is_none().then(stage);
        let column = as_column(staged.unwrap_or(places)).expect("one of the two is a column");
        sort(
            Grouping { keys, bad_keys: skips.of_kernel(), align, order, places: column, offsets },
            context,
            plan,
        )?;
        staged.map_or(Ok(()), |staged| BoundCopy::new(staged.into(), places).plan(context, plan))
    }
}

fn sort(work: Grouping, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error> {
    let (choice, policy) =
        (|reason| Choice { kernel: CopyKernel::Index, reason }, &context.policy.routing);
    if context.is_host() {
        let choice = choice("one thread counts the keys, and then places them");
        plan.on_host(choice, HostKernel::GroupBy(work.into()), context.policy);
        return Ok(());
    }
    let all_warps =
        work.keys.count.max(work.order.len / work.align).div_ceil(policy.warp_keys).max(1);
    // A block has a thread for each group if it can, and grows before its warps' spans do.
    let needed = work.keys.lookup.rows.div_ceil(WARP).max(all_warps.div_ceil(policy.most_tiles));
    let warps = all_warps.min(policy.warps).max(needed).min(work.most_warps());
    let tiles = KeyTiles { count: all_warps.div_ceil(warps).min(policy.most_tiles), warps };
    let mut counts = WriteSlot::default();
    if tiles.count > 1 {
        counts = plan.alloc(tiles.count * work.keys.lookup.rows * size_of::<u32>());
        let launch = work.launch(false, tiles, counts, &mut plan.params);
        plan.launch(choice("each block counts the keys of its tile"), launch)?;
    }
    let launch = work.launch(true, tiles, counts, &mut plan.params);
    plan.launch(choice("each warp places its keys in order, after all that come before"), launch)
}
