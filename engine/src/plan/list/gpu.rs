//! The launches that the pieces of a pass share on a GPU.

use itertools::Itertools;
use restride_kernels::copy::{Listed, Part, list};
use restride_kernels::{Cast, SECTOR};

use super::chains::chains;
use super::weave::tiled;
use crate::base::error::Error;
use crate::base::names::CopyKernel;
use crate::base::policy::{ListPolicy, Policy};
use crate::memory::bound::Residence;
use crate::plan::copy::choice::splits_sectors;
use crate::plan::steps::{Choice, Plan};

const WEAVE: Choice = Choice {
    kernel: CopyKernel::Weave,
    reason: "the pieces interleave, and a block takes some rows of them all",
};
const LIST: Choice =
    Choice { kernel: CopyKernel::List, reason: "each block looks up its piece in a table" };

#[derive(Default)]
pub struct Launches {
    parts: Vec<Part>,
    /// Each part's entry, until it is woven.
    listed: Vec<Option<Listed>>,
}

impl Launches {
    /// Takes a part, unless it cannot share a launch or is better off without.
    #[inline]
    pub fn add(&mut self, part: Part, residences: [Residence; 2], policy: &Policy) -> bool {
        let Some(listed) = listed(&part, residences, policy) else { return false };
        self.parts.push(part);
        self.listed.push(Some(listed));
        true
    }

    /// Adds a launch for each weave, and as few as hold the other pieces of each cast.
    pub fn finish(mut self, policy: &Policy, plan: &mut Plan) -> Result<(), Error> {
        let (policy, first_step) = (&policy.list, plan.steps.len());
        for chain in chains(&self.parts, policy) {
            let parts = chain.iter().map(|&place| &self.parts[place]).collect_vec();
            let Some(tiled) = tiled(&parts, policy) else { continue };
            let is_sibling = plan.steps.len() > first_step;
            let launch =
                tiled.weave.launch(tiled.rows, tiled.threads, is_sibling, &mut plan.params);
            plan.launch(WEAVE, launch)?;
            chain.iter().for_each(|&place| self.listed[place] = None);
        }
        for (cast, pieces) in self.by_cast() {
            let mut left = &pieces[..];
            while !left.is_empty() {
                let launch = list(&mut left, cast, plan.steps.len() > first_step, &mut plan.params);
                plan.launch(LIST, launch)?;
            }
        }
        Ok(())
    }

    fn by_cast(self) -> Vec<(Option<Cast>, Vec<Listed>)> {
        let mut groups: Vec<(_, Vec<_>)> = Vec::new();
        for (part, listed) in self.parts.iter().zip(self.listed) {
            match groups.iter_mut().find(|(cast, _)| *cast == part.cast()) {
                Some((_, pieces)) => pieces.extend(listed),
                None => groups.push((part.cast(), listed.into_iter().collect())),
            }
        }
        groups
    }
}

#[inline]
fn listed(part: &Part, [src, dst]: [Residence; 2], policy: &Policy) -> Option<Listed> {
    let pair = &part.pair;
    let prefetch = policy.flat.prefetch == 1 && dst == Residence::Own && splits_sectors(pair);
    let suits_the_copy_engine = src != dst && pair.bytes() >= policy.list.own_bytes;
    let has_narrow_rows = part.conversion.is_none()
        && pair.element() < policy.list.row_word
        && pair.shared_run().0 >= policy.choice.gapped_run;
    if [src, dst].contains(&Residence::Pageable) || suits_the_copy_engine {
        None
    } else if part.is_fill() || has_narrow_rows {
        Listed::by_rows(part, prefetch)
    } else if waste_by_words(part, &policy.list) >= policy.list.own_bytes.max(1) {
        None
    } else {
        Listed::by_words(part, prefetch)
    }
}

/// What going a word at a time costs beyond the source's bytes: words that are narrow, and sectors
/// of which each load uses only a part.
fn waste_by_words(Part { pair, .. }: &Part, policy: &ListPolicy) -> usize {
    let stride = pair.dims().first().map_or(0, |dim| dim.src.unsigned_abs());
    let per_word = stride.clamp(policy.least_access, SECTOR).saturating_sub(pair.src_element());
    per_word.saturating_mul(pair.bytes() / pair.element())
}
