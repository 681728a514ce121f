//! Where work runs, and what a planner knows of that place.

use std::sync::Arc;

use crate::backend::Backend;
use crate::{Error, Policy};

/// A place to run work: [`Host`], cudarc's `CudaStream`, or one of them [`Tuned`] or
/// [`WithScratch`](crate::WithScratch).
///
/// Only this crate implements it.
pub trait Stream {
    #[doc(hidden)]
    fn backend(&self) -> Backend<'_>;
}

impl<S: Stream + ?Sized> Stream for &S {
    fn backend(&self) -> Backend<'_> {
        (**self).backend()
    }
}

impl<S: Stream + ?Sized> Stream for Arc<S> {
    fn backend(&self) -> Backend<'_> {
        (**self).backend()
    }
}

/// The CPU. A call on it returns when its work is done.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Host {}

impl Host {
    /// The CPU.
    pub fn new() -> Self {
        Self {}
    }
}

impl Stream for Host {
    fn backend(&self) -> Backend<'_> {
        Backend::HOST
    }
}

/// A stream whose calls are planned under another [`Policy`].
#[derive(Clone, Debug)]
pub struct Tuned<S> {
    stream: S,
    policy: Policy,
}

impl<S: Stream> Tuned<S> {
    /// Plans the calls on `stream` under `policy`.
    pub fn new(stream: S, policy: Policy) -> Self {
        Self { stream, policy }
    }
}

impl<S: Stream> Stream for Tuned<S> {
    fn backend(&self) -> Backend<'_> {
        Backend { policy: &self.policy, ..self.stream.backend() }
    }
}

/// All that a plan depends on besides its layouts. Making one needs no GPU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// `None` on the host.
    pub(crate) multiprocessors: Option<usize>,
    pub(crate) policy: Policy,
}

impl Target {
    /// The CPU.
    pub fn host() -> Self {
        Self { multiprocessors: None, policy: Policy::DEFAULT }
    }

    /// An NVIDIA H100.
    pub fn h100() -> Self {
        Self { multiprocessors: Some(132), policy: Policy::DEFAULT }
    }

    /// What `stream` runs on, with its policy.
    pub fn of(stream: &(impl Stream + ?Sized)) -> Result<Self, Error> {
        stream.backend().target()
    }

    /// The same device under another policy.
    #[must_use]
    pub fn with_policy(self, policy: Policy) -> Self {
        Self { policy, ..self }
    }
}
