//! Temporary memory of the host, or from the caller.

use std::cell::RefCell;

use super::buffer::Memory;
use super::lease::Executor;
use crate::base::error::Error;

/// Gives `work` the address of `bytes` bytes of the host.
pub fn with_host_memory(
    bytes: usize,
    work: &dyn Fn(u64) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut memory = Vec::<u8>::new();
    memory.try_reserve_exact(bytes).map_err(|_| Error::OutOfMemory)?;
    work(memory.as_mut_ptr().expose_provenance() as u64)
}

/// The caller's scratch.
pub trait ScratchProvider {
    /// Gives `work` the address of `bytes` that `executor` may use.
    fn lend(
        &self,
        executor: Executor<'_>,
        bytes: usize,
        work: &dyn Fn(u64) -> Result<(), Error>,
    ) -> Result<(), Error>;
}

impl ScratchProvider for RefCell<Memory<'_>> {
    fn lend(
        &self,
        executor: Executor<'_>,
        needed: usize,
        work: &dyn Fn(u64) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut memory = self.borrow_mut();
        if needed > memory.bytes {
            return Err(Error::ScratchTooSmall { needed, len: memory.bytes });
        }
        if memory.place != executor.place() {
            return Err(Error::out_of_reach(memory.place, executor.place()));
        }
        let (address, _guard) = memory.access_mut(executor.device())?;
        work(address)
    }
}

/// Scratch that was taken for several calls on one stream.
pub struct Reserved {
    pub address: u64,
    pub bytes: usize,
}

impl ScratchProvider for Reserved {
    fn lend(
        &self,
        _: Executor<'_>,
        needed: usize,
        work: &dyn Fn(u64) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if needed > self.bytes {
            return Err(Error::ScratchTooSmall { needed, len: self.bytes });
        }
        work(self.address)
    }
}
