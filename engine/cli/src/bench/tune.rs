//! `tune`: searches for the policy under which some workloads run fastest.
//!
//! Each round tries every setting of their kernels a step up and a step down, and keeps the one
//! change that gains most.

use std::io::Write;

use anyhow::{Result, ensure};
use itertools::Itertools;
use restride::Policy;

use super::selection::{Operation, Selection};
use super::{Group, measure, open, progress_bar};
use crate::device::Device;

/// A smaller gain is noise.
const LEAST_GAIN: f64 = 1.003;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// The settings to start from.
    #[arg(long, default_value = "")]
    policy: Policy,
    /// The most settings to change.
    #[arg(long, default_value_t = 6)]
    rounds: u32,
}

/// Prints the best policy, in the form that `--policy` and the library read.
pub fn run(arguments: &Arguments, out: &mut impl Write) -> Result<()> {
    let groups = arguments.selection.groups()?;
    let device = open(arguments.selection.device)?;
    let names = arguments.selection.op.iter().flat_map(|&operation| settings(operation, &device));
    let names = names.copied().unique().collect_vec();
    ensure!(!names.is_empty(), "on {}, no setting bears on these operations", device.name()?);

    let mut best = arguments.policy.clone();
    for _ in 0..arguments.rounds {
        let (changes, policies): (Vec<_>, Vec<_>) = neighbours(&best, &names).into_iter().unzip();
        let policies = [vec![best.clone()], policies].concat();
        let speeds = speeds(&groups, &device, &policies)?;
        let fastest = speeds.iter().position_max_by(|a, b| a.total_cmp(b)).unwrap_or(0);
        if speeds[fastest] < LEAST_GAIN {
            break;
        }
        let percent = 100.0 * (speeds[fastest] - 1.0);
        crate::note(format_args!("{} gains {percent:.1}%", changes[fastest - 1]));
        best = policies[fastest].clone();
    }
    Ok(writeln!(out, "{best}")?)
}

fn settings(operation: Operation, device: &Device) -> &'static [&'static str] {
    use Operation::*;
    match (operation, device) {
        (Copy | Paged | Convert | Reshape | Within, Device::Host(_)) => {
            &["host_tile_bytes", "host_staged_bytes", "host_lean", "host_long_run"]
        }
        (_, Device::Host(_)) => &[],
        (Transfer, _) => &["dma_row", "relay_chunk_bytes", "staging_bytes"],
        (Copy | Paged | Convert | Reshape | Within, _) => &[
            "long_run",
            "gapped_run",
            "line_bytes",
            "flat_threads",
            "memcpy_vectors",
            "generic_bytes",
            "tile_bytes",
            "tile_thread_bytes",
            "whole_percent",
            "halo_percent",
            "tile_lean",
            "abreast_tiles",
        ],
        (Unique | Select | Rle, _) => &[
            "select_threads",
            "select_thread_bytes",
            "select_list_percent",
            "one_round_bytes",
            "short_bytes",
            "short_thread_bytes",
            "thread_items",
            "encode_thread_items",
            "poll_delay",
            "prefetch_bytes",
        ],
        (Decode, _) => &[
            "decode_threads",
            "decode_thread_bytes",
            "decode_block_bytes",
            "decode_blocks",
            "select_thread_bytes",
        ],
        (Scan, _) => {
            &["scan_threads", "scan_thread_bytes", "thread_items", "poll_delay", "prefetch_bytes"]
        }
        (Batched, _) => &[
            "batch_tiles",
            "batch_helpers",
            "batch_heavy_bytes",
            "batch_piece_bytes",
            "batch_vectors",
            "batch_word_mean",
            "batch_byte_mean",
        ],
    }
}

/// The policies one step from `policy`, each with its change. A step is the smallest that parses of
/// about a third and a doubling, or a halving.
fn neighbours(policy: &Policy, names: &[&str]) -> Vec<(String, Policy)> {
    let text = policy.to_string();
    let settings = text.split(',').filter_map(|setting| setting.split_once('='));
    let numbers = settings.filter(|(name, _)| names.contains(name));
    let numbers = numbers.filter_map(|(name, value)| Some((name, value.parse::<usize>().ok()?)));
    let steps = numbers.flat_map(|(name, value)| {
        let up = [value.saturating_add(value / 3), value.saturating_mul(2).max(1)];
        [[value - value / 4, value / 2], up].map(|values| {
            let changes = values
                .into_iter()
                .filter(|&other| other != value)
                .map(|other| format!("{name}={other}"));
            changes
                .filter_map(|change| Some((format!("{text},{change}").parse().ok()?, change)))
                .next()
        })
    });
    steps.flatten().map(|(policy, change)| (change, policy)).collect()
}

/// Each policy's speed over the first's, as a geometric mean over the workloads.
fn speeds(groups: &[Group], device: &Device, policies: &[Policy]) -> Result<Vec<f64>> {
    let workloads = groups.iter().flat_map(|group| &group.workloads).collect_vec();
    let progress = progress_bar(workloads.len())?;
    let mut logs = vec![0.0; policies.len()];
    let mut count = 0.0;
    for workload in workloads {
        let Ok(all) = measure(&**workload, device, policies, &progress)? else { continue };
        for ((log, measurement), policy) in logs.iter_mut().zip(&all).zip(policies) {
            ensure!(measurement.verified, "a wrong result in {:?} under {policy}", workload.name());
            *log += if measurement.bytes > 0 {
                (all[0].seconds / measurement.seconds).ln()
            } else {
                0.0
            };
        }
        count += 1.0;
    }
    ensure!(count > 0.0, "no workload fits in memory");
    Ok(logs.into_iter().map(|log: f64| (log / count).exp()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_suits_its_setting() {
        let steps =
            neighbours(&Policy::default(), &["flat_threads", "whole_percent", "tile_bytes"]);
        let changes = steps.iter().map(|(change, _)| change).join(" ");
        assert_eq!(
            changes,
            "flat_threads=128 flat_threads=512 tile_bytes=12288 tile_bytes=21845 whole_percent=132"
        );
    }
}
