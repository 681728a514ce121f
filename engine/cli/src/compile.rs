//! `compile`: a folder of kernels, so that a program's first calls do not wait for NVRTC.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use itertools::{Itertools, iproduct};
use rayon::prelude::*;
use restride_workloads::kernels::{self, Kernel};

use crate::bench::progress_bar;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder to fill. Name it in RESTRIDE_KERNELS to use it.
    #[arg(required_unless_present = "list")]
    folder: Option<PathBuf>,
    /// The architectures, such as sm_90, 90 or 9.0.
    #[arg(long, value_delimiter = ',', value_parser = parse_architecture)]
    #[arg(default_value = "sm_80,sm_90,sm_100")]
    arch: Vec<(u32, u32)>,
    /// Also compiles the kernels of these copies, one JSON object a line.
    #[arg(long, value_name = "FILE.jsonl", num_args = 1..)]
    cases: Vec<PathBuf>,
    /// Leaves out the common kernels of every operation.
    #[arg(long, requires = "cases")]
    only_cases: bool,
    /// Prints the kernels' names, and compiles nothing.
    #[arg(long, conflicts_with = "folder")]
    list: bool,
}

fn parse_architecture(text: &str) -> Result<(u32, u32)> {
    let digits = text.trim().to_lowercase().replace("sm_", "").replace('.', "");
    let number: u32 = digits.parse().context("name an architecture as in sm_90")?;
    Ok((number / 10, number % 10))
}

pub fn run(arguments: &Arguments, out: &mut impl Write) -> Result<()> {
    restride_workloads::start_threads()?;
    let of_files = arguments.cases.iter().map(|path| kernels::of_file(path));
    let mut kernels: BTreeSet<Kernel> = of_files.flatten_ok().collect::<Result<_>>()?;
    if !arguments.only_cases {
        kernels.append(&mut kernels::common()?);
    }
    let Some(folder) = &arguments.folder else {
        return Ok(kernels.iter().try_for_each(|kernel| writeln!(out, "{}", kernel.name))?);
    };

    // Each kernel goes to every architecture in turn, so one that NVRTC lacks is found at once.
    let jobs = iproduct!(&kernels, arguments.arch.iter().unique()).collect_vec();
    let progress = progress_bar(jobs.len())?;
    let compile = |&(kernel, &capability): &(&Kernel, _)| {
        progress.inc(1);
        restride::cuda::precompile(&kernel.source, capability, folder)
    };
    let bytes: usize = jobs.par_iter().map(compile).sum::<Result<_, _>>()?;
    drop(progress);
    let (count, size) = (jobs.len(), restride_workloads::size(bytes));
    Ok(writeln!(out, "{}: {count} cubins of {} kernels, {size}", folder.display(), kernels.len())?)
}
