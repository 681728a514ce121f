//! Where work runs, and what a planner knows of that place.

use std::sync::Arc;

use crate::backend::Backend;
use crate::{Error, Place, Policy};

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

impl Stream for Backend<'_> {
    fn backend(&self) -> Backend<'_> {
        *self
    }
}

/// The CPU. A call on it returns when its work is done.
#[derive(Clone, Debug, Default)]
pub struct Host {
    is_single_threaded: bool,
}

impl Host {
    /// Large calls use the threads of the current [rayon](https://docs.rs/rayon) pool: the global
    /// one, or that in whose `install` they are made. Small calls stay on the calling thread.
    pub fn new() -> Self {
        Self::default()
    }

    /// Every call stays on the calling thread.
    pub fn single_threaded() -> Self {
        Self { is_single_threaded: true }
    }
}

impl Stream for Host {
    fn backend(&self) -> Backend<'_> {
        Backend { is_parallel: !self.is_single_threaded, ..Backend::HOST }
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

    /// What `stream` runs on, with its policy.
    pub fn of(stream: &(impl Stream + ?Sized)) -> Result<Self, Error> {
        let backend = stream.backend();
        let (place, multiprocessors) = (backend.place(), backend.multiprocessors()?);
        Ok(Self { place, multiprocessors, policy: backend.policy.clone() })
    }

    /// The same device under another policy.
    #[must_use]
    pub fn with_policy(self, policy: Policy) -> Self {
        Self { policy, ..self }
    }
}
