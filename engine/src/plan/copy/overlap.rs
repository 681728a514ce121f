//! A copy whose sides may share memory, in as little scratch as an order of its parts allows.

use std::ops::Range;

use itertools::Itertools;
use restride_kernels::host::Shift;
use restride_layout::{Dim, PerDim};

use super::bound::BoundCopy;
use super::chunks::Chunking;
use super::route::{direct, whole_through_scratch};
use crate::base::error::Error;
use crate::base::names::{CopyKernel, Route};
use crate::base::target::PlanContext;
use crate::memory::bound::Residence;
use crate::plan::steps::{Block, Choice, HostKernel, Plan, Request};

/// A plan lists the order of its chunks.
const MAX_CHUNKS: usize = 1 << 20;

/// Its result is as if the whole source were read first.
#[derive(Clone, Copy, Hash)]
pub struct Overlapping<'a> {
    pub copy: BoundCopy<'a>,
    /// The bytes from the source's index zero to the destination's.
    pub distance: isize,
}

impl Request for Overlapping<'_> {
    const NAME: &'static str = "overlapping";

    fn plan(&self, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error> {
        let copy = &self.copy;
        if copy.residences() != [Residence::Own; 2] || copy.factors.is_some() {
            return whole_through_scratch(copy, context, plan);
        }
        if context.is_host()
            && let Some(shift) = self.as_shift()?
        {
            let reason =
                "the elements move by a constant, so each is read before it is overwritten";
            let choice = Choice { kernel: CopyKernel::Memcpy, reason };
            plan.on_host(choice, HostKernel::Shift(shift), context.policy);
            return Ok(());
        }
        if self.in_chunks(context, plan)? {
            Ok(())
        } else {
            whole_through_scratch(copy, context, plan)
        }
    }
}

impl Overlapping<'_> {
    /// It is one if both sides have the same strides, and those list the addresses in order.
    fn as_shift(&self) -> Result<Option<Shift>, Error> {
        let pair = self.copy.pair()?.at(0, 0).normalize();
        let (run, rows) = pair.shared_run();
        let nests = |reach: isize, dim: &Dim| {
            (dim.src == dim.dst && dim.dst >= reach)
                .then(|| reach + (dim.extent as isize - 1) * dim.dst)
        };
        let reach = rows.iter().try_fold(run as isize, nests);
        let Some(reach) = reach.filter(|_| self.copy.conversion.is_none() && pair.bytes() > 0)
        else {
            return Ok(None);
        };
        // A copy to higher addresses starts with its last run.
        let (first, sign) = if self.distance > 0 { (reach - run as isize, -1) } else { (0, 1) };
        let dims = rows.iter().map(|dim| Dim { src: sign * dim.src, dst: sign * dim.dst, ..*dim });
        Ok(Some(Shift {
            src: self.copy.src.origin + (pair.src_offset() + first),
            dst: self.copy.dst.origin + (pair.dst_offset() + first),
            run,
            dims: dims.collect::<PerDim<_>>(),
        }))
    }

    /// Plans one chunk after another through scratch, and gives whether there is an order for that.
    #[inline(never)]
    fn in_chunks(&self, context: PlanContext<'_>, plan: &mut Plan) -> Result<bool, Error> {
        let (copy, chunk_bytes) = (&self.copy, context.policy.transfer.overlap_bytes);
        let bytes = copy.dst.layout.len().saturating_mul(copy.src.element);
        if bytes <= chunk_bytes || bytes / chunk_bytes > MAX_CHUNKS {
            return Ok(false);
        }
        let chunking = Chunking::new(copy, chunk_bytes)?;
        let mut repeat =
            chunking.repeat(Block::Scratch, |leg, _, plan| direct(leg, context, plan))?;
        let moved = |[src, dst]: [Range<isize>; 2]| {
            [src, dst.start + self.distance..dst.end + self.distance]
        };
        let spans = chunking.spans(&repeat)?.into_iter().map(moved).collect_vec();

        let upwards = (0..spans.len()).sorted_by_key(|&k| spans[k][0].start).collect_vec();
        let downwards = upwards.iter().rev().copied().collect();
        repeat.order = [upwards, downwards].into_iter().find(|order| keeps_source(&spans, order));
        if repeat.order.is_none() {
            return Ok(false);
        }
        plan.takes(Route::Scratch);
        chunking.add(repeat, plan);
        Ok(true)
    }
}

/// Whether each chunk, in this order, writes clear of all that is still to be read.
fn keeps_source(spans: &[[Range<isize>; 2]], order: &[usize]) -> bool {
    let (mut lowest, mut highest) = (isize::MAX, isize::MIN);
    order.iter().rev().map(|&k| &spans[k]).all(|[src, dst]| {
        let is_clear = dst.end <= lowest || highest <= dst.start;
        (lowest, highest) = (lowest.min(src.start), highest.max(src.end));
        is_clear
    })
}
