//! Plans that are measured, not predicted.

use std::time::{Duration, Instant};

use itertools::iproduct;

use super::copy_plan::CopyPlan;
use crate::base::error::Error;
use crate::base::names::CopyKernel::{Generic, Memcpy, Transpose};
use crate::base::place::Place;
use crate::base::policy::Policy;
use crate::base::target::Target;
use crate::exec::stream::{Backend, Stream};
use crate::memory::lease::Leases;
use crate::memory::view::{Untyped, View, ViewMut};

/// How long a candidate runs, unless one copy takes longer.
const BATCH: Duration = Duration::from_millis(1);
/// A candidate must gain more than noise over the best so far.
const LEAST_GAIN: f64 = 1.01;

impl CopyPlan {
    /// Times some dozens of plans on these views, and gives the fastest. The predicted one is
    /// among them.
    ///
    /// This makes the copy many times over, compiles about a dozen kernels, and waits for the stream.
    /// Both views must lie on the stream's own device, which should be otherwise idle.
    ///
    /// ```
    /// use restride::{CopyPlan, Host, Layout, View, ViewMut};
    ///
    /// let (input, mut output) = (vec![1_u16; 60_000], vec![0; 60_000]);
    /// let src = View::new(&input, Layout::column_major([200, 300])?)?;
    /// let mut dst = ViewMut::from_shape(&mut output, [200, 300])?;
    /// let plan = CopyPlan::measured(src.reborrow(), dst.reborrow(), &Host::new())?;
    /// plan.run(src, dst, &Host::new())?;
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn measured<T>(
        src: View<'_, T>,
        mut dst: ViewMut<'_, T>,
        stream: &(impl Stream + ?Sized),
    ) -> Result<Self, Error> {
        fastest(src.erased(), dst.erased(), stream.backend())
    }
}

fn fastest(
    src: &View<'_, Untyped>,
    dst: &mut ViewMut<'_, Untyped>,
    backend: Backend<'_>,
) -> Result<CopyPlan, Error> {
    let target = Target::of(&backend)?;
    let leases = Leases::new(backend.executor());
    leases.check_reach(src.0.memory.place)?;
    leases.check_reach(dst.0.memory.place)?;
    let mut plan = |policy| CopyPlan::of(src, dst, &target.clone().with_policy(policy));
    let predicted = plan(target.policy.clone())?;
    let mut plans = vec![predicted.clone()];
    for other in candidates(&target).into_iter().filter_map(|policy| plan(policy).ok()) {
        if !plans.iter().any(|plan| plan.plans.0.plans[0].runs_as(&other.plans.0.plans[0])) {
            plans.push(other);
        }
    }
    plans.iter().try_for_each(|plan| plan.compile(&backend))?;

    let mut best = (f64::INFINITY, predicted);
    for plan in plans {
        let mut seconds = |calls: u32| -> Result<f64, Error> {
            let start = Instant::now();
            (0..calls).try_for_each(|_| plan.run(src.reborrow(), dst.reborrow(), &backend))?;
            backend.device().map_or(Ok(()), |device| device.synchronize())?;
            Ok(start.elapsed().as_secs_f64() / f64::from(calls))
        };
        let once = seconds(1)?.min(seconds(1)?);
        let calls = (BATCH.as_secs_f64() / once).clamp(1.0, 200.0) as u32;
        let seconds = if once > 2.0 * best.0 && calls == 1 {
            once
        } else {
            seconds(calls)?.min(seconds(calls)?)
        };
        if seconds * LEAST_GAIN < best.0 {
            best = (seconds, plan);
        }
    }
    Ok(best.1)
}

fn candidates(target: &Target) -> Vec<Policy> {
    let changed = |change: &dyn Fn(&mut Policy)| {
        let mut policy = target.policy.clone();
        change(&mut policy);
        policy
    };
    if target.place == Place::Host {
        let tiles = iproduct!([8 << 10, 32 << 10, 128 << 10], [1, 4, 16], [0, usize::MAX]);
        let tiles = tiles.map(|(bytes, aspect, stream_bytes)| {
            changed(&|Policy { host, .. }| {
                (host.tile_bytes, host.staged_bytes) = (bytes, bytes);
                (host.aspect, host.stream_bytes) = (aspect, stream_bytes);
            })
        });
        return tiles.collect();
    }
    let tiles = iproduct!([8 << 10, 12 << 10, 16 << 10], [1, 2, 4, 16], [0, 100]);
    let tiles = tiles.map(|(bytes, aspect, halo_percent)| {
        changed(&|Policy { choice, transpose, .. }| {
            choice.force(Transpose);
            (choice.cached_bytes, transpose.direct_run) = (0, 0);
            (transpose.tile_bytes, transpose.aspect) = (bytes, aspect);
            transpose.halo_percent = halo_percent;
            // The tile is taken as it is, and its walk always searched for.
            (transpose.ragged_bytes, transpose.search_bytes) = (usize::MAX, 0);
        })
    });
    let direct_tiles =
        iproduct!([4 << 10, 8 << 10, 16 << 10], [32, 64]).map(|(bytes, thread_bytes)| {
            changed(&|Policy { choice, transpose, .. }| {
                choice.force(Transpose);
                transpose.direct_run = usize::MAX;
                (transpose.direct_tile_bytes, transpose.direct_thread_bytes) =
                    (bytes, thread_bytes);
            })
        });
    let rows = [1, 2, 4].map(|vectors| {
        changed(&|Policy { choice, flat, .. }| {
            choice.force(Memcpy);
            flat.memcpy_vectors = vectors;
        })
    });
    let words = [16, 32, 64].map(|bytes| {
        changed(&|Policy { choice, flat, .. }| {
            choice.force(Generic);
            flat.generic_bytes = bytes;
        })
    });
    tiles.chain(direct_tiles).chain(rows).chain(words).collect()
}
