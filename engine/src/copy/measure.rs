//! Plans that are measured, not predicted.

use std::time::{Duration, Instant};

use itertools::{Itertools, iproduct};

use super::CopyKernel::{Generic, Memcpy, Transpose};
use super::CopyPlan;
use crate::backend::Backend;
use crate::call::{Access, Call};
use crate::view::Operand;
use crate::{Error, Place, Policy, Stream, Target, View, ViewMut};

/// How long a candidate runs, unless one copy takes longer.
const BATCH: Duration = Duration::from_millis(1);
/// A candidate must gain more than noise over the best so far.
const LEAST_GAIN: f64 = 1.01;

impl CopyPlan {
    /// Times some dozens of plans on these views, and gives the fastest. The predicted one is
    /// among them.
    ///
    /// This makes the copy many times over, compiles up to ten kernels, and waits for the stream.
    /// Both views must lie on the stream's own device, which should be otherwise idle.
    ///
    /// ```
    /// use restride::{CopyPlan, Host, Layout, View, ViewMut};
    ///
    /// let (input, mut output) = (vec![1_u16; 60_000], vec![0; 60_000]);
    /// let src = View::new(&input, Layout::column_major([200, 300])?)?;
    /// let mut dst = ViewMut::new(&mut output, Layout::row_major([200, 300])?)?;
    /// let plan = CopyPlan::measured(src.reborrow(), dst.reborrow(), &Host::new())?;
    /// plan.run(src, dst, &Host::new())?;
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn measured<T>(
        mut src: View<'_, T>,
        mut dst: ViewMut<'_, T>,
        stream: &(impl Stream + ?Sized),
    ) -> Result<Self, Error> {
        fastest(&mut src.0, &mut dst.0, stream.backend())
    }
}

fn fastest(
    src: &mut Operand<'_>,
    dst: &mut Operand<'_>,
    backend: Backend<'_>,
) -> Result<CopyPlan, Error> {
    let target = Target::of(&backend)?;
    let layouts = [src.layout.clone(), dst.layout.clone()];
    let element = dst.element;
    let origins = {
        let mut call = Call::new(backend);
        [call.borrow(src, Access::Read)?, call.borrow(dst, Access::Write)?]
    };
    let plan = |policy| {
        CopyPlan::at(layouts.each_ref(), element, origins, target.clone().with_policy(policy))
    };
    let predicted = plan(target.policy.clone())?;
    let others = candidates(&target).into_iter().filter_map(|policy| plan(policy).ok());
    let plans = [predicted.clone()]
        .into_iter()
        .chain(others)
        .unique_by(|plan| format!("{:?}{:?}", plan.work.tiles, plan.job))
        .collect_vec();
    plans.iter().try_for_each(|plan| plan.compile(&backend))?;

    let mut best = (f64::INFINITY, predicted);
    for plan in plans {
        let mut seconds = |calls: u32| -> Result<f64, Error> {
            let start = Instant::now();
            (0..calls).try_for_each(|_| plan.run_untyped(src, dst, backend))?;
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
    let base = &target.policy;
    if target.place == Place::Host {
        let tiles = iproduct!([8 << 10, 32 << 10, 128 << 10], [1, 4, 16], [0, usize::MAX]).map(
            |(bytes, host_lean, host_stream_bytes)| Policy {
                host_tile_bytes: bytes,
                host_staged_bytes: bytes,
                host_lean,
                host_stream_bytes,
                ..base.clone()
            },
        );
        return tiles.collect();
    }
    let tiles = iproduct!([8 << 10, 12 << 10, 16 << 10], [1, 2, 4, 16], [0, 100]).map(
        |(tile_bytes, tile_lean, halo_percent)| Policy {
            tile_bytes,
            tile_lean,
            halo_percent,
            ragged_bytes: usize::MAX,
            search_bytes: 0,
            ..base.forcing(Transpose)
        },
    );
    let rows = [1, 2, 4].map(|memcpy_vectors| Policy { memcpy_vectors, ..base.forcing(Memcpy) });
    let words = [16, 32, 64].map(|generic_bytes| Policy { generic_bytes, ..base.forcing(Generic) });
    tiles.chain(rows).chain(words).collect()
}
