//! The requests for a copy, and the way that the data of each takes.

use restride_kernels::{SECTOR, VECTOR, alignment};
use restride_layout::{Layout, MAX_RANK};

use super::bound::{BoundCopy, compact_like};
use super::choice::choose;
use super::chunks::Chunking;
use super::kernel::plan_kernel;
use super::normal::Normal;
use crate::base::error::Error;
use crate::base::names::{CopyKernel, Route};
use crate::base::target::PlanContext;
use crate::memory::bound::{BoundView, Residence};
use crate::plan::steps::{Block, Plan, Request};

/// Pinned blocks start on pages.
const PAGE_BYTES: usize = 4096;

/// A copy whose sides share no byte, and have any shapes of as many elements.
#[derive(Hash)]
pub struct Reshaping<'a>(pub BoundCopy<'a>);

/// Its sides must share no byte.
impl Request for BoundCopy<'_> {
    const NAME: &'static str = "copy";

    #[inline]
    fn plan(&self, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error> {
        let is_pageable = self.residences().contains(&Residence::Pageable);
        // The chunks of one plan would each need factors of their own.
        if is_pageable && self.factors.is_some() {
            whole_through_scratch(self, context, plan)
        } else if is_pageable {
            staged(self, context, plan)
        } else if gains_from_relay(self, context)? {
            relayed(self, context, plan)
        } else if let Some(repeats) = unaligned_repeats(self, context)? {
            convert_then_repeat(self, repeats, context, plan)
        } else {
            direct(self, context, plan)
        }
    }
}

impl Request for Reshaping<'_> {
    const NAME: &'static str = "reshaping";

    fn plan(&self, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error> {
        let (src, dst) = (self.0.src.layout, self.0.dst.layout);
        if let Some((src, dst)) = src.refine(dst)? {
            return self.0.through(&src, &dst).plan(context, plan);
        }
        let dense = [Layout::row_major(src.shape())?, Layout::row_major(dst.shape())?];
        through_scratch(&self.0, dense.each_ref(), context, plan)
    }
}

/// One kernel, or the copy engine.
#[inline]
pub(super) fn direct(
    copy: &BoundCopy<'_>,
    context: PlanContext<'_>,
    plan: &mut Plan,
) -> Result<(), Error> {
    let route = match plan_kernel(copy, None, context, plan)? {
        CopyKernel::Dma => Route::Dma,
        _ if copy.residences().contains(&Residence::Pinned) => Route::Mapped,
        _ => Route::Direct,
    };
    plan.takes(route);
    Ok(())
}

/// Reads all of the source before it writes. The GPU converts, on the side that it can reach.
#[inline(never)]
pub(super) fn whole_through_scratch(
    copy: &BoundCopy<'_>,
    context: PlanContext<'_>,
    plan: &mut Plan,
) -> Result<(), Error> {
    let dst = copy.dst.layout;
    if converts_first(copy) {
        let (_, packed) = compact_like(dst, dst)?;
        return through_scratch(copy, [&packed; 2], context, plan);
    }
    let (src, packed) = compact_like(&copy.src.layout.broadcast(dst.shape())?, dst)?;
    through_scratch(&copy.through(&src, dst), [&packed; 2], context, plan)
}

fn converts_first(copy: &BoundCopy<'_>) -> bool {
    copy.factors.is_some() && copy.dst.residence == Residence::Pageable
}

/// Into scratch that has the first layout, and out of it by the second. That may name only
/// addresses of the first, which must not overlap itself.
fn through_scratch(
    copy: &BoundCopy<'_>,
    layouts: [&Layout; 2],
    context: PlanContext<'_>,
    plan: &mut Plan,
) -> Result<(), Error> {
    let element = if converts_first(copy) { copy.dst.element } else { copy.src.element };
    plan.takes(Route::Scratch);
    let scratch = plan.alloc(layouts[0].span().end.saturating_mul(element));
    let [written, read] = layouts.map(|layout| BoundView::at(scratch, layout, element));
    let legs = if converts_first(copy) {
        [BoundCopy { dst: written, ..*copy }, BoundCopy::new(read.into(), copy.dst)]
    } else {
        [BoundCopy::new(copy.src, written), BoundCopy { src: read.into(), ..*copy }]
    };
    legs.iter().try_for_each(|leg| leg.plan(context, plan))?;
    plan.free(scratch);
    Ok(())
}

/// An axis along which the source repeats, and the indices that move the destination by whole sectors.
#[derive(Clone, Copy)]
struct Period {
    axis: usize,
    length: usize,
}

