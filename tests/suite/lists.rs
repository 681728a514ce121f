//! Lists of copies, joins and splits.

use itertools::Itertools;
use restride::layout::{Placement, Region};
use restride::{
    Buffer, BufferMut, CopyKernel, Error, Host, Layout, LayoutError, Place, Planned, Reshard,
};
use restride::{ConvertOptions, untyped};
use restride::{Plans, Slice, Stream, Target, View, ViewMut, concat, copy_many, explain, split};
use restride_kernels::Kernel;
use restride_tests::emulator::Emulator;
use restride_tests::machine::Machine;
use restride_tests::scene::{Scene, Seed, Tensor};
use restride_tests::{check, on_every_machine};

fn check_pairs(mut scene: Scene<'_>, pairs: &[[Tensor; 2]]) -> Result<(), String> {
    pairs.iter().for_each(|[src, dst]| scene.want_all(src, dst));
    scene.check(|scene, stream| {
        let srcs = pairs.iter().map(|[src, _]| scene.view(src)).collect_vec();
        let mut dsts = pairs.iter().map(|[_, dst]| scene.view_mut(dst)).collect_vec();
        copy_many(&srcs, &mut dsts, stream)
    })
}

fn random_pairs(machine: &dyn Machine, cases: u64) {
    check(cases, |&seed: &Seed| {
        let mut scene = Scene::new(machine, seed);
        let (count, most_rank) =
            scene.pick(&[(0, 0), (1, 3), (3, 6), (4, 3), (9, 4), (40, 3), (140, 1)]);
        let pair = |_| {
            let ([from, to], rank) = (scene.elements(), scene.rng.usize(..=most_rank));
            let shape = scene.shape(rank, 20_000 / count);
            let dst = scene.tensor(&shape, to);
            let (src, is_at_home) = (scene.source(&shape, from), scene.is_at_home(&dst));
            match scene.rng.u8(..60) {
                0 => return [dst.clone(), dst],
                1 if rank > 0 => return [dst.with(dst.layout.flip(0).unwrap()), dst],
                2 if is_at_home => scene.make_pageable(&src),
                _ => {}
            }
            [src, dst]
        };
        let pairs = (0..count).map(pair).collect_vec();
        check_pairs(scene, &pairs)
    });
}
on_every_machine!(random_pairs, host: 300, emulator: 100, gpu: 1000);

/// Narrow parts of one array, by the call that is made for them or as views of their own.
fn joins_and_splits(machine: &dyn Machine, cases: u64) {
    check(cases, |&seed: &Seed| {
        let mut scene = Scene::new(machine, seed);
        let ([from, to], rank, joins) =
            (scene.elements(), scene.rng.usize(1..=4), scene.rng.bool());
        let (mut shape, axis) = (scene.shape(rank, 400), rank - 1 - scene.rng.usize(..rank) / 2);
        let (count, widest) = scene.pick(&[(2, 40), (3, 1), (3, 8), (5, 20), (35, 3)]);
        let widths = (0..count).map(|_| scene.rng.usize(widest / 20..=widest)).collect_vec();
        shape[axis] = widths.iter().sum();
        let whole = if joins { scene.tensor(&shape, to) } else { scene.source(&shape, from) };

        let mut start = 0;
        let pair = |&width: &usize| {
            let part = whole.with(whole.layout.slice(axis, start..start + width).unwrap());
            start += width;
            match joins {
                true => [scene.source(part.layout.shape(), from), part],
                false => [part.clone(), scene.tensor(part.layout.shape(), to)],
            }
        };
        let mut pairs = widths.iter().map(pair).collect_vec();
        if scene.rng.bool() {
            scene.rng.shuffle(&mut pairs);
            pairs.truncate(count - scene.rng.usize(..2));
            return check_pairs(scene, &pairs);
        }
        pairs.iter().for_each(|[src, dst]| scene.want_all(src, dst));
        scene.check(|scene, stream| {
            if joins {
                let srcs = pairs.iter().map(|[src, _]| scene.view(src)).collect_vec();
                return concat(&srcs, scene.view_mut(&whole), axis, stream);
            }
            let mut dsts = pairs.iter().map(|[_, dst]| scene.view_mut(dst)).collect_vec();
            split(scene.view(&whole), &mut dsts, axis, stream)
        })
    });
}
on_every_machine!(joins_and_splits, host: 600, emulator: 300, gpu: 3000);

