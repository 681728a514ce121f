//! Which workloads a command runs, and where.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use restride_workloads::{
    Device, Group, axes, batches, cases, conversions, factors, indexed, lists, quantisation,
    random, rearrangements, reductions, reshards, routing, run_lengths, scans, selects, transfers,
    views,
};

use crate::device::Choice;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("drawn").multiple(true))]
pub struct Selection {
    /// The operations to run.
    #[arg(long, value_enum, value_delimiter = ',', default_value = "copy")]
    pub op: Vec<Operation>,
    /// A file of copies, one JSON object a line. Without any, a small built-in set runs.
    #[arg(long, value_name = "FILE.jsonl", num_args = 1..)]
    cases: Vec<PathBuf>,
    /// Runs this many random permutations of 256 MiB.
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    #[arg(group = "drawn")]
    random: Option<u32>,
    /// Runs this many random views: crops, steps, broadcasts and permutations, of 8 to 256 MiB.
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    #[arg(group = "drawn")]
    views: Option<u32>,
    /// The seed of the random permutations and views.
    #[arg(long, value_name = "S", default_value_t = 0, requires = "drawn")]
    seed: u64,
    /// Runs only the cases in whose name this regular expression is found.
    #[arg(long, value_name = "REGEX")]
    filter: Option<regex_lite::Regex>,
    /// Where to run.
    #[arg(long, value_enum, default_value = "auto")]
    device: Choice,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Operation {
    Copy,
    Unique,
    /// By a predicate, flags, a mask or keys.
    Select,
    Scan,
    /// Scans along an axis.
    Axes,
    /// Reductions by key.
    Reduce,
    /// Run-length encoding, and non-trivial runs.
    Rle,
    /// Run-length decoding.
    Decode,
    Batched,
    Convert,
    /// Conversions by scales, offsets and divisors that are arrays.
    Factors,
    /// Many copies in one call: joins, splits, pads, rolls and fills.
    Lists,
    /// Copies under indices: the moves of a KV cache, gathers and scatters.
    Indexed,
    /// Quantising by blocks, and decoding.
    Quantize,
    /// Grouping by key, weighted sums, ragged batches and masks.
    Routing,
    /// What one rank packs and unpacks when a tensor is sharded anew.
    Reshard,
    /// Copies between two shapes.
    Reshape,
    /// Copies within one buffer.
    Within,
    /// Copies between the host and a GPU.
    Transfer,
}

impl Selection {
    pub fn open(&self) -> Result<Device> {
        restride_workloads::start_threads()?;
        self.device.open()
    }

    pub fn groups(&self) -> Result<Vec<Group>> {
        let mut copies = cases::load(&self.cases)?;
        copies.extend(self.random.map(|count| random::permutations(count as usize, self.seed)));
        copies.extend(self.views.map(|count| views::random(count as usize, self.seed)));
        ensure!(
            copies.is_empty() || self.op.contains(&Operation::Copy),
            "--views, --cases and --random are for --op copy"
        );
        let mut groups = Vec::new();
        for operation in &self.op {
            groups.append(&mut match operation {
                Operation::Copy if copies.is_empty() => vec![cases::built_in()?],
                Operation::Copy => std::mem::take(&mut copies),
                Operation::Unique => selects::unique_groups(),
                Operation::Select => selects::select_groups(),
                Operation::Scan => scans::groups(),
                Operation::Axes => axes::groups(),
                Operation::Reduce => reductions::groups(),
                Operation::Reshard => reshards::groups(),
                Operation::Rle => run_lengths::encode_groups(),
                Operation::Decode => run_lengths::decode_groups(),
                Operation::Reshape => rearrangements::reshape_groups(),
                Operation::Within => rearrangements::within_groups(),
                Operation::Batched => batches::buffer_groups(),
                Operation::Convert => conversions::convert_groups(),
                Operation::Factors => factors::groups(),
                Operation::Lists => lists::groups(),
                Operation::Indexed => indexed::groups(),
                Operation::Quantize => quantisation::groups(),
                Operation::Routing => routing::groups(),
                Operation::Transfer => {
                    transfers::groups().into_iter().chain(indexed::transfer_groups()).collect()
                }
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
