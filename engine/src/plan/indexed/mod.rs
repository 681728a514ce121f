//! Copies under indices, with NumPy's result: every read comes before every write, and the last
//! pair that names a row wins.

mod duplicates;
mod launches;
mod pairs;
mod staged;
mod unaligned;

use restride_kernels::VECTOR;
use restride_kernels::gpu::{BadPairs, Indices};

use self::launches::Launcher;
use super::copy::rows::RowCopy;
use super::steps::{Plan, Request, Step};
use crate::base::error::Error;
use crate::base::policy::Policy;
use crate::base::target::PlanContext;

/// No copy writes a byte that another uses. The stream reaches all memory.
#[derive(Hash)]
pub struct Indexed<'a> {
    /// The copy of one row of each, and its rows unless that is all. They have the same entries and as
    /// many rows, and count their pairs in the row-major order of the index.
    pub copies: &'a [RowCopy<'a>],
    /// This holds for all of them, whatever their own rows say.
    pub bad_pairs: BadPairs,
    /// The caller's promise that no row of a destination is named twice, or also read.
    pub is_disjoint: bool,
    pub max_multiprocessors: Option<usize>,
}

impl Request for Indexed<'_> {
    const NAME: &'static str = "indexed";

    fn plan(&self, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error> {
        self.prepare_report(context, plan);
        let cap = self.max_multiprocessors.filter(|_| !context.is_host());
        let capped_policy = cap.map(|_| for_few_blocks(context.policy));
        let context =
            PlanContext { policy: capped_policy.as_ref().unwrap_or(context.policy), ..context };
        let mut launcher = Launcher {
            context,
            most_blocks: cap.unwrap_or(usize::MAX),
            bad_pairs: self.bad_pairs,
            keeps_order: context.is_host() && !self.is_disjoint,
        };

        let mut copies: Vec<RowCopy<'_>> = self.copies.to_vec();
        if !context.is_host() {
            unaligned::align_entries(&mut copies, context, plan)?;
        }
        if !self.is_disjoint && !context.is_host() {
            duplicates::let_the_last_win(&mut copies, &mut launcher, plan)?;
        }
        let (mut direct, mut within) = (Vec::with_capacity(copies.len()), Vec::new());
        for mut copy in copies {
            if self.is_disjoint || copy.1.as_ref().is_none_or(|rows| !rows.are_one) {
                direct.push(copy);
            } else if !context.is_host() && staged::fits_a_block(&copy, &context.policy.indexed)? {
                copy.1.iter_mut().for_each(|rows| rows.reads_first = true);
                direct.push(copy);
            } else {
                within.push(copy);
            }
        }
        launcher.add(&mut direct, plan)?;
        staged::through_scratch(&within, &mut launcher, plan)
    }
}

impl Indexed<'_> {
    /// Clears the count of bad pairs, or has the host refuse them.
    fn prepare_report(&self, context: PlanContext<'_>, plan: &mut Plan) {
        let first = self.copies.first().and_then(|(_, rows)| rows.as_ref());
        match (self.bad_pairs, first) {
            (BadPairs::Counted(count), _) if !context.is_host() || first.is_none() => {
                plan.steps.push(Step::Zero(count))
            }
            (BadPairs::Refused, Some(rows)) if context.is_host() => {
                plan.steps
                    .push(Step::Check(rows.indices.clone().into(), context.policy.host.simd()));
            }
            _ => {}
        }
    }

    pub fn has_aligned_entries(&self) -> bool {
        let first = self.copies.first().and_then(|(_, rows)| rows.as_ref());
        let lookups = first.into_iter().flat_map(|rows| [&rows.indices.src, &rows.indices.dst]);
        lookups.flatten().all(|lookup| lookup.misalignment.is_none())
    }

    /// For kernels of a GPU that look aligned entries up by themselves, and read no row that they write. It
    /// adds the steps that must come first, and gives each copy's indices. One kernel must still report
    /// their bad pairs.
    pub fn resolve(
        &self,
        context: PlanContext<'_>,
        plan: &mut Plan,
    ) -> Result<Vec<Indices>, Error> {
        self.prepare_report(context, plan);
        let mut launcher = Launcher {
            context,
            most_blocks: usize::MAX,
            bad_pairs: self.bad_pairs,
            keeps_order: false,
        };
        let mut copies = self.copies.to_vec();
        if !self.is_disjoint {
            duplicates::let_the_last_win(&mut copies, &mut launcher, plan)?;
        }
        let all_rows = copies.into_iter().filter_map(|(_, rows)| rows);
        Ok(all_rows.map(|rows| Indices { bad_pairs: launcher.bad_pairs, ..rows.indices }).collect())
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
