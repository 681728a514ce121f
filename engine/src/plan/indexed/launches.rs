//! The steps of indexed copies. On a GPU, those that differ only in their buffers share a launch.

use restride_kernels::gpu::{BadPairs, Indices};
use restride_kernels::{Launch, Operand, Params};
use restride_layout::Pair;

use super::pairs::follow_memory;
use crate::base::error::Error;
use crate::base::target::PlanContext;
use crate::plan::copy::bound::{BoundCopy, Repeats};
use crate::plan::copy::kernel::plan_kernel;
use crate::plan::copy::normal::Normal;
use crate::plan::copy::rows::RowIndices;
use crate::plan::steps::{KernelPlan, Method, Plan, Step};

/// The copy of one row, and its rows unless that is all.
pub type RowCopy<'a> = (BoundCopy<'a>, Option<RowIndices>);

/// A row as a GPU's kernel will see it.
pub fn normalized_row(copy: &BoundCopy<'_>, indices: &Indices) -> Result<Pair, Error> {
    let copy = &BoundCopy { repeats: Repeats::of_rows(indices), ..*copy };
    let mut normal = Normal::of(copy.pair()?, copy);
    normal.simplify(copy, true).map(|()| normal.pair)
}

pub struct Launcher<'a> {
    pub context: PlanContext<'a>,
    /// A block stays on one multiprocessor, so a grid of so many blocks takes no more of those.
    pub most_blocks: usize,
    /// What the next step is to do with bad pairs.
    pub bad_pairs: BadPairs,
    /// Whether the copies to a row that is named twice must be made in the index's order.
    pub keeps_order: bool,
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

impl Launcher<'_> {
    /// Adds the steps of copies that may run at the same time.
    pub fn add(&mut self, copies: &mut [RowCopy<'_>], plan: &mut Plan) -> Result<(), Error> {
        for (copy, rows) in copies.iter_mut() {
            let Some(RowIndices { indices, .. }) = rows else { continue };
            if !(self.keeps_order && indices.dst.is_some()) {
                follow_memory(&mut indices.dims);
            }
            copy.repeats = Repeats::of_rows(indices);
            // All copies have the same pairs, which are counted once.
            indices.bad_pairs = self.bad_pairs;
            if let BadPairs::Counted(_) = self.bad_pairs {
                self.bad_pairs = BadPairs::Skipped;
            }
        }
        if self.context.is_host() || (copies.len() == 1 && self.most_blocks == usize::MAX) {
            copies.iter().try_for_each(|(copy, rows)| {
                plan_kernel(copy, rows.as_ref(), self.context, plan).map(drop)
            })
        } else {
            self.share_launches(copies, plan)
        }
    }

    #[inline(never)]
    fn share_launches(&self, copies: &[RowCopy<'_>], plan: &mut Plan) -> Result<(), Error> {
        /// A copy shares the launch of one of the latest so many kinds.
        const REMEMBERED: usize = 8;
        let mut kinds: Vec<Alike> = Vec::new();
        for (copy, rows) in copies {
            let mut alone = Plan::new();
            plan_kernel(copy, rows.as_ref(), self.context, &mut alone)?;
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
                    *own = launch.repeated(&params, sets, self.most_blocks, &mut plan.params);
                }
                plan.steps.push(Step::Copy(step));
            }
        }
        Ok(())
    }
}