/// The slices of one array along an axis go to those of another, with a few left out.
fn even_slices(machine: &dyn Machine, cases: u64) {
    check(cases, |&seed: &Seed| {
        let mut scene = Scene::new(machine, seed);
        let ([from, to], rank) = (scene.elements(), scene.rng.usize(1..=3));
        let (mut shape, axis) = (scene.shape(rank, 200), scene.rng.usize(..rank));
        shape[axis] = scene.rng.usize(15..60);
        let whole = [scene.source(&shape, from), scene.tensor(&shape, to)];
        let whole = whole.map(|side| side.with(side.layout.broadcast(&shape).unwrap()));
        let kept = (0..shape[axis]).filter(|_| scene.rng.u8(..30) > 0).collect_vec();
        let slices =
            |k| whole.each_ref().map(|side| side.with(side.layout.select(axis, k).unwrap()));
        check_pairs(scene, &kept.into_iter().map(slices).collect_vec())
    });
}
on_every_machine!(even_slices, host: 300, emulator: 60, gpu: 300);

#[test]
fn pieces_that_are_alike_and_evenly_spaced_are_one_copy() {
    let ranks = 1024;
    let boxes =
        |axis| Region::of_mesh(&[ranks << 8, ranks << 6], &[ranks], &[Placement::Shard(axis)]);
    let plan = Reshard::new(&boxes(0).unwrap(), &boxes(1).unwrap(), 0).unwrap();
    let ((src, _), (_, send)) = (on_gpu("(256,65536)"), on_gpu("(16777216)"));
    let explanation = explain(&Target::h100(), |dry| plan.pack(src, send, dry)).unwrap();
    let [step] = explanation.steps() else { panic!("{explanation}") };
    assert_eq!(step.passes().last().unwrap().1.bytes(), 4 * 256 * 64 * (ranks - 1));
}

#[test]
fn random_joins_reach_each_interleave_and_each_table() {
    let emulator = Emulator::new();
    joins_and_splits(&emulator, 300);
    random_pairs(&emulator, 60);
    let launched = emulator.launched().iter().map(Kernel::to_string).collect_vec();
    let interleaves = ["Keep<u8>", "Keep<u32>", "Keep<Vector>", "Convert<f32, bf16, 1>"];
    let lists = ["InParams<4, 4>", "InParams<30, 30>", "InMemory"]
        .map(|table| format!("List<Keep<u8>, {table}>"));
    for name in interleaves.map(|word| format!("Interleave<{word}>")).into_iter().chain(lists) {
        assert!(launched.contains(&name), "no {name} in {launched:?}");
    }
}

fn on_gpu<'a>(layout: &str) -> (View<'a, f32>, ViewMut<'a, f32>) {
    let src: Layout = layout.parse().unwrap();
    let dst = Layout::row_major(src.shape()).unwrap();
    let from = Buffer::placeholder(Place::Gpu(0), src.span().end);
    let to = BufferMut::placeholder(Place::Gpu(0), dst.len());
    (View::new(from, src).unwrap(), ViewMut::new(to, dst).unwrap())
}

fn kernels_of(layouts: &[String]) -> Vec<CopyKernel> {
    let (srcs, mut dsts): (Vec<_>, Vec<_>) = layouts.iter().map(|layout| on_gpu(layout)).unzip();
    let explanation = explain(&Target::h100(), |dry| copy_many(&srcs, &mut dsts, dry)).unwrap();
    explanation.steps().iter().map(|step| step.kernel()).collect()
}

