//! Runs a plan: finds its scratch, binds its slots, and takes its steps in order.

use restride_kernels::host::{self, Simd, Surroundings, Threads};
use restride_kernels::{Addresses, Binding, LINE, Launch, Operand, Scratch};
use restride_layout::Dim;
use smallvec::SmallVec;

use super::compile::compile;
use super::functions::erased::HostTwins;
use super::host::{check_entries, copy_pair, copy_rows};
use crate::base::error::Error;
use crate::device::interface::Device;
use crate::device::wire::{Message, Wire};
use crate::memory::lease::{Leases, Tenant};
use crate::memory::scratch::{Lender, with_host_memory};
use crate::plan::steps::{Block, HostKernel, KernelPlan, Method, Plan, Repeat, Step};

/// What must be lent for a plan's scratch, which then starts on a line.
pub fn room_for(scratch: Scratch) -> usize {
    match scratch.bytes() {
        0 => 0,
        bytes => bytes.saturating_add(LINE),
    }
}

/// All that a run needs besides its plan and its leases.
#[derive(Clone, Copy)]
pub struct Runner<'a> {
    /// `None` on the host.
    pub device: Option<&'a dyn Device>,
    pub lender: Option<&'a dyn Lender>,
    pub threads: Threads,
    pub twins: HostTwins<'a>,
    pub wire: Option<&'a dyn Wire>,
}

