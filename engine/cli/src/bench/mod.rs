//! `bench`: checks each case, then times it beside a memcpy.

mod batches;
mod cases;
mod check;
mod copy;
mod data;
mod random;
mod report;
mod sequences;
mod timing;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use restride::Policy;

use self::report::Report;
use crate::device::{Choice, Device, NoRoom};

#[derive(clap::Args)]
pub struct Arguments {
    /// The operations to run.
    #[arg(long, value_enum, value_delimiter = ',', default_value = "copy")]
    op: Vec<Operation>,
    /// A file of copies, one JSON object a line. Without any, a small built-in set runs.
    #[arg(long, value_name = "FILE.jsonl", num_args = 1..)]
    cases: Vec<PathBuf>,
    /// Runs so many random permutations of 256 MiB.
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    random: Option<u32>,
    /// The seed of the random permutations.
    #[arg(long, value_name = "S", default_value_t = 0, requires = "random")]
    seed: u64,
    /// Runs only the cases in whose name this regular expression is found.
    #[arg(long, value_name = "REGEX")]
    filter: Option<regex_lite::Regex>,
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

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Operation {
    Copy,
    Unique,
    Scan,
    /// Run-length encoding, and non-trivial runs.
    Rle,
    Batched,
    Paged,
}

/// Something to check and time.
trait Workload {
    fn name(&self) -> &str;

    /// Measures it under each policy. The error is [`NoRoom`] if it does not fit.
    fn measure(&self, device: &Device, policies: &[Policy]) -> Result<Vec<Measurement>>;
}

impl<F: Fn(&Device, &[Policy]) -> Result<Vec<Measurement>>> Workload for (String, F) {
    fn name(&self) -> &str {
        &self.0
    }

    fn measure(&self, device: &Device, policies: &[Policy]) -> Result<Vec<Measurement>> {
        self.1(device, policies)
    }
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

impl Arguments {
    fn groups(&self) -> Result<Vec<Group>> {
        let mut copies = cases::load(&self.cases)?;
        copies.extend(self.random.map(|count| random::permutations(count as usize, self.seed)));
        ensure!(
            copies.is_empty() || self.op.contains(&Operation::Copy),
            "--cases and --random are for --op copy"
        );
        let mut groups = Vec::new();
        for operation in &self.op {
            groups.append(&mut match operation {
                Operation::Copy if copies.is_empty() => vec![cases::built_in()?],
                Operation::Copy => std::mem::take(&mut copies),
                Operation::Unique => sequences::unique_groups(),
                Operation::Scan => sequences::scan_groups(),
                Operation::Rle => sequences::run_length_groups(),
                Operation::Batched => batches::buffer_groups(),
                Operation::Paged => batches::page_groups(),
            });
        }
        if let Some(filter) = &self.filter {
            groups
                .iter_mut()
                .for_each(|group| group.workloads.retain(|w| filter.is_match(w.name())));
            groups.retain(|group| !group.workloads.is_empty());
            ensure!(!groups.is_empty(), "no case has a name that matches {filter}");
        }
        Ok(groups)
    }
}

pub fn run(arguments: &Arguments, out: &mut impl Write) -> Result<()> {
    let settings =
        if arguments.policy.is_empty() { &[String::new()][..] } else { &arguments.policy };
    let policies: Vec<Policy> =
        settings.iter().map(|text| text.parse()).collect::<Result<_, _>>()?;
    let groups = arguments.groups()?;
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
