//! A copy that is ready to run.

use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use restride_kernels::copy::{Flat, memcpy, strided};
use restride_kernels::{Job, SECTOR, host};
use restride_layout::{Pair, PerDim};

use super::choice::{Choice, CopyKernel, choose, splits_sectors};
use super::tile::plan_transpose;
use crate::backend::check_grid;
use crate::{Error, Policy, Target};

/// The outcome of planning, which holds for any buffers that lie alike in their sectors.
#[derive(Clone, Debug)]
pub(crate) struct Work {
    skews: [u64; 2],
    /// Normalised, with offsets that count from the sectors of index zero.
    pub pair: Pair,
    pub(super) choice: Choice,
    /// The extents of a tile, if there are tiles.
    pub tile: PerDim<usize>,
}

fn skew(origin: u64) -> u64 {
    origin % SECTOR as u64
}

impl Work {
    /// Plans `pair` for views whose index zero is at `origins`. For a GPU it writes `job`.
    pub fn new(
        pair: Pair,
        origins: [u64; 2],
        target: &Target,
        job: &mut Job,
    ) -> Result<Self, Error> {
        let (skews, policy) = (origins.map(skew), &target.policy);
        let pair = pair.at(skews[0] as isize, skews[1] as isize).normalize();
        let (choice, mut tile) = (choose(&pair, target), PerDim::new());
        match (target.multiprocessors, choice.kernel) {
            _ if pair.bytes() == 0 || pair.batch().extent == 0 => {}
            (None, kernel) => tile = host_tile(&pair, kernel, policy),
            (Some(count), CopyKernel::Transpose) => {
                tile = plan_transpose(&pair, count, policy, job)?
            }
            (Some(_), kernel) => plan_flat(&pair, kernel, policy, job),
        }
        job.launches().try_for_each(|(launch, _)| check_grid(launch.blocks))?;
        tracing::trace!(kernel = %choice.kernel, choice.reason, bytes = pair.bytes(), "planned a copy");
        Ok(Self { skews, pair, choice, tile })
    }

    pub fn suits(&self, origins: [u64; 2]) -> bool {
        origins.map(skew) == self.skews
    }

    /// The addresses from which the pair's offsets lead back to `origins`.
    pub fn buffers(origins: [u64; 2]) -> [u64; 6] {
        let [src, dst] = origins.map(|origin| origin - skew(origin));
        [src, dst, 0, 0, 0, 0]
    }

    /// # Safety
    ///
    /// The work must be for the host, and these addresses must lead to views of its layouts that
    /// share no byte.
    pub unsafe fn run_on_host(&self, src: u64, dst: u64) {
        let (src, dst) =
            (with_exposed_provenance(src as usize), with_exposed_provenance_mut(dst as usize));
        if self.pair.bytes() > 0 {
            // SAFETY: the caller's promise carries over.
            unsafe { host::copy(&self.pair, &self.tile, src, dst) }
        }
    }
}

fn plan_flat(pair: &Pair, kernel: CopyKernel, policy: &Policy, job: &mut Job) {
    let flat = |per_thread| Flat {
        threads: policy.flat_threads,
        // A page's threads first wait for its number, so each should have more to do.
        per_thread: if pair.batch().extent > 1 { usize::max(per_thread, 4) } else { per_thread },
        narrow_items: policy.narrow_items,
        prefetch: policy.prefetch == 1 && splits_sectors(pair),
    };
    match kernel {
        CopyKernel::Memcpy => memcpy(pair, flat(policy.memcpy_vectors), job),
        _ => strided(pair, flat((policy.generic_bytes / pair.element()).clamp(1, 8)), job),
    }
}

fn host_tile(pair: &Pair, kernel: CopyKernel, policy: &Policy) -> PerDim<usize> {
    match kernel {
        CopyKernel::Transpose => pair.tile_extents(
            &pair.src_order(),
            (policy.host_tile_bytes / pair.element()).max(1),
            1,
        ),
        _ => pair.dims().iter().map(|dim| dim.extent).collect(),
    }
}
