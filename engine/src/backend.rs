//! The dispatcher, through which every operation reaches a device.
//!
//! This is public only so that the tests' emulator can be a device. It may change in any release.

use std::cell::RefCell;

use restride_kernels::host::Threads;
use restride_kernels::{Buffers, Job, Kernel, LINE, Launch, Scratch};
use restride_layout::Dim;

use crate::cuda::buffer::CudaStream;
use crate::scratch::{Lender, with_host_memory};
use crate::{Error, Explanation, Place, Policy, Target};

/// The longest grid.
const MAX_BLOCKS: usize = i32::MAX as usize;

/// A stream on something that runs CUDA kernels.
///
/// # Safety
///
/// Work must run in order, and reach the memory at [`Device::place`] and pinned memory.
pub unsafe trait Device {
    /// Where the memory that it can reach lies.
    fn place(&self) -> Place;

    /// The stream on which cudarc's buffers are borrowed.
    fn cuda(&self) -> Option<&CudaStream>;

    /// How many blocks run side by side, at one to a multiprocessor.
    fn multiprocessors(&self) -> Result<usize, Error>;

    /// Makes a kernel ready, so that launching it neither waits nor fails to compile.
    fn prepare(&self, kernel: &Kernel) -> Result<(), Error>;

    /// Queues a kernel.
    ///
    /// # Safety
    ///
    /// `params` and `buffers` must be what `launch` was planned with, until it has run.
    unsafe fn launch(&self, launch: &Launch, params: &[u8], buffers: &Buffers)
    -> Result<(), Error>;

    /// Queues a clearing.
    ///
    /// # Safety
    ///
    /// The bytes must be writable until it has run.
    unsafe fn zero(&self, address: u64, bytes: usize) -> Result<(), Error>;

    /// Queues a copy of `rows` of `bytes` each, by the copy engine. Pitches are at least `bytes`.
    ///
    /// # Safety
    ///
    /// The rows must be readable and writable until it has run.
    unsafe fn transfer(&self, addresses: [u64; 2], bytes: usize, rows: Dim) -> Result<(), Error>;

    /// Waits for all that is queued.
    fn synchronize(&self) -> Result<(), Error>;

    /// Gives `work` the address of pinned memory, and then waits for all that is queued.
    fn with_pinned(
        &self,
        bytes: usize,
        work: &dyn Fn(u64) -> Result<(), Error>,
    ) -> Result<(), Error>;

    /// Gives `work` the address of memory that lasts for all that it queues.
    fn with_memory(
        &self,
        bytes: usize,
        work: &dyn Fn(u64) -> Result<(), Error>,
    ) -> Result<(), Error>;

    /// Tagged scratch that this stream keeps, with an epoch that it has never held, if it has so
    /// much. That saves a small call from allocating and clearing.
    fn resident_scratch(&self, bytes: usize) -> Result<Option<(u64, u32)>, Error>;
}

/// What becomes of a call's work.
#[derive(Clone, Copy)]
pub(crate) enum Runner<'a> {
    Host,
    Device(&'a dyn Device),
    /// Its kernels are compiled, and nothing runs.
    Rehearsal(&'a dyn Device),
    /// It is planned for the target, and described.
    Dry(&'a Target, &'a RefCell<Explanation>),
}

/// What a [`Stream`](crate::Stream) comes down to.
#[derive(Clone, Copy)]
pub struct Backend<'a> {
    pub(crate) runner: Runner<'a>,
    pub(crate) policy: &'a Policy,
    /// The caller's scratch.
    pub(crate) lender: Option<&'a dyn Lender>,
    /// Whether the host's part of the work may use the rayon pool.
    pub(crate) is_parallel: bool,
}

impl<'a> Backend<'a> {
    pub(crate) const HOST: Self =
        Self { runner: Runner::Host, policy: &Policy::DEFAULT, lender: None, is_parallel: true };

    /// Work on `device`, under the default policy.
    pub fn on(device: &'a dyn Device) -> Self {
        Self { runner: Runner::Device(device), ..Self::HOST }
    }

