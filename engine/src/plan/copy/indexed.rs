//! Copies under indices, of which those that differ only in their buffers share a launch.

use restride_kernels::{Launch, Operand, Params, VECTOR, WriteSlot};

use super::bound::BoundCopy;
use super::kernel::plan_kernel;
pub use super::rows::Rows;
use crate::base::error::Error;
use crate::base::policy::Policy;
use crate::base::target::PlanContext;
use crate::plan::steps::{KernelPlan, Method, Plan, Request, Step};

/// No copy writes a byte that another uses. The stream reaches all memory.
#[derive(Hash)]
pub struct Indexed<'a> {
    /// The copy of one row of each, and its rows unless that is all.
    pub copies: &'a [(BoundCopy<'a>, Option<Rows>)],
    /// The count of bad pairs, which the first copy makes if it has rows.
    pub skipped: Option<WriteSlot>,
    /// Whether the host refuses an entry past the end. All copies then have the same ones.
    pub is_strict: bool,
    pub max_multiprocessors: Option<usize>,
}

impl Request for Indexed<'_> {
    const NAME: &'static str = "indexed";

    fn plan(&self, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error> {
        let first = self.copies.first().and_then(|(_, rows)| rows.as_ref());
        match (self.skipped, first) {
            (Some(count), _) if !context.is_host() || first.is_none() => {
                plan.steps.push(Step::Zero(count))
            }
            (_, Some(rows)) if self.is_strict && context.is_host() => {
                plan.steps
                    .push(Step::Check(rows.indices.clone().into(), context.policy.host.simd()));
            }
            _ => {}
        }
        match self.max_multiprocessors {
            Some(most) if !context.is_host() => {
                let policy = &for_few_blocks(context.policy);
                self.share_launches(most, PlanContext { policy, ..context }, plan)
            }
            _ if self.copies.len() > 1 && !context.is_host() => {
                self.share_launches(usize::MAX, context, plan)
            }
            _ => self.copies.iter().try_for_each(|(copy, rows)| {
                plan_kernel(copy, rows.as_ref(), context, plan).map(drop)
            }),
        }
    }
}

/// A few blocks keep a bus busy only if each has many loads in flight.
fn for_few_blocks(policy: &Policy) -> Policy {
    let mut policy = policy.clone();
    let (flat, (threads, items)) = (&mut policy.flat, policy.indexed.capped_block);
    (flat.threads, flat.memcpy_vectors, flat.page_items) = (threads, items, items);
    flat.generic_bytes = items * VECTOR;
    policy.indexed.spread_bytes = 0;
    policy
}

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

impl Indexed<'_> {
    /// A block stays on one multiprocessor, so a grid of so many blocks takes no more of those.
    #[inline(never)]
    fn share_launches(
        &self,
        most_blocks: usize,
        context: PlanContext<'_>,
        plan: &mut Plan,
    ) -> Result<(), Error> {
        /// A copy shares the launch of one of the latest so many kinds.
        const REMEMBERED: usize = 8;
        let mut kinds: Vec<Alike> = Vec::new();
        for (copy, rows) in self.copies {
            let mut alone = Plan::new();
            plan_kernel(copy, rows.as_ref(), context, &mut alone)?;
            let Some(Step::Copy(step)) = alone.steps.pop() else {
                unreachable!("a kernel is one step")
            };
            let Method::Launch(launch, _) = &step.method else {
                plan.steps.push(Step::Copy(step));
                continue;
            };
            match kinds
                .iter_mut()
                .rev()
                .take(REMEMBERED)
                .find(|kind| kind.takes(launch, &alone.params))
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
}
