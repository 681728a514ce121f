//! The time to plan a copy for an H100. Needs no GPU.
#![allow(missing_docs, reason = "criterion's macros make public functions")]

use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
use restride::{CopyPlan, Layout, Target};

const CASES: [(&str, usize, &str); 6] = [
    ("contiguous", 4, "(64,1024,1024)"),
    ("split_heads", 2, "(8,32,512,128):(2097152,128,4096,1)"),
    ("small_transpose", 4, "(300,500):(1,300)"),
    ("large_transpose", 4, "(8191,8193):(1,8191)"),
    ("hwc_to_chw", 1, "(48,3,1080,1920):(6220800,1,5760,3)"),
    ("rank_8", 2, "(5,61,3,3,63,11,17,5):(3,45,15,1,13725,864675,9511425,2745)"),
];

fn planning(criterion: &mut Criterion) {
    let target = Target::h100();
    for (name, element, src) in CASES {
        let src: Layout = src.parse().expect("a layout");
        let dst = Layout::row_major(src.shape()).expect("a layout");
        criterion.bench_function(&format!("plan/{name}"), |bencher| {
            bencher.iter(|| CopyPlan::new(black_box(&src), black_box(&dst), element, &target));
        });
    }
}

criterion_group!(benches, planning);
criterion_main!(benches);
