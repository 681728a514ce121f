//! What the planner chooses, and plans that are kept.

use itertools::Itertools;
use restride::CopyKernel::{Generic, Memcpy, Transpose};
use restride::{CopyPlan, Error, Host, Layout, Target, View, ViewMut};
use restride_tests::machine::Machine;
use restride_tests::on_every_machine;

fn plan(src: &str, dst: &str, element: usize) -> CopyPlan {
    CopyPlan::new(&src.parse().unwrap(), &dst.parse().unwrap(), element, &Target::h100()).unwrap()
}

#[test]
fn each_class_of_layout_has_its_kernel() {
    for (src, dst, element, wanted) in [
        ("(1000,1000)", "(1000,1000)", 4, Memcpy),
        ("(1000000)+1", "(1000000)+3", 1, Memcpy),
        ("(1000,1000):(-1,-1000)+999999", "(1000,1000):(-1,-1000)+999999", 4, Memcpy),
        ("(2048,50257):(50304,1)", "(2048,50257)", 2, Memcpy),
        ("(1000,1000):(1,1000)", "(1000,1000)", 4, Transpose),
        ("(3,1080,1920):(1,5760,3)", "(3,1080,1920)", 1, Transpose),
        ("(1000000,3):(3,-1)+2", "(1000000,3)", 1, Transpose),
        ("(340,4097,3):(6,2040,1)", "(340,4097,3)", 2, Transpose),
        ("(24,4097,10):(40990,1,4099)", "(24,4097,10)", 8, Generic),
        ("(1000000):(2)", "(1000000)", 4, Generic),
        ("(1000000):(100)", "(1000000)", 1, Generic),
        ("(8,8):(1,8)", "(8,8)", 4, Generic),
    ] {
        assert_eq!(plan(src, dst, element).kernel(), wanted, "{src} -> {dst}");
    }
}

#[test]
fn growing_sequences_need_few_kernels() {
    // Each is a shape, then strides on both sides, for a sequence of length s.
    type Family = fn(usize) -> [[usize; 4]; 3];
    let families: [Family; 6] = [
        |s| [[8, 32, s, 128], [s * 4096, 128, 4096, 1], [s * 4096, s * 128, 128, 1]],
        |s| [[2, s, 20, 64], [s * 1280, 64, s * 64, 1], [s * 1280, 1280, 64, 1]],
        |s| [[4, 20, 64, s], [s * 1280, 64, 1, 1280], [s * 1280, s * 64, s, 1]],
        |s| [[1, 8, s, 128], [s * 1024, 128, 1024, 1], [4096 * 1024, 4096 * 128, 128, 1]],
        |s| [[4, 8, 128, s], [s * 1024, 128, 1, 1024], [4096 * 1024, 4096 * 128, 4096, 1]],
        |s| [[2, 8, s, s], [s * s, 0, s, 1], [8 * s * s, s * s, s, 1]],
    ];
    for (family, element) in families.into_iter().cartesian_product([1, 2, 4]) {
        let instances = (1..=4096).map(family).map(|[shape, src, dst]| {
            let [src, dst] =
                [src, dst].map(|s| Layout::new(shape, s.map(|s| s as isize), 0).unwrap());
            CopyPlan::new(&src, &dst, element, &Target::h100()).unwrap().explain().steps()[0]
                .geometry()
                .unwrap()
                .instance
        });
        let instances = instances.unique().collect_vec();
        assert!(instances.len() <= 12, "{instances:?}");
    }
}

fn a_plan_runs_on_other_buffers_at_any_alignment(machine: &dyn Machine, skews: usize) {
    let src = Layout::column_major([96, 128]).unwrap();
    let dst = Layout::row_major([96, 128]).unwrap();
    let plan = CopyPlan::new(&src, &dst, 4, &Target::of(machine).unwrap()).unwrap();
    plan.compile(machine).unwrap();
    for skew in 0..skews {
        let input = (0..96 * 128 + skew as u32).collect_vec();
        let from = machine.upload(bytemuck::cast_slice(&input), 0);
        let mut to = machine.upload(&vec![0; 96 * 128 * 4], skew / 2);
        let from_view = View::<u32>::new(from.buffer(), src.with_offset(skew).unwrap()).unwrap();
        plan.run(from_view, ViewMut::new(to.buffer_mut(), dst.clone()).unwrap(), machine).unwrap();
        let wanted = (0..96 * 128).map(|k| k / 128 + k % 128 * 96 + skew as u32);
        assert_eq!(to.download::<u32>(), wanted.collect_vec());
    }
}
on_every_machine!(a_plan_runs_on_other_buffers_at_any_alignment, host: 33, emulator: 10, gpu: 33);

#[test]
fn a_plan_refuses_other_layouts_and_targets() {
    let [row, column] = [Layout::row_major([2, 2]).unwrap(), Layout::column_major([2, 2]).unwrap()];
    let mut output = [0_u8; 4];
    for (src, element, target) in
        [(&column, 1, Target::host()), (&row, 2, Target::host()), (&row, 1, Target::h100())]
    {
        let plan = CopyPlan::new(src, &row, element, &target).unwrap();
        let src = View::new(&[1; 4], row.clone());
        let dst = ViewMut::new(&mut output, row.clone());
        assert!(matches!(
            plan.run(src.unwrap(), dst.unwrap(), &Host::new()),
            Err(Error::PlanMismatch { .. })
        ));
    }
    assert_eq!(output, [0; 4]);
}

fn elements_may_have_any_size(machine: &dyn Machine, _: ()) {
    fn transpose<const N: usize>(machine: &dyn Machine) {
        let input = restride_tests::noise(0, 35 * N);
        let from = machine.upload(&input, 0);
        let mut to = machine.upload(&vec![0; 35 * N], 0);
        let src = View::<[u8; N]>::new(from.buffer(), Layout::column_major([5, 7]).unwrap());
        let dst = ViewMut::new(to.buffer_mut(), Layout::row_major([5, 7]).unwrap());
        restride::copy(src.unwrap(), dst.unwrap(), machine).unwrap();
        let wanted = (0..35).flat_map(|k| &input[(k / 7 + k % 7 * 5) * N..][..N]);
        assert_eq!(to.download::<u8>(), wanted.copied().collect_vec());
    }
    transpose::<3>(machine);
    transpose::<12>(machine);
    transpose::<128>(machine);
    transpose::<1001>(machine);
}
on_every_machine!(elements_may_have_any_size, host: (), emulator: (), gpu: ());

fn a_measured_plan_copies_rightly(machine: &dyn Machine, _: ()) {
    let src = Layout::column_major([37, 50]).unwrap();
    let dst = Layout::row_major([37, 50]).unwrap();
    let from = machine.upload(bytemuck::cast_slice(&(0..37 * 50_u32).collect_vec()), 4);
    let [mut timed, mut to] = [(); 2].map(|()| machine.upload(&[0; 37 * 50 * 4], 0));
    let src = View::<u32>::new(from.buffer(), src).unwrap();
    let plan = CopyPlan::measured(
        src.reborrow(),
        ViewMut::new(timed.buffer_mut(), dst.clone()).unwrap(),
        machine,
    )
    .unwrap();
    plan.run(src, ViewMut::new(to.buffer_mut(), dst).unwrap(), machine).unwrap();
    let wanted = (0..37 * 50).map(|k| k / 50 + k % 50 * 37).collect_vec();
    assert_eq!([timed.download::<u32>(), to.download()], [wanted.clone(), wanted]);
}
on_every_machine!(a_measured_plan_copies_rightly, host: (), emulator: (), gpu: ());
