//! Explains, runs and benchmarks restride's plans.

mod bench;
mod compile;
mod device;
mod dtype;
mod explain;
mod indexing;
mod note;
mod npy;
mod output;
mod relayout;
mod report;
mod reshard;
mod selection;
mod tiles;
mod tune;

use std::io::{self, ErrorKind};
use std::process::ExitCode;

use clap::Parser;

use self::note::note;

/// Explains, runs and benchmarks copies between strided layouts.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Shows how a copy would run. Needs no GPU.
    Explain(Box<explain::Arguments>),
    /// Slices, flips, permutes, rearranges and converts a NumPy file, in that order.
    Copy(Box<relayout::Arguments>),
    /// Shows what each rank would send when a tensor is sharded anew. Needs no GPU.
    Reshard(Box<reshard::Arguments>),
    /// Compiles kernels ahead, into a folder. Needs NVRTC, and no GPU.
    Compile(compile::Arguments),
    /// Checks operations, and times them beside a memcpy of as many bytes.
    Bench(bench::Arguments),
    /// Searches for the policy under which some workloads run fastest, and prints it.
    Tune(Box<tune::Arguments>),
}

fn main() -> ExitCode {
    let out = &mut io::stdout();
    let outcome = match Command::parse() {
        Command::Explain(arguments) => explain::run(&arguments, out),
        Command::Copy(arguments) => relayout::run(&arguments, out),
        Command::Reshard(arguments) => reshard::run(&arguments, out),
        Command::Compile(arguments) => compile::run(&arguments, out),
        Command::Bench(arguments) => bench::run(&arguments, out),
        Command::Tune(arguments) => tune::run(&arguments, out),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    // A reader such as `head` has seen all that it wants.
    if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != ErrorKind::BrokenPipe) {
        note(format_args!("error: {error:#}"));
    }
    ExitCode::FAILURE
}
