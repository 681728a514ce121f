//! `bench`: checks each case, then times it beside a memcpy.

mod cases;
mod check;
mod copy;
mod random;
mod report;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use restride::Policy;

use self::report::Report;
use crate::device::{Choice, Device, Memory, NoRoom};

#[derive(clap::Args)]
pub struct Arguments {
    /// A file of copies, one JSON object a line. Without any, a small built-in set runs.
    #[arg(long, value_name = "FILE.jsonl", num_args = 1..)]
    cases: Vec<PathBuf>,
    /// Runs so many random permutations of 256 MiB.
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    random: Option<u32>,
    /// The seed of the random permutations.
    #[arg(long, value_name = "S", default_value_t = 0, requires = "random")]
    seed: u64,
    /// Runs only the cases whose name contains this.
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Where to run.
    #[arg(long, value_enum, default_value = "auto")]
    device: Choice,
    /// Settings that replace the default policy's. Give it again to compare policies.
    #[arg(long)]
    policy: Vec<String>,
    /// Prints one JSON object for each case and policy.
    #[arg(long)]
    json: bool,
}

/// Something to check and time.
trait Workload {
    fn name(&self) -> &str;

    /// Measures it under each policy. The error is [`NoRoom`] if it does not fit.
    fn measure(&self, device: &Device, policies: &[Policy]) -> Result<Vec<Measurement>>;
}

/// Workloads whose shares are averaged together.
struct Group {
    name: String,
    workloads: Vec<Box<dyn Workload>>,
}

struct Measurement {
    kernel: String,
    /// Half of the bytes that must be read and written: the size of a memcpy that moves as many.
    bytes: usize,
    seconds: f64,
    memcpy_seconds: f64,
    verified: bool,
}

pub fn run(arguments: &Arguments, out: &mut impl Write) -> Result<()> {
    let settings =
        if arguments.policy.is_empty() { &[String::new()][..] } else { &arguments.policy };
    let policies: Vec<Policy> =
        settings.iter().map(|text| text.parse()).collect::<Result<_, _>>()?;
    let mut groups = cases::load(&arguments.cases)?;
    groups
        .extend(arguments.random.map(|count| random::permutations(count as usize, arguments.seed)));
    if groups.is_empty() {
        groups.push(cases::built_in()?);
    }
    if let Some(filter) = &arguments.filter {
        groups.iter_mut().for_each(|group| group.workloads.retain(|w| w.name().contains(filter)));
        groups.retain(|group| !group.workloads.is_empty());
        ensure!(!groups.is_empty(), "no case has {filter:?} in its name");
    }
    let device = Device::open(arguments.device)?;

    let progress = ProgressBar::new(groups.iter().map(|group| group.workloads.len() as u64).sum())
        .with_style(ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}")?)
        .with_finish(ProgressFinish::AndClear);
    let mut report = Report::new(out, &device, settings, arguments.json)?;
    for group in &groups {
        for workload in &group.workloads {
            let name = workload.name();
            progress.set_message(name.escape_debug().to_string());
            let outcome = match workload.measure(&device, &policies) {
                Ok(measurements) => Ok(measurements),
                Err(error) => {
                    Err(error.downcast::<NoRoom>().with_context(|| format!("case {name:?}"))?)
                }
            };
            progress.suspend(|| report.add(name, outcome))?;
            progress.inc(1);
        }
        progress.suspend(|| report.end_group(&group.name))?;
    }
    report.finish()
}

/// The seconds of one call of `work`: warm, back to back, and the median of three batches.
fn median_seconds(device: &Device, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    const BATCH_SECONDS: f64 = 0.008;
    let mut batch = |calls: u32| -> Result<f64> {
        Ok(device.time(|| (0..calls).try_for_each(|_| work()))? / f64::from(calls))
    };
    let calls = (BATCH_SECONDS / batch(1)?).clamp(1.0, 500.0).ceil() as u32;
    let mut seconds = [batch(calls)?, batch(calls)?, batch(calls)?];
    seconds.sort_by(f64::total_cmp);
    Ok(seconds[1])
}

fn memcpy_seconds(device: &Device, from: &Memory, to: &mut Memory, bytes: usize) -> Result<f64> {
    to.memcpy(from, bytes)?;
    median_seconds(device, || to.memcpy(from, bytes))
}
