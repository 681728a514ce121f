//! Copies against the naive reference.

use std::cell::RefCell;
use std::collections::BTreeSet;

use itertools::iproduct;
use restride::{CopyPlan, Policy, Target};
use restride_kernels::{Copying, Kernel, Mover, Word};
use restride_tests::case::Case;
use restride_tests::emulator::Emulator;
use restride_tests::machine::{Machine, gpu};
use restride_tests::recipe::Recipe;
use restride_tests::{check, on_every_machine};

/// Every instance that the default sizes per thread allow.
pub fn every_kernel() -> impl Iterator<Item = Kernel> {
    let flat = || iproduct!([4, 8], [4, 9, 64]);
    let memcpy = iproduct!(flat(), [false, true]).map(|((index, max_rank), shifted)| {
        Mover::Memcpy { shifted, index, vectors_per_thread: 2, max_rank }
    });
    let strided =
        iproduct!(flat(), [1, 2, 4, 8, 16]).map(|((index, max_rank), word)| Mover::Strided {
            word: Word::kept(word),
            index,
            words_per_thread: (16 / word).min(8),
            max_rank,
        });
    let transpose = iproduct!([1, 2, 4, 8, 16].map(Word::kept), [false, true], [4, 9, 64]);
    let dense = [1, 2, 4, 8, 16].map(|word| Mover::Dense {
        evicts_source: false,
        word: Word::kept(word),
        times: 16 / word,
        packs_per_thread: 1,
    });
    memcpy
        .chain(dense)
        .chain(strided)
        .chain(transpose.map(|(word, staged, max_rank)| Mover::Transpose {
            group: 1,
            pack: 1,
            word,
            staged,
            max_rank,
        }))
        .map(|mover| Kernel::Copy(mover.into()))
}

/// Every mover runs, with both kinds of store, in each instruction set that this CPU has.
fn random_layouts_on_the_host(simd: &str, movers: &[&str]) {
    let methods = RefCell::new(BTreeSet::new());
    check(6000, |recipe: &Recipe| {
        let recipe = recipe.with_setting(&format!("host_simd={simd}"));
        let [src, dst] = recipe.case().layouts();
        let target = Target::host().with_policy(recipe.policy());
        let plan = CopyPlan::new(&src, &dst, recipe.case().elem, &target).unwrap();
        methods
            .borrow_mut()
            .extend(plan.explain().steps()[0].host_method().map(|m| (m.simd, m.mover, m.streams)));
        recipe.check(&restride::Host::new())
    });
    let wanted = iproduct!(movers, [false, simd != "portable"])
        .map(|(&mover, streams)| (simd, mover, streams));
    assert_eq!(methods.into_inner(), wanted.collect());
}

#[test]
fn every_other_column_is_transposed_in_registers() {
    let settings =
        ["host_small_bytes=0", "host_small_bytes=0,host_stream_bytes=0,host_prefetch_bytes=0"];
    for (elem, step, settings) in iproduct!([1, 2, 4, 8], [2, -2, 3], settings) {
        let case = Case {
            name: String::new(),
            elem,
            shape: vec![70, 2, 90],
            src_strides: vec![step, 0, 211],
            dst_strides: vec![181, 90, 1],
            src_offset: 140,
            dst_offset: 1,
            src_skew: 0,
            dst_skew: 0,
        };
        let ([src, dst], policy) = (case.layouts(), settings.parse::<restride::Policy>().unwrap());
        let target = Target::host().with_policy(policy.clone());
        let plan = CopyPlan::new(&src, &dst, elem, &target).unwrap().explain();
        assert_eq!(plan.steps()[0].host_method().unwrap().mover, "register tiles", "{case:?}");
        assert_eq!(case.check(&restride::Host::new(), &policy), Ok(()), "{case:?}");
    }
}

#[test]
fn random_layouts_on_the_portable_host() {
    random_layouts_on_the_host("portable", &["runs", "register tiles"]);
}

#[test]
fn random_layouts_with_simd128() {
    random_layouts_on_the_host("simd128", &["runs", "register tiles", "shuffles"]);
}

#[test]
#[cfg_attr(not(has_avx2), ignore = "needs AVX2")]
fn random_layouts_with_avx2() {
    random_layouts_on_the_host("avx2", &["runs", "register tiles", "shuffles"]);
}

#[test]
#[cfg_attr(not(has_avx512), ignore = "needs AVX-512")]
fn random_layouts_with_avx512() {
    random_layouts_on_the_host("avx512", &["runs", "register tiles", "shuffles"]);
}

