//! The laws of the passes and of tiling.

mod support;

use itertools::Itertools;
use restride_layout::{Cut, Pair, Pass};
use support::{Seed, Small, addresses, check, indices, layout_of};

/// Every `(source byte, destination byte)`, sorted.
fn moves(pair: &Pair) -> Vec<(isize, isize)> {
    moves_repeating(pair, pair.element() as isize)
}

/// The same where each element repeats so many bytes of the source.
fn moves_repeating(pair: &Pair, period: isize) -> Vec<(isize, isize)> {
    let shape = pair.dims().iter().map(|dim| dim.extent).collect_vec();
    let firsts = indices(&shape).map(|index| {
        let origin = (pair.src_offset(), pair.dst_offset());
        let steps = index.into_iter().map(|i| i as isize).zip(pair.dims());
        steps.fold(origin, |(src, dst), (i, dim)| (src + i * dim.src, dst + i * dim.dst))
    });
    let bytes = firsts.cartesian_product(0..pair.element() as isize);
    bytes.map(|((src, dst), byte)| (src + byte % period, dst + byte)).sorted().collect()
}

fn pair_with(Small(dst): &Small, seed: Seed) -> Pair {
    let mut rng = seed.rng();
    let src = layout_of(dst.shape(), &mut rng);
    let element = rng.choice([1, 2, 3, 4, 12, 32]).unwrap();
    let pair = Pair::new(&src, dst, element).unwrap();

    let elements = addresses(&src).into_iter().zip(addresses(dst));
    let bytes = elements.cartesian_product(0..element as isize);
    let wanted =
        bytes.map(|((s, d), byte)| (s * element as isize + byte, d * element as isize + byte));
    assert_eq!(moves(&pair), wanted.sorted().collect_vec());
    pair
}

#[test]
fn every_pass_keeps_the_moves_in_any_order() {
    check(|(dst, seed): (Small, Seed)| {
        let (mut pair, mut passes) = (pair_with(&dst, seed), Pass::ALL.to_vec());
        let wanted = moves(&pair);
        seed.rng().shuffle(&mut passes);
        for pass in passes {
            pair.apply(pass);
            assert_eq!(moves(&pair), wanted, "{pass:?}");
        }
    });
}

#[test]
fn a_normal_pair_is_sorted_aligned_and_spanned() {
    check(|(dst, seed): (Small, Seed)| {
        let given = pair_with(&dst, seed);
        let pair = given.clone().normalize();
        let (all, word) = (moves(&pair), pair.element() as isize);
        assert_eq!((&all, pair.bytes()), (&moves(&given), all.len()));
        assert!(pair.element().is_power_of_two() && word <= 16);
        assert!(
            pair.dims().iter().all(|d| d.extent != 1 && d.dst >= 0 && (d.src | d.dst) % word == 0)
        );
        assert_eq!((pair.src_offset() | pair.dst_offset()) % word, 0);
        assert!(pair.shared_run().1.is_sorted_by_key(|dim| dim.dst));
        if let [first, .., last] = all[..] {
            assert_eq!(pair.src_span(), first.0..last.0 + 1);
        }
    });
}

#[test]
fn tiles_fit_their_capacity() {
    check(|(dst, seed, capacity): (Small, Seed, u8)| {
        let pair = pair_with(&dst, seed).normalize();
        let capacity = usize::from(capacity) + 1;
        if pair.bytes() > 0 {
            let extents = pair.tile_extents(
                &pair.src_order(),
                capacity,
                [1 << seed.rng().u32(..3), seed.rng().usize(1..5)],
            );
            assert!(
                extents.iter().zip_eq(pair.dims()).all(|(t, dim)| (1..=dim.extent).contains(t))
            );
            let volume: usize = extents.iter().product();
            assert!(volume <= capacity);
            assert!(2 * volume > capacity || volume * pair.element() == pair.bytes());
        }
    });
}

#[test]
fn cuts_cover_their_extent_with_the_halo() {
    check(|(extent, length, halo): (u8, u8, u8)| {
        let (extent, halo) = (usize::from(extent) + 1, usize::from(halo % 8));
        let cut = Cut::new(extent, length.into(), halo);
        let starts = (0..cut.count()).map(|k| (k * cut.step()).min(cut.last_start())).collect_vec();
        assert_eq!((starts[0], starts[starts.len() - 1] + cut.length()), (0, extent));
        for (a, b) in starts.into_iter().tuple_windows() {
            assert!(a < b && a + cut.length() >= b + halo.min(cut.length() - 1));
        }
    });
}

#[test]
fn a_splat_writes_the_same_bytes_from_the_same_elements() {
    check(|(dst, seed): (Small, Seed)| {
        let given = pair_with(&dst, seed).normalize();
        let (mut pair, element) = (given.clone(), given.element() as isize);
        let copies = pair.splat();
        assert_eq!(
            (pair.element(), pair.src_element()),
            (copies * given.element(), given.element())
        );
        assert_eq!(moves_repeating(&pair, element), moves(&given));
    });
}

#[test]
fn a_divided_pair_has_the_same_moves() {
    check(|(dst, seed): (Small, Seed)| {
        let pair = pair_with(&dst, seed);
        for (k, dim) in pair.dims().iter().enumerate() {
            for length in (1..=dim.extent).filter(|&length| dim.extent.is_multiple_of(length)) {
                let divided = pair.clone().divided(k, length);
                assert_eq!((moves(&divided), divided.bytes()), (moves(&pair), pair.bytes()));
            }
        }
    });
}

#[test]
fn a_truncated_pair_has_the_first_indices() {
    check(|(dst, seed, extent): (Small, Seed, u8)| {
        let (pair, extent) = (pair_with(&dst, seed), usize::from(extent % 4));
        for k in 0..pair.dims().len() {
            let (part, mut dims) = (pair.clone().truncated(k, extent), pair.dims().to_vec());
            dims[k].extent = dims[k].extent.min(extent);
            assert_eq!(part.dims(), dims);
            assert_eq!(
                (part.src_offset(), part.dst_offset()),
                (pair.src_offset(), pair.dst_offset())
            );
        }
    });
}
