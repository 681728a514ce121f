//! The host's copies beside memcpy, ndarray and strided-perm, on the same buffers, and its other
//! operations beside plain loops.

mod contenders;
mod record;
mod sequences;

use clap::Parser;
use itertools::{Itertools, iproduct};
use regex_lite::Regex;
use restride::{Host, Policy, Tuned};

use self::contenders::Case;
use self::record::{ROUNDS, Record};

const SETS: [(&str, &str); 6] = [
    ("ttc57", include_str!("../cases/ttc57.jsonl")),
    ("odd", include_str!("../cases/odd.jsonl")),
    ("workloads", include_str!("../cases/workloads.jsonl")),
    ("traced", include_str!("../cases/traced.jsonl")),
    ("views", include_str!("../cases/views.jsonl")),
    ("cached", include_str!("../cases/sizes.jsonl")),
];
const MOST_CACHED_BYTES: usize = 4 << 20;
/// A quick run takes one in so many of the cases that are not cached.
const QUICK_STEP: usize = 3;

#[derive(Parser)]
struct Options {
    /// Runs only the cases in whose `set/threads/name` this regular expression is found.
    #[arg(default_value = "")]
    filter: Regex,
    /// Runs a third of the large cases.
    #[arg(long)]
    quick: bool,
    /// Settings for restride's copies, such as `host_simd=portable`.
    #[arg(long, default_value = "")]
    policy: Policy,
    /// cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

/// The Rust peers do not convert.
fn cases(set: &str, lines: &str, options: &Options) -> Vec<Case> {
    let cases = lines.lines().map(|line| serde_json::from_str::<Case>(line).expect("a case"));
    let cases = cases.filter(|case| !case.converts());
    match set {
        "cached" => cases.filter(|case| case.bytes() <= MOST_CACHED_BYTES).collect(),
        _ => cases.step_by(if options.quick { QUICK_STEP } else { 1 }).collect(),
    }
}

fn copies(record: &mut Record, options: &Options) {
    let sets = SETS.map(|(set, lines)| (set, cases(set, lines, options)));
    let rows = iproduct!([1, 2], &sets).flat_map(|(threads, (set, cases))| {
        cases.iter().map(move |case| (threads, format!("{set}/{threads}"), case))
    });
    let rows =
        rows.filter(|(_, group, case)| options.filter.is_match(&format!("{group}/{}", case.name)));
    let rows = rows.collect_vec();
    let words = rows.iter().map(|(.., case)| case.buffer_bytes()).max().unwrap_or(0).div_ceil(16);
    let (src, mut dst) = (vec![1_u128; words], vec![2_u128; words]);
    let host = Tuned::new(Host::new(), options.policy.clone());
    for (threads, group, case) in rows {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("a pool");
        let mut row = record.row(group, &case.name);
        (0..ROUNDS).for_each(|_| case.contend((&src, &mut dst), (&host, &pool), &mut row));
    }
}

fn main() {
    let (options, mut record) = (Options::parse(), Record::default());
    copies(&mut record, &options);
    sequences::contend(&mut record, &options.filter);
    print!("{record}");
}
