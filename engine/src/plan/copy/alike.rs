//! Copies that differ only in their buffers share one launch of the repeated kernel.

use restride_kernels::{Launch, Operand, Params};

use super::kernel::plan_kernel;
use super::rows::RowCopy;
use crate::base::error::Error;
use crate::base::target::PlanContext;
use crate::plan::steps::{KernelPlan, Method, Plan, Step};

/// A copy's launch, with the operands of all copies that have the same.
struct Alike {
    step: KernelPlan,
    launch: Launch,
    params: Params,
    sets: Vec<Operand>,
}

impl Alike {
    fn takes(&self, launch: &Launch, params: &Params) -> bool {
        let geometry =
            |launch: &Launch| (launch.kernel, launch.blocks, launch.threads, launch.shared_bytes);
        geometry(&self.launch) == geometry(launch) && self.params == *params
    }
}

/// Adds the steps of copies that may run at the same time on a GPU, which reaches all their memory. No
/// launch has over `most_blocks` blocks.
#[inline(never)]
pub fn plan_alike(
    copies: &[RowCopy<'_>],
    most_blocks: usize,
    context: PlanContext<'_>,
    plan: &mut Plan,
) -> Result<(), Error> {
    /// A copy shares the launch of one of the latest this many kinds.
    const REMEMBERED: usize = 8;
    let mut kinds: Vec<Alike> = Vec::new();
    for (copy, rows) in copies {
        let mut alone = Plan::new();
        plan_kernel(copy, rows.as_ref(), context, &mut alone)?;
        let Some(Step::Copy(step)) = alone.steps.pop() else {
            unreachable!("a kernel is one step")
        };
        let Method::Launch(launch, _) = &step.method else {
            plan.steps.push(Step::Copy(step));
            continue;
        };
        match kinds.iter_mut().rev().take(REMEMBERED).find(|kind| kind.takes(launch, &alone.params))
        {
            Some(kind) => kind.sets.extend_from_slice(&launch.operands),
            None => {
                let (launch, sets) = (launch.clone(), launch.operands.to_vec());
                kinds.push(Alike { step, launch, params: alone.params, sets });
            }
        }
    }
    for Alike { step, launch, params, sets } in kinds {
        for sets in sets.chunks(launch.most_sets() * launch.operands.len()) {
            let mut step = step.clone();
            if let Method::Launch(own, _) = &mut step.method {
                *own = launch.repeated(&params, sets, most_blocks, &mut plan.params);
            }
            plan.steps.push(Step::Copy(step));
        }
    }
    Ok(())
}
