//! A copy that is ready to run.

use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use restride_kernels::copy::{Flat, memcpy, strided};
use restride_kernels::{Launch, Params, SECTOR, host};
use restride_layout::{Pair, PerDim};

use super::choice::{Choice, CopyKernel, choose, splits_sectors};
use super::tile::plan_transpose;
use crate::backend::{Backend, check_grid};
use crate::{Error, Policy, Target};

/// The outcome of planning, which holds for any buffers that lie alike in their sectors.
#[derive(Clone, Debug)]
pub(super) struct Work {
    skews: [u64; 2],
    /// Normalised, with offsets that count from the sectors of index zero.
    pub pair: Pair,
    pub choice: Choice,
    /// The extents of a tile, if there are tiles.
    pub tile: PerDim<usize>,
    /// `None` on the host, and where there is nothing to copy.
    pub launch: Option<Launch>,
}

fn skew(origin: u64) -> u64 {
    origin % SECTOR as u64
}

impl Work {
    /// Plans `pair` for views whose index zero is at `origins`, and writes the kernel's `params`.
    pub fn new(
        pair: Pair,
        origins: [u64; 2],
        target: &Target,
        params: &mut Params,
    ) -> Result<Self, Error> {
        let (skews, policy) = (origins.map(skew), &target.policy);
        let pair = pair.at(skews[0] as isize, skews[1] as isize).normalize();
        let choice = choose(&pair, target);
        let (tile, launch) = match (target.multiprocessors, choice.kernel) {
            _ if pair.bytes() == 0 => (PerDim::new(), None),
            (None, kernel) => (host_tile(&pair, kernel, policy), None),
            (Some(multiprocessors), CopyKernel::Transpose) => {
                let (tile, launch) = plan_transpose(&pair, multiprocessors, policy, params)?;
                (tile, Some(launch))
            }
            (Some(_), kernel) => (PerDim::new(), Some(plan_flat(&pair, kernel, policy, params))),
        };
        check_grid(launch.as_ref().map_or(0, |launch| launch.blocks))?;
        tracing::trace!(kernel = %choice.kernel, choice.reason, bytes = pair.bytes(), "planned a copy");
        Ok(Self { skews, pair, choice, tile, launch })
    }

    pub fn suits(&self, origins: [u64; 2]) -> bool {
        origins.map(skew) == self.skews
    }

    /// # Safety
    ///
    /// The work must be for this kind of back end and suit `origins`, where there must be views of
    /// its layouts that share no byte.
    pub unsafe fn run(
        &self,
        params: &Params,
        origins: [u64; 2],
        backend: Backend<'_>,
    ) -> Result<(), Error> {
        let [src, dst] = origins.map(|origin| origin - skew(origin));
        // SAFETY: the pair's offsets lead from these sectors back to the views.
        unsafe {
            match (backend.device, &self.launch) {
                _ if self.pair.bytes() == 0 => {}
                (Some(device), Some(launch)) => {
                    device.launch(launch, params, &[src, dst, 0, 0, 0, 0, 0, 0])?
                }
                (None, None) => host::copy(
                    &self.pair,
                    &self.tile,
                    with_exposed_provenance(src as usize),
                    with_exposed_provenance_mut(dst as usize),
                ),
                _ => unreachable!("work is planned for the back end that runs it"),
            }
        }
        Ok(())
    }
}

fn plan_flat(pair: &Pair, kernel: CopyKernel, policy: &Policy, params: &mut Params) -> Launch {
    let flat = |per_thread| Flat {
        threads: policy.flat_threads,
        per_thread,
        narrow_items: policy.narrow_items,
        prefetch: policy.prefetch == 1 && splits_sectors(pair),
    };
    match kernel {
        CopyKernel::Memcpy => memcpy(pair, flat(policy.memcpy_vectors), params),
        _ => strided(pair, flat((policy.generic_bytes / pair.element()).clamp(1, 8)), params),
    }
}

fn host_tile(pair: &Pair, kernel: CopyKernel, policy: &Policy) -> PerDim<usize> {
    match kernel {
        CopyKernel::Transpose => {
            pair.tile_extents((policy.host_tile_bytes / pair.element()).max(1), 4)
        }
        _ => pair.dims().iter().map(|dim| dim.extent).collect(),
    }
}
