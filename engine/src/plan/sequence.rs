//! The tiles of select, reduce and run-length coding, and of a scan that is one column.

use restride_kernels::gpu::{Compact, Decode, Footprint, Path, Reduce, Scan, Tiles};
use restride_kernels::{MAX_SHARED, VECTOR, WARP, alignment};

use super::steps::{Choice, HostKernel, Plan, Request, Step};
use crate::base::error::Error;
use crate::base::names::CopyKernel;
use crate::base::policy::{Policy, SequencePolicy};
use crate::base::target::PlanContext;

/// A mask of 128 bits must hold a thread's items from any bit of a byte.
const MOST_ITEMS: usize = 120;

/// The most that a family's policy gives a block.
#[derive(Clone, Copy)]
struct Limits {
    threads: usize,
    /// The input that a thread takes, unless one item is more.
    thread_bytes: usize,
    thread_items: usize,
    /// The part of a tile, in percent, for which its list has room.
    list_percent: usize,
}

impl Limits {
    fn new(threads: usize, thread_bytes: usize, policy: &Policy) -> Self {
        Self {
            threads,
            thread_bytes,
            thread_items: policy.sequence.thread_items,
            list_percent: 100,
        }
    }

    fn of_select(policy: &Policy) -> Self {
        Self::new(policy.select.threads, policy.select.thread_bytes, policy)
    }

    fn of_scan(policy: &Policy) -> Self {
        Self::new(policy.scan.threads, policy.scan.thread_bytes, policy)
    }

    /// Cuts `len` items into tiles that fit shared memory.
    fn tiles(self, len: usize, footprint: Footprint, policy: &SequencePolicy) -> Tiles {
        let [first, second] = footprint.items;
        let bytes = first + second;
        let thread_bytes = policy.thread_bytes(self.thread_bytes, len.saturating_mul(bytes));
        let thread_items = policy.thread_items(self.thread_items, len);
        let most = (thread_bytes / bytes).min(thread_items).clamp(1, MOST_ITEMS);
        let per_thread = odd_vectors(most, first.max(second));

        let of_threads = |threads: usize| Tiles {
            count: len.div_ceil(threads * per_thread).max(1),
            threads,
            per_thread,
            list_room: (threads * per_thread * self.list_percent / 100).max(1),
            delay: policy.poll_delay,
            ahead: policy.prefetch_bytes / (threads * per_thread * bytes),
        };
        let mut tiles = of_threads(self.threads);
        while tiles.threads > WARP && footprint.shared_bytes(&tiles) > MAX_SHARED {
            tiles = of_threads(tiles.threads - WARP);
        }
        debug_assert!(footprint.shared_bytes(&tiles) <= MAX_SHARED);
        tiles
    }
}

/// Up to `most` items that fill an odd number of vectors, so that threads meet in no bank.
fn odd_vectors(most: usize, item: usize) -> usize {
    let unit = VECTOR / alignment(item as isize, VECTOR);
    if most < unit { most } else { ((most / unit - 1) | 1) * unit }
}

#[inline(always)]
pub(super) fn on_host(kernel: CopyKernel, work: HostKernel, policy: &Policy, plan: &mut Plan) {
    let choice = Choice { kernel, reason: "threads share the work in chunks, if there is enough" };
    plan.on_host(choice, work, policy);
}

fn single_pass(kernel: CopyKernel, tiles: &Tiles) -> Choice {
    let reason = match tiles.count {
        1 => "one block holds the whole input",
        _ => "each block takes a tile, and looks back for what came before",
    };
    Choice { kernel, reason }
}

impl Request for Compact {
    const NAME: &str = "compact";

    fn plan(&self, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error> {
        let policy = context.policy;
        if context.is_host() {
            on_host(CopyKernel::Compact, HostKernel::Compact(*self), policy, plan);
            return Ok(());
        }
        add_compact(self, &[], policy, plan)
    }
}

/// Plans a compaction for a GPU. See [`Compact::launch`] for the shape.
pub(super) fn add_compact(
    work: &Compact,
    shape: &[usize],
    policy: &Policy,
    plan: &mut Plan,
) -> Result<(), Error> {
    let mut limits = Limits::of_select(policy);
    let input_bytes = work.positions().saturating_mul(work.keys.item + work.values.item);
    if work.listed_item().is_some() {
        limits.list_percent = policy.select.sparse_percent;
    } else if input_bytes >= policy.select.one_round_bytes {
        limits.list_percent = policy.select.list_percent;
    }
    if work.keys.item > 0 {
        limits.thread_items = policy.select.encode_thread_items;
    }
    let tiles = limits.tiles(work.positions(), work.footprint(), &policy.sequence);
    let launch = work.launch((&tiles, shape), &mut plan.params, &mut plan.scratch);
    plan.launch(single_pass(CopyKernel::Compact, &tiles), launch)
}

/// Plans a scan that is one column, for a GPU.
pub(super) fn scan_column(scan: &Scan, policy: &Policy, plan: &mut Plan) -> Result<(), Error> {
    let tiles =
        Limits::of_scan(policy).tiles(scan.item_count(), scan.footprint(), &policy.sequence);
    let launch = scan.launch(&tiles, &mut plan.params, &mut plan.scratch);
    plan.launch(single_pass(CopyKernel::Scan, &tiles), launch)
}

impl Request for Reduce {
    const NAME: &str = "reduce";

    fn plan(&self, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error> {
        let (policy, len) = (context.policy, self.values.len);
        if len == 0 {
            plan.steps.push(Step::Zero(self.count));
            return Ok(());
        }
        if context.is_host() {
            on_host(CopyKernel::Reduce, HostKernel::Reduce(*self), policy, plan);
            return Ok(());
        }
        let tiles = Limits::of_scan(policy).tiles(len, self.footprint(), &policy.sequence);
        let launch = self.launch(&tiles, &mut plan.params, &mut plan.scratch);
        plan.launch(single_pass(CopyKernel::Reduce, &tiles), launch)
    }
}

impl Request for Decode {
    const NAME: &str = "decode";

    fn plan(&self, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error> {
        let (policy, own, runs) = (context.policy, &context.policy.decode, self.lengths.len);
        if context.is_host() {
            on_host(CopyKernel::Decode, HostKernel::Decode(*self), policy, plan);
            return Ok(());
        }
        let share = self.output.len.saturating_mul(self.keys.item) / own.blocks;
        let expansion = Limits::new(own.threads, own.thread_bytes, policy);
        let path = Path {
            survey: Limits::of_select(policy).tiles(
                runs,
                self.survey_footprint(),
                &policy.sequence,
            ),
            expansion: expansion.tiles(runs, self.expansion_footprint(), &policy.sequence),
            block_bytes: share.max(own.least_block_bytes).min(own.block_bytes),
            short_run: own.short_bytes / self.keys.item,
        };
        let [survey, expand] = self.launches(&path, &mut plan.params, &mut plan.scratch);
        let choice = |reason| Choice { kernel: CopyKernel::Decode, reason };
        plan.launch(choice("a scan of the lengths sets milestones at even distances"), survey)?;
        plan.launch(choice("each block writes from one milestone to the next"), expand)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_takes_an_odd_number_of_whole_vectors_if_it_can() {
        for (most, item, wanted) in [(44, 4, 44), (48, 4, 44), (88, 1, 80), (15, 1, 15), (9, 12, 4)]
        {
            assert_eq!(odd_vectors(most, item), wanted, "{most} items of {item} bytes");
        }
    }
}
