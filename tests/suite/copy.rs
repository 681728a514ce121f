//! Copies against the naive reference.

use itertools::iproduct;
use restride::Policy;
use restride_kernels::{Copier, Kernel};
use restride_tests::case::Case;
use restride_tests::emulator::Emulator;
use restride_tests::machine::{Machine, gpu};
use restride_tests::recipe::Recipe;
use restride_tests::{check, on_every_machine};

/// Every instance that the default sizes per thread allow.
pub fn every_kernel() -> impl Iterator<Item = Kernel> {
    let flat = || iproduct!([4, 8], [4, 9, 64]);
    let memcpy = iproduct!(flat(), [false, true]).map(|((index, max_rank), shifted)| {
        Copier::Memcpy { shifted, index, vectors_per_thread: 2, max_rank }
    });
    let strided = iproduct!(flat(), [1, 2, 4, 8, 16]).map(|((index, max_rank), word)| {
        Copier::Strided { word, index, words_per_thread: (16 / word).min(8), max_rank }
    });
    let transpose = iproduct!([1, 2, 4, 8, 16], [4, 9, 64]);
    memcpy
        .chain(strided)
        .chain(transpose.map(|(word, max_rank)| Copier::Transpose { word, max_rank }))
        .map(Kernel::Copy)
}

#[test]
fn random_layouts_on_the_host() {
    check(5000, |recipe: &Recipe| recipe.check(&restride::Host::new()));
}

#[test]
fn random_layouts_reach_every_kernel_on_the_emulator() {
    let emulator = Emulator::new();
    check(4000, |recipe: &Recipe| recipe.check(&emulator));
    assert_eq!(emulator.launched(), every_kernel().collect());
}

#[test]
#[ignore = "needs a GPU"]
fn random_layouts_on_the_gpu() {
    let stream = gpu();
    check(5000, |recipe: &Recipe| recipe.check(&stream));
}

fn pitfalls(machine: &impl Machine, kernels: usize) {
    for case in Case::parse_all(include_str!("../cases/pitfalls.jsonl")) {
        for kernel in &["auto", "transpose", "generic", "memcpy"][..kernels] {
            let policy: Policy = format!("copy_kernel={kernel}").parse().unwrap();
            assert_eq!(case.check(machine, &policy), Ok(()), "{} by {kernel}", case.name);
        }
    }
}
on_every_machine!(pitfalls, host: 4, emulator: 2, gpu: 4);
