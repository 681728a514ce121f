//! Any operation is planned ahead on placeholders, compiled, and then run on memory.

use itertools::Itertools;
use restride::functions::{Compare, Sum};
use restride::untyped::Recording;
use restride::{
    Buffer, BufferMut, CopyKernel, Error, Host, Layout, Place, Planned, Plans, Policy, Scaling,
    Scan, Stream, Target, Tuned, View, ViewMut, in_place,
};
use restride_tests::emulator::Emulator;
use restride_tests::machine::{Block, Machine};
use restride_tests::on_every_machine;

const SIDE: usize = 96;
const LEN: usize = SIDE * SIDE;

/// Transposes and doubles bytes, keeps those over `least`, and sums everything.
fn pipeline(
    bytes: Buffer<'_, u8>,
    (floats, count): (BufferMut<'_, f32>, BufferMut<'_, u64>),
    least: f32,
    on: &dyn Stream,
) -> Result<(), Error> {
    let mut floats = ViewMut::from(floats);
    let src = View::new(bytes, Layout::column_major([SIDE, SIDE])?)?;
    restride::convert(
        src,
        floats.reborrow().reshape([SIDE, SIDE])?,
        Some(Scaling::new(2.0, 0.0)),
        on,
    )?;
    restride::select_if(in_place(floats.reborrow()), Compare::greater(least), count, on)?;
    restride::scan(in_place(floats), Sum, Scan::Inclusive, on)
}

fn plan_pipeline(target: &Target, wrap: impl Fn(&dyn Stream) -> Box<dyn Stream + '_>) -> Plans {
    let place = target.place();
    let outputs = (BufferMut::placeholder(place, LEN), BufferMut::placeholder(place, 1));
    Plans::new(target, |on| pipeline(Buffer::placeholder(place, LEN), outputs, 9.0, &*wrap(on)))
        .unwrap()
}

fn run_pipeline(machine: &dyn Machine, on: &dyn Stream, skew: usize, least: f32) {
    let input = (0..LEN).map(|k| (k % 11) as u8).collect_vec();
    let from = machine.upload(&input, skew);
    let [mut to, mut count] = [4 * LEN, 8].map(|bytes| machine.upload(&vec![0; bytes], 8 * skew));
    pipeline(from.buffer(), (to.buffer_mut(), count.buffer_mut()), least, on).unwrap();

    let doubled =
        (0..LEN).map(|k| 2.0 * f32::from(input[k / SIDE + k % SIDE * SIDE])).collect_vec();
    let kept = doubled.iter().filter(|&&number| number > least).collect_vec();
    let sums = kept.iter().copied().chain(&doubled[kept.len()..]).scan(0.0, |sum, number| {
        *sum += number;
        Some(*sum)
    });
    assert_eq!(to.download::<f32>(), sums.collect_vec());
    assert_eq!(count.download::<u64>(), [kept.len() as u64]);
}

fn plans_serve_other_buffers_and_make_way_for_other_calls(machine: &dyn Machine, _: ()) {
    let plans = plan_pipeline(&Target::of(machine).unwrap(), |on| Box::new(on));
    let kernels = plans.explain().steps().iter().map(|step| step.kernel()).collect_vec();
    assert_eq!(kernels, [CopyKernel::Transpose, CopyKernel::Compact, CopyKernel::Scan]);
    plans.compile(machine).unwrap();
    for (skew, least) in [(0, 9.0), (1, 9.0), (0, 15.0)] {
        run_pipeline(machine, &Planned::new(machine, &plans), skew, least);
    }
}
on_every_machine!(plans_serve_other_buffers_and_make_way_for_other_calls, host: (), emulator: (), gpu: ());

#[test]
fn a_call_takes_the_plan_that_is_kept_for_it() {
    // Only the kept plan was made under a policy that asks for the generic kernel.
    let generic: Policy = "copy_kernel=generic".parse().unwrap();
    for (skew, wanted) in [(0, "Strided<"), (1, "Transpose<")] {
        let emulator = Emulator::new();
        let target = Target::of(&emulator).unwrap();
        let plans = plan_pipeline(&target, |on| Box::new(Tuned::new(on, generic.clone())));
        run_pipeline(&emulator, &Planned::new(&emulator, &plans), skew, 9.0);
        let launched = emulator.launched().iter().join(" ");
        assert!(launched.contains(wanted), "{launched}");
    }
}

#[test]
fn plans_for_a_gpu_are_refused_on_the_host() {
    let (plans, mut items) = (plan_pipeline(&Target::h100(), |on| Box::new(on)), [1, 2]);
    let on = Planned::new(Host::new(), &plans);
    let ran = restride::scan(in_place(&mut items), Sum, Scan::Inclusive, &on);
    for outcome in [plans.compile(&Host::new()), ran] {
        assert!(matches!(outcome, Err(Error::PlanMismatch { .. })));
    }
    assert_eq!(items, [1, 2]);
}

