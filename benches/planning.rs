//! The time to plan a copy for an H100, and one rank of a resharding. Needs no GPU.
#![allow(missing_docs, reason = "criterion's macros make public functions")]

use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
use restride::layout::Placement::{Replicate, Shard};
use restride::layout::Region;
use restride::{CopyPlan, Layout, Reshard, Target};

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

fn resharding(criterion: &mut Criterion) {
    let boxes = |mesh: &[usize], placements: &[_]| {
        Region::of_mesh(&[10_000, 8192, 4099], mesh, placements).expect("boxes")
    };
    let cubes = boxes(&[16; 3], &[Shard(0), Shard(1), Shard(2)]);
    let with_halo = |own: &Region| {
        Region::new(own.ranges().iter().map(|it| it.start.saturating_sub(2)..it.end + 2))
    };
    for (name, before, after) in [
        ("rows_to_columns", boxes(&[4096], &[Shard(0)]), boxes(&[4096], &[Shard(1)])),
        ("pencils", boxes(&[64; 2], &[Shard(0), Shard(1)]), boxes(&[64; 2], &[Shard(1), Shard(2)])),
        (
            "replicas",
            boxes(&[64; 2], &[Replicate, Shard(0)]),
            boxes(&[512, 8], &[Replicate, Shard(1)]),
        ),
        ("from_halos", cubes.iter().map(with_halo).collect(), cubes),
    ] {
        criterion.bench_function(&format!("reshard_4096/{name}"), |bencher| {
            bencher.iter(|| Reshard::new(&before, &after, black_box(1234)).expect("a plan"));
        });
    }
}

criterion_group!(benches, planning, resharding);
criterion_main!(benches);
