//! The pieces of a pass on the host.

use restride_kernels::gpu::Part;
use restride_kernels::host::{Bundle, Mixing};
use restride_layout::{Layout, Pair};

use super::chains::{bytes_of, chains};
use crate::base::names::CopyKernel;
use crate::base::policy::{HostPolicy, Policy};
use crate::plan::copy::choice::on_host;
use crate::plan::copy::host::tiling;
use crate::plan::steps::{Choice, HostKernel, Plan};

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
        let chains = chains(&self.0, &policy.list);
        let of_parts = policy.host.for_parts_of(bytes_of(&self.0));
        let mut parts: Vec<_> = self.0.into_iter().map(Some).collect();
        let together = |chain: Vec<usize>| {
            bundle(
                chain.into_iter().filter_map(|place| parts[place].take()).collect(),
                &policy.host,
            )
        };
        let mut bundles: Vec<_> = chains.into_iter().map(together).collect();
        bundles.extend(parts.into_iter().flatten().map(|part| bundle(vec![part], &of_parts)));

        let reason = "the threads share the pieces, and move those that interleave together";
        let choice = Choice { kernel: CopyKernel::List, reason };
        plan.on_host(choice, HostKernel::List(bundles), policy);
    }
}

/// `None` unless the parts, in their order, are the planes of dense pixels.
fn mixing(parts: &[Part], policy: &HostPolicy) -> Option<Mixing> {
    let (first, count) = (&parts[0], parts.len());
    let (&[rows], word) = (first.pair.dims(), first.pair.element()) else { return None };
    let start_of = |part: &Part| part.dst + part.pair.dst_offset();
    let is_plane = |(k, part): (usize, &Part)| {
        (part.pair.dims(), part.pair.element(), start_of(part))
            == (&[rows], word, start_of(first) + (k * word) as isize)
            && part.conversion.is_none()
            && !part.is_fill()
    };
    let has_pixels = [rows.src, rows.dst] == [word as isize, (count * word) as isize];
    if count < 2 || !has_pixels || !parts.iter().enumerate().all(is_plane) {
        return None;
    }
    let shape = [(policy.tile_bytes / (count * word)).max(2), count];
    let pair = Pair::new(&Layout::column_major(shape).ok()?, &Layout::row_major(shape).ok()?, word)
        .ok()?
        .normalize();
    let tiling = tiling(&pair, CopyKernel::Transpose, false, policy);
    Some(Mixing { pair, tiling, pixels: shape[0] })
}

fn bundle(parts: Vec<Part>, policy: &HostPolicy) -> Bundle {
    let mixing = mixing(&parts, policy).map(Box::new);
    let bytes = bytes_of(&parts);
    let (turns, is_alone) =
        (bytes.div_ceil(policy.piece_bytes.min(policy.thread_bytes)), parts.len() == 1);
    let with_tiles = |part: Part| {
        // Pieces that take turns have tiles no larger than a turn, and meet in the cache.
        let piece_bytes = part.pair.bytes().div_ceil(turns);
        let tile_bytes = policy.tile_bytes.min(piece_bytes.next_power_of_two());
        let in_turns = HostPolicy {
            piece_bytes,
            pieces: usize::MAX,
            tile_bytes,
            stream_bytes: usize::MAX,
            ..*policy
        };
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
    Bundle { parts: parts.into_iter().map(with_tiles).collect(), turns, mixing }
}
