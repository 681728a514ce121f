//! `bench`: checks each case, then times it beside a memcpy.

use std::io::Write;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use restride::Policy;
use restride_workloads::{Device, Measurement, NoRoom, Workload};

use crate::report::Report;
use crate::selection::Selection;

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

pub fn run(arguments: &Arguments, out: &mut impl Write) -> Result<()> {
    let settings =
        if arguments.policy.is_empty() { &[String::new()][..] } else { &arguments.policy };
    let policies: Vec<Policy> =
        settings.iter().map(|text| text.parse()).collect::<Result<_, _>>()?;
    let groups = arguments.selection.groups()?;
    let device = arguments.selection.open()?;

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

pub fn progress_bar(workloads: usize) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}")?;
    Ok(ProgressBar::new(workloads as u64).with_style(style).with_finish(ProgressFinish::AndClear))
}

/// A workload that does not fit is no failure of the command.
pub fn measure(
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