    pub(crate) fn device(self) -> Option<&'a dyn Device> {
        match self.runner {
            Runner::Device(device) | Runner::Rehearsal(device) => Some(device),
            Runner::Host | Runner::Dry(..) => None,
        }
    }

    pub(crate) fn place(self) -> Place {
        match self.runner {
            Runner::Dry(target, _) => target.place,
            _ => self.device().map_or(Place::Host, Device::place),
        }
    }

    /// `None` on the host.
    pub(crate) fn multiprocessors(self) -> Result<Option<usize>, Error> {
        match self.runner {
            Runner::Dry(target, _) => Ok(target.multiprocessors),
            _ => self.device().map(Device::multiprocessors).transpose(),
        }
    }

    pub(crate) fn threads(self) -> Threads {
        if self.is_parallel {
            Threads { grain: self.policy.host_thread_bytes }
        } else {
            Threads::ONE
        }
    }

    /// Adds to the explanation, if the call is being explained.
    pub(crate) fn note(self, add: impl FnOnce(&mut Explanation)) {
        if let Runner::Dry(_, explanation) = self.runner {
            add(&mut explanation.borrow_mut());
        }
    }

    /// Runs work of several steps. A rehearsal goes first, so that no kernel fails to compile after
    /// the first write.
    pub(crate) fn in_steps(self, steps: impl Fn(Self) -> Result<(), Error>) -> Result<(), Error> {
        if let Runner::Device(device) = self.runner {
            steps(Self { runner: Runner::Rehearsal(device), ..self })?;
        }
        steps(self)
    }

    /// Gives `work` the address of temporary memory that starts on a line.
    pub(crate) fn with_scratch(
        self,
        bytes: usize,
        work: &dyn Fn(u64) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let room = bytes.saturating_add(LINE);
        let work = &|memory: u64| work(memory.next_multiple_of(LINE as u64));
        self.note(|explanation| explanation.needs_scratch(room));
        match (self.runner, self.lender) {
            (Runner::Rehearsal(_) | Runner::Dry(..), _) => work(0),
            (_, Some(lender)) => lender.lend(self, room, work),
            (Runner::Device(device), None) => device.with_memory(room, work),
            (Runner::Host, None) => with_host_memory(room, work),
        }
    }

    /// Runs an operation: `on_host` if there is no device, and otherwise `job` on `buffers`.
    ///
    /// # Safety
    ///
    /// The buffers must hold what the job was planned for, until it has run.
    pub(crate) unsafe fn dispatch(
        self,
        job: &Job,
        buffers: [u64; 6],
        on_host: impl FnOnce(),
    ) -> Result<(), Error> {
        job.launches().try_for_each(|(launch, _)| check_grid(launch.blocks))?;
        match self.runner {
            Runner::Host => on_host(),
            // SAFETY: the caller's promise carries over.
            Runner::Device(device) => unsafe { self.queue(device, job, buffers)? },
            Runner::Rehearsal(device) => prepare(device, job)?,
            Runner::Dry(..) if job.scratch.bytes() == 0 => {}
            Runner::Dry(..) => self.with_scratch(job.scratch.bytes(), &|_| Ok(()))?,
        }
        Ok(())
    }

    unsafe fn queue(
        self,
        device: &dyn Device,
        job: &Job,
        [a, b, c, d, e, f]: [u64; 6],
    ) -> Result<(), Error> {
        // Nothing may fail to compile after the first write.
        if job.counter.is_some() || job.launches().count() > 1 {
            prepare(device, job)?;
        }
        // SAFETY: the caller answers for the buffers, and the scratch is what the job asks for.
        let launch = |scratch: u64, epoch: u32| unsafe {
            job.counter.map_or(Ok(()), |counter| device.zero(counter, size_of::<u64>()))?;
            let buffers = [a, b, c, d, e, f, scratch, epoch.into()];
            job.launches().try_for_each(|(launch, params)| device.launch(launch, params, &buffers))
        };
        let (Scratch::Tagged(zeroed) | Scratch::Plain { zeroed, .. }) = job.scratch;
        let resident = match job.scratch {
            scratch if scratch.bytes() == 0 => Some((0, 0)),
            Scratch::Tagged(bytes) if self.lender.is_none() => device.resident_scratch(bytes)?,
            _ => None,
        };
        if let Some((scratch, epoch)) = resident {
            return launch(scratch, epoch);
        }
        self.with_scratch(job.scratch.bytes(), &|scratch| {
            if zeroed > 0 {
                // SAFETY: the scratch has these bytes.
                unsafe { device.zero(scratch, zeroed)? };
            }
            launch(scratch, 1)
        })
    }
}

pub(crate) fn prepare(device: &dyn Device, job: &Job) -> Result<(), Error> {
    job.launches().try_for_each(|(launch, _)| device.prepare(&launch.kernel))
}

/// Refuses a grid that no GPU can launch.
pub(crate) fn check_grid(blocks: usize) -> Result<(), Error> {
    Error::check_limit("thread blocks", blocks, MAX_BLOCKS)
}

/// The error of a device that is not a GPU.
pub fn fault(message: String) -> Error {
    Error::Driver { code: 0, message }
}
