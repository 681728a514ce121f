//! Keeps the best of criterion's samples, to compare contenders.

use std::fmt;
use std::time::{Duration, Instant};

use criterion::Criterion;
use itertools::Itertools;
use rayon::ThreadPool;

/// Contenders take so many turns, so that a busy moment of the machine does not fall on one alone.
pub const ROUNDS: usize = 3;

struct Time {
    group: String,
    case: String,
    contender: &'static str,
    seconds: f64,
}

pub struct Record {
    criterion: Criterion,
    times: Vec<Time>,
}

/// The contenders for one case.
pub struct Row<'a> {
    record: &'a mut Record,
    group: String,
    case: &'a str,
}

impl Record {
    pub fn new(criterion: Criterion) -> Self {
        let criterion = criterion.measurement_time(Duration::from_millis(300)).sample_size(10);
        Self { criterion, times: Vec::new() }
    }

    pub fn row<'a>(&'a mut self, group: String, case: &'a str) -> Row<'a> {
        Row { record: self, group, case }
    }
}

impl Row<'_> {
    /// Calls `work` on a thread of `pool`.
    pub fn time(
        &mut self,
        contender: &'static str,
        pool: &ThreadPool,
        work: &mut (dyn FnMut() + Send),
    ) {
        let (group, case) = (self.group.clone(), self.case.to_owned());
        let mut seconds = f64::INFINITY;
        self.record.criterion.bench_function(&format!("{group}/{case}/{contender}"), |bencher| {
            bencher.iter_custom(|calls| {
                let elapsed = pool.install(|| {
                    let start = Instant::now();
                    (0..calls).for_each(|_| work());
                    start.elapsed()
                });
                seconds = seconds.min(elapsed.as_secs_f64() / calls as f64);
                elapsed
            });
        });
        if seconds.is_finite() {
            self.record.times.push(Time { group, case, contender, seconds });
        }
    }
}

/// restride's speed over memcpy's, and over that of its fastest peer.
fn ratios(times: &[Time]) -> [Option<f64>; 2] {
    let best = |wanted: &dyn Fn(&str) -> bool| {
        let times = times.iter().filter(|time| wanted(time.contender));
        times.map(|time| time.seconds).reduce(f64::min)
    };
    let ours = best(&|name| name == "restride");
    let others =
        [best(&|name| name == "memcpy"), best(&|name| !["memcpy", "restride"].contains(&name))];
    others.map(|seconds| Some(seconds? / ours?))
}

fn line(f: &mut fmt::Formatter<'_>, name: &str, ratios: [Option<f64>; 2]) -> fmt::Result {
    let [share, lead] = ratios.map(|ratio| ratio.map_or("-".into(), |ratio| format!("{ratio:.2}")));
    writeln!(f, "{name:<48}{share:>10}{lead:>14}")
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for group in self.times.chunk_by(|a, b| a.group == b.group) {
            writeln!(f, "\n{:<48} of memcpy  of best peer", group[0].group)?;
            let cases = group.chunk_by(|a, b| a.case == b.case).collect_vec();
            cases.iter().try_for_each(|case| line(f, &case[0].case, ratios(case)))?;
            let columns = [0, 1].map(|k| cases.iter().filter_map(move |case| ratios(case)[k]));
            let mean =
                |logs: Vec<f64>| Some((logs.iter().sum1::<f64>()? / logs.len() as f64).exp());
            line(f, "GEOMETRIC MEAN", columns.clone().map(|all| mean(all.map(f64::ln).collect())))?;
            line(f, "WORST", columns.map(|all| all.reduce(f64::min)))?;
        }
        Ok(())
    }
}
