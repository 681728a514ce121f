//! The dispatcher, through which every operation reaches a device.
//!
//! This is public only so that the tests' emulator can be a device. It may change in any release.

use std::ops::Range;

use restride_kernels::{Buffers, Kernel, Launch, Params};

use crate::buffer::Handle;
use crate::cuda::buffer::{CudaStream, SyncOnDrop};
use crate::view::Operand;
use crate::{Error, Place, Policy, Target};

/// The longest grid.
const MAX_BLOCKS: usize = i32::MAX as usize;

/// A stream on something that runs CUDA kernels.
///
/// # Safety
///
/// Kernels must run in order, and reach the memory at [`Device::place`].
pub unsafe trait Device {
    /// Where the memory that it can reach lies.
    fn place(&self) -> Place;

    /// The stream on which cudarc's buffers are borrowed.
    fn cuda(&self) -> Option<&CudaStream>;

    /// How many blocks run side by side, at one to a multiprocessor.
    fn multiprocessors(&self) -> Result<usize, Error>;

    /// Makes a kernel ready, so that launching it does not wait.
    fn prepare(&self, kernel: &Kernel) -> Result<(), Error>;

    /// Queues a kernel.
    ///
    /// # Safety
    ///
    /// `buffers` must hold what `launch` was planned for, until it has run.
    unsafe fn launch(
        &self,
        launch: &Launch,
        params: &Params,
        buffers: &Buffers,
    ) -> Result<(), Error>;
}

/// What a [`Stream`](crate::Stream) comes down to.
#[derive(Clone, Copy)]
pub struct Backend<'a> {
    /// `None` on the host.
    pub(crate) device: Option<&'a dyn Device>,
    pub(crate) policy: &'a Policy,
}

/// A view's memory while a call uses it. It must outlive the call's launches.
pub(crate) struct Lease<'a> {
    /// The address of index zero.
    pub origin: u64,
    span: Range<u64>,
    _guard: Option<SyncOnDrop<'a>>,
}

impl<'a> Backend<'a> {
    /// Work on `device`, under the default policy.
    pub fn on(device: &'a dyn Device) -> Self {
        Self { device: Some(device), policy: &Policy::DEFAULT }
    }

    pub(crate) fn place(self) -> Place {
        self.device.map_or(Place::Host, Device::place)
    }

    pub(crate) fn target(self) -> Result<Target, Error> {
        let multiprocessors = self.device.map(Device::multiprocessors).transpose()?;
        Ok(Target { multiprocessors, policy: self.policy.clone() })
    }

    /// Orders the stream after the other uses of a view's buffer, and finds its address.
    pub(crate) fn lease(self, operand: &'a mut Operand<'_>) -> Result<Lease<'a>, Error> {
        let (buffer, stream) = (operand.memory.place, self.place());
        let cuda = self.device.and_then(Device::cuda).filter(|_| buffer == stream);
        let (start, guard) = match (&mut operand.memory.handle, cuda) {
            (Handle::Address(address), _) if buffer == stream => (*address, None),
            (Handle::Read(buffer), Some(cuda)) => buffer.read_on(cuda),
            (Handle::Write(buffer), Some(cuda)) => buffer.write_on(cuda),
            _ => return Err(Error::WrongPlace { buffer, stream }),
        };
        let address = |index: usize| start.wrapping_add(index.wrapping_mul(operand.element) as u64);
        let (origin, span) = (address(operand.layout.offset()), operand.layout.span());
        Ok(Lease { origin, span: address(span.start)..address(span.end), _guard: guard })
    }
}

impl Lease<'_> {
    /// Refuses views whose spans meet, which only raw buffers can do.
    pub fn check_apart(&self, other: &Self) -> Result<(), Error> {
        let start = self.span.start.max(other.span.start);
        match self.span.end.min(other.span.end).saturating_sub(start) {
            0 => Ok(()),
            bytes => Err(Error::Aliased { bytes: bytes as usize }),
        }
    }
}

/// Refuses a grid that no GPU can launch.
pub(crate) fn check_grid(blocks: usize) -> Result<(), Error> {
    match blocks {
        ..=MAX_BLOCKS => Ok(()),
        needed => Err(Error::OverLimit { what: "thread blocks", needed, limit: MAX_BLOCKS }),
    }
}

/// The error of a device that is not a GPU.
pub fn fault(message: String) -> Error {
    Error::Driver { code: 0, message }
}
