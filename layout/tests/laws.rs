//! The law of each operation on a layout, against plain enumeration of addresses.

mod support;

use itertools::Itertools;
use restride_layout::{Layout, LayoutError, Overlap, Slice};
use support::{Seed, Small, address, addresses, check, indices};

/// Asserts that `result(i) == layout(source(i))` at every index.
fn assert_maps(result: &Layout, layout: &Layout, source: impl Fn(Vec<usize>) -> Vec<usize>) {
    for index in indices(result.shape()) {
        assert_eq!(address(result, &index), address(layout, &source(index.clone())), "{result}");
    }
}

fn with(mut index: Vec<usize>, change: impl FnOnce(&mut Vec<usize>)) -> Vec<usize> {
    change(&mut index);
    index
}

/// A shape of `len` elements.
fn factors(mut len: usize, rng: &mut fastrand::Rng) -> Vec<usize> {
    let mut shape = vec![];
    for _ in 0..rng.usize(..4) {
        let divisors = (1..=len).filter(|&d| len.is_multiple_of(d)).collect_vec();
        shape.push(rng.choice(divisors).unwrap_or(2));
        len /= shape[shape.len() - 1];
    }
    with(shape, |shape| shape.push(len))
}

#[test]
fn permute_reorders_indices() {
    check(|(Small(layout), seed): (Small, Seed)| {
        let axes = with((0..layout.rank()).collect(), |axes| seed.rng().shuffle(axes));
        let result = layout.permute(&axes).unwrap();
        assert_eq!(result.len(), layout.len());
        assert_maps(&result, &layout, |i| {
            (0..i.len()).map(|axis| i[axes.iter().position(|&k| k == axis).unwrap()]).collect()
        });
    });
}

#[test]
fn slice_keeps_the_indices_that_python_would() {
    check(|(Small(layout), seed): (Small, Seed)| {
        let mut rng = seed.rng();
        let Some(axis) = rng.choice(0..layout.rank()) else { return };
        let mut bound = || rng.bool().then(|| rng.isize(-8..8));
        let start = bound();
        let stop = bound();
        let step = rng.choice([-3, -2, -1, 1, 2, 3]).unwrap();
        let n = layout.shape()[axis] as isize;
        let place = |bound: isize| if bound < 0 { bound + n } else { bound };
        let inside = |&i: &isize| {
            start.is_none_or(|start| (i - place(start)) * step >= 0)
                && stop.is_none_or(|stop| (place(stop) - i) * step > 0)
        };
        let walk = (0..n).map(|i| if step > 0 { i } else { n - 1 - i });
        let kept = walk.filter(inside).step_by(step.unsigned_abs()).collect_vec();

        let result = layout.slice(axis, Slice::new(start, stop).step(step)).unwrap();
        assert_eq!(result.shape()[axis], kept.len());
        assert_maps(&result, &layout, |i| with(i, |i| i[axis] = kept[i[axis]] as usize));
    });
}

#[test]
fn flip_and_select_move_along_one_axis() {
    check(|(Small(layout), seed): (Small, Seed)| {
        let Some(axis) = seed.rng().choice(0..layout.rank()) else { return };
        let extent = layout.shape()[axis];
        let flipped = layout.flip(axis).unwrap();
        assert_eq!(flipped.shape(), layout.shape());
        assert_maps(&flipped, &layout, |i| with(i, |i| i[axis] = extent - 1 - i[axis]));
        for index in 0..extent {
            let selected = layout.select(axis, index).unwrap();
            assert_maps(&selected, &layout, |i| with(i, |i| i.insert(axis, index)));
        }
        assert!(matches!(layout.select(axis, extent), Err(LayoutError::NoSuchIndex { .. })));
    });
}

#[test]
fn broadcast_repeats_unit_and_new_axes() {
    check(|(Small(layout), seed): (Small, Seed)| {
        let mut rng = seed.rng();
        let added = rng.usize(..3);
        let padded = std::iter::repeat_n(&1, added).chain(layout.shape());
        let shape = padded.map(|&n| if n == 1 { rng.usize(..4) } else { n }).collect_vec();
        let result = layout.broadcast(&shape).unwrap();
        assert_eq!(result.shape(), shape);
        assert_maps(&result, &layout, |i| {
            i[added..].iter().zip(layout.shape()).map(|(&i, &n)| i.min(n - 1)).collect()
        });
    });
}

#[test]
fn squeeze_undoes_unsqueeze() {
    check(|(Small(layout), seed): (Small, Seed)| {
        let axis = seed.rng().usize(..=layout.rank());
        let wider = layout.unsqueeze(axis).unwrap();
        assert_eq!((wider.shape()[axis], addresses(&wider)), (1, addresses(&layout)));
        assert_eq!(wider.squeeze(axis).unwrap(), layout);
    });
}

#[test]
fn split_keeps_the_order_of_addresses() {
    check(|(Small(layout), seed): (Small, Seed)| {
        let Some(axis) = seed.rng().choice(0..layout.rank()) else { return };
        let extents = factors(layout.shape()[axis], &mut seed.rng());
        let result = layout.split(axis, &extents).unwrap();
        assert_eq!(result.shape()[axis..][..extents.len()], extents);
        assert_eq!(addresses(&result), addresses(&layout));
    });
}

