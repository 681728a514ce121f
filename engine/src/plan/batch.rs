//! How blocks share a batch of buffers.

use restride_kernels::gpu::{Batch, MAX_TILE, Sharing};

use super::steps::{Choice, HostKernel, Plan, Request, Step};
use crate::base::error::Error;
use crate::base::names::CopyKernel;
use crate::base::policy::BatchPolicy;
use crate::base::target::PlanContext;

impl Request for Batch {
    const NAME: &str = "batch";

    fn plan(&self, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error> {
        let choice = |reason| Choice { kernel: CopyKernel::Batch, reason };
        let Some(multiprocessors) = context.multiprocessors else {
            if self.bounds.is_some_and(|bounds| bounds.skipped.is_none()) {
                plan.steps.push(Step::CheckBuffers(Box::new(*self)));
            }
            let choice = choice("each thread owns a range of the destination");
            plan.on_host(choice, HostKernel::Batch(*self), context.policy);
            return Ok(());
        };
        let sharing = share(self.lengths.len, multiprocessors, &context.policy.batch);
        let launch = self.launch(&sharing, &mut plan.params, &mut plan.scratch);
        plan.launch(
            choice("a block takes a tile of descriptors, and helpers share heavy ones"),
            launch,
        )
    }
}

fn share(buffers: usize, multiprocessors: usize, policy: &BatchPolicy) -> Sharing {
    let tile_size =
        (buffers / (multiprocessors * policy.tiles)).clamp(1, MAX_TILE).next_power_of_two();
    let helpers = multiprocessors * policy.helpers;
    // Tiles too few to fill the GPU leave it the helpers' work sooner.
    let is_few = buffers.div_ceil(tile_size) < helpers;
    Sharing {
        tile_size,
        helpers,
        heavy: if is_few { policy.heavy_bytes.min(policy.piece_bytes) } else { policy.heavy_bytes },
        piece: policy.piece_bytes,
        vectors_per_thread: policy.vectors
            * if tile_size <= policy.few_descriptors { 2 } else { 1 },
        word_mean: policy.word_mean,
        byte_mean: policy.byte_mean,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::policy::Policy;

    #[test]
    fn few_buffers_get_a_tile_each_and_lean_on_the_helpers() {
        let policy = &Policy::DEFAULT.batch;
        let [few, many] = [100, 1 << 30].map(|buffers| share(buffers, 132, policy));
        assert_eq!((few.tile_size, few.heavy), (1, policy.piece_bytes));
        assert_eq!((many.tile_size, many.heavy), (MAX_TILE, policy.heavy_bytes));
    }
}