#[test]
fn small_pieces_share_launches_and_a_large_transposition_keeps_its_tiles() {
    use CopyKernel::{List, Transpose};
    let vectors = (1..=2000).map(|k| format!("({})", 4 * k + 4)).collect_vec();
    assert_eq!(kernels_of(&vectors[..256]), [List, List]);
    assert_eq!(kernels_of(&vectors), [List]);
    let mixed = ["(100,7):(1,100)", "(2048,2048):(1,2048)", "(1000000)"].map(String::from);
    assert_eq!(kernels_of(&mixed), [List, Transpose]);
}

#[test]
fn planes_that_would_each_take_a_launch_are_woven() {
    let plane =
        || View::from(Buffer::<u8>::placeholder(Place::Gpu(0), 1 << 24)).reshape([1 << 24, 1]);
    let (planes, pixels) =
        ([(); 3].map(|()| plane().unwrap()), Layout::row_major([1 << 24, 3]).unwrap());
    let dst = ViewMut::new(BufferMut::placeholder(Place::Gpu(0), 3 << 24), pixels).unwrap();
    let plan = explain(&Target::h100(), |dry| concat(&planes, dst, 1, dry)).unwrap();
    assert_eq!(
        plan.steps().iter().map(|step| step.kernel()).collect_vec(),
        [CopyKernel::Interleave]
    );
}

/// Each pair is two layouts of one buffer of 64 bytes.
fn refusal(pairs: &[[&str; 2]]) -> Error {
    let mut bytes: [u8; 64] = std::array::from_fn(|k| k as u8);
    let (before, start) = (bytes, bytes.as_mut_ptr());
    // SAFETY: only the call uses the array.
    let views = |[src, dst]: &[&str; 2]| unsafe {
        let src = View::new(Buffer::from_raw(Place::Host, start, 64), src.parse().unwrap());
        let dst = ViewMut::new(BufferMut::from_raw(Place::Host, start, 64), dst.parse().unwrap());
        (src.unwrap(), dst.unwrap())
    };
    let (srcs, mut dsts): (Vec<_>, Vec<_>) = pairs.iter().map(views).unzip();
    let error = copy_many(&srcs, &mut dsts, &Host::new()).unwrap_err();
    assert_eq!(bytes, before);
    error
}

#[test]
fn an_error_names_its_pieces_and_nothing_is_written() {
    let good = ["(4):(1)", "(4):(2)+32"];
    let Error::Piece { position: 1, cause, .. } = refusal(&[good, ["(3):(1)", "(4):(2)+33"]])
    else {
        panic!("the second piece is wrong");
    };
    assert!(matches!(*cause, Error::Layout(LayoutError::Shape { .. })));
    assert_eq!(
        refusal(&[good, ["(2):(1)", "(2):(1)+8"], ["(2):(1)", "(2):(3)+35"]]).to_string(),
        "the destination of piece 0 shares memory with the destination of piece 2; give each its own"
    );
    assert_eq!(
        refusal(&[good, ["(2):(1)+8", "(2):(1)+3"]]).to_string(),
        "the destination of piece 1 shares memory with the source of piece 0; make two calls"
    );
    // Pieces that run backwards start at their last byte.
    for other in [["(4):(-1)+11", "(4):(1)+40"], ["(4):(1)+40", "(4):(-1)+11"]] {
        let error = refusal(&[["(4):(1)+20", "(4):(1)+5"], ["(2):(1)", "(2):(1)+50"], other]);
        assert!(matches!(error, Error::PiecesOverlap { .. }), "{error}");
    }
}