/// Where a large conversion on a GPU makes the same rows many times over. A fanout would share that work,
/// but only among rows that are aligned alike.
#[inline]
fn unaligned_repeats(
    copy: &BoundCopy<'_>,
    context: PlanContext<'_>,
) -> Result<Option<Period>, Error> {
    let (dst, policy) = (copy.dst.layout, &context.policy.fanout);
    let may_gain = copy.conversion.is_some()
        && !context.is_host()
        && dst.len().saturating_mul(copy.dst.element) >= policy.convert_once_bytes.max(1)
        && copy.factors.is_none()
        && dst.rank() < MAX_RANK
        && copy.dst.residence == Residence::Own;
    if !may_gain {
        return Ok(None);
    }
    let src = copy.src.layout.broadcast(dst.shape())?;
    let period_of = |axis: usize| {
        let stride = dst.strides()[axis].wrapping_mul(copy.dst.element as isize);
        let length = SECTOR / alignment(stride, SECTOR);
        let suits = src.strides()[axis] == 0
            && alignment(stride, VECTOR) < VECTOR
            && stride.unsigned_abs() >= policy.least_run
            && dst.shape()[axis] / length >= policy.least_periods;
        suits.then_some(Period { axis, length })
    };
    Ok((0..dst.rank()).filter_map(period_of).max_by_key(|period| dst.shape()[period.axis]))
}

/// Converts into the head of the axis, which is a period and what whole ones leave over. The rest of the
/// destination is then copies of the head's last period.
#[inline(never)]
fn convert_then_repeat(
    copy: &BoundCopy<'_>,
    Period { axis, length }: Period,
    context: PlanContext<'_>,
    plan: &mut Plan,
) -> Result<(), Error> {
    let (dst, extent) = (copy.dst.layout, copy.dst.layout.shape()[axis]);
    let (left_over, periods) = (extent % length, extent / length);
    let head = ..left_over + length;
    let src = copy.src.layout.broadcast(dst.shape())?.slice(axis, head)?;
    copy.through(&src, &dst.slice(axis, head)?).plan(context, plan)?;

    let in_periods = dst.slice(axis, left_over..)?.split(axis, [periods, length])?;
    let (first, rest) = (in_periods.slice(axis, ..1)?, in_periods.slice(axis, 1..)?);
    let repeating = BoundCopy::new(copy.dst.through(&first).into(), copy.dst.through(&rest));
    BoundCopy { repeats: copy.repeats.within_dst(), ..repeating }.plan(context, plan)
}

/// A tile's short rows cross the bus at half its speed.
#[inline]
fn gains_from_relay(copy: &BoundCopy<'_>, context: PlanContext<'_>) -> Result<bool, Error> {
    if copy.src.residence == copy.dst.residence || copy.factors.is_some() {
        return Ok(false);
    }
    let mut normal = Normal::of(copy.pair()?, copy);
    normal.simplify(copy, true)?;
    let is_tiled = choose(&normal, copy, false, context).kernel == CopyKernel::Transpose;
    Ok(is_tiled && normal.pair.bytes() > context.policy.transfer.relay_bytes)
}

/// Chunks of pinned memory cross the bus whole, and are permuted between scratch and the GPU's view.
#[inline(never)]
fn relayed(copy: &BoundCopy<'_>, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error> {
    let chunking = Chunking::new(copy, context.policy.transfer.relay_chunk_bytes)?;
    let repeat = chunking.repeat(Block::Scratch, |leg, _, plan| direct(leg, context, plan))?;
    plan.takes(Route::Relayed);
    chunking.add(repeat, plan);
    Ok(())
}

/// A GPU cannot reach pageable memory, so the host moves chunks between that and pinned memory.
#[inline(never)]
fn staged(copy: &BoundCopy<'_>, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error> {
    plan.takes(Route::Staged);
    let all_bytes = copy.pair()?.bytes();
    if all_bytes == 0 {
        return Ok(());
    }
    let transfer = &context.policy.transfer;
    let chunking = Chunking::new(copy, transfer.staging_bytes)?;
    let (bytes, gpu_leg) = (chunking.block_bytes.next_multiple_of(PAGE_BYTES), chunking.gpu_leg());
    let is_upload = gpu_leg == 1;
    let count =
        if is_upload { 2 } else { (transfer.ring_bytes / bytes).min(chunking.count()).max(2) };
    // A GPU is slow to read from the host's caches too, so the host streams all that it sends.
    let mut policy = context.policy.clone();
    policy.host = policy.host.for_parts_of(if is_upload { usize::MAX } else { all_bytes });
    let on_host = PlanContext { policy: &policy, ..context.on_host() };
    let block = Block::Pinned { bytes, count, gpu_leg };
    let repeat = chunking.repeat(block, |leg, number, plan| match number == gpu_leg {
        true => leg.plan(context, plan),
        false => plan_kernel(leg, None, on_host, plan).map(drop),
    })?;
    chunking.add(repeat, plan);
    Ok(())
}
