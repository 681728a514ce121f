//! Select, scan, run-length coding and batched copy, beside the loops that one would write.

use std::hint::black_box;
use std::iter::{repeat_n, zip};

use itertools::Itertools;
use rayon::ThreadPool;
use regex_lite::Regex;
use restride::functions::{Compare, Equal, Sum};
use restride::{Descriptors, Error, Host, Scan};

use crate::record::{ROUNDS, Record};

const ITEMS: usize = 1 << 24;

/// What an operation writes.
struct Outputs {
    items: Vec<u32>,
    lengths: Vec<u32>,
    floats: Vec<f32>,
    count: [u64; 1],
}

struct Contest<'a> {
    record: &'a mut Record,
    filter: &'a Regex,
    pool: ThreadPool,
    longest: usize,
    outputs: Outputs,
}

impl Contest<'_> {
    fn run(
        &mut self,
        operation: &str,
        ours: impl Fn(&mut Outputs) -> Result<(), Error> + Sync,
        plain: impl Fn(&mut Outputs) + Sync,
    ) {
        let Self { record, filter, pool, longest, outputs } = self;
        let name = format!("{operation}_up_to_{longest}");
        let group = format!("sequences/{}", pool.current_num_threads());
        if !filter.is_match(&format!("{group}/{name}")) {
            return;
        }
        let mut row = record.row(group, &name);
        for _ in 0..ROUNDS {
            row.time("restride", pool, &mut || ours(outputs).expect("good input"));
            row.time("loop", pool, &mut || plain(black_box(outputs)));
        }
    }
}

pub fn contend(record: &mut Record, filter: &Regex) {
    for (threads, longest) in [1, 2].into_iter().cartesian_product([2, 16, 1000]) {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("a pool");
        let items = vec![1; ITEMS];
        let lengths = vec![1; ITEMS];
        let floats = vec![1.0; ITEMS];
        let outputs = Outputs { items, lengths, floats, count: [0] };
        let contest = &mut Contest { record, filter, pool, longest, outputs };

        let mut rng = fastrand::Rng::with_seed(1);
        let runs = (0..ITEMS / longest).map(|_| (rng.u32(..), rng.u32(1..=longest as u32)));
        let (keys, lengths): (Vec<u32>, Vec<u32>) = runs.unzip();
        let items =
            zip(&keys, &lengths).flat_map(|(&key, &n)| repeat_n(key, n as usize)).collect_vec();
        selects(contest, &items);
        scans(contest, &items);
        codes(contest, &items, &keys, &lengths);
        batch(contest, &items, &lengths);
    }
}

fn selects(contest: &mut Contest<'_>, items: &[u32]) {
    let host = &Host::new();
    contest.run(
        "unique",
        |out| restride::unique((items, &mut out.items), Equal, &mut out.count, host),
        |out| zip(&mut out.items, items.iter().dedup()).for_each(|(to, &item)| *to = item),
    );
    let bound = u32::MAX / 2;
    contest.run(
        "select_if",
        |out| {
            restride::select_if((items, &mut out.items), Compare::less(bound), &mut out.count, host)
        },
        |out| {
            let kept = items.iter().filter(|&&item| item < bound);
            zip(&mut out.items, kept).for_each(|(to, &item)| *to = item);
        },
    );
}

fn scans(contest: &mut Contest<'_>, items: &[u32]) {
    let (host, len) = (&Host::new(), items.len());
    let floats = items.iter().map(|&item| item as f32).collect_vec();
    contest.run(
        "scan_u32",
        |out| restride::scan((items, &mut out.items[..len]), Sum, Scan::Inclusive, host),
        |out| {
            let mut sum = 0_u32;
            for (to, &item) in zip(&mut out.items, items) {
                sum = sum.wrapping_add(item);
                *to = sum;
            }
        },
    );
    contest.run(
        "scan_f32",
        |out| restride::scan((&floats, &mut out.floats[..len]), Sum, Scan::Inclusive, host),
        |out| {
            let mut sum = 0.0;
            for (to, &item) in zip(&mut out.floats, &floats) {
                sum += item;
                *to = sum;
            }
        },
    );
    contest.run(
        "reduce_f32_by_key",
        |out| {
            let (keys, values) = ((items, &mut out.items), (&floats, &mut out.floats));
            restride::reduce_by_key(keys, Equal, values, Sum, &mut out.count, host)
        },
        |out| {
            let mut rest = &floats[..];
            for (k, run) in items.chunk_by(u32::eq).enumerate() {
                let values = rest.split_off(..run.len()).expect("a value for each key");
                (out.items[k], out.floats[k]) = (run[0], values.iter().sum());
            }
        },
    );
    contest.run(
        "scan_f32_by_key",
        |out| {
            let values = (&floats, &mut out.floats[..len]);
            restride::scan_by_key(items, Equal, values, Sum, Scan::Inclusive, host)
        },
        |out| {
            let (mut sum, mut last) = (0.0, items[0]);
            for (to, (&key, &value)) in zip(&mut out.floats, zip(items, &floats)) {
                sum = if key == last { sum + value } else { value };
                (*to, last) = (sum, key);
            }
        },
    );
}

fn codes(contest: &mut Contest<'_>, items: &[u32], keys: &[u32], lengths: &[u32]) {
    let host = &Host::new();
    contest.run(
        "encode",
        |Outputs { items: keys, lengths, count, .. }| {
            restride::run_length_encode(items, Equal, keys, lengths, count, host)
        },
        |out| {
            for (k, run) in items.chunk_by(u32::eq).enumerate() {
                (out.items[k], out.lengths[k]) = (run[0], run.len() as u32);
            }
        },
    );
    contest.run(
        "decode",
        |out| restride::run_length_decode(keys, lengths, &mut out.items, &mut out.count, host),
        |out| {
            let mut at = 0;
            for (&key, &length) in zip(keys, lengths) {
                out.items[at..][..length as usize].fill(key);
                at += length as usize;
            }
        },
    );
}

fn batch(contest: &mut Contest<'_>, items: &[u32], lengths: &[u32]) {
    let starts = lengths.iter().scan(0, |at, length| Some(std::mem::replace(at, *at + length)));
    let from = starts.collect_vec();
    let to = zip(&from, lengths)
        .map(|(start, length)| items.len() as u32 - start - length)
        .collect_vec();
    contest.run(
        "buffers",
        |out| {
            let descriptors = Descriptors::new(&from, &to, lengths);
            restride::copy_buffers(items, &mut out.items, descriptors, &mut out.count, &Host::new())
        },
        |out| {
            for ((&from, &to), &length) in zip(zip(&from, &to), lengths) {
                let buffer = &items[from as usize..][..length as usize];
                out.items[to as usize..][..buffer.len()].copy_from_slice(buffer);
            }
        },
    );
}
