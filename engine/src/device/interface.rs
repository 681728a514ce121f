//! What the executor asks of a GPU.

use cudarc::driver::CudaStream;
use restride_kernels::{Kernel, Launch};
use restride_layout::Dim;

use crate::base::error::Error;
use crate::base::place::Place;
use crate::base::target::Gpu;

/// Where a launch stands among those of its call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Neighbours {
    /// Whether it comes right after another.
    pub follows: bool,
    /// Whether another comes right after it. Only then does it let the next kernel start early: another
    /// library's might read its results before they are stored.
    pub is_followed: bool,
}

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

    /// What planners need to know of it.
    fn gpu(&self) -> Result<Gpu, Error>;

    /// Makes a kernel ready, so that launching it neither waits nor fails to compile.
    fn prepare(&self, kernel: &Kernel) -> Result<(), Error>;

    /// Queues a kernel.
    ///
    /// # Safety
    ///
    /// `params` must be the launch's, and `operands` the values of its slots until it has run.
    unsafe fn launch(
        &self,
        launch: &Launch,
        operands: &[u64],
        params: &[u8],
        neighbours: Neighbours,
    ) -> Result<(), Error>;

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

    /// The same for memory that holds `words`, which are at most 64 KiB. A graph keeps its own.
    fn with_table(
        &self,
        words: &[u64],
        work: &dyn Fn(u64) -> Result<(), Error>,
    ) -> Result<(), Error>;

    /// Tagged scratch that this stream keeps, with an epoch that it has never held, if it has so
    /// much. That saves a small call from allocating and clearing. In a capture it is the call's own,
    /// and the epoch is 0: the kernel then counts the replays.
    fn resident_scratch(&self, bytes: usize) -> Result<Option<(u64, u32)>, Error>;
}

/// The error of a device that is not a GPU.
#[cfg(feature = "custom-device")]
pub fn fault(message: String) -> Error {
    Error::Driver { code: 0, message }
}
