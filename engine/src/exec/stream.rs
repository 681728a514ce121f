//! Where work runs, and the wrappers that say how.

use std::cell::RefCell;
use std::sync::Arc;

use cudarc::driver::CudaStream;
use restride_kernels::host::Threads;

use super::functions::erased::HostTwins;
use super::kept::Kept;
use super::recording::Recorder;
use super::rehearsal::Rehearsal;
use super::run::Runner;
use crate::base::error::Error;
use crate::base::place::Place;
use crate::base::policy::Policy;
use crate::base::target::{PlanContext, Target};
use crate::device::interface::Device;
use crate::memory::buffer::{BufferMut, Memory};
use crate::memory::lease::Executor;
use crate::memory::scratch::{Reserved, ScratchProvider};

/// What a [`Stream`] comes down to.
#[derive(Clone, Copy)]
pub struct Backend<'a> {
    pub(crate) consumer: Consumer<'a>,
    /// Without one, the device's architecture decides.
    pub(crate) policy: Option<&'a Policy>,
    /// The caller's scratch.
    pub(crate) scratch_provider: Option<&'a dyn ScratchProvider>,
    /// Plans to use in place of new ones.
    pub(crate) kept: Option<&'a Kept>,
    /// If there is one, calls are checked and planned for it, and do not run.
    pub(crate) rehearsal: Option<&'a RefCell<Rehearsal>>,
    /// If there is one, it is told of each plan that has run.
    pub(crate) recorder: Option<&'a Recorder<'a>>,
    /// Whether the host's part of the work may use the rayon pool.
    pub(crate) is_parallel: bool,
}

/// Who is handed a call's plan.
#[derive(Clone, Copy)]
pub(crate) enum Consumer<'a> {
    Host,
    Device(&'a dyn Device),
    /// It is made for this target, and only kept.
    Keeper(&'a Target, &'a RefCell<Kept>),
}

impl<'a> Backend<'a> {
    pub(crate) const HOST: Self = Self {
        consumer: Consumer::Host,
        policy: None,
        scratch_provider: None,
        kept: None,
        rehearsal: None,
        recorder: None,
        is_parallel: true,
    };

    /// Work on `device`.
    pub fn on(device: &'a dyn Device) -> Self {
        Self { consumer: Consumer::Device(device), ..Self::HOST }
    }

    #[inline]
    pub(crate) fn executor(self) -> Executor<'a> {
        match self.consumer {
            Consumer::Host => Executor::Host,
            Consumer::Device(device) => Executor::Device(device),
            Consumer::Keeper(target, _) => Executor::Planner(target.place),
        }
    }

    #[inline]
    pub(crate) fn device(self) -> Option<&'a dyn Device> {
        self.executor().device()
    }

    #[inline]
    pub(crate) fn place(self) -> Place {
        self.executor().place()
    }

    #[inline]
    pub(crate) fn context(self) -> Result<PlanContext<'a>, Error> {
        let own = match self.consumer {
            Consumer::Host => PlanContext { policy: &Policy::DEFAULT, multiprocessors: None },
            Consumer::Keeper(target, _) => target.context(),
            Consumer::Device(device) => {
                let gpu = device.gpu()?;
                let policy = Policy::of_architecture(gpu.capability);
                PlanContext { policy, multiprocessors: Some(gpu.multiprocessors) }
            }
        };
        Ok(PlanContext { policy: self.policy.unwrap_or(own.policy), ..own })
    }

    /// For a plan that needs no function and no wire.
    #[inline]
    pub(crate) fn runner(self) -> Runner<'a> {
        let (device, scratch_provider, threads) =
            (self.device(), self.scratch_provider, self.threads());
        Runner { device, scratch_provider, threads, twins: HostTwins::default(), wire: None }
    }

    /// Gives `work` this backend with so much scratch in hand, so that none of its calls can lack it.
    pub(crate) fn reserving(
        self,
        bytes: usize,
        work: &dyn Fn(Backend<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if bytes == 0 || matches!(self.consumer, Consumer::Keeper(..)) {
            return work(self);
        }
        self.runner().with_memory(bytes, &|address| {
            work(Backend { scratch_provider: Some(&Reserved { address, bytes }), ..self })
        })
    }

    #[inline]
    pub(crate) fn threads(self) -> Threads {
        let grain = self.policy.unwrap_or(&Policy::DEFAULT).host.thread_bytes;
        if self.is_parallel { Threads { grain } } else { Threads::ONE }
    }
}

/// A place to run work: [`Host`], cudarc's `CudaStream`, or one of them [`Tuned`],
/// [`WithScratch`] or [`Planned`](crate::Planned).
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

impl Stream for CudaStream {
    fn backend(&self) -> Backend<'_> {
        Backend::on(self)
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
        Backend { policy: Some(&self.policy), ..self.stream.backend() }
    }
}

/// A stream whose calls take their scratch from the caller's buffer.
///
/// Otherwise a call takes it from a pool in the stream's order. Inside a CUDA graph that makes
/// allocation nodes, which this avoids. [`scratch_bytes`](crate::scratch_bytes) says
/// how much is needed.
///
/// It does not replace the pinned memory through which pageable memory is staged, or the small
/// blocks in which the host's threads work. Calls still allocate those.
pub struct WithScratch<'a, S> {
    stream: S,
    memory: RefCell<Memory<'a>>,
}

impl<'a, S: Stream> WithScratch<'a, S> {
    /// Lends `scratch` to each call on `stream`. It needs no alignment and no clearing.
    pub fn new(stream: S, scratch: impl Into<BufferMut<'a, u8>>) -> Self {
        Self { stream, memory: RefCell::new(scratch.into().0) }
    }
}

impl<S: Stream> Stream for WithScratch<'_, S> {
    fn backend(&self) -> Backend<'_> {
        Backend { scratch_provider: Some(&self.memory), ..self.stream.backend() }
    }
}

impl Target {
    /// What `stream` runs on, with its policy.
    pub fn of(stream: &(impl Stream + ?Sized)) -> Result<Self, Error> {
        let backend = stream.backend();
        let PlanContext { policy, multiprocessors } = backend.context()?;
        Ok(Self { place: backend.place(), multiprocessors, policy: policy.clone() })
    }
}
