//! Runs a plan: finds its scratch, binds its slots, and takes its steps in order.

use restride_kernels::host::{self, Simd, Surroundings, Threads};
use restride_kernels::{Addresses, Binding, LINE, Launch, Operand, Scratch};
use restride_layout::Dim;
use smallvec::SmallVec;

use super::compile::compile;
use super::functions::erased::HostTwins;
use super::host::{check_entries, copy_pair, copy_rows, decode, run_ragged};
use crate::base::error::Error;
use crate::device::interface::{Device, Neighbours};
use crate::device::wire::{Message, Wire};
use crate::memory::lease::{Executor, Leases};
use crate::memory::scratch::{ScratchProvider, with_host_memory};
use crate::plan::steps::{Block, HostKernel, KernelPlan, Method, Plan, Repeat, Step};

/// What must be lent for a plan's scratch, which then starts on a line.
pub fn room_for(scratch: Scratch) -> usize {
    match scratch.bytes() {
        0 => 0,
        bytes => bytes.saturating_add(LINE),
    }
}

fn is_launch(step: &Step) -> bool {
    step.launch().is_some()
}

/// All that a run needs besides its plan and its leases.
#[derive(Clone, Copy)]
pub struct Runner<'a> {
    /// `None` on the host.
    pub device: Option<&'a dyn Device>,
    pub scratch_provider: Option<&'a dyn ScratchProvider>,
    pub threads: Threads,
    pub twins: HostTwins<'a>,
    pub wire: Option<&'a dyn Wire>,
}

