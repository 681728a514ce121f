//! What a planner knows of the place where a plan will run.

use super::error::Error;
use super::place::Place;
use super::policy::Policy;

/// A model of GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gpu {
    /// How many blocks run side by side, at one to each.
    pub multiprocessors: usize,
    /// The compute capability.
    pub capability: (u32, u32),
}

/// All that a plan depends on besides its layouts. Making one needs no GPU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub(crate) place: Place,
    /// `None` on the host.
    pub(crate) multiprocessors: Option<usize>,
    pub(crate) policy: Policy,
}

impl Target {
    /// The CPU.
    pub fn host() -> Self {
        Self { place: Place::Host, multiprocessors: None, policy: Policy::DEFAULT }
    }

    /// An NVIDIA H100, as the first GPU.
    pub fn h100() -> Self {
        Self { place: Place::Gpu(0), multiprocessors: Some(132), policy: Policy::DEFAULT }
    }

    /// The same device under another policy.
    #[must_use]
    pub fn with_policy(self, policy: Policy) -> Self {
        Self { policy, ..self }
    }

    /// Where its own memory lies.
    pub fn place(&self) -> Place {
        self.place
    }

    #[inline]
    pub(crate) fn context(&self) -> PlanContext<'_> {
        PlanContext { policy: &self.policy, multiprocessors: self.multiprocessors }
    }

    /// A plan for one GPU is right on any other, but not on the host.
    #[inline]
    pub(crate) fn check_runs_at(&self, stream: Place) -> Result<(), Error> {
        let name = |gpu| if gpu { "a GPU" } else { "the host" }.into();
        match [self.place, stream].map(|place| place != Place::Host) {
            [planned, given] if planned == given => Ok(()),
            [planned, given] => {
                Err(Error::PlanMismatch { planned: name(planned), given: name(given) })
            }
        }
    }
}

/// A [`Target`], as planners borrow it.
#[derive(Clone, Copy)]
pub(crate) struct PlanContext<'a> {
    pub policy: &'a Policy,
    /// `None` on the host.
    pub multiprocessors: Option<usize>,
}

impl PlanContext<'_> {
    #[inline]
    pub fn is_host(self) -> bool {
        self.multiprocessors.is_none()
    }

    /// For the part of a GPU's call that the host does.
    pub fn on_host(self) -> Self {
        Self { multiprocessors: None, ..self }
    }
}