impl Runner<'_> {
    /// `plan` must be one for the slots of `leases`, and for the kind of place where this runs.
    #[inline]
    pub fn run(&self, plan: &Plan, leases: &Leases<'_>) -> Result<(), Error> {
        // Nothing may fail to compile after the first write.
        let has_several_steps = matches!(plan.steps[..], [_, _, ..] | [Step::Repeat(_)]);
        if let Some(device) = self.device.filter(|_| has_several_steps) {
            compile(plan, device)?;
        }
        // SAFETY: the plan keeps to the leased views and its scratch, which both outlast this.
        let steps = |scratch, epoch| unsafe {
            let outcome =
                self.steps(plan, &Addresses { leases: leases.bindings(), scratch, epoch });
            // After a failure, messages that were started must still not outlast the memory.
            outcome.inspect_err(|_| _ = self.wire.map(Wire::finish))
        };
        if plan.scratch.bytes() == 0 {
            steps(0, 0)
        } else {
            self.with_scratch(plan.scratch, &steps)
        }
    }

    /// Gives `work` the scratch's address, and an epoch that it has never held.
    fn with_scratch(
        &self,
        scratch: Scratch,
        work: &dyn Fn(u64, u32) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if let (Scratch::Tagged(bytes), Some(device), None) = (scratch, self.device, self.lender)
            && let Some((address, epoch)) = device.resident_scratch(bytes)?
        {
            return work(address, epoch);
        }
        let (Scratch::Tagged(zeroed) | Scratch::Plain { zeroed, .. }) = scratch;
        let work = &|memory: u64| {
            let start = memory.next_multiple_of(LINE as u64);
            if zeroed > 0 {
                // SAFETY: the scratch has these bytes.
                unsafe { self.gpu().zero(start, zeroed)? };
            }
            work(start, 1)
        };
        let room = room_for(scratch);
        match (self.lender, self.device) {
            (Some(lender), device) => {
                lender.lend(device.map_or(Tenant::Host, Tenant::Device), room, work)
            }
            (None, Some(device)) => device.with_memory(room, work),
            (None, None) => with_host_memory(room, work),
        }
    }

    #[inline]
    fn gpu(&self) -> &dyn Device {
        self.device.expect("a plan for a GPU runs on one")
    }

    /// # Safety
    ///
    /// Until the work is done, the addresses must be those of what the plan was made for. The
    /// methods below need the same.
    #[inline]
    unsafe fn steps(&self, plan: &Plan, at: &Addresses<'_>) -> Result<(), Error> {
        // SAFETY: the caller's promise carries over.
        plan.steps.iter().try_for_each(|step| unsafe {
            match step {
                Step::Copy(copy) => self.copy(copy, plan, at),
                Step::Launch(_, launch) => self.launch(launch, plan, at),
                Step::Host(_, kernel, simd) => {
                    self.host_kernel(kernel, *simd, at);
                    Ok(())
                }
                Step::Zero(count) => match self.device {
                    Some(device) => device.zero(at.of(*count), size_of::<u64>()),
                    None => {
                        host::put_count(at.of(*count), 0);
                        Ok(())
                    }
                },
                Step::Check(indices, simd) => check_entries(indices, at, *simd),
                Step::Repeat(repeat) => self.repeat(repeat, at),
                Step::Start(messages) => self.start(messages, at),
                Step::Finish => self.wire.map_or(Ok(()), Wire::finish),
            }
        })
    }

    #[inline]
    unsafe fn launch(&self, launch: &Launch, plan: &Plan, at: &Addresses<'_>) -> Result<(), Error> {
        let mut operands = SmallVec::<[u64; 8]>::from_buf([0; 8]);
        operands.resize(launch.operands.len(), 0);
        for (address, &operand) in operands.iter_mut().zip(&launch.operands) {
            *address = at.of(operand);
        }
        // SAFETY: see `steps`.
        let run = |operands: &[u64]| unsafe {
            self.gpu().launch(launch, operands, plan.params.of(launch))
        };
        if launch.kernel.has_table() {
            self.gpu().with_table(&operands, &|address| run(&[address]))
        } else {
            run(&operands)
        }
    }

    #[inline]
    unsafe fn copy(&self, copy: &KernelPlan, plan: &Plan, at: &Addresses<'_>) -> Result<(), Error> {
        let pair = &copy.normal.pair;
        // SAFETY: see `steps`. Each row that exists is a part of its view.
        unsafe {
            match &copy.method {
                Method::Nothing => {}
                Method::Launch(launch, _) => self.launch(launch, plan, at)?,
                Method::Dma => {
                    let starts =
                        [at.of(copy.src + pair.src_offset()), at.of(copy.dst + pair.dst_offset())];
                    let (bytes, rows) = pair.shared_run();
                    let rows = rows.first().copied().unwrap_or(Dim { extent: 1, src: 0, dst: 0 });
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

    unsafe fn host_kernel(&self, kernel: &HostKernel, simd: Simd, at: &Addresses<'_>) {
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
                HostKernel::Decode(work) => host::decode(work, at, threads),
            }
        }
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
        let run_leg = |number: usize, leg: usize, block: u64| unsafe {
            let (chunks, [src, dst]) = repeat.chunk(number);
            let block = Binding { address: block, owns_gaps: true };
            let leases = match leg {
                0 => [at.binding(repeat.src + src), block],
                _ => [block, at.binding(repeat.dst + dst)],
            };
            self.steps(&chunks.legs[leg], &Addresses { leases: &leases, ..*at })
        };
        let count = repeat.count();
        let Block::Pinned { bytes, count: ring, gpu_leg } = repeat.block else {
            let numbers = (0..count).map(|k| repeat.order.as_ref().map_or(k, |order| order[k]));
            return itertools::iproduct!(numbers, 0..2)
                .try_for_each(|(number, leg)| run_leg(number, leg, at.scratch));
        };
        self.gpu().with_pinned(ring * bytes, &|blocks| {
            // The second leg is one chunk behind. The GPU's is queued before the host's starts.
            for turn in 0..=count {
                for leg in [gpu_leg, 1 - gpu_leg] {
                    if let Some(number) = turn.checked_sub(leg).filter(|&number| number < count) {
                        run_leg(number, leg, blocks + (number % ring * bytes) as u64)?;
                    }
                }
                self.gpu().synchronize()?;
            }
            Ok(())
        })
    }
}