#[test]
fn parts_must_make_up_the_whole() {
    let (mut whole, part) =
        ([0_u8; 6], View::new(b"ab", Layout::row_major([2, 1]).unwrap()).unwrap());
    let mut join = |srcs: &[View<'_, u8>], axis| {
        let dst = ViewMut::new(&mut whole, Layout::row_major([2, 3]).unwrap()).unwrap();
        concat(srcs, dst, axis, &Host::new()).unwrap_err().to_string()
    };
    let parts = [part.clone(), part.permute([1, 0]).unwrap()];
    assert_eq!(join(&parts[..1], 1), "the pieces add up to 1 on axis 1, but the whole has 3");
    assert_eq!(join(&parts, 1), "piece 1 has shape [1, 2], but must have [2, 3] apart from axis 1");
    assert_eq!(join(&parts, 2), "there is no axis 2 in a layout of rank 2");
    assert_eq!(whole, [0; 6]);
    let unpaired = copy_many(&parts, &mut [], &Host::new());
    assert!(matches!(unpaired, Err(Error::Shape { .. })));
}

#[test]
fn a_hundred_thousand_columns_of_one_array_are_checked_and_copied() {
    let (count, mut output) = (100_000, vec![0_u32; 200_000]);
    let (input, start) = ((0..2 * count as u32).collect_vec(), output.as_mut_ptr());
    let column =
        |k: usize| Layout::row_major([2 * count])?.slice(0, Slice::from(k..).step(count as isize));
    let srcs = input.chunks(2).map(View::from).collect_vec();
    // SAFETY: only the call uses the vector.
    let buffer = || unsafe { BufferMut::from_raw(Place::Host, start, 2 * count) };
    let mut dsts =
        (0..count).map(|k| ViewMut::new(buffer(), column(k).unwrap()).unwrap()).collect_vec();
    copy_many(&srcs, &mut dsts, &Host::new()).unwrap();
    assert!(output.iter().enumerate().all(|(k, &item)| item as usize == k % count * 2 + k / count));
}

