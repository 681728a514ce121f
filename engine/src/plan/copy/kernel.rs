//! One kernel's copy.

use restride_kernels::gpu::{
    BadPairs, Groups, Indices, Pieces, dense, dense_pack, gather, memcpy, nothing, strided,
    transpose,
};
use restride_kernels::{Params, SECTOR};
use restride_layout::{Pair, PerDim};

use super::bound::BoundCopy;
use super::choice::{choose, follows_the_source, goes_by_words, prefetches};
use super::fanout::fan_out;
use super::flat::Sharer;
use super::normal::Normal;
use super::pack::{Packed, pack_size};
use super::rows::{self, RowIndices};
use super::simple::Tiling;
use super::thread_map::find_groups;
use super::{host, simple, tile};
use crate::base::error::Error;
use crate::base::names::CopyKernel;
use crate::base::policy::Policy;
use crate::base::target::PlanContext;
use crate::plan::steps::{Choice, KernelPlan, Method, Plan, Step, check_grid};

/// Adds the step that makes `copy` where `context` runs, once or for each pair of `rows`. Gives
/// its kernel.
#[inline]
pub fn plan_kernel(
    copy: &BoundCopy<'_>,
    rows: Option<&RowIndices>,
    context: PlanContext<'_>,
    plan: &mut Plan,
) -> Result<CopyKernel, Error> {
    // A step takes as long to move as to plan, so it is filled where it lies.
    let (src, dst) = (copy.src.sector(), copy.dst.sector());
    plan.steps.push(Step::Copy(KernelPlan {
        given: Pair::default(),
        normal: Normal::of(Pair::default(), copy),
        src,
        dst,
        choice: Choice { kernel: CopyKernel::Memcpy, reason: "" },
        method: Method::Nothing,
    }));
    let Some(Step::Copy(KernelPlan { given, normal, choice, method, .. })) = plan.steps.last_mut()
    else {
        unreachable!("it was just added")
    };
    copy.write_pair(given)?;
    normal.pair.clone_from(given);
    normal.simplify(copy, !context.is_host())?;

    let (policy, usual) = (context.policy, choose(normal, copy, rows.is_some(), context));
    let indices = rows.map(|rows| &rows.indices);
    let gathering = match indices.filter(|_| !context.is_host()) {
        Some(indices) if rows.is_some_and(|rows| rows.reads_first) => {
            Some(rows::reading_first(&mut normal.pair, indices, &policy.indexed))
        }
        Some(indices) => rows::gathering(normal, indices, usual.kernel, policy)?,
        None => None,
    };
    *choice = gathering.map_or(usual, |(choice, _)| choice);
    let (pair, kernel) = (&normal.pair, choice.kernel);
    tracing::trace!(%kernel, choice.reason, bytes = pair.bytes(), "planned a copy");

    let pieces = Pieces {
        conversion: normal.conversion.as_ref(),
        factors: normal.factors.as_deref(),
        copies: normal.copies,
        indices,
        page_threads: policy.flat.threads,
        ..Pieces::plain(pair, src, dst)
    };
    match (context.multiprocessors, gathering.zip(indices)) {
        (None, _) if pair.bytes() == 0 && rows.is_none() => {}
        (None, _) => {
            let tiling = host::tiling(pair, kernel, normal.conversion.is_some(), &policy.host);
            let rows = rows.map(|rows| rows::on_host(normal, rows, kernel, policy).into());
            *method = Method::Host(tiling, rows);
        }
        (Some(multiprocessors), Some(((_, how), indices))) => {
            let flat = Sharer { pair, multiprocessors, policy }.gathered_words(how.shares);
            *method = Method::Launch(gather(&pieces, indices, how, flat, &mut plan.params), None);
        }
        (Some(count), None) => {
            on_gpu(&pieces, kernel, copy, (count, policy), (method, &mut plan.params))?;
        }
    }
    if let Method::Launch(launch, _) = method {
        check_grid(launch.blocks)?;
    }
    Ok(kernel)
}

