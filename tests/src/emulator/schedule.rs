//! Interleaves the threads of a launch in a seeded order.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult};
use fastrand::Rng;
use restride_kernels::{Launch, MAX_SHARED, WARP};

use super::compile::Module;
use super::thread::{BlockState, Region, Stop, Thread};

/// More than a warp, so that a look-back can find a whole window of tiles that are not done.
const MAX_RESIDENT_BLOCKS: usize = 40;
/// So many turns with no block ending mean that the kernel hangs.
const PATIENCE: usize = 5_000_000;
const STACK_BYTES: usize = 64 << 10;

thread_local! {
    static STACKS: RefCell<Vec<DefaultStack>> = RefCell::default();
}

struct Block {
    state: Rc<BlockState>,
    threads: Vec<Coroutine<(), Stop, ()>>,
    stops: Vec<Stop>,
}

/// Blocks start in the order of their index, as on a GPU, and then run in any.
pub fn run(
    module: Module,
    launch: &Launch,
    arguments: (&[u64], &[u8]),
    regions: Vec<Rc<Region>>,
    order: &mut Rng,
) -> Result<(), String> {
    let Launch { blocks, threads, shared_bytes, .. } = *launch;
    let (given, wanted) = ([size_of_val(arguments.0), arguments.1.len()], module.argument_bytes);
    if given != wanted {
        return Err(format!("the arguments have {given:?} bytes, but the kernel's {wanted:?}"));
    }
    if blocks == 0
        || threads > module.max_threads
        || threads % WARP != 0
        || shared_bytes > MAX_SHARED
    {
        return Err(format!("no GPU runs {blocks} blocks of {threads} with {shared_bytes} bytes"));
    }
    // Stacks are mappings, of which a process may have only so many.
    let most = (2048 / threads).min(MAX_RESIDENT_BLOCKS);
    let room = order.usize(1..=most);
    let mut waiting = 0..blocks;
    let mut resident = vec![];
    let mut turns = 0;
    loop {
        while let Some(index) = (resident.len() < room).then(|| waiting.next()).flatten() {
            resident.push(Block::start(module, launch, arguments, regions.clone(), index, order));
        }
        let Some(k) = order.choice(0..resident.len()) else { return Ok(()) };
        turns += 1;
        if resident[k].take_turn(order)? {
            resident.swap_remove(k);
            turns = 0;
        } else if turns > PATIENCE {
            return Err("the kernel hangs".into());
        }
    }
}

impl Block {
    fn start(
        module: Module,
        launch: &Launch,
        (operands, params): (&[u64], &[u8]),
        regions: Vec<Rc<Region>>,
        index: usize,
        order: &mut Rng,
    ) -> Self {
        let Launch { blocks, threads: count, shared_bytes, .. } = *launch;
        let shared = (0..shared_bytes.div_ceil(16)).map(|_| Cell::new(order.u128(..))).collect();
        let [given, exchanged] = [(); 2].map(|()| vec![Cell::new(0); count]);
        let state = Rc::new(BlockState { regions, shared, shared_bytes, given, exchanged });
        let (operands, params) = (operands.as_ptr(), params.as_ptr());
        let threads = (0..count).map(|thread| {
            let stack = STACKS.with_borrow_mut(Vec::pop);
            let stack = stack.unwrap_or_else(|| DefaultStack::new(STACK_BYTES).expect("a stack"));
            let block = Rc::as_ptr(&state);
            let position = [thread, count, index, blocks].map(|n| n as u32);
            Coroutine::with_stack(stack, move |yielder, ()| {
                // SAFETY: the block and the launch outlive every turn of this thread.
                unsafe {
                    let (copies, has_waited) = Default::default();
                    let thread = Thread { position, block: &*block, yielder, copies, has_waited };
                    thread.enter();
                    (module.run)(operands, params);
                }
            })
        });
        Self { threads: threads.collect(), stops: vec![Stop::Ready; count], state }
    }

    /// Runs the ready threads of one warp until each stops, and tells whether the block is done.
    fn take_turn(&mut self, order: &mut Rng) -> Result<bool, String> {
        let count = self.threads.len();
        let start = order.usize(..count / WARP) * WARP;
        let Some(ready) = (start..count).chain(0..start).find(|&k| self.stops[k] == Stop::Ready)
        else {
            return self.pass_barrier();
        };
        let (first, shuffle) = (ready / WARP * WARP, order.usize(..WARP));
        for k in (0..WARP).map(|lane| first + (lane ^ shuffle)) {
            if self.stops[k] == Stop::Ready {
                self.stops[k] = match self.threads[k].resume(()) {
                    CoroutineResult::Yield(Stop::Fault(problem)) => return Err(problem),
                    CoroutineResult::Yield(stop) => stop,
                    CoroutineResult::Return(()) => Stop::Done,
                };
            }
        }
        let stops = &mut self.stops[first..][..WARP];
        if stops.iter().all(|stop| *stop == Stop::InExchange) {
            stops.fill(Stop::Ready);
            (first..first + WARP)
                .for_each(|k| self.state.exchanged[k].set(self.state.given[k].get()));
        }
        Ok(false)
    }

    fn pass_barrier(&mut self) -> Result<bool, String> {
        let all = |wanted: Stop| self.stops.iter().all(|stop| *stop == wanted);
        if all(Stop::AtBarrier) {
            self.stops.fill(Stop::Ready);
            return Ok(false);
        }
        all(Stop::Done).then_some(true).ok_or("threads wait for others that never come".into())
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        for mut thread in self.threads.drain(..) {
            if !thread.done() {
                // SAFETY: nothing outside a thread's stack points into it.
                unsafe { thread.force_reset() };
            }
            STACKS.with_borrow_mut(|stacks| stacks.push(thread.into_stack()));
        }
    }
}
