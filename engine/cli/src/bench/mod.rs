//! `bench`: checks each case, then times it beside a memcpy.

mod batches;
mod cases;
mod check;
mod conversions;
mod copy;
mod data;
mod random;
mod rearrangements;
mod report;
mod run_lengths;
mod scans;
mod selection;
mod selects;
mod timing;
mod transfers;
pub mod tune;

use std::io::Write;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use restride::Policy;

use self::report::Report;
use self::selection::Selection;
use crate::device::{Choice, Device, NoRoom};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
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

impl Group {
    fn of(name: &str, lists: impl IntoIterator<Item = Vec<Box<dyn Workload>>>) -> Self {
        Self { name: name.into(), workloads: lists.into_iter().flatten().collect() }
    }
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
    let groups = arguments.selection.groups()?;
    let device = open(arguments.selection.device)?;

    let progress = progress_bar(groups.iter().map(|group| group.workloads.len()).sum())?;
    let mut report = Report::new(out, &device, settings, arguments.json)?;
    for group in &groups {
        for workload in &group.workloads {
            let outcome = measure(&**workload, &device, &policies, &progress)?;
            progress.suspend(|| report.add(workload.name(), outcome))?;
        }
        progress.suspend(|| report.end_group(&group.name))?;
    }
    report.finish()
}

/// Workloads make their inputs on rayon's threads, which would panic if they could not start.
fn open(choice: Choice) -> Result<Device> {
    rayon::ThreadPoolBuilder::new().build_global().context("cannot start threads")?;
    Device::open(choice)
}

fn progress_bar(workloads: usize) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}")?;
    Ok(ProgressBar::new(workloads as u64).with_style(style).with_finish(ProgressFinish::AndClear))
}

/// A workload that does not fit is no failure of the command.
fn measure(
    workload: &dyn Workload,
    device: &Device,
    policies: &[Policy],
    progress: &ProgressBar,
) -> Result<Result<Vec<Measurement>, NoRoom>> {
    progress.set_message(workload.name().escape_debug().to_string());
    let outcome = workload.measure(device, policies);
    progress.inc(1);
    match outcome {
        Ok(measurements) => Ok(Ok(measurements)),
        Err(error) => {
            error.downcast().map(Err).with_context(|| format!("case {:?}", workload.name()))
        }
    }
}
