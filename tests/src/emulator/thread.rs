//! One CUDA thread: what its kernel may ask of the hardware, and the checks on that.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char};
use std::rc::Rc;

use corosensei::Yielder;
use restride_kernels::{VECTOR, WARP};

/// Why a thread stopped running.
#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    /// It lets others run, and can go on at any time.
    Ready,
    AtBarrier,
    /// It has given its value to an exchange within its warp.
    InExchange,
    Done,
    Fault(String),
}

/// Global memory that kernels may touch.
pub struct Region {
    start: *mut u8,
    written: Vec<Cell<bool>>,
    /// No grid writes a table, so it may be read at any time.
    pub is_table: Cell<bool>,
    _owner: Box<dyn Any>,
}

impl Region {
    pub fn new(start: *mut u8, len: usize, owner: Box<dyn Any>) -> Self {
        Self { start, written: vec![Cell::new(false); len], is_table: false.into(), _owner: owner }
    }

    /// The pointer to these bytes, if they are all here.
    pub fn access(&self, at: u64, bytes: usize, is_store: bool) -> Option<*mut u8> {
        let offset = (at as usize).wrapping_sub(self.start.addr());
        let written = self.written.get(offset..offset.saturating_add(bytes))?;
        written.iter().filter(|_| is_store).for_each(|byte| byte.set(true));
        Some(self.start.wrapping_add(offset))
    }

    pub fn written(&self) -> Vec<bool> {
        self.written.iter().map(Cell::get).collect()
    }
}

/// What the threads of a block share.
pub struct BlockState {
    pub regions: Vec<Rc<Region>>,
    /// Starts as noise.
    pub shared: Vec<Cell<u128>>,
    pub shared_bytes: usize,
    /// For each thread, what it gave to the exchange in progress, and to the last that ended.
    pub given: Vec<Cell<u64>>,
    pub exchanged: Vec<Cell<u64>>,
}

pub struct Thread<'a> {
    /// The thread's index, the block's size, the block's index and the grid's size.
    pub position: [u32; 4],
    pub block: &'a BlockState,
    pub yielder: &'a Yielder<(), Stop>,
    /// Asynchronous copies land as late as they may.
    pub copies: RefCell<Vec<(u32, u64)>>,
    /// Until it has waited for the grid before, that may still be running.
    pub has_waited: Cell<bool>,
}

thread_local! {
    static RUNNING: Cell<*const Thread<'static>> = const { Cell::new(std::ptr::null()) };
}

impl Thread<'_> {
    /// Makes this the thread that the hardware's functions serve.
    pub fn enter(&self) {
        RUNNING.set(std::ptr::from_ref(self).cast());
    }

    fn stop(&self, why: Stop) {
        self.yielder.suspend(why);
        self.enter();
    }

    fn fault(&self, problem: String) -> ! {
        let [thread, _, block, _] = self.position;
        self.stop(Stop::Fault(format!("{problem}, in thread {thread} of block {block}")));
        unreachable!("a thread that faulted is not resumed")
    }

    fn check_alignment(&self, space: &str, at: u64, bytes: u32) {
        // Anything wider than a vector is moved as several.
        if !at.is_multiple_of(bytes.min(VECTOR as u32).into()) {
            self.fault(format!("misaligned {bytes}-byte access to {space} memory at {at:#x}"));
        }
    }
}

fn running() -> &'static Thread<'static> {
    // SAFETY: only a kernel calls the hardware, on the stack of the thread that entered last.
    unsafe { &*RUNNING.get() }
}

/// The twin of `Hardware` in `intrinsics.cuh`.
#[repr(C)]
pub struct Hardware(
    extern "C" fn(u32) -> u32,
    extern "C" fn(u64, u32, bool) -> *mut u8,
    extern "C" fn(u32, u32) -> *mut u8,
    extern "C" fn(u32, u64),
    extern "C" fn(),
    extern "C" fn(),
    extern "C" fn(u64) -> *const u64,
    extern "C" fn(),
    extern "C" fn(),
    unsafe extern "C" fn(*const c_char, *const c_char),
);

pub static HARDWARE: Hardware = Hardware(
    position,
    global,
    shared,
    copy_to_shared,
    await_copies,
    sync_block,
    exchange,
    give_way,
    await_previous_grid,
    fail_assertion,
);

extern "C" fn position(which: u32) -> u32 {
    running().position[which as usize]
}

extern "C" fn global(at: u64, bytes: u32, is_store: bool) -> *mut u8 {
    running().check_alignment("global", at, bytes);
    let mut regions = running().block.regions.iter();
    let found = regions.find_map(|it| Some((it, it.access(at, bytes as usize, is_store)?)));
    let Some((region, pointer)) = found else {
        running().fault(format!("{bytes}-byte access outside the buffers, at {at:#x}"))
    };
    if !running().has_waited.get() && (is_store || !region.is_table.get()) {
        running().fault("access to global memory before the previous grid has ended".into());
    }
    pointer
}

extern "C" fn shared(at: u32, bytes: u32) -> *mut u8 {
    let block = running().block;
    running().check_alignment("shared", at.into(), bytes);
    if at as usize + bytes as usize > block.shared_bytes {
        running().fault(format!(
            "access outside {} bytes of shared memory, at {at}",
            block.shared_bytes
        ));
    }
    block.shared.as_ptr().cast::<u8>().cast_mut().wrapping_add(at as usize)
}

extern "C" fn copy_to_shared(to: u32, from: u64) {
    global(from, VECTOR as u32, false);
    running().copies.borrow_mut().push((to, from));
}

extern "C" fn await_copies() {
    for (to, from) in running().copies.take() {
        let to = shared(to, VECTOR as u32);
        let from = global(from, VECTOR as u32, false);
        // SAFETY: both were checked just now.
        unsafe { to.copy_from(from, VECTOR) };
    }
}

extern "C" fn sync_block() {
    running().stop(Stop::AtBarrier);
}

extern "C" fn exchange(value: u64) -> *const u64 {
    let (thread, index) = (running(), running().position[0] as usize);
    thread.block.given[index].set(value);
    thread.stop(Stop::InExchange);
    thread.block.exchanged[index / WARP * WARP..].as_ptr().cast()
}

extern "C" fn give_way() {
    running().stop(Stop::Ready);
}

extern "C" fn await_previous_grid() {
    running().has_waited.set(true);
}

unsafe extern "C" fn fail_assertion(cause: *const c_char, remedy: *const c_char) {
    // SAFETY: a kernel passes two strings.
    let [cause, remedy] = [cause, remedy].map(|it| unsafe { CStr::from_ptr(it) }.to_string_lossy());
    running().fault(format!("assertion: {cause}: {remedy}"));
}
