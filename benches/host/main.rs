//! The host's copies beside memcpy, ndarray and strided-perm, on the same buffers, and its other
//! operations beside plain loops. A summary follows criterion's output.
//!
//! The large cases take seconds in the peers, so pass `--quick`.

mod contenders;
mod record;
mod sequences;

use std::hint::black_box;

use criterion::Criterion;
use restride::{Host, Layout, View, ViewMut};

use self::contenders::Case;
use self::record::{ROUNDS, Record};

const SETS: [(&str, &str); 4] = [
    ("ttc57", include_str!("../cases/ttc57.jsonl")),
    ("odd", include_str!("../cases/odd.jsonl")),
    ("workloads", include_str!("../cases/workloads.jsonl")),
    ("cached", include_str!("../cases/sizes.jsonl")),
];
const MOST_CACHED_BYTES: usize = 4 << 20;

fn cases(set: &str, lines: &str) -> impl Iterator<Item = Case> {
    let cases = lines.lines().map(|line| serde_json::from_str::<Case>(line).expect("a case"));
    cases.filter(move |case| set != "cached" || case.bytes() <= MOST_CACHED_BYTES)
}

fn copies(record: &mut Record) {
    let all = SETS.iter().flat_map(|(set, lines)| cases(set, lines));
    let words = all.map(|case| case.buffer_bytes()).max().expect("a case").div_ceil(16);
    let (src, mut dst) = (vec![1_u128; words], vec![2_u128; words]);
    for threads in [1, 2] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("a pool");
        for (set, lines) in SETS {
            for case in cases(set, lines) {
                let mut row = record.row(format!("{set}/{threads}"), &case.name);
                (0..ROUNDS).for_each(|_| case.contend(&src, &mut dst, &pool, &mut row));
            }
        }
    }
}

/// The whole of a call: layouts, views, plan and copy.
fn tiny(criterion: &mut Criterion) {
    let (input, mut output) = ([1.0_f32; 16], [0.0; 16]);
    criterion.bench_function("4x4", |bencher| {
        bencher.iter(|| {
            let shape = black_box([4, 4]);
            let src = View::new(&input, Layout::column_major(shape)?)?;
            restride::copy(src, ViewMut::new(&mut output, Layout::row_major(shape)?)?, &Host::new())
        });
    });
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    (0..ROUNDS).for_each(|_| tiny(&mut criterion));
    let mut record = Record::new(criterion);
    copies(&mut record);
    sequences::contend(&mut record);
    print!("{record}");
}