#[test]
fn diagonal_walks_two_axes_at_once() {
    check(|(Small(layout), seed): (Small, Seed)| {
        let pairs = (0..layout.rank()).permutations(2).collect_vec();
        let Some(axes) = seed.rng().choice(pairs) else { return };
        let result = layout.diagonal(axes[0], axes[1]).unwrap();
        assert_eq!(result.shape().last().copied(), axes.iter().map(|&k| layout.shape()[k]).min());
        assert_maps(&result, &layout, |mut i| {
            let along = i.pop().unwrap();
            with(i, |i| axes.iter().sorted().for_each(|&axis| i.insert(axis, along)))
        });
    });
}

#[test]
fn reshape_succeeds_exactly_where_a_view_exists() {
    check(|(Small(layout), seed): (Small, Seed)| {
        let shape = factors(layout.len(), &mut seed.rng());
        let wanted = addresses(&layout);
        match layout.reshape(&shape) {
            Ok(result) => assert_eq!((result.shape(), addresses(&result)), (&shape[..], wanted)),
            Err(error) => {
                assert!(matches!(error, LayoutError::NoView { .. }), "{error}");
                // The first step along each axis leaves only one candidate.
                let steps = Layout::row_major(&shape).unwrap().strides().to_vec();
                let strides = steps.iter().map(|&k| wanted[k as usize % wanted.len()] - wanted[0]);
                let candidate = Layout::new(&shape, strides.collect_vec(), layout.offset());
                assert!(candidate.map_or(true, |candidate| addresses(&candidate) != wanted));
            }
        }
    });
}

#[test]
fn queries_agree_with_the_addresses() {
    check(|Small(layout): Small| {
        let all = addresses(&layout);
        let consecutive = |all: &[isize]| all.iter().tuple_windows().all(|(a, b)| a + 1 == *b);
        let span = all.iter().minmax().into_option().map_or(0..0, |(&low, &high)| low..high + 1);
        let reversed = layout.permute((0..layout.rank()).rev().collect_vec()).unwrap();

        assert_eq!(layout.len(), all.len());
        assert_eq!(layout.span(), span.start as usize..span.end as usize);
        assert_eq!(layout.is_row_major(), consecutive(&all));
        assert_eq!(layout.is_column_major(), consecutive(&addresses(&reversed)));
        assert_eq!(
            layout.is_contiguous(),
            consecutive(&all.iter().copied().sorted().collect_vec())
        );
        assert_eq!(
            layout.overlap(),
            if all.iter().all_unique() { Overlap::No } else { Overlap::Yes }
        );
        assert_eq!(layout.to_string().parse(), Ok(layout));
    });
}

#[test]
fn interleaved_layouts_are_decided_whatever_their_size() {
    let overlap = |text: &str| text.parse::<Layout>().unwrap().overlap();
    assert_eq!(overlap("(3,2):(2,3)"), Overlap::No);
    assert_eq!(overlap("(4,3):(2,3)"), Overlap::Yes);
    assert_eq!(overlap("(1000000007,1000000009):(1000000009,1000000007)"), Overlap::No);
    assert_eq!(overlap("(1000000008,1000000010):(1000000009,1000000007)"), Overlap::Yes);
}

#[test]
fn a_hard_knapsack_ends_as_unknown() {
    let mut rng = fastrand::Rng::with_seed(1);
    let strides = (0..36).map(|_| rng.isize(1 << 55..1 << 56)).collect_vec();
    assert_eq!(Layout::new([2; 36], strides, 0).unwrap().overlap(), Overlap::Unknown);
}

#[test]
fn two_layouts_overlap_where_their_addresses_do() {
    check(|(Small(a), Small(b)): (Small, Small)| {
        let shares = addresses(&a).iter().any(|address| addresses(&b).contains(address));
        assert_eq!(a.overlap_with(&b), if shares { Overlap::Yes } else { Overlap::No }, "{a} {b}");
    });
}

#[test]
fn a_refinement_keeps_the_addresses_and_is_found_if_there_is_one() {
    check(|(Small(a), seed): (Small, Seed)| {
        let rng = &mut seed.rng();
        let shape = factors(a.len(), rng);
        let axes = with((0..shape.len()).collect(), |axes| rng.shuffle(axes));
        let b = Layout::row_major(shape).unwrap().permute(axes).unwrap();
        match a.refine(&b).unwrap() {
            Some((x, y)) => {
                assert_eq!(x.shape(), y.shape());
                assert_eq!([&x, &y].map(addresses), [&a, &b].map(addresses));
            }
            None => {
                let shapes = (0..50)
                    .map(|_| factors(a.len(), rng))
                    .chain([a.shape().into(), b.shape().into()]);
                assert!(
                    !shapes.into_iter().any(|s| a.reshape(&s).is_ok() && b.reshape(&s).is_ok()),
                    "{a} {b}"
                );
            }
        }
    });
}