#[test]
fn a_placeholder_is_refused_in_a_call_that_runs() {
    let mut output = [7_u8; 4];
    let src = View::from(Buffer::placeholder(Place::Host, 4));
    assert_eq!(restride::copy(src, (&mut output).into(), &Host::new()), Err(Error::Placeholder));
    let scratch = restride::WithScratch::new(Host::new(), BufferMut::placeholder(Place::Host, 999));
    let (flipped, row) = ("(4):(-1)+3".parse().unwrap(), "(4)".parse().unwrap());
    assert_eq!(
        restride::copy_within(&mut output, &flipped, &row, &scratch),
        Err(Error::Placeholder)
    );
    assert_eq!(output, [7; 4]);
}

#[test]
fn the_plan_of_a_transfer_does_not_grow_with_its_chunks() {
    let layout = Layout::row_major([1_000_003, 999_983]).unwrap();
    let src =
        View::<u8>::new(Buffer::placeholder(Place::Host, usize::MAX), layout.clone()).unwrap();
    let dst = ViewMut::new(BufferMut::placeholder(Place::Gpu(0), usize::MAX), layout).unwrap();
    let target = Target::h100().with_policy("staging_bytes=1024".parse().unwrap());
    let explanation = restride::explain(&target, |on| restride::copy(src, dst, on)).unwrap();
    assert_eq!(explanation.chunks(), 1_000_003 * 999_983_usize.div_ceil(1024));
}

#[test]
fn every_host_kernel_keeps_to_the_instructions_that_the_policy_allows() {
    let target = Target::host().with_policy("host_simd=portable".parse().unwrap());
    let explanation = plan_pipeline(&target, |on| Box::new(on)).explain();
    let sets = explanation.steps().iter().map(|step| step.host_method().unwrap().simd);
    assert_eq!(sets.collect_vec(), ["portable"; 3]);
}

#[test]
fn the_plan_of_a_join_along_an_inner_axis_is_kept_too() {
    let join = |[left, right]: [Buffer<'_, u8>; 2], whole: BufferMut<'_, u8>, on: &dyn Stream| {
        let [part, both] = [[400, 3], [400, 6]].map(|shape| Layout::row_major(shape).unwrap());
        let parts = [View::new(left, part.clone())?, View::new(right, part)?];
        restride::concat(&parts, ViewMut::new(whole, both)?, 1, on)
    };
    // Only the kept plan was made under a policy that interleaves so little.
    let (emulator, policy) = (Emulator::new(), "weave_bytes=0".parse().unwrap());
    let (parts, whole) = (
        [(); 2].map(|()| Buffer::placeholder(Place::Gpu(0), 1200)),
        BufferMut::placeholder(Place::Gpu(0), 2400),
    );
    let plans = Plans::new(&Target::of(&emulator).unwrap(), |on| {
        join(parts, whole, &Tuned::new(on, policy))
    })
    .unwrap();
    let (parts, mut whole) =
        ([1, 2].map(|k| emulator.upload(&[k; 1200], 0)), emulator.upload(&[0; 2400], 0));
    let planned = Planned::new(&emulator, &plans);
    let buffers = parts.each_ref().map(|part| part.buffer());
    let steps = restride::explain(&Target::of(&emulator).unwrap(), |on| {
        join(buffers, whole.buffer_mut(), &Planned::new(on, &plans))
    });
    assert_eq!(steps.unwrap().steps()[0].kernel(), CopyKernel::Interleave);
    join(parts.each_ref().map(|part| part.buffer()), whole.buffer_mut(), &planned).unwrap();
    assert_eq!(whole.download::<u8>(), [1, 1, 1, 2, 2, 2].repeat(400));
}

/// A recording of a shift within one region, and of a reversal into another, on other memory.
fn recordings(machine: &dyn Machine, _: ()) {
    let blocks = [1, 101].map(|first| {
        [machine.upload(&(first..first + 64).collect_vec(), 0), machine.upload(&[0; 64], 0)]
    });
    let address = |block: &Block| block.address() as usize;
    let [[mut src, mut dst], others] = blocks;
    let regions = [&src, &dst].map(|block| address(block)..address(block) + 64);
    let row = |start| Layout::new([32], [1], start).unwrap();
    let mut calls = |on: &dyn Stream| {
        restride::copy_within(src.buffer_mut::<u8>(), &row(0), &row(16), on)?;
        restride::copy(View::<u8>::from(src.buffer()).flip(0)?, dst.buffer_mut().into(), on)
    };
    let recording = Recording::of(&regions, machine, &mut calls).unwrap().unwrap();
    // SAFETY: all blocks are as long and as aligned, and nothing else uses them.
    unsafe { recording.replay(&others.each_ref().map(address), machine) }.unwrap();
    let wanted = (101..117).chain(101..133).chain(149..165).rev().collect_vec();
    assert_eq!(others[1].download::<u8>(), wanted);
    assert!(Recording::of(&regions[..1], machine, calls).unwrap().is_none());
}
on_every_machine!(recordings, host: (), emulator: (), gpu: ());
