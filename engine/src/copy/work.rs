//! One kernel's copy, ready to run.

use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use restride_kernels::copy::{Flat, memcpy, strided};
use restride_kernels::host::{self, Threads, Tiling};
use restride_kernels::{Conversion, Job, SECTOR};
use restride_layout::{Dim, Pair, PerDim};

use super::choice::{Choice, CopyKernel, choose, splits_sectors};
use super::host::plan_host;
use super::tile::plan_transpose;
use crate::backend::{Backend, Runner, check_grid};
use crate::{Error, Layout, Policy};

/// Pairs two layouts, each with the size of its element. Those must be one size, and not 0.
#[inline]
pub(crate) fn new_pair(src: (&Layout, usize), dst: (&Layout, usize)) -> Result<Pair, Error> {
    match (src.1, dst.1) {
        (src, dst) if src != dst => Err(Error::ElementMismatch { src, dst }),
        (0, _) => Err(Error::EmptyElement),
        (element, _) => Ok(Pair::new(src.0, dst.0, element)?),
    }
}

/// All that planning depends on besides the pair and its alignment.
pub(crate) struct Setting<'a> {
    pub policy: &'a Policy,
    /// `None` on the host.
    pub multiprocessors: Option<usize>,
    pub conversion: Option<Conversion>,
    /// Whether the source, and the destination, lie across the bus from a GPU.
    pub remote: [bool; 2],
}

impl<'a> Setting<'a> {
    /// For a plain copy in the device's own memory.
    pub fn plain(policy: &'a Policy, multiprocessors: Option<usize>) -> Self {
        Self { policy, multiprocessors, conversion: None, remote: [false; 2] }
    }
}

/// The outcome of planning, which holds for any buffers that lie alike in their sectors.
#[derive(Clone, Debug)]
pub(crate) struct Work {
    skews: [u64; 2],
    /// Normalised, with offsets that count from the sectors of index zero.
    pub pair: Pair,
    pub choice: Choice,
    pub conversion: Option<Conversion>,
    pub tiles: Tiles,
}

#[derive(Clone, Debug)]
pub(crate) enum Tiles {
    None,
    /// The extents of the transpose kernel's tile.
    Gpu(PerDim<usize>),
    Host(Tiling),
}

fn skew(origin: u64) -> u64 {
    origin % SECTOR as u64
}

impl Work {
    /// Plans `pair` for views whose index zero is at `origins`. For a GPU it writes `job`.
    #[inline(always)]
    pub fn new(
        pair: Pair,
        origins: [u64; 2],
        setting: &Setting<'_>,
        job: &mut Job,
    ) -> Result<Self, Error> {
        let skews = origins.map(skew);
        let pair = pair.at(skews[0] as isize, skews[1] as isize).normalize();
        let choice = choose(&pair, setting);
        let tiles = match (setting.multiprocessors, choice.kernel) {
            _ if pair.bytes() == 0 || pair.batch().extent == 0 => Tiles::None,
            (None, kernel) => Tiles::Host(plan_host(&pair, kernel, setting)),
            (Some(count), CopyKernel::Transpose) => {
                Tiles::Gpu(plan_transpose(&pair, count, setting, job)?)
            }
            (Some(_), kernel) => {
                plan_flat(&pair, kernel, setting, job);
                Tiles::None
            }
        };
        job.launches().try_for_each(|(launch, _)| check_grid(launch.blocks))?;
        tracing::trace!(%choice.kernel, choice.reason, bytes = pair.bytes(), "planned a copy");
        Ok(Self { skews, pair, choice, conversion: setting.conversion, tiles })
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
    /// `job` must be this work's, which suits `origins`. They must be those of views that have its
    /// layouts and share no byte, until it has run.
    #[inline]
    pub unsafe fn run(
        &self,
        job: &Job,
        origins: [u64; 2],
        reads_gaps: bool,
        backend: Backend<'_>,
    ) -> Result<(), Error> {
        let buffers = Self::buffers(origins);
        // SAFETY: the caller's promise carries over.
        unsafe {
            match (backend.runner, &self.tiles) {
                (Runner::Host | Runner::Device(_), Tiles::Host(_)) => {
                    self.run_on_host([buffers[0], buffers[1]], reads_gaps, backend.threads());
                    Ok(())
                }
                (Runner::Device(device), _) if self.choice.kernel == CopyKernel::Dma => {
                    let ((bytes, rows), pair) = (self.pair.shared_run(), &self.pair);
                    let starts = [
                        buffers[0].wrapping_add(pair.src_offset() as u64),
                        buffers[1].wrapping_add(pair.dst_offset() as u64),
                    ];
                    device.transfer(
                        starts,
                        bytes,
                        *rows.first().unwrap_or(&Dim { extent: 1, src: 0, dst: 0 }),
                    )
                }
                _ => backend.dispatch(job, buffers, || {}),
            }
        }
    }

    /// # Safety
    ///
    /// These addresses of the host must lead to views of the work's layouts that share no byte.
    /// With `reads_gaps` the source's gaps must be readable too.
    #[inline]
    pub unsafe fn run_on_host(&self, [src, dst]: [u64; 2], reads_gaps: bool, threads: Threads) {
        let buffers =
            (with_exposed_provenance(src as usize), with_exposed_provenance_mut(dst as usize));
        if let Tiles::Host(tiling) = &self.tiles {
            // SAFETY: the caller's promise carries over.
            unsafe { host::copy(&self.pair, self.conversion, tiling, threads, buffers, reads_gaps) }
        }
    }
}

fn plan_flat(pair: &Pair, kernel: CopyKernel, setting: &Setting<'_>, job: &mut Job) {
    let policy = setting.policy;
    let flat = |per_thread| Flat {
        threads: policy.flat_threads,
        // A page's threads first wait for its number, so each should have more to do.
        per_thread: if pair.batch().extent > 1 { usize::max(per_thread, 4) } else { per_thread },
        narrow_items: policy.narrow_items,
        prefetch: policy.prefetch == 1 && !setting.remote[1] && splits_sectors(pair),
    };
    let words = policy.generic_bytes / pair.element().min(pair.src_element());
    match kernel {
        CopyKernel::Dma => {}
        CopyKernel::Memcpy => memcpy(pair, flat(policy.memcpy_vectors), job),
        _ => strided(pair, setting.conversion, flat(words.clamp(1, 8)), job),
    }
}
