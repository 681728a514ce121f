//! Lists of copies and fills: which pieces share a launch, and which are moved together.

mod chains;
mod gpu;
mod host;
mod interleave;
mod part;
mod piece;
mod stacks;

use restride_kernels::WriteSlot;
use restride_layout::{Layout, Region};

use self::gpu::Launches;
use self::host::Bundles;
pub use self::piece::Piece;
use self::stacks::Stack;
use super::copy::alike::plan_alike;
use super::copy::bound::BoundCopy;
use super::copy::rows::RowCopy;
use super::steps::{Plan, Request};
use crate::base::error::Error;
use crate::base::target::PlanContext;
use crate::memory::bound::{BoundView, Residence};

/// No piece writes a byte that another uses.
#[derive(Hash)]
pub struct List<'a>(pub &'a [Piece<'a>]);

impl Request for List<'_> {
    const NAME: &'static str = "list";

    fn plan(&self, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error> {
        match self.0 {
            [Piece::Copy(alone)] => alone.plan(context, plan),
            pieces => plan_pass(pieces, context, plan),
        }
    }
}

/// The pieces of a pass, on their way into a plan.
struct Pass<'a> {
    context: PlanContext<'a>,
    launches: Launches<'a>,
    bundles: Bundles,
    /// Copies with factors, within the memory of a GPU. The kernels of lists only cast.
    scaled: Vec<RowCopy<'a>>,
    /// Fills of which only the first element is written so far.
    seeded: Vec<BoundView<'a, WriteSlot>>,
}

/// Adds the steps of pieces that may run at the same time.
pub(super) fn plan_pass(
    pieces: &[Piece<'_>],
    context: PlanContext<'_>,
    plan: &mut Plan,
) -> Result<(), Error> {
    let stacks = Stack::find(pieces, context.policy.list.least_stacked);
    if stacks.is_empty() {
        return plan_pieces(pieces, context, plan);
    }
    let (mut fewer, mut next) = (Vec::new(), 0);
    for stack in &stacks {
        fewer.extend_from_slice(&pieces[next..stack.places.start]);
        fewer.push(Piece::Copy(stack.copy(pieces)));
        next = stack.places.end;
    }
    fewer.extend_from_slice(&pieces[next..]);
    plan_pieces(&fewer, context, plan)
}

/// What a CUDA graph would refuse comes first, and the host's part, which it would not see, last.
fn plan_pieces(
    pieces: &[Piece<'_>],
    context: PlanContext<'_>,
    plan: &mut Plan,
) -> Result<(), Error> {
    let launches = Launches::with_room(if context.is_host() { 0 } else { pieces.len() });
    let (bundles, scaled, seeded) = Default::default();
    let mut pass = Pass { context, launches, bundles, scaled, seeded };
    for piece in pieces {
        match piece {
            Piece::Copy(copy) => pass.add_copy(copy, pieces.len() == 1, plan)?,
            Piece::ReadFirst(copy) => copy.plan(context, plan)?,
            Piece::Fill(dst, value) => pass.add_fill(*dst, value)?,
        }
    }
    pass.launches.finish(context, plan)?;
    plan_alike(&pass.scaled, usize::MAX, context, plan)?;
    pass.bundles.finish(context.policy, plan);
    pass.seeded.iter().try_for_each(|&dst| spread_seed(dst, context, plan))
}

impl<'a> Pass<'a> {
    /// A GPU has no part in what moves only within pageable memory.
    fn is_for_host(&self, residences: [Residence; 2]) -> bool {
        self.context.is_host() || residences == [Residence::Pageable; 2]
    }

    fn add_copy(
        &mut self,
        copy: &'a BoundCopy<'a>,
        is_alone: bool,
        plan: &mut Plan,
    ) -> Result<(), Error> {
        if copy.conversion.is_some_and(|conversion| conversion.real().is_some()) {
            if self.context.is_host() || copy.residences() != [Residence::Own; 2] {
                return copy.plan(self.context, plan);
            }
            self.scaled.push((*copy, None));
            return Ok(());
        }
        let is_for_host = self.is_for_host(copy.residences());
        let Some(part) = part::of_copy(copy, !is_for_host)? else { return Ok(()) };
        if is_for_host {
            self.bundles.add(part);
        } else if is_alone || copy.residences().contains(&Residence::Pageable) {
            copy.plan(self.context, plan)?;
        } else {
            self.launches.add_copy(part, copy, self.context.policy);
        }
        Ok(())
    }

    fn add_fill(&mut self, dst: BoundView<'a, WriteSlot>, value: &[u8]) -> Result<(), Error> {
        if dst.layout.is_empty() || self.add_pattern(dst, value)? {
            return Ok(());
        }
        let scalar = Layout::row_major([])?;
        for (k, bytes) in value.chunks(part::PATTERN_BYTES).enumerate() {
            let piece = dst.part_of_first(&scalar, k * part::PATTERN_BYTES, bytes.len());
            let is_added = self.add_pattern(piece, bytes)?;
            assert!(is_added, "one short element is a pattern");
        }
        self.seeded.push(dst);
        Ok(())
    }

    /// Gives whether a kernel of lists can make this fill.
    fn add_pattern(&mut self, dst: BoundView<'_, WriteSlot>, value: &[u8]) -> Result<bool, Error> {
        let Some(part) = part::of_fill(dst, value)? else { return Ok(false) };
        if self.is_for_host([dst.residence; 2]) {
            self.bundles.add(part);
            return Ok(true);
        }
        Ok(self.launches.add_fill(part, dst.residence, self.context.policy))
    }
}

/// Broadcasts the first element of `dst` to all others.
fn spread_seed(
    dst: BoundView<'_, WriteSlot>,
    context: PlanContext<'_>,
    plan: &mut Plan,
) -> Result<(), Error> {
    let first = Region::new(dst.layout.shape().iter().map(|_| 0..1));
    let (seed, others) = (dst.layout.crop(&first)?, dst.layout.around(&first)?);
    let to = |layout| Piece::Copy(BoundCopy::new(dst.through(&seed).into(), dst.through(layout)));
    plan_pass(&others.iter().map(to).collect::<Vec<_>>(), context, plan)
}