#[test]
fn a_kept_plan_serves_other_buffers() {
    let emulator = Emulator::new();
    let join = |planes: [Buffer<'_, u8>; 2], to: BufferMut<'_, u8>, on: &dyn Stream| {
        let srcs = planes.map(|plane| View::from(plane).reshape([500, 1]).unwrap());
        concat(&srcs, ViewMut::new(to, Layout::row_major([500, 2])?)?, 1, on)
    };
    let target = Target::of(&emulator).unwrap().with_policy("weave_bytes=0".parse().unwrap());
    let (place, plane) = (Place::Gpu(0), || Buffer::placeholder(Place::Gpu(0), 500));
    let plans =
        Plans::new(&target, |on| join([plane(), plane()], BufferMut::placeholder(place, 1000), on));
    let plans = plans.unwrap();
    assert_eq!(plans.explain().steps()[0].kernel(), CopyKernel::Interleave);

    for first in [1, 7] {
        let [a, b] = [first, 2].map(|byte| emulator.upload(&[byte; 500], 0));
        let (mut output, stream) =
            (emulator.upload(&[0; 1000], 0), Planned::new(&emulator, &plans));
        join([a.buffer(), b.buffer()], output.buffer_mut(), &stream).unwrap();
        assert_eq!(output.download::<u8>(), [first, 2].repeat(500));
    }
}

#[test]
fn a_long_list_is_checked_whole_before_its_first_window_runs() {
    let stream = restride::Tuned::new(Host::new(), "list_window=2".parse().unwrap());
    let (ones, mut output) = ([1_u8; 8], [0_u8; 8]);
    let start = output.as_mut_ptr();
    let refusal = |widths: [usize; 5], places: [usize; 5]| {
        let srcs = widths.map(|width| View::from(&ones[..width]));
        // SAFETY: each is a byte of the output, which only the call uses.
        let mut dsts =
            places.map(|k| unsafe { BufferMut::from_raw(Place::Host, start.add(k), 1) }.into());
        copy_many(&srcs, &mut dsts, &stream).unwrap_err()
    };
    assert!(matches!(refusal([1, 1, 1, 1, 2], [0, 1, 2, 3, 4]), Error::Piece { position: 4, .. }));
    let clash = refusal([1; 5], [0, 1, 2, 3, 1]);
    assert!(matches!(clash, Error::PiecesOverlap { writer: 1, other: 4, .. }), "{clash}");
    let short = concat(&[(); 7].map(|()| View::from(&ones[..1])), (&mut output).into(), 0, &stream);
    assert!(matches!(short, Err(Error::Layout(LayoutError::Shape { .. }))));
    assert_eq!(output, [0; 8]);
}

/// One factor for the whole, which is cut with it, and then one for each piece.
fn pieces_take_factors(machine: &dyn Machine, _: ()) {
    let upload = |numbers: &[f32]| machine.upload(bytemuck::cast_slice(numbers), 0);
    let (bytes, scales) =
        (machine.upload(&[1, 2, 3, 4, 5], 0), upload(&[1.0, 2.0, 4.0, 8.0, 16.0]));
    let (mut whole, mut parts) = (upload(&[0.0; 5]), [upload(&[0.0; 2]), upload(&[0.0; 3])]);
    let stream = restride::Tuned::new(machine, "list_window=1".parse().unwrap());

    let piece = |range| View::<u8>::from(bytes.buffer()).slice(0, range).unwrap().into_untyped();
    let shared = vec![ConvertOptions::new().scale(View::<f32>::from(scales.buffer()))];
    let dst = ViewMut::<f32>::from(whole.buffer_mut()).into_untyped();
    untyped::concat(vec![piece(0..3), piece(3..5)].into(), dst, 0, shared.into(), &stream).unwrap();
    assert_eq!(whole.download::<f32>(), [1.0, 4.0, 12.0, 32.0, 80.0]);

    let own = vec![ConvertOptions::new(), ConvertOptions::new().divisor(4)];
    let dsts = parts.iter_mut().map(|part| ViewMut::<f32>::from(part.buffer_mut()).into_untyped());
    let src = View::<f32>::from(whole.buffer()).into_untyped();
    untyped::split(src, dsts.collect_vec().into(), 0, own.into(), &stream).unwrap();
    assert_eq!(parts.map(|part| part.download::<f32>()).concat(), [1.0, 4.0, 3.0, 8.0, 20.0]);
}
on_every_machine!(pieces_take_factors, host: (), emulator: (), gpu: ());

/// Layers that are alike, each with a divisor of its own in memory, and one of another shape.
fn scaled_pieces_that_are_alike_share_a_launch(machine: &dyn Machine, _: ()) {
    let upload = |numbers: &[f32]| machine.upload(bytemuck::cast_slice(numbers), 0);
    let lens = [64, 64, 64, 64, 5];
    let weights = lens.map(|len| upload(&vec![48.0; len]));
    let divisors = [1.0, 2.0, 3.0, 4.0, 6.0].map(|divisor| upload(&[divisor]));
    let mut bytes = lens.map(|len| machine.upload(&vec![0; len], 0));
    let mut call = |on: &dyn restride::Stream| {
        let srcs = weights.iter().map(|it| View::<f32>::from(it.buffer()).into_untyped());
        let dsts = bytes.iter_mut().map(|it| ViewMut::<i8>::from(it.buffer_mut()).into_untyped());
        let options =
            divisors.iter().map(|it| ConvertOptions::new().divisor(View::<f32>::from(it.buffer())));
        untyped::copy_many(
            srcs.collect_vec().into(),
            dsts.collect_vec().into(),
            options.collect_vec().into(),
            on,
        )
    };
    let explanation =
        restride::explain(&restride::Target::of(machine).unwrap(), &mut call).unwrap();
    let launches = explanation.steps().iter().filter_map(restride::Step::geometry).count();
    assert_eq!(launches, if explanation.steps()[0].host_method().is_some() { 0 } else { 2 });
    call(machine).unwrap();
    for (block, wanted) in bytes.iter().zip([48, 24, 16, 12, 8]) {
        assert!(block.download::<i8>().iter().all(|&byte| byte == wanted));
    }
}
on_every_machine!(scaled_pieces_that_are_alike_share_a_launch, host: (), emulator: (), gpu: ());
