//! Fill, pad and roll.

use itertools::{Itertools, izip};
use restride::layout::Region;
use restride::{Buffer, ViewMut, explain, fill, pad, roll, untyped};
use restride::{BufferMut, CopyKernel, Error, Host, Layout, Padding, Place, Route, Target, View};
use restride_tests::machine::Machine;
use restride_tests::scene::{Element, Scene, Seed, Tensor, indices};
use restride_tests::{check, noise, on_every_machine};

/// The bytes of an element: often with a short period, as zero has.
fn value(scene: &mut Scene<'_>, size: usize) -> Vec<u8> {
    let period = scene.pick(&[1, 4, size, size]);
    noise(scene.rng.u64(..), period).into_iter().cycle().take(size).collect()
}

fn fills(machine: &dyn Machine, cases: u64) {
    check(cases, |&seed: &Seed| {
        let mut scene = Scene::new(machine, seed);
        let ([_, element], rank) = (scene.elements(), scene.rng.usize(..8));
        let shape = scene.shape(rank, 6000);
        let (dst, value) = (scene.tensor(&shape, element), value(&mut scene, element.size));
        indices(&shape).for_each(|index| scene.want(&dst, &index, &value));
        scene.check(|scene, stream| untyped::fill(scene.view_mut(&dst), &value, stream))
    });
}
on_every_machine!(fills, host: 600, emulator: 300, gpu: 3000);

/// The index of the source that `index` takes, which counts from the source's start.
fn source_of(padding: Padding<&[u8]>, index: isize, extent: usize) -> Option<usize> {
    let (extent, last) = (extent as isize, extent as isize - 1);
    let folded = |period: isize, mirror: isize| match index.rem_euclid(period.max(1)) {
        place if place < extent => place,
        place => mirror - place,
    };
    let source = match padding {
        Padding::Constant(_) => (0..extent).contains(&index).then_some(index)?,
        Padding::Edge => index.clamp(0, last),
        Padding::Reflect => folded(2 * last, 2 * last),
        Padding::Symmetric => folded(2 * extent, 2 * extent - 1),
        _ => index.rem_euclid(extent),
    };
    Some(source as usize)
}

/// A source for `dst`: in another buffer, which may be pageable or beside one, or else `inside`.
fn source_for(scene: &mut Scene<'_>, dst: &Tensor, inside: Layout, from: Element) -> Tensor {
    let src = scene.source(inside.shape(), from);
    match scene.rng.u8(..16) {
        0 | 1 => return dst.with(inside),
        2 if inside.rank() > 0 => return dst.with(inside.flip(0).unwrap()),
        3 if scene.is_at_home(dst) => scene.make_pageable(&src),
        4 if scene.is_at_home(&src) => scene.make_pageable(dst),
        _ => {}
    }
    src
}

fn pads(machine: &dyn Machine, cases: u64) {
    check(cases, |&seed: &Seed| {
        let mut scene = Scene::new(machine, seed);
        let ([from, to], rank) = (scene.elements(), scene.rng.usize(..=4));
        let value = value(&mut scene, to.size);
        let modes = [Padding::Edge, Padding::Reflect, Padding::Symmetric, Padding::Wrap];
        let padding =
            if scene.rng.u8(..3) == 0 { Padding::Constant(&value[..]) } else { scene.pick(&modes) };
        let least = usize::from(modes.contains(&padding));
        let shape = scene.shape(rank, 1500 >> rank).into_iter().map(|n| n.max(least)).collect_vec();
        let mut widths =
            || (0..rank).map(|_| scene.pick(&[0, 0, 1, 2, 3, 24 / rank.pow(2)])).collect_vec();
        let (before, after) = (widths(), widths());
        let padded = izip!(&before, &shape, after).map(|(a, n, b)| a + n + b).collect_vec();

        let dst = scene.tensor(&padded, to);
        let inside = dst.layout.crop(&Region::within(&shape, &padded, &before).unwrap()).unwrap();
        let src = source_for(&mut scene, &dst, inside, from);
        for index in indices(&padded) {
            let axes = izip!(&index, &before, &shape);
            let source =
                axes.map(|(&i, &start, &n)| source_of(padding, i as isize - start as isize, n));
            match source.collect::<Option<Vec<_>>>() {
                Some(source) => scene.want_copy((&src, &source), (&dst, &index)),
                None => scene.want(&dst, &index, &value),
            }
        }
        scene.check(|scene, stream| {
            untyped::pad(scene.view(&src), scene.view_mut(&dst), &before, padding, stream)
        })
    });
}
on_every_machine!(pads, host: 800, emulator: 300, gpu: 3000);

