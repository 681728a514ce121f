//! Compiles a plan's kernels.

use crate::base::error::Error;
use crate::device::interface::Device;
use crate::plan::steps::{KernelPlan, Method, Plan, Step};

/// Makes every kernel of `plan` ready, so that running it neither waits nor fails to compile.
pub fn compile(plan: &Plan, device: &dyn Device) -> Result<(), Error> {
    plan.steps.iter().try_for_each(|step| match step {
        Step::Launch(_, launch)
        | Step::Copy(KernelPlan { method: Method::Launch(launch, _), .. }) => {
            device.prepare(&launch.kernel)
        }
        Step::Repeat(repeat) => {
            let mut legs = repeat.chunks.iter().flat_map(|chunks| &chunks.legs);
            legs.try_for_each(|leg| compile(leg, device))
        }
        Step::Copy(_)
        | Step::Host(..)
        | Step::Zero(_)
        | Step::Check(..)
        | Step::Start(_)
        | Step::Finish => Ok(()),
    })
}
