//! What a long list learns by planning all of its windows before it runs the first.

use super::compile::compile;
use super::run::room_for;
use crate::base::error::Error;
use crate::device::interface::Device;
use crate::memory::ledger::Ledger;
use crate::plan::steps::Plan;

#[derive(Default)]
pub struct Rehearsal {
    /// What the pieces read and write.
    pub ledger: Ledger,
    /// The most that any window needs.
    pub scratch_bytes: usize,
}

impl Rehearsal {
    /// Does all for a plan that could fail before its first write.
    pub fn add_plan(&mut self, plan: &Plan, device: Option<&dyn Device>) -> Result<(), Error> {
        self.scratch_bytes = self.scratch_bytes.max(room_for(plan.scratch));
        device.map_or(Ok(()), |device| compile(plan, device))
    }
}
