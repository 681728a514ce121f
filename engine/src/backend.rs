//! The dispatcher, through which every operation reaches a device.
//!
//! This is public only so that the tests' emulator can be a device. It may change in any release.

use restride_kernels::{Buffers, Job, Kernel, LINE, Launch, Scratch};

use crate::cuda::buffer::CudaStream;
use crate::scratch::Source;
use crate::{Error, Place, Policy, Target};

/// The longest grid.
const MAX_BLOCKS: usize = i32::MAX as usize;

/// A stream on something that runs CUDA kernels.
///
/// # Safety
///
/// Work must run in order, and reach the memory at [`Device::place`].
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

/// What a [`Stream`](crate::Stream) comes down to.
#[derive(Clone, Copy)]
pub struct Backend<'a> {
    /// `None` on the host.
    pub(crate) device: Option<&'a dyn Device>,
    pub(crate) policy: &'a Policy,
    pub(crate) scratch: Source<'a>,
}

impl<'a> Backend<'a> {
    pub(crate) const HOST: Self =
        Self { device: None, policy: &Policy::DEFAULT, scratch: Source::Automatic };

    /// Work on `device`, under the default policy.
    pub fn on(device: &'a dyn Device) -> Self {
        Self { device: Some(device), ..Self::HOST }
    }

    pub(crate) fn place(self) -> Place {
        self.device.map_or(Place::Host, Device::place)
    }

    pub(crate) fn target(self) -> Result<Target, Error> {
        let multiprocessors = self.device.map(Device::multiprocessors).transpose()?;
        Ok(Target { multiprocessors, policy: self.policy.clone() })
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
        match (self.scratch, self.device) {
            (Source::Measured(most), _) => most.set(most.get().max(room_for(job.scratch))),
            (_, None) => on_host(),
            // SAFETY: the caller's promise carries over.
            (_, Some(device)) => unsafe { self.queue(device, job, buffers)? },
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
        if job.counter.is_some() {
            job.launches().try_for_each(|(launch, _)| device.prepare(&launch.kernel))?;
        }
        // SAFETY: the caller answers for the buffers, and the scratch is what the job asks for.
        let launch = |scratch: u64, epoch: u32| unsafe {
            job.counter.map_or(Ok(()), |counter| device.zero(counter, size_of::<u64>()))?;
            let buffers = [a, b, c, d, e, f, scratch, epoch.into()];
            job.launches().try_for_each(|(launch, params)| device.launch(launch, params, &buffers))
        };
        let (Scratch::Tagged(zeroed) | Scratch::Plain { zeroed, .. }) = job.scratch;
        let launch_in = |memory: u64| {
            let scratch = memory.next_multiple_of(LINE as u64);
            if zeroed > 0 {
                // SAFETY: the memory has room for the scratch at this alignment.
                unsafe { device.zero(scratch, zeroed)? };
            }
            launch(scratch, 1)
        };
        match (job.scratch, self.scratch) {
            (scratch, _) if scratch.bytes() == 0 => launch(0, 0),
            (scratch, Source::Lent(lender)) => lender.lend(self, room_for(scratch), &launch_in),
            (Scratch::Tagged(bytes), _) => match device.resident_scratch(bytes)? {
                Some((scratch, epoch)) => launch(scratch, epoch),
                None => device.with_memory(room_for(job.scratch), &launch_in),
            },
            (scratch, _) => device.with_memory(room_for(scratch), &launch_in),
        }
    }
}

/// The bytes that hold `scratch` wherever they start.
fn room_for(scratch: Scratch) -> usize {
    match scratch.bytes() {
        0 => 0,
        bytes => bytes.saturating_add(LINE),
    }
}

/// Refuses a grid that no GPU can launch.
pub(crate) fn check_grid(blocks: usize) -> Result<(), Error> {
    Error::check_limit("thread blocks", blocks, MAX_BLOCKS)
}

/// The error of a device that is not a GPU.
pub fn fault(message: String) -> Error {
    Error::Driver { code: 0, message }
}
