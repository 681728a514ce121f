//! `tune`: searches for the policy under which some workloads run fastest.
//!
//! Each round tries every setting of their kernels a step up and a step down, and keeps the one
//! change that gains most.

use std::io::Write;

use anyhow::{Result, ensure};
use itertools::Itertools;
use restride::Policy;
use restride_workloads::tune::best_step;
use restride_workloads::{Device, Group, Measurement};

use crate::bench::{measure, progress_bar};
use crate::note::note;
use crate::selection::{Operation, Selection};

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
    let device = arguments.selection.open()?;
    let names = arguments.selection.op.iter().flat_map(|&operation| settings(operation, &device));
    let names = names.copied().unique().collect_vec();
    ensure!(!names.is_empty(), "on {}, no setting bears on these operations", device.name()?);

    let mut best = arguments.policy.clone();
    for _ in 0..arguments.rounds {
        let step = best_step(&best, &names, |policies| measure_all(&groups, &device, policies))?;
        let Some(gain) = step else { break };
        note(format_args!("{} gains {:.1}%", gain.change, gain.percent));
        best = gain.policy;
    }
    Ok(writeln!(out, "{best}")?)
}

fn settings(operation: Operation, device: &Device) -> &'static [&'static str] {
    use Operation::*;
    match (operation, device) {
        (Copy | Convert | Factors | Lists | Reshape | Within, Device::Host(_)) => {
            &["host_tile_bytes", "host_staged_bytes", "host_lean", "host_long_run"]
        }
        (_, Device::Host(_)) => &[],
        (Lists | Reshard, _) => {
            &["list_own_bytes", "list_realigned_bytes", "weave_run", "weave_tile_bytes"]
        }
        (Indexed, _) => &["row_items", "flat_threads", "indexed_run", "indexed_spread_bytes"],
        (Transfer, _) => &["dma_row", "relay_chunk_bytes", "staging_bytes"],
        (Quantize, _) => &["quantize_threads", "quantize_fused_numbers"],
        (Routing, _) => &["routing_threads", "group_warp_keys", "group_warps", "row_items"],
        (Copy | Convert | Factors | Reshape | Within, _) => &[
            "cached_bytes",
            "direct_run",
            "direct_tile_bytes",
            "long_run",
            "gapped_run",
            "line_bytes",
            "flat_threads",
            "memcpy_vectors",
            "generic_bytes",
            "crowded_bytes",
            "simple_tile_bytes",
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
        (Scan | Axes | Reduce, _) => {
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

/// The measurements of each workload that fits.
fn measure_all(
    groups: &[Group],
    device: &Device,
    policies: &[Policy],
) -> Result<Vec<Vec<Measurement>>> {
    let workloads = groups.iter().flat_map(|group| &group.workloads).collect_vec();
    let (progress, mut measured) = (progress_bar(workloads.len())?, Vec::new());
    for workload in workloads {
        let Ok(all) = measure(&**workload, device, policies, &progress)? else { continue };
        for (measurement, policy) in all.iter().zip(policies) {
            ensure!(measurement.verified, "a wrong result in {:?} under {policy}", workload.name());
        }
        measured.push(all);
    }
    Ok(measured)
}