/// Sets `method`, unless there is nothing to do.
#[inline(always)]
fn on_gpu(
    pieces: &Pieces<'_>,
    kernel: CopyKernel,
    copy: &BoundCopy<'_>,
    (multiprocessors, policy): (usize, &Policy),
    (method, params): (&mut Method, &mut Params),
) -> Result<(), Error> {
    let pair = pieces.pair;
    if pair.bytes() == 0 || pair.batch().extent == 0 {
        let reports = |it: &Indices| it.bad_pairs != BadPairs::Skipped && it.pairs() > 0;
        if pieces.indices.is_some_and(reports) {
            *method = Method::Launch(nothing(pieces, params), None);
        }
        return Ok(());
    }
    let sharer = Sharer { pair, multiprocessors, policy };
    let may_be_dense = kernel != CopyKernel::Dma && policy.choice.forced_kernel().is_none();
    if let Some(times) = dense_pack(pieces).filter(|_| may_be_dense) {
        let (packs, flat) = sharer.packs(times);
        *method = Method::Launch(dense(pieces, packs, flat, params), None);
        return Ok(());
    }
    let kernel = match kernel {
        CopyKernel::Memcpy if goes_by_words(pair, copy, sharer.loads_at_once(), &policy.choice) => {
            CopyKernel::Generic
        }
        chosen => chosen,
    };
    let prefetch = prefetches(pair, kernel, copy.dst.residence, policy);
    if kernel == CopyKernel::Transpose
        && let Some(Tiling { tile, lengths }) =
            simple::tile(pieces, prefetch, multiprocessors, policy)
    {
        *method = Method::Launch(tile.launch(pieces, &lengths, params), Some(lengths));
        return Ok(());
    }
    let fanned = match kernel {
        CopyKernel::Transpose => fan_out(pieces, SECTOR, &policy.fanout),
        CopyKernel::Generic if !prefetch => fan_out(pieces, pair.element(), &policy.fanout),
        _ => None,
    };
    let is_reordered = kernel == CopyKernel::Generic && follows_the_source(pieces, &policy.choice);
    let fanned = fanned.or_else(|| is_reordered.then(|| (pair.in_src_order(), pieces.fanout)));
    let pieces = &match &fanned {
        Some((pair, fanout)) => Pieces { pair, fanout: *fanout, ..*pieces },
        None => *pieces,
    };

    *method = match kernel {
        CopyKernel::Dma => Method::Dma,
        CopyKernel::Memcpy => {
            Method::Launch(memcpy(pieces, sharer.vectors(prefetch), params), None)
        }
        CopyKernel::Transpose => {
            return by_tiles(pieces, prefetch, (multiprocessors, policy), (method, params));
        }
        _ => Method::Launch(strided(pieces, sharer.words(pieces, prefetch), params), None),
    };
    Ok(())
}

#[inline(never)]
fn by_tiles(
    pieces: &Pieces<'_>,
    prefetch: bool,
    (multiprocessors, policy): (usize, &Policy),
    (method, params): (&mut Method, &mut Params),
) -> Result<(), Error> {
    let (packed, pack) = (&mut None, pack_size(pieces, &policy.transpose));
    let mut pieces = *pieces;
    let mut is_divided = false;
    if pack > 1 {
        let packed = packed.insert(Packed::new(&pieces, pack));
        (pieces.pair, pieces.factors) = (&packed.pair, packed.factors.as_ref());
        is_divided = packed.is_divided;
    }
    let tile = tile::tile(pieces.pair, pack > 1, multiprocessors, policy);
    check_grid(tile.count())?;
    let mut groups = Groups::default();
    find_groups(&pieces, &tile, &policy.transpose, &mut groups);
    let how = tile::transposition(&pieces, (&tile, &groups), prefetch, policy);

    let mut extents = PerDim::new();
    tile.cuts.iter().for_each(|cut| extents.push(cut.length()));
    if is_divided {
        let packs = extents.remove(1);
        extents[0] *= packs;
    }
    *method = Method::Launch(transpose(&pieces, &how, params), Some(extents));
    Ok(())
}
