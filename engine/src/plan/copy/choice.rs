//! Which kernel suits a pair.

use restride_kernels::gpu::Pieces;
use restride_kernels::host::{CACHE_LINE, Simd};
use restride_kernels::{LINE, SECTOR, VECTOR, WARP, alignment};
use restride_layout::Pair;

use super::bound::BoundCopy;
use super::normal::Normal;
use crate::base::names::CopyKernel;
use crate::base::policy::{ChoicePolicy, HostPolicy, Policy};
use crate::base::target::PlanContext;
use crate::memory::bound::Residence;
use crate::plan::steps::Choice;

/// The first rule that fits a normalised pair decides.
#[inline]
pub(super) fn choose(
    normal: &Normal,
    copy: &BoundCopy<'_>,
    is_indexed: bool,
    context: PlanContext<'_>,
) -> Choice {
    use CopyKernel::{Generic, Memcpy};
    let (pair, policy, converts) = (&normal.pair, context.policy, !normal.keeps_bytes());
    let (kernel, reason) = match policy.choice.forced_kernel() {
        _ if pair.bytes() == 0 => (Memcpy, "there is nothing to copy"),
        _ if !context.is_host() && !normal.can_be_tiled() => {
            (Generic, "the numbers are not aligned, or their factors have too many dimensions")
        }
        Some(asked) if !pair.dims().is_empty() => {
            (if converts && asked == Memcpy { Generic } else { asked }, "the policy asks for it")
        }
        _ if context.is_host() => on_host(pair, converts, &policy.host),
        _ => {
            on_gpu(pair, !converts, !is_indexed && copy.src.residence != copy.dst.residence, policy)
        }
    };
    Choice { kernel, reason }
}

/// The copy engine serves copies across the bus, and takes no indices.
fn on_gpu(
    pair: &Pair,
    keeps_bytes: bool,
    may_use_engine: bool,
    policy: &Policy,
) -> (CopyKernel, &'static str) {
    if keeps_bytes && may_use_engine && suits_the_copy_engine(pair, policy.transfer.dma_row) {
        let reason =
            "the copy engine takes long rows at one pitch, and leaves the multiprocessors free";
        return (CopyKernel::Dma, reason);
    }
    let policy = &policy.choice;
    match keeps_bytes.then(|| has_rows(pair, policy)).flatten() {
        Some(reason) => (CopyKernel::Memcpy, reason),
        None => by_words_or_tiles(pair, policy),
    }
}

fn suits_the_copy_engine(pair: &Pair, least_row: usize) -> bool {
    let (run, rows) = pair.shared_run();
    let is_pitch = |stride: isize| (run as isize..=i32::MAX as isize).contains(&stride);
    rows.is_empty()
        || matches!(rows, [dim] if run >= least_row && is_pitch(dim.src) && is_pitch(dim.dst))
}

/// Why the memcpy kernel suits a copy of bytes, if it does.
fn has_rows(pair: &Pair, policy: &ChoicePolicy) -> Option<&'static str> {
    let (run, rows) = pair.shared_run();
    let has_gaps = || pair.element() < VECTOR && run == pair.dst_run().0;
    if rows.is_empty() {
        Some("both sides are one contiguous run")
    } else if run >= policy.long_run {
        Some("both sides have the same long rows")
    } else if run >= policy.gapped_run && !is_tiny(pair, policy) && has_gaps() {
        Some("both sides have the same rows, and the destination has gaps between them")
    } else {
        None
    }
}

/// Whether the rows of a memcpy go a word at a time. Aligned words need no realigning, whose
/// arithmetic shows where DRAM does not hide it: in L2, and in a broadcast.
#[inline]
pub(super) fn goes_by_words(
    pair: &Pair,
    copy: &BoundCopy<'_>,
    loads_at_once: bool,
    policy: &ChoicePolicy,
) -> bool {
    let is_broadcast = || pair.dims().iter().any(|dim| dim.src == 0);
    policy.forced_kernel().is_none()
        && copy.residences() == [Residence::Own; 2]
        && if loads_at_once && pair.element() == VECTOR || is_cached(pair, policy) {
            pair.element() > 1
        } else {
            pair.element() >= policy.wide_word && is_broadcast()
        }
}

/// Whether the generic kernel takes the shared runs in the source's order. A warp's loads then share lines,
/// and its stores lose nothing as long as they are whole sectors and L2 gathers them.
#[inline]
pub(super) fn follows_the_source(pieces: &Pieces<'_>, policy: &ChoicePolicy) -> bool {
    let (pair, (run, rows)) = (pieces.pair, pieces.pair.shared_run());
    let starts = rows.iter().fold(pair.dst_offset(), |bits, dim| bits | dim.dst);
    rows.len() > 1
        && is_partly_cached(pair, policy)
        && alignment(starts | run as isize, SECTOR) == SECTOR
        && rows.iter().all(|dim| dim.src != 0)
        && pieces.indices.is_none()
        && pieces.factors.is_none()
}

