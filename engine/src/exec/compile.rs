//! Compiles a plan's kernels.

use crate::base::error::Error;
use crate::device::interface::Device;
use crate::plan::steps::{Plan, Step};

/// Makes every kernel of `plan` ready, so that running it neither waits nor fails to compile.
pub fn compile(plan: &Plan, device: &dyn Device) -> Result<(), Error> {
    plan.steps.iter().try_for_each(|step| match step {
        Step::Repeat(repeat) => {
            let mut legs = repeat.chunks.iter().flat_map(|chunks| &chunks.legs);
            legs.try_for_each(|leg| compile(leg, device))
        }
        _ => step.launch().map_or(Ok(()), |launch| device.prepare(&launch.kernel)),
    })
}
