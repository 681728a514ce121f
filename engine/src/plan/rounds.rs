//! A resharding in rounds, each of which is packed, exchanged and unpacked.

use restride_kernels::Operand;

use super::list::{List, Piece, alloc_first};
use super::steps::{Plan, Request, Step};
use crate::base::error::Error;
use crate::base::target::PlanContext;
use crate::device::wire::Message;

/// Neighbouring rounds use different scratch, so one is on the wire while the next is packed and the
/// last unpacked.
#[derive(Hash)]
pub struct Rounds<'a> {
    pub rounds: &'a [Round<'a>],
    pub scratch_bytes: usize,
}

#[derive(Hash)]
pub struct Round<'a> {
    pub pack: Vec<Piece<'a>>,
    pub messages: Vec<Message<Operand>>,
    /// What touches no byte of any message, and so runs while they go.
    pub meanwhile: Vec<Piece<'a>>,
    pub unpack: Vec<Piece<'a>>,
}

impl Request for Rounds<'_> {
    const NAME: &'static str = "rounds";

    fn plan(&self, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error> {
        let copy = |pieces: &Vec<Piece<'_>>, plan: &mut Plan| {
            let passes = std::slice::from_ref(pieces);
            List { passes, scratch_bytes: 0 }.plan(context, plan)
        };
        alloc_first(self.scratch_bytes, plan);
        let (mut previous, nothing) = (None, Vec::new());
        for round in self.rounds {
            copy(&round.pack, plan)?;
            plan.steps.extend(previous.map(|_| Step::Finish));
            if !round.messages.is_empty() {
                plan.steps.push(Step::Start(round.messages.clone()));
            }
            copy(previous.replace(&round.unpack).unwrap_or(&nothing), plan)?;
            copy(&round.meanwhile, plan)?;
        }
        plan.steps.push(Step::Finish);
        copy(previous.unwrap_or(&nothing), plan)
    }
}
