//! One kernel's copy.

use restride_kernels::gpu::{
    BadPairs, Flat, Gathering, Groups, Indices, Pieces, dense, dense_pack, gather, memcpy, nothing,
    strided, transpose,
};
use restride_kernels::{Params, SECTOR, Shares};
use restride_layout::{Pair, PerDim};

use super::bound::BoundCopy;
use super::choice::{
    choose, follows_the_source, goes_by_words, is_cached, is_partly_cached, prefetches,
};
use super::fanout::fan_out;
use super::normal::Normal;
use super::pack::{Packed, pack_size};
use super::rows::{self, RowIndices};
use super::thread_map::find_groups;
use super::{aligned, host, tile};
use crate::base::error::Error;
use crate::base::names::CopyKernel;
use crate::base::policy::{FlatPolicy, Policy};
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
        (_, Some(((_, how), indices))) => {
            *method = by_gathering(&pieces, indices, how, policy, &mut plan.params);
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
    let may_be_dense = kernel != CopyKernel::Dma && policy.choice.forced_kernel().is_none();
    if let Some(times) = dense_pack(pieces).filter(|_| may_be_dense) {
        let flat = flat(pair, packs_of_a_thread(pair, times, policy), false, &policy.flat);
        *method = Method::Launch(dense(pieces, times, flat, params), None);
        return Ok(());
    }
    if kernel == CopyKernel::Transpose
        && let Some(tile) = aligned::tile(pieces, policy)
    {
        let extents = (0..pair.dims().len()).map(|k| tile.extent(k)).collect();
        *method = Method::Launch(tile.launch(pieces, params), Some(extents));
        return Ok(());
    }
    let kernel = match kernel {
        CopyKernel::Memcpy if goes_by_words(pair, copy, &policy.choice) => CopyKernel::Generic,
        chosen => chosen,
    };
    let prefetch = prefetches(pair, kernel, copy.dst.residence, policy);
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

    let flat = |per_thread| flat(pieces.pair, per_thread, prefetch, &policy.flat);
    *method = match kernel {
        CopyKernel::Dma => Method::Dma,
        CopyKernel::Memcpy => {
            Method::Launch(memcpy(pieces, flat(policy.flat.memcpy_vectors), params), None)
        }
        CopyKernel::Transpose => {
            return by_tiles(pieces, prefetch, (multiprocessors, policy), (method, params));
        }
        _ => {
            let mut flat = flat(words_of_a_thread(pieces, policy));
            if is_cached(pair, &policy.choice) {
                flat.threads = flat.threads.min(policy.flat.cached_threads);
            }
            Method::Launch(strided(pieces, flat, params), None)
        }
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

#[inline(never)]
fn by_gathering(
    pieces: &Pieces<'_>,
    indices: &Indices,
    how: Gathering,
    policy: &Policy,
    params: &mut Params,
) -> Method {
    let per_thread = rows::words_of_a_thread(pieces.pair, how.shares, policy);
    let mut flat = Flat { per_thread, ..flat(pieces.pair, per_thread, false, &policy.flat) };
    if how.shares == Shares::Pair && is_partly_cached(pieces.pair, &policy.choice) {
        flat.threads = flat.threads.min(policy.flat.cached_threads);
    }
    Method::Launch(gather(pieces, indices, how, flat, params), None)
}

/// In the generic kernel.
#[inline]
fn words_of_a_thread(pieces: &Pieces<'_>, Policy { choice, flat, .. }: &Policy) -> usize {
    let pair = pieces.pair;
    let has_cached_rows = || {
        pair.shared_run().0 > pair.element()
            && pair.bytes() >= flat.doubled_bytes
            && is_partly_cached(pair, choice)
    };
    let is_doubled = pieces.conversion.is_some() || pieces.copies > 1 || has_cached_rows();
    let bytes = flat.generic_bytes << usize::from(is_doubled);
    (bytes / pair.element().max(pair.src_element())).clamp(1, flat.most_words)
}

/// In the dense kernel, whose packs are `times` words.
#[inline]
fn packs_of_a_thread(pair: &Pair, times: usize, policy: &Policy) -> usize {
    let mostly_loads = pair.src_element() >= policy.flat.loading_ratio * pair.element();
    let is_doubled = !is_cached(pair, &policy.choice)
        && (mostly_loads || is_partly_cached(pair, &policy.choice));
    let bytes = policy.flat.dense_bytes << usize::from(is_doubled);
    (bytes / (times * pair.src_element())).clamp(1, policy.flat.most_packs)
}

#[inline]
fn flat(pair: &Pair, per_thread: usize, prefetch: bool, policy: &FlatPolicy) -> Flat {
    let is_paged = pair.batch().extent > 1;
    Flat {
        threads: policy.threads,
        per_thread: if is_paged { per_thread.max(policy.page_items) } else { per_thread },
        narrow_items: policy.narrow_items,
        prefetch,
    }
}
