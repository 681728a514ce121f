//! The laws of dividing, composing, intersecting and zipping.

mod support;

use itertools::Itertools;
use restride_layout::{
    Dimension, Layout, LayoutError, Region, Slice, Zip, ZipDim, even_length, merged, offsets_of,
};
use support::{Seed, Small, address, addresses, check, indices, layout_of};

#[test]
fn tiles_and_the_rest_make_up_the_layout() {
    check(|(Small(layout), seed): (Small, Seed)| {
        let mut rng = seed.rng();
        let Some(axis) = rng.choice(0..layout.rank()) else { return };
        let length = rng.usize(1..8);
        let (tiles, rest) = layout.divide(axis, length).unwrap();
        let count = tiles.shape()[axis];
        assert!(rest.shape()[axis] < length);
        assert_eq!(tiles.len() + rest.len(), layout.len());
        for mut index in indices(layout.shape()) {
            let (wanted, tile) = (address(&layout, &index), index[axis] / length);
            index[axis] %= length;
            if tile < count {
                index.insert(axis, tile);
            }
            assert_eq!(address(if tile < count { &tiles } else { &rest }, &index), wanted);
        }
        assert_eq!(layout.divide(axis, 0), Err(LayoutError::ZeroStep));
    });
}

fn assert_composed(layout: &Layout, indices: &Layout, result: &Layout) {
    let all = addresses(layout);
    let wanted = addresses(indices).into_iter().map(|number| all[number as usize]).collect_vec();
    assert_eq!((result.shape(), addresses(result)), (indices.shape(), wanted));
}

#[test]
fn a_composition_is_the_one_function_after_the_other() {
    check(|(Small(layout), seed): (Small, Seed)| {
        let mut rng = seed.rng();
        let shape = (0..rng.usize(..3)).map(|_| rng.usize(..4)).collect_vec();
        let strides = shape.iter().map(|_| rng.isize(-6..=6)).collect_vec();
        let indices = Layout::strided(shape, strides).unwrap();
        let indices = indices.with_offset(indices.offset() + rng.usize(..4)).unwrap();
        let is_inside = indices.span().end <= layout.len();
        match layout.compose(&indices) {
            Ok(result) => assert_composed(&layout, &indices, &result),
            Err(LayoutError::NoView { .. }) => assert!(is_inside && !layout.is_row_major()),
            Err(error) => assert!(!is_inside, "{error}"),
        }
    });
}

#[test]
fn every_view_of_the_index_space_composes() {
    check(|(Small(layout), seed): (Small, Seed)| {
        let (mut rng, mut indices) = (seed.rng(), Layout::row_major(layout.shape()).unwrap());
        for _ in 0..3 {
            let Some(axis) = rng.choice(0..indices.rank()) else { break };
            let step = rng.choice([-2, -1, 1, 2]).unwrap();
            indices = match rng.u8(..3) {
                0 => indices.slice(axis, Slice::from(rng.usize(..3)..).step(step)),
                1 => indices.divide(axis, rng.usize(1..4)).map(|(tiles, _)| tiles),
                _ => indices.permute((0..indices.rank()).rev().collect_vec()),
            }
            .unwrap();
        }
        assert_composed(&layout, &indices, &layout.compose(&indices).unwrap());
    });
}

#[test]
fn a_reshape_is_a_composition_with_a_dense_layout() {
    check(|(Small(layout), seed): (Small, Seed)| {
        let mut shape = layout.shape().to_vec();
        seed.rng().shuffle(&mut shape);
        let composed = layout.compose(&Layout::row_major(&shape).unwrap());
        let listed = |result: Result<Layout, _>| result.map(|layout| addresses(&layout));
        assert_eq!(listed(composed), listed(layout.reshape(&shape)));
    });
}

