//! The launches that the pieces of a pass share on a GPU.

use itertools::{Itertools, izip};
use restride_kernels::gpu::{Listed, Part, Tabled};
use restride_kernels::{Cast, SECTOR, VECTOR};

use super::chains::chains;
use super::interleave::{Tiled, tiled};
use crate::base::error::Error;
use crate::base::names::CopyKernel;
use crate::base::policy::{ListPolicy, Policy};
use crate::base::target::PlanContext;
use crate::memory::bound::Residence;
use crate::plan::copy::bound::BoundCopy;
use crate::plan::copy::choice::prefetches;
use crate::plan::steps::{Choice, Plan, Request};

const INTERLEAVE: Choice = Choice {
    kernel: CopyKernel::Interleave,
    reason: "the pieces interleave, and a block takes some rows of them all",
};
const LIST: Choice =
    Choice { kernel: CopyKernel::List, reason: "each block looks up its piece in a table" };

/// How a part runs unless it is interleaved.
enum Way<'a> {
    Listed(Listed),
    /// As the copy that it is, by whichever kernel suits that.
    Alone(&'a BoundCopy<'a>),
}

pub struct Launches<'a> {
    parts: Vec<Part>,
    ways: Vec<Way<'a>>,
}

impl<'a> Launches<'a> {
    pub fn with_room(pieces: usize) -> Self {
        Self { parts: Vec::with_capacity(pieces), ways: Vec::with_capacity(pieces) }
    }

    /// The GPU reaches both sides of `copy`, of which `part` is the simplest form.
    #[inline]
    pub fn add_copy(&mut self, part: Part, copy: &'a BoundCopy<'a>, policy: &Policy) {
        self.ways
            .push(listed(&part, copy.residences(), policy).map_or(Way::Alone(copy), Way::Listed));
        self.parts.push(part);
    }

    /// Gives whether the list kernel can take it.
    pub fn add_fill(&mut self, part: Part, dst: Residence, policy: &Policy) -> bool {
        let prefetch = prefetches(&part.pair, CopyKernel::Memcpy, dst, policy);
        let Some(listed) = Listed::by_rows(&part, prefetch) else { return false };
        self.ways.push(Way::Listed(listed));
        self.parts.push(part);
        true
    }

    /// Adds a launch for each interleave, as few as hold the listed pieces of each cast, and then
    /// those of the pieces that go alone.
    pub fn finish(self, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error> {
        let (policy, first_step) = (&context.policy.list, plan.steps.len());
        let mut is_interleaved = vec![false; self.parts.len()];
        for chain in chains(&self.parts, policy) {
            let parts = chain.iter().map(|&place| &self.parts[place]).collect_vec();
            let Some(Tiled { interleave, rows, threads }) = tiled(&parts, policy) else { continue };
            let launch =
                interleave.launch(rows, threads, plan.steps.len() > first_step, &mut plan.params);
            plan.launch(INTERLEAVE, launch)?;
            chain.iter().for_each(|&place| is_interleaved[place] = true);
        }

        let (mut by_cast, mut alone) = (Vec::<(Option<Cast>, Vec<Listed>)>::new(), Vec::new());
        for (part, way, is_interleaved) in izip!(&self.parts, self.ways, is_interleaved) {
            match (way, by_cast.iter_mut().find(|(cast, _)| *cast == part.cast())) {
                _ if is_interleaved => {}
                (Way::Alone(copy), _) => alone.push(copy),
                (Way::Listed(listed), Some((_, pieces))) => pieces.push(listed),
                (Way::Listed(listed), None) => by_cast.push((part.cast(), vec![listed])),
            }
        }
        for (cast, pieces) in &by_cast {
            for table in tables(pieces, policy) {
                let launch = table.launch(*cast, plan.steps.len() > first_step, &mut plan.params);
                plan.launch(LIST, launch)?;
            }
        }
        alone.into_iter().try_for_each(|copy| copy.plan(context, plan))
    }
}

/// In the launches' parameters, unless that takes many launches.
fn tables<'a>(pieces: &'a [Listed], policy: &ListPolicy) -> Vec<Tabled<'a>> {
    let mut left = pieces;
    let in_params =
        std::iter::from_fn(|| Tabled::take(&mut left, false)).take(policy.launches).collect();
    if left.is_empty() {
        return in_params;
    }
    let mut left = pieces;
    std::iter::from_fn(|| Tabled::take(&mut left, true)).collect()
}

/// `None` for a copy that cannot share a launch, or is better off without.
#[inline]
fn listed(part: &Part, [src, dst]: [Residence; 2], policy: &Policy) -> Option<Listed> {
    let pair = &part.pair;
    let suits_the_copy_engine = src != dst && pair.bytes() >= policy.list.own_bytes;
    let is_small = pair.bytes() < policy.list.realigned_bytes;
    let has_narrow_rows = part.conversion.is_none()
        && pair.element() < if is_small { policy.list.least_access } else { VECTOR }
        && pair.shared_run().0 >= policy.choice.gapped_run;
    if suits_the_copy_engine {
        None
    } else if has_narrow_rows {
        Listed::by_rows(part, prefetches(pair, CopyKernel::Memcpy, dst, policy))
    } else if waste_by_words(part, &policy.list) >= policy.list.own_bytes.max(1) {
        None
    } else {
        Listed::by_words(part, prefetches(pair, CopyKernel::Generic, dst, policy))
    }
}

/// What going a word at a time costs beyond the source's bytes: words that are narrow, and sectors
/// of which each load uses only a part.
fn waste_by_words(Part { pair, .. }: &Part, policy: &ListPolicy) -> usize {
    let stride = pair.dims().first().map_or(0, |dim| dim.src.unsigned_abs());
    let per_word = stride.clamp(policy.least_access, SECTOR).saturating_sub(pair.src_element());
    per_word.saturating_mul(pair.bytes() / pair.element())
}
