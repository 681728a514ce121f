//! The pieces of a pass on the host.

use restride_kernels::copy::Part;
use restride_kernels::host::Bundle;

use super::chains::{bytes_of, chains};
use crate::base::names::CopyKernel;
use crate::base::policy::{HostPolicy, Policy};
use crate::plan::copy::choice::on_host;
use crate::plan::copy::host::tiling;
use crate::plan::steps::{Choice, HostKernel, Plan, Step};

#[derive(Default)]
pub struct Bundles(Vec<Part>);

impl Bundles {
    pub fn add(&mut self, part: Part) {
        self.0.push(part);
    }

    /// Adds one step for them all.
    pub fn finish(self, policy: &Policy, plan: &mut Plan) {
        if self.0.is_empty() {
            return;
        }
        // Pieces that together pass the caches are each written past them.
        let mut alone = policy.host.clone();
        if bytes_of(&self.0) >= alone.stream_bytes {
            alone.stream_bytes = alone.stream_bytes.min(alone.least_streamed_piece);
        }
        let chains = chains(&self.0, &policy.list);
        let mut parts: Vec<_> = self.0.into_iter().map(Some).collect();
        let together = |chain: Vec<usize>| {
            bundle(
                chain.into_iter().filter_map(|place| parts[place].take()).collect(),
                &policy.host,
            )
        };
        let mut bundles: Vec<_> = chains.into_iter().map(together).collect();
        bundles.extend(parts.into_iter().flatten().map(|part| bundle(vec![part], &alone)));

        let reason = "the threads share the pieces, and move those that interleave together";
        let choice = Choice { kernel: CopyKernel::List, reason };
        plan.steps.push(Step::Host(choice, HostKernel::List(bundles), policy.host.simd()));
    }
}

fn bundle(parts: Vec<Part>, policy: &HostPolicy) -> Bundle {
    let bytes = bytes_of(&parts);
    let (turns, is_alone) =
        (bytes.div_ceil(policy.piece_bytes.min(policy.thread_bytes)), parts.len() == 1);
    let with_tiles = |part: Part| {
        // Pieces that take turns have tiles no larger than a turn, and meet in the cache.
        let piece_bytes = part.pair.bytes().div_ceil(turns);
        let tile_bytes = policy.tile_bytes.min(piece_bytes.next_power_of_two());
        let in_turns = HostPolicy { piece_bytes, tile_bytes, stream_bytes: usize::MAX, ..*policy };
        let (policy, converts) =
            (if is_alone { policy } else { &in_turns }, part.conversion.is_some());
        let kernel = if part.is_fill() {
            CopyKernel::Memcpy
        } else {
            on_host(&part.pair, converts, policy).0
        };
        let tiling = tiling(&part.pair, kernel, converts, policy);
        (part, tiling)
    };
    Bundle { parts: parts.into_iter().map(with_tiles).collect(), turns }
}