fn rolls(machine: &dyn Machine, cases: u64) {
    check(cases, |&seed: &Seed| {
        let mut scene = Scene::new(machine, seed);
        let ([from, to], rank) = (scene.elements(), scene.pick(&[1, 2, 2, 3, 3, 3, 4, 4, 8]));
        let shape = if rank == 8 { vec![2; 8] } else { scene.shape(rank, 4000) };
        let axes = (0..scene.rng.usize(..=rank * rank / 2 + 1)).map(|_| scene.rng.usize(..rank));
        let axes = if rank == 8 { (1..8).collect_vec() } else { axes.collect_vec() };
        let shifts =
            axes.iter().map(|_| scene.rng.isize(-9..9) | (rank == 8) as isize).collect_vec();
        let dst = scene.tensor(&shape, to);
        let src = source_for(&mut scene, &dst, dst.layout.clone(), from);
        for index in indices(&shape) {
            let mut moved = index.clone();
            for (&axis, shift) in axes.iter().zip(&shifts) {
                moved[axis] =
                    (moved[axis] as isize + shift).rem_euclid(shape[axis] as isize) as usize;
            }
            scene.want_copy((&src, &index), (&dst, &moved));
        }
        scene.check(|scene, stream| {
            roll(scene.view(&src), scene.view_mut(&dst), &shifts, &axes, stream)
        })
    });
}
on_every_machine!(rolls, host: 500, emulator: 150, gpu: 2000);

#[test]
fn widths_may_pass_the_extent() {
    let mut padded = [0; 11];
    pad((&[0, 1, 2, 3]).into(), (&mut padded).into(), &[5], Padding::Wrap, &Host::new()).unwrap();
    assert_eq!(padded, [3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1]);
}

fn on_gpu<'a>(src: &[usize], dst: &[usize]) -> (View<'a, f32>, ViewMut<'a, f32>) {
    let [src, dst] = [src, dst].map(|shape| Layout::row_major(shape).unwrap());
    let from = Buffer::placeholder(Place::Gpu(0), src.len());
    let to = BufferMut::placeholder(Place::Gpu(0), dst.len());
    (View::new(from, src).unwrap(), ViewMut::new(to, dst).unwrap())
}

#[test]
fn the_margins_of_a_row_are_woven_with_it() {
    for padding in [Padding::Constant(1.5), Padding::Edge, Padding::Reflect, Padding::Wrap] {
        let (src, dst) = on_gpu(&[64, 224, 224], &[64, 230, 230]);
        let plan = explain(&Target::h100(), |dry| pad(src, dst, &[0, 3, 3], padding, dry)).unwrap();
        let kernels = plan.steps().iter().map(|step| step.kernel()).collect_vec();
        assert_eq!(kernels, [CopyKernel::Interleave, CopyKernel::List], "{padding:?}");
    }
}

#[test]
fn many_axes_take_passes_and_not_a_power_of_pieces() {
    let (src, dst) = on_gpu(&[2; 12], &[4; 12]);
    let plan = explain(&Target::h100(), |dry| pad(src, dst, &[1; 12], Padding::Wrap, dry)).unwrap();
    assert!(plan.steps().len() <= 1 + 2 * 12, "{plan}");
    let ((src, dst), axes) = (on_gpu(&[2; 24], &[2; 24]), (0..24).collect_vec());
    let plan = explain(&Target::h100(), |dry| roll(src, dst, &[1; 24], &axes, dry)).unwrap();
    assert!(plan.route() == Route::Scratch && plan.steps().len() <= 4 * 64, "{plan}");
}

#[test]
fn bad_arguments_are_refused_with_nothing_written() {
    let (host, mut output) = (Host::new(), [7_u8; 4]);
    let mut refusal = |call: &dyn Fn(ViewMut<'_, u8>) -> Result<(), Error>| {
        call((&mut output).into()).unwrap_err().to_string()
    };
    let messages = [
        refusal(&|dst| pad(b"abc".into(), dst, &[2], Padding::Edge, &host)),
        refusal(&|dst| pad(b"abc".into(), dst, &[0, 0], Padding::Constant(0), &host)),
        refusal(&|dst| pad(b"".into(), dst, &[1], Padding::Wrap, &host)),
        refusal(&|dst| roll(b"abc".into(), dst, &[1], &[0], &host)),
        refusal(&|dst| roll(b"abcd".into(), dst, &[1], &[1], &host)),
        refusal(&|dst| roll(b"abcd".into(), dst, &[1, 2], &[0], &host)),
        refusal(&|dst| untyped::fill(dst.into_untyped(), &[1, 2], &host)),
    ];
    let wanted = [
        "shape [3], with [2] before it, does not fit into shape [4]",
        "there are 2 widths for 1 axes; give one for each",
        "axis 0 of the source is empty, so only a constant can pad it",
        "the shapes [3] and [4] must be the same",
        "there is no axis 1 in a layout of rank 1",
        "there are 2 shifts but 1 axes; they must match",
        "there are 2 bytes in the value but 1 in an element; they must match",
    ];
    assert_eq!((messages, output), (wanted.map(String::from), [7; 4]));
    assert_eq!(fill((&mut [(); 3]).into(), (), &host), Err(Error::EmptyElement));
}
