//! A warm call allocates nothing up to rank 8, even for a new shape, except to stage a large copy.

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
    static BYTES: Cell<usize> = const { Cell::new(0) };
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: std::alloc::Layout) -> *mut u8 {
        BYTES.set(BYTES.get() + layout.size());
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises carry over.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: std::alloc::Layout) {
        // SAFETY: the caller's promises carry over.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn allocating_at_most(bytes: usize, work: impl FnOnce()) -> Result<(), String> {
    let before = BYTES.get();
    work();
    let taken = BYTES.get() - before;
    if taken <= bytes { Ok(()) } else { Err(format!("{taken} bytes were allocated")) }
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
        if case.shape.len() > 8 { Ok(()) } else { allocating_at_most(0, copy) }
    });
}

#[test]
fn on_the_host() {
    copies_allocate_nothing(&Host::new());
}

#[test]
fn a_large_copy_on_the_host_takes_under_a_mebibyte() {
    const LEAST_BYTES: usize = 8 << 20;
    let (from, mut to) = (vec![0; 2 * LEAST_BYTES], vec![0; 2 * LEAST_BYTES]);
    let mut rng = fastrand::Rng::with_seed(restride_tests::seed());
    for _ in 0..60 {
        let element = rng.choice([1, 2, 3, 4, 8, 16]).unwrap();
        let mut shape: Vec<_> = (0..rng.usize(1..6)).map(|_| rng.usize(2..14)).collect();
        shape.push(LEAST_BYTES.div_ceil(element * shape.iter().product::<usize>()));
        rng.shuffle(&mut shape);
        let mut axes: Vec<_> = (0..shape.len()).collect();
        rng.shuffle(&mut axes);
        let layout = Layout::row_major(shape).unwrap().permute(axes).unwrap();
        let src = View::untyped(&from, element, layout.clone()).unwrap();
        let dst = ViewMut::untyped(&mut to, element, Layout::row_major(layout.shape()).unwrap());
        let copy = || restride::copy(src, dst.unwrap(), &Host::single_threaded()).unwrap();
        assert_eq!(allocating_at_most(1 << 20, copy), Ok(()), "{layout} of {element} bytes");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn on_the_gpu() {
    copies_allocate_nothing(&gpu());
}

#[test]
fn in_planning_for_a_gpu() {
    /// The list of plans, its table, and the key of this one.
    const TO_KEEP_A_PLAN: usize = 3;
    check(5000, |recipe: &Recipe| {
        let case = recipe.case();
        let target = Target::h100().with_policy(recipe.policy());
        let [src, dst] = case.layouts();
        let before = ALLOCATIONS.get();
        drop(CopyPlan::new(&src, &dst, case.elem, &target).unwrap());
        match ALLOCATIONS.get() - before {
            made if made <= TO_KEEP_A_PLAN || case.shape.len() > 8 => Ok(()),
            made => Err(format!("{made} allocations were made")),
        }
    });
}
