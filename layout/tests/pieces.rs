//! The laws of joins, rolls and pads, and of the search for views that share memory.

mod support;

use std::collections::BTreeSet;

use itertools::{Itertools, iproduct};
use restride_layout::{Boundary, Claim, Layout, LayoutError, Region, Remap, Slice};
use support::{Seed, Small, address, addresses, check, indices, layout_of};

/// Holds the pairs of `remap` to `source_of`, which takes an axis and an index of the destination.
fn assert_remaps(
    remap: &Remap,
    src: &Layout,
    shape: &[usize],
    source_of: impl Fn(usize, usize) -> usize,
) {
    let dst = Layout::column_major(shape).unwrap();
    let pairs = remap.pairs(src, &dst).unwrap();
    let moves =
        pairs.iter().flat_map(|[src, dst]| addresses(dst).into_iter().zip_eq(addresses(src)));
    let wanted = indices(shape).map(|index| {
        let source = index.iter().enumerate().map(|(k, &i)| source_of(k, i)).collect_vec();
        (address(&dst, &index), address(src, &source))
    });
    assert_eq!(moves.sorted().collect_vec(), wanted.sorted().collect_vec());
    assert_eq!(pairs.len(), remap.count());
}

#[test]
fn a_roll_takes_each_index_from_below() {
    check(|(Small(src), seed): (Small, Seed)| {
        let (mut rng, shape) = (seed.rng(), src.shape());
        let shifts = shape.iter().map(|_| rng.isize(-9..9)).collect_vec();
        let source_of =
            |k: usize, i| (i as isize - shifts[k]).rem_euclid(shape[k] as isize) as usize;
        assert_remaps(&Remap::roll(shape, &shifts).unwrap(), &src, shape, source_of);
    });
}

/// Steps back into the axis, a mirror or a lap at a time.
fn extended(boundary: Boundary, mut index: isize, extent: isize) -> usize {
    while !(0..extent).contains(&index) {
        let is_before = index < 0;
        index = match boundary {
            _ if extent == 1 => 0,
            Boundary::Edge => index.clamp(0, extent - 1),
            Boundary::Wrap => index + if is_before { extent } else { -extent },
            Boundary::Reflect => (if is_before { 0 } else { 2 * extent - 2 }) - index,
            _ => (if is_before { -1 } else { 2 * extent - 1 }) - index,
        };
    }
    index as usize
}

const BOUNDARIES: [Boundary; 4] =
    [Boundary::Edge, Boundary::Reflect, Boundary::Symmetric, Boundary::Wrap];

#[test]
fn a_pad_extends_each_axis() {
    check(|seed: Seed| {
        let mut rng = seed.rng();
        let shape = (0..rng.usize(..3)).map(|_| rng.usize(1..5)).collect_vec();
        let (src, boundary) = (layout_of(&shape, &mut rng), rng.choice(BOUNDARIES).unwrap());
        let mut width = || rng.usize(..3) * rng.usize(..8);
        let before = shape.iter().map(|_| width()).collect_vec();
        let padded =
            shape.iter().zip(&before).map(|(n, before)| before + n + width()).collect_vec();
        let source_of =
            |k: usize, i| extended(boundary, i as isize - before[k] as isize, shape[k] as isize);
        let remap = Remap::pad(&shape, &padded, &before, boundary).unwrap();
        assert_remaps(&remap, &src, &padded, source_of);
    });
}

#[test]
fn the_pairs_of_a_pad_do_not_grow_with_its_widths() {
    for (boundary, extent) in iproduct!(BOUNDARIES, 1..6) {
        let remap = Remap::pad(&[extent], &[1 << 60], &[(1 << 50) + 1], boundary).unwrap();
        assert!(remap.count() <= 8);
    }
    let refusal = Remap::pad(&[2, 0], &[2, 1], &[0, 0], Boundary::Wrap).err();
    assert!(matches!(refusal, Some(LayoutError::Shape { .. })));
    let refusal = Remap::pad(&[2], &[3], &[usize::MAX], Boundary::Wrap).err();
    assert!(matches!(refusal, Some(LayoutError::Shape { .. })));
}

#[test]
fn the_parts_of_a_partition_follow_one_another() {
    check(|(Small(whole), seed): (Small, Seed)| {
        let mut rng = seed.rng();
        let Some(axis) = rng.choice(0..whole.rank()) else { return };
        let extent = whole.shape()[axis];
        let seams = (0..3).map(|_| rng.usize(..=extent)).chain([0, extent]).sorted().collect_vec();
        let shape =
            |seams: &[usize]| whole.slice(axis, seams[0]..seams[1]).unwrap().shape().to_vec();
        let shapes = seams.windows(2).map(shape).collect_vec();
        let parts = whole.partition(axis, shapes.iter().map(Vec::as_slice)).unwrap();
        for (part, start) in parts.iter().zip(seams) {
            for mut index in indices(part.shape()) {
                let found = address(part, &index);
                index[axis] += start;
                assert_eq!(found, address(&whole, &index));
            }
        }
        let too_many = shapes.iter().map(Vec::as_slice).chain([whole.shape()]);
        assert_eq!(whole.partition(axis, too_many).is_ok(), extent == 0);
    });
}