#[test]
fn random_layouts_reach_every_kernel_on_the_emulator() {
    let emulator = Emulator::new();
    check(5000, |recipe: &Recipe| recipe.check(&emulator));
    let launched = emulator.launched();
    assert_eq!(every_kernel().find(|kernel| !launched.contains(kernel)), None);
    for staged in [false, true] {
        let is_packed = |kernel: &Kernel| matches!(kernel, &Kernel::Copy(Copying { mover: Mover::Transpose { pack: 2.., staged: it, .. }, .. }) if it == staged);
        assert!(launched.iter().any(is_packed), "no packs, staged: {staged}");
    }
    for name in ["Strided<Splat", "Transpose<Splat"] {
        assert!(launched.iter().any(|kernel| kernel.to_string().starts_with(name)), "no {name}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn random_layouts_on_the_gpu() {
    let stream = gpu();
    check(5000, |recipe: &Recipe| recipe.check(&stream));
}

/// Random copies seldom have both sides aligned, and longer than a tile.
fn aligned_tiles(machine: &dyn Machine, cases: usize) {
    let (mut rng, mut kinds) = (fastrand::Rng::with_seed(7), BTreeSet::new());
    for _ in 0..cases {
        let elem = 1 << rng.u32(..4);
        // An extent is whole vectors, half ones, or anything. Some rows have gaps after them.
        let [(rows, dst_pitch), (columns, src_pitch)] = [(); 2].map(|()| {
            let unit = [16 / elem, 16 / elem, 8 / elem, 1][rng.usize(..4)];
            let extent = rng.usize(2..300).next_multiple_of(unit);
            (extent, (extent + unit * rng.usize(..4).saturating_sub(2)) as isize)
        });
        let layer = (rows.max(columns) + 16).next_multiple_of(16).pow(2);
        let is_flipped = rng.u8(..4) == 0;
        let case = Case {
            name: String::new(),
            elem,
            shape: vec![rng.usize(1..3), rng.usize(1..3), rows, columns],
            src_strides: vec![
                layer as isize,
                2 * layer as isize,
                if is_flipped { -src_pitch } else { src_pitch },
                1,
            ],
            dst_strides: vec![2 * layer as isize, layer as isize, 1, dst_pitch],
            src_offset: if is_flipped { (rows - 1) * src_pitch as usize } else { 0 },
            dst_offset: 16 * rng.usize(..2),
            src_skew: 0,
            dst_skew: 0,
        };
        let settings = format!(
            "copy_kernel=transpose,simple_tile_bytes={0},simple_least_tile_bytes={0}",
            1 << rng.u32(8..=14)
        );
        let ([src, dst], policy) = (case.layouts(), settings.parse::<Policy>().unwrap());
        assert_eq!(case.check(machine, &policy), Ok(()), "{case:?} under {settings}");
        let plan = CopyPlan::new(&src, &dst, elem, &Target::h100().with_policy(policy)).unwrap();
        let instance = plan.explain().steps()[0].geometry().unwrap().instance;
        if instance.starts_with("SimpleTranspose") {
            kinds.insert((elem, instance.contains("true")));
        }
    }
    assert_eq!(kinds, iproduct!([1, 2, 4, 8], [false, true]).collect());
}
on_every_machine!(aligned_tiles, host: 200, emulator: 200, gpu: 1000);

/// Layouts for each way in which the simple transpose kernel lays a tile out, with its side and lanes.
fn simple_tiles(machine: &dyn Machine, _: usize) {
    type Row = (usize, &'static [usize], &'static [isize], &'static [isize], &'static str);
    let cases: [Row; 7] = [
        // Rows that start inside sectors, round which the threads move.
        (2, &[63, 1025], &[1, 63], &[1025, 1], "true, 1, 1"),
        // Joined rows of the destination, and of the source.
        (2, &[3, 64, 49], &[3136, 1, 64], &[3136, 49, 1], "true, 8, 8"),
        (1, &[3, 4096], &[1, 3], &[4096, 1], "false, 16, 16"),
        // Rows and columns of two dimensions each, from a source with gaps.
        (4, &[9, 4, 64, 2], &[10, 2, 200, 100], &[512, 128, 2, 1], "true, 1, 2"),
        // A broadcast, which the image holds once.
        (2, &[32, 7, 48], &[1, 0, 32], &[336, 48, 1], "false, 8, 8"),
        // A short run that both sides share.
        (2, &[24, 96, 5], &[5, 120, 1], &[480, 5, 1], "true, 1, 2"),
        // Matrices of which a warp has several.
        (4, &[500, 4, 4], &[16, 1, 4], &[16, 4, 1], "true, 4, 4"),
    ];
    let policy: Policy = "copy_kernel=transpose,simple_least_tile_bytes=8192".parse().unwrap();
    for (elem, shape, src_strides, dst_strides, wanted) in cases {
        let case = Case {
            name: String::new(),
            elem,
            shape: shape.to_vec(),
            src_strides: src_strides.to_vec(),
            dst_strides: dst_strides.to_vec(),
            src_offset: 0,
            dst_offset: 0,
            src_skew: 0,
            dst_skew: 0,
        };
        assert_eq!(case.check(machine, &policy), Ok(()), "{case:?}");
        let ([src, dst], target) = (case.layouts(), Target::h100().with_policy(policy.clone()));
        let plan = CopyPlan::new(&src, &dst, elem, &target).unwrap();
        let instance = plan.explain().steps()[0].geometry().unwrap().instance;
        assert!(instance.starts_with("SimpleTranspose") && instance.contains(wanted), "{instance}");
    }
}
on_every_machine!(simple_tiles, host: 1, emulator: 1, gpu: 1);

fn pitfalls(machine: &dyn Machine, kernels: usize) {
    for case in Case::parse_all(include_str!("../cases/pitfalls.jsonl")) {
        for kernel in &["auto", "transpose", "generic", "memcpy"][..kernels] {
            let policy: Policy = format!("copy_kernel={kernel}").parse().unwrap();
            assert_eq!(case.check(machine, &policy), Ok(()), "{} by {kernel}", case.name);
        }
    }
}
on_every_machine!(pitfalls, host: 4, emulator: 2, gpu: 4);