fn by_words_or_tiles(pair: &Pair, policy: &ChoicePolicy) -> (CopyKernel, &'static str) {
    use CopyKernel::{Generic, Transpose};
    let Some(inner) = pair.dims().first().filter(|_| !is_tiny(pair, policy)) else {
        return (Generic, "the copy is too small to gain from tiles");
    };
    let (src_word, word, is_cached) = (pair.src_element(), pair.element(), is_cached(pair, policy));
    let is_near = match is_cached {
        true => is_near_in_l2(pair, policy),
        false => word >= policy.wide_word && inner.src == 0,
    };
    let has_wide_words = src_word >= wide_word(pair, policy)
        || word >= if is_cached { wide_word(pair, policy) } else { VECTOR };
    let has_short_rows = is_cached && word > 1 && pair.dst_run().0 < SECTOR;
    let is_sparse = || pair.dims().iter().all(|dim| dim.src.unsigned_abs() >= src_word + SECTOR);

    if is_cached && shares_sectors(pair) {
        (Transpose, "the shared runs are parts of sectors, which a tile reads whole")
    } else if is_near {
        (Generic, "a warp finds its words in a few lines of the source")
    } else if repeats_few_lines(pair, policy) {
        (Generic, "the source is broadcast so often that the caches serve its words")
    } else if revisits_lines(pair, policy) {
        (Transpose, "the two sides have different inner dimensions")
    } else if has_wide_words || has_short_rows || is_sparse() {
        (Generic, "the destination's order reads each line of the source once")
    } else {
        (Transpose, "the words are narrow, and a tile gathers them into vectors")
    }
}

/// Whether the destination's order leaves each sector of the source after one short run, for a later block.
fn shares_sectors(pair: &Pair) -> bool {
    let (run, rows) = pair.shared_run();
    let src_run = run / pair.element() * pair.src_element();
    (pair.src_element() + 1..SECTOR).contains(&src_run)
        && rows.first().is_some_and(|next| next.src.unsigned_abs() >= LINE)
        && rows.iter().any(|dim| dim.src.unsigned_abs() == src_run)
}

/// Whether L1 gathers a warp's words as fast as a tile would. It serves one line in a cycle.
fn is_near_in_l2(pair: &Pair, policy: &ChoicePolicy) -> bool {
    let (src_word, stride) = (pair.src_element(), pair.dims()[0].src.unsigned_abs());
    let widest = src_word.max(pair.element());
    let is_wide = widest >= policy.wide_word;
    let reach = if is_wide { SECTOR.max(widest) } else { policy.near_words * widest };
    let (unaligned, tight) = policy.lines_per_byte;
    let lines = touched_bytes(pair, WARP, LINE) / LINE;
    let uses_its_sectors =
        || touched_bytes(pair, policy.block_words, SECTOR) <= 2 * policy.block_words * src_word;
    widest > 1
        && ((stride <= reach && lines <= unaligned * widest)
            || (lines <= tight * pair.element().min(policy.wide_word) && uses_its_sectors()))
}

/// Roughly what the first `words` of the destination touch of the source, in whole units.
fn touched_bytes(pair: &Pair, mut words: usize, unit: usize) -> usize {
    pair.dims().iter().fold(unit, |bytes, dim| {
        let taken = dim.extent.min(words);
        words = words.div_ceil(taken);
        bytes + bytes * (taken - 1) * dim.src.unsigned_abs().min(unit) / unit
    })
}

fn is_tiny(pair: &Pair, policy: &ChoicePolicy) -> bool {
    total_bytes(pair) < policy.tiny_bytes
        || pair.bytes() < policy.tiny_bytes / policy.tiny_page_divisor
}

/// Whether L2 holds the copy, and perhaps did before it.
pub(super) fn is_cached(pair: &Pair, policy: &ChoicePolicy) -> bool {
    mean_bytes(pair) < policy.cached_bytes
}

/// Whether it holds at least a large part.
pub(super) fn is_partly_cached(pair: &Pair, policy: &ChoicePolicy) -> bool {
    mean_bytes(pair) / 2 < policy.cached_bytes
}

/// What a copy writes, or half of all that it moves if it narrows.
pub(super) fn mean_bytes(pair: &Pair) -> usize {
    let (written, narrows) = (total_bytes(pair), pair.src_element() > pair.element());
    if narrows { read_bytes(pair).midpoint(written) } else { written }
}

/// What a GPU loads for all copies of a batch, whose elements are powers of two.
pub(super) fn read_bytes(pair: &Pair) -> usize {
    (total_bytes(pair) >> pair.element().ilog2()).saturating_mul(pair.src_element())
}

fn wide_word(pair: &Pair, policy: &ChoicePolicy) -> usize {
    if is_cached(pair, policy) { policy.wide_word / 2 } else { policy.wide_word }
}