impl Runner<'_> {
    /// `plan` must be one for the slots of `leases`, and for the kind of place where this runs.
    #[inline]
    pub fn run(&self, plan: &Plan, leases: &Leases<'_>) -> Result<(), Error> {
        // SAFETY: the leases outlast this.
        unsafe { self.run_at(plan, leases.bindings()) }
    }

    /// # Safety
    ///
    /// The bindings must be those of memory that could be leased as it was for the plan.
    #[inline]
    pub unsafe fn run_at(&self, plan: &Plan, leases: &[Binding]) -> Result<(), Error> {
        // Nothing may fail to compile after the first write.
        let has_several_steps = matches!(plan.steps[..], [_, _, ..] | [Step::Repeat(_)]);
        if let Some(device) = self.device.filter(|_| has_several_steps) {
            compile(plan, device)?;
        }
        // SAFETY: the plan keeps to the leased views and its scratch, which both outlast this.
        let steps = |scratch: Addresses<'_>| unsafe {
            let outcome = self.steps(plan, &Addresses { leases, ..scratch }, Neighbours::default());
            // After a failure, messages that were started must still not outlast the memory.
            outcome.inspect_err(|_| _ = self.wire.map(Wire::finish))
        };
        if plan.scratch == Scratch::default() {
            steps(Addresses::default())
        } else {
            self.with_scratch(plan.scratch, &steps)
        }
    }

    /// Gives `work` the addresses of the scratch, and an epoch that it has never held.
    fn with_scratch(
        &self,
        mut scratch: Scratch,
        work: &dyn Fn(Addresses<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let resident = match (self.device, self.scratch_provider) {
            (Some(device), None) if scratch.tagged > 0 => {
                device.resident_scratch(scratch.tagged)?
            }
            _ => None,
        };
        if resident.is_some() {
            scratch.tagged = 0;
        }
        let work = &|memory: u64| {
            let start = memory.next_multiple_of(LINE as u64);
            let [tagged, zeroed, plain] = scratch.layout().0.map(|offset| start + offset as u64);
            // Tagged words that are new are cleared too, and so have never held the epoch 1.
            let cleared = Scratch { plain: 0, ..scratch }.bytes();
            if cleared > 0 {
                // SAFETY: the scratch starts with these bytes.
                unsafe { self.gpu().zero(start, cleared)? };
            }
            let (tagged, epoch) = resident.unwrap_or((tagged, 1));
            work(Addresses { leases: &[], scratch: plain, zeroed, tagged, epoch })
        };
        match room_for(scratch) {
            0 => work(0),
            room => self.with_memory(room, work),
        }
    }

    /// Gives `work` the address of `bytes` bytes: the caller's, if it has lent any.
    pub fn with_memory(
        &self,
        bytes: usize,
        work: &dyn Fn(u64) -> Result<(), Error>,
    ) -> Result<(), Error> {
        match (self.scratch_provider, self.device) {
            (Some(scratch_provider), device) => {
                scratch_provider.lend(device.map_or(Executor::Host, Executor::Device), bytes, work)
            }
            (None, Some(device)) => device.with_memory(bytes, work),
            (None, None) => with_host_memory(bytes, work),
        }
    }

    #[inline]
    fn gpu(&self) -> &dyn Device {
        self.device.expect("a plan for a GPU runs on one")
    }

    /// `around` says whether launches of the same call come right before and after these steps.
    ///
    /// # Safety
    ///
    /// Until the work is done, the addresses must be those of what the plan was made for. The
    /// methods below need the same.
    #[inline]
    unsafe fn steps(
        &self,
        plan: &Plan,
        at: &Addresses<'_>,
        around: Neighbours,
    ) -> Result<(), Error> {
        // SAFETY: the caller's promise carries over.
        plan.steps.iter().enumerate().try_for_each(|(k, step)| unsafe {
            if let Some(launch) = step.launch() {
                let neighbours = Neighbours {
                    follows: plan.steps[..k].last().map_or(around.follows, is_launch),
                    is_followed: plan.steps.get(k + 1).map_or(around.is_followed, is_launch),
                };
                return self.launch(launch, plan, at, neighbours);
            }
            match step {
                Step::Copy(copy) => self.copy(copy, at),
                Step::Launch(..) => unreachable!("it was launched above"),
                Step::Host(_, kernel, simd) => self.host_kernel(kernel, *simd, at),
                Step::Zero(count) => match self.device {
                    Some(device) => device.zero(at.of(*count), size_of::<u64>()),
                    None => {
                        host::put_count(at.of(*count), 0);
                        Ok(())
                    }
                },
                Step::Check(indices, simd) => check_entries(indices, at, *simd),
                Step::CheckBuffers(batch) => match host::count_bad_buffers(batch, at) {
                    0 => Ok(()),
                    count => Err(Error::bad_buffers(count)),
                },
                Step::Repeat(repeat) => self.repeat(repeat, at),
                Step::Start(messages) => self.start(messages, at),
                Step::Finish => self.wire.map_or(Ok(()), Wire::finish),
            }
        })
    }

    #[inline]
    unsafe fn launch(
        &self,
        launch: &Launch,
        plan: &Plan,
        at: &Addresses<'_>,
        neighbours: Neighbours,
    ) -> Result<(), Error> {
        let mut operands = SmallVec::<[u64; 8]>::from_buf([0; 8]);
        operands.resize(launch.operands.len(), 0);
        for (address, &operand) in operands.iter_mut().zip(&launch.operands) {
            *address = at.of(operand);
        }
        // SAFETY: see `steps`.
        let run = |operands: &[u64]| unsafe {
            self.gpu().launch(launch, operands, plan.params.of(launch), neighbours)
        };
        if launch.kernel.has_table() {
            self.gpu().with_table(&operands, &|address| run(&[address]))
        } else {
            run(&operands)
        }
    }

    #[inline]
    unsafe fn copy(&self, copy: &KernelPlan, at: &Addresses<'_>) -> Result<(), Error> {
        let pair = &copy.normal.pair;
        // SAFETY: see `steps`. Each row that exists is a part of its view.
        unsafe {
            match &copy.method {
                Method::Nothing => {}
                Method::Launch(..) => unreachable!("`steps` launches it"),
                Method::Dma => {
                    let starts =
                        [at.of(copy.src + pair.src_offset()), at.of(copy.dst + pair.dst_offset())];
                    let (bytes, rows) = pair.shared_run();
                    let rows = rows.first().copied().unwrap_or(Dim::ONCE);
                    self.gpu().transfer(starts, bytes, rows)?;
                }
                Method::Host(tiling, None) => {
                    copy_pair(copy, tiling, at, Default::default(), self.threads)
                }
                Method::Host(tiling, Some(rows)) => copy_rows(copy, tiling, rows, at, self.threads),
            }
        }
        Ok(())
    }

    unsafe fn host_kernel(
        &self,
        kernel: &HostKernel,
        simd: Simd,
        at: &Addresses<'_>,
    ) -> Result<(), Error> {
        let (HostTwins { marking, folding }, threads) = (self.twins, self.threads);
        let operator = || folding.expect("a scan or a reduction has an operator");
        let around = Surroundings { at, equality: marking, threads, simd };
        // SAFETY: see `steps`. The twins are of the functions that the plan was made for.
        unsafe {
            match kernel {
                HostKernel::List(bundles) => host::copy_list(bundles, at, threads),
                HostKernel::Shift(work) => host::shift(work, at),
                HostKernel::Batch(batch) => host::copy_buffers(batch, at, threads),
                HostKernel::Compact(work) => host::compact(work, marking, at, threads, simd),
                HostKernel::Scan(work) => operator().scan(work, around),
                HostKernel::Reduce(work) => operator().reduce(work, around),
                HostKernel::Decode(work) => return decode(work, at, threads),
                HostKernel::Blocks(work, length) => {
                    host::run_blocks(work, *length, at, threads, simd)
                }
                HostKernel::GatherSum(work, length) => {
                    host::gather_sum(work, *length, at, threads, simd)
                }
                HostKernel::GroupBy(work) => host::group_by(work, at),
                HostKernel::Ragged(work) => return run_ragged(work, at, threads),
                HostKernel::Unravel(work) => host::unravel(work, at),
            }
        }
        Ok(())
    }

    unsafe fn start(&self, messages: &[Message<Operand>], at: &Addresses<'_>) -> Result<(), Error> {
        let wire = self.wire.expect("a plan with messages has a wire");
        let located = |&Message { peer, origin, bytes, is_sent }| Message {
            peer,
            origin: at.of(origin),
            bytes,
            is_sent,
        };
        // SAFETY: see `steps`. The plan leaves the bytes alone until it has waited for them.
        unsafe { wire.start(&messages.iter().map(located).collect::<Vec<_>>()) }
    }

    unsafe fn repeat(&self, repeat: &Repeat, at: &Addresses<'_>) -> Result<(), Error> {
        // SAFETY: see `steps`. A chunk is a part of its view, and fits a block that nothing else is
        // using.
        let run_leg = |number: usize, leg: usize, block: u64, around: Neighbours| unsafe {
            let (chunks, [src, dst]) = repeat.chunk(number);
            let block = Binding { address: block, owns_gaps: true };
            let leases = match leg {
                0 => [at.binding(repeat.src + src), block],
                _ => [block, at.binding(repeat.dst + dst)],
            };
            let at = Addresses { leases: &leases, scratch: at.of(repeat.scratch), ..*at };
            self.steps(&chunks.legs[leg], &at, around)
        };
        let count = repeat.count();
        let Block::Pinned { bytes, count: ring, gpu_leg } = repeat.block else {
            let numbers = (0..count).map(|k| repeat.order.as_ref().map_or(k, |order| order[k]));
            let mut legs = itertools::iproduct!(numbers, 0..2).peekable();
            let mut follows = false;
            while let Some((number, leg)) = legs.next() {
                let next =
                    legs.peek().and_then(|&(k, leg)| repeat.chunk(k).0.legs[leg].steps.first());
                let is_followed = next.is_some_and(is_launch);
                run_leg(number, leg, at.of(repeat.scratch), Neighbours { follows, is_followed })?;
                follows = is_followed;
            }
            return Ok(());
        };
        self.gpu().with_pinned(ring * bytes, &|blocks| {
            // The second leg is one chunk behind. The GPU's is queued before the host's starts.
            for turn in 0..=count {
                for leg in [gpu_leg, 1 - gpu_leg] {
                    if let Some(number) = turn.checked_sub(leg).filter(|&number| number < count) {
                        let block = blocks + (number % ring * bytes) as u64;
                        run_leg(number, leg, block, Neighbours::default())?;
                    }
                }
                self.gpu().synchronize()?;
            }
            Ok(())
        })
    }
}