#[test]
fn boxes_intersect_and_crop_as_sets_of_indices() {
    check(|(Small(layout), seed): (Small, Seed)| {
        let mut rng = seed.rng();
        let [a, b] = [(); 2]
            .map(|()| Region::new((0..layout.rank()).map(|_| rng.usize(..3)..rng.usize(..8))));
        let holds = |region: &Region, index: &[usize]| {
            region.ranges().iter().zip(index).all(|(range, i)| range.contains(i))
        };
        let shared = a.intersect(&b).unwrap();
        let in_both = indices(layout.shape()).filter(|index| holds(&a, index) && holds(&b, index));
        let wanted = in_both.map(|index| address(&layout, &index)).collect_vec();
        assert!(wanted.is_empty() || !shared.is_empty());
        assert_eq!(addresses(&layout.crop(&shared).unwrap()), wanted);
        assert!(a.intersect(&Region::new(vec![0..1; layout.rank() + 1])).is_err());
    });
}

#[test]
fn normalising_a_zip_keeps_the_offsets_of_its_indices() {
    check(|(Small(dst), seed): (Small, Seed)| {
        let mut rng = seed.rng();
        let src = layout_of(dst.shape(), &mut rng);
        let narrow = dst.shape().iter().map(|&n| if rng.bool() { n } else { 1 }).collect_vec();
        let scale = layout_of(&narrow, &mut rng);
        let zip = Zip::new([(&src, 1), (&scale, 4), (&dst, 2)]).unwrap().normalize();

        let scale = scale.broadcast(dst.shape()).unwrap();
        let wanted = indices(dst.shape())
            .map(|i| [address(&src, &i), 4 * address(&scale, &i), 2 * address(&dst, &i)]);
        let got = (0..zip.count()).map(|number| zip.offsets(number));
        assert_eq!(got.sorted().collect_vec(), wanted.sorted().collect_vec());
        assert!(zip.dims().iter().all(|dim| dim.extent != 1 && dim.strides[2] >= 0));
        assert!(zip.dims().is_sorted_by_key(|dim| dim.strides[2]));
    });
}

#[test]
fn an_even_length_is_the_shortest_that_adds_no_tile() {
    for (extent, most) in (1..60).cartesian_product(1..70) {
        let (length, tiles) = (even_length(extent, most), |length| usize::div_ceil(extent, length));
        assert_eq!(Some(length), (1..).find(|&length| tiles(length) == tiles(most)));
    }
}

#[test]
fn a_tile_grows_as_its_example_says() {
    let src = Layout::new([50, 3, 100], [3, 1, 150], 0).unwrap();
    let dst = Layout::new([50, 3, 100], [400, 101, 1], 0).unwrap();
    let pair = restride_layout::Pair::new(&src, &dst, 1).unwrap().normalize();
    assert_eq!(pair.tile_extents(&pair.src_order(), 256, [1, 1])[..], [17, 3, 5]);
}

/// The offsets in all operands, with each index of the destination's element listed by itself.
fn offsets_by_number(zip: &Zip<3>, lanes: ZipDim<3>) -> Vec<[isize; 3]> {
    let indices = (0..zip.count()).cartesian_product(0..lanes.extent as isize);
    indices.map(|(number, lane)| lanes.advance(zip.offsets(number), lane)).collect()
}

#[test]
fn merging_grouping_and_splatting_keep_the_offsets_in_their_order() {
    check(|(Small(dst), seed): (Small, Seed)| {
        let mut rng = seed.rng();
        let [scale, src] = [(); 2].map(|()| match rng.u8(..3) {
            0 => Layout::row_major([]).unwrap(),
            1 => dst.clone(),
            _ => layout_of(dst.shape(), &mut rng),
        });
        let given = Zip::new([(&scale, 4), (&src, 1), (&dst, 2)]).unwrap();
        let (all, fewest) = (given.dims(), merged(given.dims().iter().copied()));
        assert!((0..given.count()).all(|k| offsets_of(&fewest, k) == offsets_of(all, k)));

        let given = given.normalize();
        let Some(&inner) = given.dims().first() else { return };
        for grow in [|zip: &mut Zip<3>| zip.group(16), Zip::splat] {
            let mut grown = given.clone();
            let lanes = ZipDim { extent: grow(&mut grown), ..inner };
            let once = ZipDim { extent: 1, ..inner };
            assert_eq!(offsets_by_number(&grown, lanes), offsets_by_number(&given, once));
            assert_eq!(grown.element(), lanes.extent * given.element());
        }
    });
}