#[inline]
pub fn on_host(pair: &Pair, converts: bool, policy: &HostPolicy) -> (CopyKernel, &'static str) {
    use CopyKernel::{Generic, Memcpy, Transpose};
    let (run, rows) = pair.shared_run();
    let by_rows = if converts { Generic } else { Memcpy };
    if rows.is_empty() {
        (by_rows, "both sides are one contiguous run")
    } else if is_small(pair.bytes(), run, policy) {
        (Generic, "the copy is too small to gain from tiles")
    } else if run >= policy.long_run
        || (run >= CACHE_LINE && (converts || !streams(pair, false, policy)))
    {
        (by_rows, "both sides have the same long rows")
    } else if !converts && reads_lines_in_order(pair) {
        (Generic, "the destination's order reads each line of the source once")
    } else {
        (Transpose, "the runs are short, and a tile gathers them into vectors and lines")
    }
}

/// Whether each run lies in the line after the last one's, or a little further on. The processor
/// fetches those by itself.
fn reads_lines_in_order(pair: &Pair) -> bool {
    let (run, rows) = pair.shared_run();
    (run + CACHE_LINE..=2 * CACHE_LINE).contains(&rows[0].src.unsigned_abs())
        && rows.is_sorted_by_key(|dim| dim.src.unsigned_abs())
}

/// Whether the host moves these runs, in any order, sooner than it would fill a tile's tables.
#[inline]
pub fn is_small(bytes: usize, run: usize, policy: &HostPolicy) -> bool {
    bytes <= policy.small_bytes && (run >= CACHE_LINE || bytes <= run * policy.few_runs)
}

/// Whether the destination is too large to stay in the host's caches, and can be written past them.
pub(super) fn streams(pair: &Pair, converts: bool, policy: &HostPolicy) -> bool {
    let is_large = |times: usize| total_bytes(pair) / times >= policy.stream_bytes;
    let pays = || match converts {
        // Converted numbers take a detour through a staging block. That pays where writing dominates.
        true => {
            pair.element() > pair.src_element()
                && is_large(policy.converted_stream_times)
                && pair.dst_run().0 >= policy.self_fetching_run.min(policy.stream_bytes)
        }
        false => pair.shared_run().0 < CACHE_LINE || policy.streams_runs(total_bytes(pair)),
    };
    is_large(1)
        && pays()
        && pair.dst_run().0 >= policy.least_streamed_row.min(policy.stream_bytes)
        && policy.simd() != Simd::Portable
}

/// The bytes of all copies of a batch.
pub(super) fn total_bytes(pair: &Pair) -> usize {
    pair.bytes().saturating_mul(pair.batch().extent)
}

/// Whether a broadcast leaves the source small, and a warp stores enough for each line that it reads.
/// Tiles catch up in a copy of many times L2's size.
fn repeats_few_lines(pair: &Pair, policy: &ChoicePolicy) -> bool {
    let stride = pair.dims()[0].src.unsigned_abs().min(policy.line_bytes);
    (1..=policy.repeated_words * pair.element()).contains(&stride)
        && pair.dims().iter().any(|dim| dim.src == 0 && dim.extent >= policy.many_repeats)
        && total_bytes(pair) / policy.repeated_caches < policy.cached_bytes
}

/// Whether the destination's order comes back to a line of the source after a warp has left it.
fn revisits_lines(pair: &Pair, policy: &ChoicePolicy) -> bool {
    let mut inner_bytes = pair.src_element();
    pair.dims().iter().any(|dim| {
        let stride = dim.src.unsigned_abs();
        // Runs that end inside a line share it with the next. L1 bridges more for whole sectors.
        let lines = if stride.is_multiple_of(2 * SECTOR) { 1 } else { policy.shared_lines };
        let near = lines * policy.line_bytes;
        let bridged = if stride.is_multiple_of(SECTOR) { policy.l1_bridges } else { 2 * SECTOR };
        let revisits = inner_bytes > bridged.max(stride) && (1..near).contains(&stride);
        inner_bytes *= dim.extent;
        revisits
    })
}

/// Whether `kernel` should fetch early the sectors that it writes only in part. L2 must read those
/// from DRAM, unless it has them.
pub fn prefetches(pair: &Pair, kernel: CopyKernel, dst: Residence, policy: &Policy) -> bool {
    if policy.flat.prefetch == 0 || dst != Residence::Own || is_cached(pair, &policy.choice) {
        return false;
    }
    let (run, inner) = pair.dst_run();
    let outer = &pair.dims()[inner..];
    let ends = outer.iter().fold(pair.dst_offset() | run as isize, |bits, dim| bits | dim.dst);
    let has_partial_sectors = !outer.is_empty() && ends % SECTOR as isize != 0;
    // The memcpy kernel fetches at the ends of each shared run, and the generic one at each word.
    let fetches_little_else = match kernel {
        CopyKernel::Transpose => true,
        CopyKernel::Memcpy => run <= pair.shared_run().0.max(SECTOR),
        _ => run <= pair.shared_run().0.clamp(SECTOR, policy.choice.long_run.max(SECTOR)),
    };
    has_partial_sectors && fetches_little_else
}
