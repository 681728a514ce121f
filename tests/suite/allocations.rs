//! A warm call allocates nothing up to rank 8, even for a new shape.

use std::alloc::{GlobalAlloc, System};
use std::cell::Cell;

use restride::{CopyPlan, Host, Layout, Target, View, ViewMut};
use restride_tests::check;
use restride_tests::machine::{Machine, gpu};
use restride_tests::recipe::Recipe;

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

thread_local! {
    static COUNT: Cell<usize> = const { Cell::new(0) };
}

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: std::alloc::Layout) -> *mut u8 {
        COUNT.set(COUNT.get() + 1);
        // SAFETY: the caller's promises carry over.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: std::alloc::Layout) {
        // SAFETY: the caller's promises carry over.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn without_allocating<R>(work: impl FnOnce() -> R) -> Result<R, String> {
    let before = COUNT.get();
    let result = work();
    match COUNT.get() - before {
        0 => Ok(result),
        count => Err(format!("{count} allocations")),
    }
}

fn copies_allocate_nothing(machine: &dyn Machine) {
    check(1000, |recipe: &Recipe| {
        let case = recipe.case();
        let [src, dst] = case.layouts();
        let buffer =
            |layout: &Layout, skew| machine.upload(&vec![0; layout.span().end * case.elem], skew);
        let (from, mut to) = (buffer(&src, case.src_skew), buffer(&dst, case.dst_skew));
        let mut copy = || {
            let src = View::untyped(from.buffer(), case.elem, src.clone()).unwrap();
            let dst = ViewMut::untyped(to.buffer_mut(), case.elem, dst.clone()).unwrap();
            restride::copy(src, dst, machine).unwrap();
        };
        copy();
        if case.shape.len() > 8 { Ok(()) } else { without_allocating(copy) }
    });
}

#[test]
fn on_the_host() {
    copies_allocate_nothing(&Host::new());
}

#[test]
#[ignore = "needs a GPU"]
fn on_the_gpu() {
    copies_allocate_nothing(&gpu());
}

#[test]
fn in_planning_for_a_gpu() {
    check(5000, |recipe: &Recipe| {
        let case = recipe.case();
        let target = Target::h100().with_policy(recipe.policy());
        let [src, dst] = case.layouts();
        let plan = || drop(CopyPlan::new(&src, &dst, case.elem, &target).unwrap());
        if case.shape.len() > 8 { Ok(()) } else { without_allocating(plan) }
    });
}