#[test]
fn a_region_and_what_lies_around_it_make_up_the_layout() {
    check(|(Small(layout), seed): (Small, Seed)| {
        let mut rng = seed.rng();
        let region = Region::new(layout.shape().iter().map(|_| rng.usize(..3)..rng.usize(..7)));
        let mut boxes = layout.around(&region).unwrap();
        assert!(boxes.len() <= 2 * layout.rank());
        boxes.push(layout.crop(&region).unwrap());
        let found = boxes.iter().flat_map(addresses).sorted().collect_vec();
        assert_eq!(found, addresses(&layout).into_iter().sorted().collect_vec());
    });
}

#[test]
fn a_clash_is_found_if_there_is_one() {
    check(|seed: Seed| {
        let mut rng = seed.rng();
        let (room, owners) = (rng.u64(100..20_000), rng.usize(2..30));
        let mut draw = |_| {
            let shape = (0..rng.usize(..3)).map(|_| rng.usize(..4)).collect_vec();
            let layout = layout_of(&shape, &mut rng);
            (layout, rng.usize(1..4), rng.u64(..room), rng.usize(..owners), rng.bool())
        };
        let views = (0..owners).map(&mut draw).collect_vec();
        let bytes = views.iter().map(|(layout, element, base, ..)| {
            let elements = iproduct!(addresses(layout), 0..*element);
            elements.map(|(at, k)| *base as usize + at as usize * element + k).collect()
        });
        let bytes: Vec<BTreeSet<_>> = bytes.collect();
        let clashes = |[a, b]: [usize; 2]| {
            views[a].3 != views[b].3
                && (views[a].4 || views[b].4)
                && !bytes[a].is_disjoint(&bytes[b])
        };
        let claims = views.iter().map(|(layout, element, base, owner, is_written)| {
            Claim::new(layout, *element, *base).of(*owner, *is_written)
        });
        match Claim::find_clash(&claims.collect_vec()) {
            Some(clash) => assert!(clash.is_certain && clashes(clash.places)),
            None => assert!(!(0..views.len()).array_combinations().any(clashes)),
        }
    });
}

fn clash_among(layouts: &[Layout]) -> Option<[usize; 2]> {
    let claims =
        layouts.iter().enumerate().map(|(k, layout)| Claim::new(layout, 4, 52).of(k, true));
    Claim::find_clash(&claims.collect_vec()).map(|clash| clash.places)
}

/// Four boxes around a fifth leave no straight cut between them.
fn pinwheels(whole: Layout, rng: &mut fastrand::Rng, boxes: &mut Vec<Layout>) {
    let (a, b) = (rng.usize(..3), rng.usize(1..3));
    let (b, n, m) = ((a + b) % 3, whole.shape()[a], whole.shape()[(a + b) % 3]);
    if n < 3 || m < 3 {
        return boxes.push(whole);
    }
    let (i, j, k, l) = (n / 3, n - n / 3, m / 3, m - m / 3);
    for (rows, columns) in [(0..i, 0..l), (0..j, l..m), (j..n, k..m), (i..n, 0..k), (i..j, k..l)] {
        pinwheels(whole.slice(a, rows).unwrap().slice(b, columns).unwrap(), rng, boxes);
    }
}

#[test]
fn many_boxes_of_one_array_are_decided() {
    let (whole, mut rng) =
        (Layout::row_major([90, 100, 110]).unwrap(), fastrand::Rng::with_seed(1));
    let cell = |(z, y, x)| whole.crop(&Region::new([z..z + 3, y..y + 4, x..x + 5])).unwrap();
    let grid = iproduct!((0..90).step_by(3), (0..100).step_by(4), (0..110).step_by(5)).map(cell);
    let row = Layout::row_major([1 << 20]).unwrap();
    let steps = (0..10_000).map(|k| row.slice(0, Slice::from(k..).step(10_000)).unwrap());
    let mut wheels = Vec::new();
    pinwheels(whole.clone(), &mut rng, &mut wheels);
    for mut boxes in [grid.collect_vec(), steps.collect_vec(), wheels] {
        assert!(boxes.len() >= 5_000, "{}", boxes.len());
        rng.shuffle(&mut boxes);
        assert_eq!(clash_among(&boxes), None);
        let last_element = boxes[77].span().end - 1;
        boxes.push(Layout::new([], [], last_element).unwrap());
        assert_eq!(clash_among(&boxes), Some([77, boxes.len() - 1]));
    }
}
