//! Runs the real CUDA sources on host memory.
//!
//! The system's C++ compiler builds a kernel against a replacement for `intrinsics.cuh`. Each CUDA
//! thread is a coroutine, and a seeded scheduler interleaves the threads of several blocks. An
//! access that is misaligned, or outside shared memory or an uploaded block, fails the launch.

mod compile;
mod schedule;
mod thread;

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::rc::{Rc, Weak};

use cudarc::driver::CudaStream;
use restride::backend::{Backend, Device, Gpu, Neighbours, fault};
use restride::layout::Dim;
use restride::{Error, Place, Stream};
use restride_kernels::{Kernel, Launch};

use self::compile::Sources;
use self::thread::Region;
use crate::machine::{Block, Machine};

/// A GPU in software.
pub struct Emulator {
    sources: Sources,
    order: RefCell<fastrand::Rng>,
    regions: RefCell<Vec<Weak<Region>>>,
    launched: RefCell<HashSet<Kernel>>,
    early_releases: RefCell<Vec<bool>>,
    resident: RefCell<Vec<Block>>,
    epoch: Cell<u32>,
}

impl Emulator {
    /// An emulator of the kernels as they are.
    #[expect(clippy::new_without_default, reason = "it reads the environment")]
    pub fn new() -> Self {
        let order = RefCell::new(fastrand::Rng::with_seed(crate::seed()));
        Self {
            sources: Sources::new(),
            order,
            regions: RefCell::default(),
            launched: RefCell::default(),
            early_releases: RefCell::default(),
            resident: RefCell::default(),
            epoch: Cell::new(0),
        }
    }

    /// Plants a bug: replaces `right`, which must occur once in the header, by `wrong`.
    #[must_use]
    pub fn with_bug(mut self, header: &str, right: &str, wrong: &str) -> Self {
        self.sources.replace(header, right, wrong);
        self
    }

    fn access(&self, address: u64, bytes: usize, is_store: bool) -> Result<*mut u8, Error> {
        let regions = self.regions.borrow();
        let start = regions
            .iter()
            .filter_map(Weak::upgrade)
            .find_map(|region| region.access(address, bytes, is_store));
        start.ok_or_else(|| fault("the copy engine left the buffers".into()))
    }

    /// For each launch since this was last asked, whether it let the next kernel start early.
    pub fn take_early_releases(&self) -> Vec<bool> {
        self.early_releases.take()
    }

    /// Every kernel that has run.
    pub fn launched(&self) -> HashSet<Kernel> {
        self.launched.borrow().clone()
    }
}

// SAFETY: a launch runs to its end before it returns, and touches only live blocks of the host.
unsafe impl Device for Emulator {
    fn place(&self) -> Place {
        Place::Gpu(0)
    }

    fn cuda(&self) -> Option<&CudaStream> {
        None
    }

    fn gpu(&self) -> Result<Gpu, Error> {
        Ok(Gpu { multiprocessors: 2, capability: (9, 0) })
    }

    fn prepare(&self, kernel: &Kernel) -> Result<(), Error> {
        self.sources.module(kernel).map(|_| ()).map_err(fault)
    }

    unsafe fn launch(
        &self,
        launch: &Launch,
        operands: &[u64],
        params: &[u8],
        neighbours: Neighbours,
    ) -> Result<(), Error> {
        self.early_releases.borrow_mut().push(neighbours.is_followed);
        let module = self.sources.module(&launch.kernel).map_err(fault)?;
        let regions = self.regions.borrow().iter().filter_map(Weak::upgrade).collect();
        self.launched.borrow_mut().insert(launch.kernel);
        schedule::run(module, launch, (operands, params), regions, &mut self.order.borrow_mut())
            .map_err(|problem| fault(format!("{}: {problem}", launch.kernel)))
    }

    unsafe fn zero(&self, address: u64, bytes: usize) -> Result<(), Error> {
        // SAFETY: the bytes are in a live block.
        unsafe { self.access(address, bytes, true)?.write_bytes(0, bytes) };
        Ok(())
    }

    unsafe fn transfer(&self, [src, dst]: [u64; 2], bytes: usize, rows: Dim) -> Result<(), Error> {
        (0..rows.extent as u64).try_for_each(|row| {
            let from = self.access(src + row * rows.src as u64, bytes, false)?;
            // SAFETY: both rows are in live blocks.
            unsafe {
                self.access(dst + row * rows.dst as u64, bytes, true)?.copy_from(from, bytes)
            };
            Ok(())
        })
    }

    fn synchronize(&self) -> Result<(), Error> {
        Ok(())
    }

    fn with_pinned(
        &self,
        bytes: usize,
        work: &dyn Fn(u64) -> Result<(), Error>,
    ) -> Result<(), Error> {
        work(self.upload_pinned(&crate::noise(3, bytes), 0).address())
    }

    /// The memory holds what looks like finished tiles, as a pool's may.
    fn with_memory(
        &self,
        bytes: usize,
        work: &dyn Fn(u64) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let stale = [77_u32, 3].repeat(bytes.div_ceil(8));
        let block = self.upload(&bytemuck::cast_slice(&stale)[..bytes], 8);
        work(block.address())
    }

    fn with_table(
        &self,
        words: &[u64],
        work: &dyn Fn(u64) -> Result<(), Error>,
    ) -> Result<(), Error> {
        assert!(size_of_val(words) <= 64 << 10);
        let table = self.upload(bytemuck::cast_slice(words), 0);
        table.owner.downcast_ref::<Rc<Region>>().expect("it was adopted").is_table.set(true);
        work(table.address())
    }

    fn resident_scratch(&self, bytes: usize) -> Result<Option<(u64, u32)>, Error> {
        let mut blocks = self.resident.borrow_mut();
        let turn = self.epoch.replace(self.epoch.get() + 1);
        // By turns it is the stream's, and that of a graph before its first three replays.
        let last_epoch = u64::from(turn / 2 % 3);
        let replayed = [last_epoch << 33 | 77; 512];
        blocks.truncate(1);
        blocks.push(self.upload(bytemuck::cast_slice(&replayed), 0));
        let (block, epoch) =
            if turn.is_multiple_of(2) { (&blocks[0], turn + 1) } else { (&blocks[1], 0) };
        Ok((bytes <= block.len).then(|| (block.start.addr() as u64, epoch)))
    }
}

impl Stream for Emulator {
    fn backend(&self) -> Backend<'_> {
        Backend::on(self)
    }
}

impl Machine for Emulator {
    fn upload(&self, bytes: &[u8], skew: usize) -> Block {
        let block = Block::on_host(bytes, skew);
        let region = Rc::new(Region::new(block.start, block.len, block.owner));
        let mut regions = self.regions.borrow_mut();
        regions.retain(|region| region.strong_count() > 0);
        regions.push(Rc::downgrade(&region));
        Block { place: Place::Gpu(0), owner: Box::new(region), ..block }
    }

    fn upload_pinned(&self, bytes: &[u8], skew: usize) -> Block {
        Block { place: Place::Pinned, ..self.upload(bytes, skew) }
    }

    fn written(&self, block: &Block) -> Option<Vec<bool>> {
        block.owner.downcast_ref::<Rc<Region>>().map(|region| region.written())
    }
}
