//! Times contenders by turns, and compares the best sample of each.

use std::fmt;
use std::time::{Duration, Instant};

use itertools::Itertools;
use rayon::ThreadPool;

/// Contenders take so many turns, so that a busy moment of the machine does not fall on one alone.
pub const ROUNDS: usize = 3;
/// A turn lasts at least so long, and a sample a tenth of that.
const TURN: Duration = Duration::from_millis(20);
/// A peer that takes so many times restride's time has no second turn.
const OUTCLASSED: f64 = 4.0;

struct Time {
    group: String,
    case: String,
    contender: &'static str,
    seconds: f64,
}

#[derive(Default)]
pub struct Record {
    times: Vec<Time>,
}

/// The contenders for one case.
pub struct Row<'a> {
    record: &'a mut Record,
    group: String,
    case: &'a str,
    /// Where the record has its times.
    first: usize,
}

impl Record {
    pub fn row<'a>(&'a mut self, group: String, case: &'a str) -> Row<'a> {
        Row { first: self.times.len(), record: self, group, case }
    }
}

impl Row<'_> {
    /// Gives a contender a turn. It calls `work` on a thread of `pool`.
    pub fn time(
        &mut self,
        contender: &'static str,
        pool: &ThreadPool,
        work: &mut (dyn FnMut() + Send),
    ) {
        let earlier = |name| self.record.times[self.first..].iter().find(|it| it.contender == name);
        let times = earlier(contender).zip(earlier("restride")).filter(|_| contender != "memcpy");
        if times.is_some_and(|(peer, ours)| peer.seconds > OUTCLASSED * ours.seconds) {
            return;
        }
        let (group, case) = (self.group.clone(), self.case.to_owned());
        let seconds = pool.install(|| best_sample(work));
        self.record.times.push(Time { group, case, contender, seconds });
    }
}

/// The seconds of one call.
fn best_sample(work: &mut (dyn FnMut() + Send)) -> f64 {
    let (turn, mut calls, mut best) = (Instant::now(), 1, f64::INFINITY);
    while best.is_infinite() || turn.elapsed() < TURN {
        let start = Instant::now();
        (0..calls).for_each(|_| work());
        match start.elapsed() {
            elapsed if elapsed < TURN / 10 => calls *= 2,
            elapsed => best = best.min(elapsed.as_secs_f64() / f64::from(calls)),
        }
    }
    best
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
