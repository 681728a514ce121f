//! How a copy that is made for each of many pairs of rows goes through them.

use restride_kernels::gpu::{Gathering, Indices, ROWS};
use restride_kernels::host::RowOrder;
use restride_kernels::{Duplicates, Factors, Shares};
use restride_layout::Pair;

use super::bound::BoundCopy;
use super::choice::{is_cached, total_bytes};
use super::normal::Normal;
use crate::base::error::Error;
use crate::base::names::CopyKernel;
use crate::base::policy::{IndexedPolicy, Policy};
use crate::plan::steps::{Choice, HostRows};

/// The copy of one row, and its rows unless that is all.
pub type RowCopy<'a> = (BoundCopy<'a>, Option<RowIndices>);

/// Indices, and whether the two sides that they index are one array.
#[derive(Clone, Hash)]
pub struct RowIndices {
    pub indices: Indices,
    pub are_one: bool,
    /// Whether each block of a GPU must read some columns of all pairs before it writes them.
    pub reads_first: bool,
}

/// How many dimensions of a row lie inside the distance between rows. A side without an index says
/// what that is, and otherwise the destination's outermost indexed axis does.
pub fn inner_dims(pair: &Pair, indices: &Indices) -> usize {
    let follows_src = indices.src.is_none();
    let distance = match (&indices.dst, indices.dims.first()) {
        (Some(lookup), _) if !follows_src => lookup.row_strides().map(isize::unsigned_abs).max(),
        (_, dim) => dim.map(|dim| dim.strides[ROWS[usize::from(!follows_src)]].unsigned_abs()),
    };
    let distance = distance.filter(|&distance| distance > 0).unwrap_or(usize::MAX);
    let strides = pair.dims().iter().map(|dim| if follows_src { dim.src } else { dim.dst });
    strides.take_while(|stride| stride.unsigned_abs() < distance).count()
}

/// On a GPU: the gather kernel, or `None` for a thread group that runs the `usual` kernel for each
/// pair. Only a thread group has tiles, and vectors that are realigned.
pub(super) fn gathering(
    normal: &Normal,
    indices: &Indices,
    usual: CopyKernel,
    policy: &Policy,
) -> Result<Option<(Choice, Gathering)>, Error> {
    let (pair, rank) = (&normal.pair, normal.pair.dims().len() + indices.dims.len());
    if indices.pairs() == 0 {
        return Ok(None);
    }
    // Thread groups still report the bad entries of empty rows.
    if pair.bytes() == 0 {
        Error::check_limit("dimensions in an index", indices.dims.len(), Indices::MAX_DIMS)?;
        return Ok(None);
    }
    let is_scaled = normal.conversion.is_some_and(|conversion| conversion.real().is_some());
    // A launch has no room for the parameters of indices, factors and a kernel of any rank.
    let has_thread_groups = indices.dims.len() <= Indices::MAX_DIMS
        && (!is_scaled || pair.dims().len() <= Factors::MAX_TILED_RANK);
    let inner_dims = inner_dims(pair, indices);
    let thread_groups_gain = match usual {
        CopyKernel::Generic => false,
        _ if policy.choice.forced_kernel().is_some() => true,
        _ if inner_dims == 0 || pair.element() >= policy.choice.wide_word => false,
        CopyKernel::Memcpy => pair.shared_run().0 >= policy.indexed.thread_group_run,
        _ => true,
    };
    if has_thread_groups && (thread_groups_gain || rank > Gathering::MAX_RANK) {
        return Ok(None);
    }
    Error::check_limit("dimensions in an indexed copy", rank, Gathering::MAX_RANK)?;
    let (shares, reason) = if inner_dims == 0
        && gains_from_staging(normal, indices, &policy.indexed)
    {
        (Shares::Line, "the index picks from a line of the source, which shared memory holds")
    } else if has_stretches(pair, inner_dims, policy) {
        (Shares::Pair, "each thread looks up one pair of rows, and moves several of its words")
    } else {
        (Shares::Nothing, "each word looks its rows up, so short and long ones fill a warp alike")
    };
    Ok(Some((Choice { kernel: CopyKernel::Generic, reason }, Gathering { inner_dims, shares })))
}

/// The words of each pair that a block takes if it [reads first](RowIndices::reads_first): a part of the
/// row's first dimension. There must be some pairs, of which a block can hold a word each.
pub fn held_columns(pair: &Pair, indices: &Indices, policy: &IndexedPolicy) -> usize {
    let (pairs, (run, usual)) = (indices.pairs(), policy.held_block);
    let most = ((policy.held_bytes / pairs).min(run.max(usual / pairs)) / pair.element()).max(1);
    match pair.dims().first().filter(|_| inner_dims(pair, indices) > 0) {
        Some(first) => {
            (1..=most).rfind(|&words| first.extent.is_multiple_of(words)).expect("1 divides it")
        }
        None => 1,
    }
}

/// Cuts the row of such a copy into the columns of a block, and its other dimensions.
pub(super) fn reading_first(
    pair: &mut Pair,
    indices: &Indices,
    policy: &IndexedPolicy,
) -> (Choice, Gathering) {
    let columns = held_columns(pair, indices, policy);
    if columns > 1 && columns < pair.dims()[0].extent {
        *pair = std::mem::take(pair).divided(0, columns);
    }
    let reason = "each block reads some columns of all rows, and then writes them";
    let how = Gathering { inner_dims: usize::from(columns > 1), shares: Shares::Columns };
    (Choice { kernel: CopyKernel::Generic, reason }, how)
}

/// In the gather kernel. A small copy is over soonest if it is spread over many threads.
pub(super) fn words_of_a_thread(pair: &Pair, shares: Shares, policy: &Policy) -> usize {
    if shares == Shares::Columns {
        return policy.indexed.held_words;
    }
    let is_spread = total_bytes(pair) < policy.indexed.spread_bytes && shares != Shares::Line;
    if is_spread { 1 } else { policy.flat.page_items }
}

/// Whether a row's inner dimensions part into a stretch of whole lines for each of a thread's words. In
/// L2 the lines need not be whole.
fn has_stretches(pair: &Pair, inner_dims: usize, policy: &Policy) -> bool {
    let words: usize = pair.dims()[..inner_dims].iter().map(|dim| dim.extent).product();
    let parts = words_of_a_thread(pair, Shares::Pair, policy);
    let bytes = words / parts * pair.element().min(pair.src_element());
    let line = policy.indexed.stretch_bytes;
    let suits = bytes.is_multiple_of(line) || (bytes > line && is_cached(pair, &policy.choice));
    parts > 1 && words.is_multiple_of(parts) && suits
}

/// Whether the source's rows are the words of a line that fits, of which the pairs take many.
fn gains_from_staging(normal: &Normal, indices: &Indices, policy: &IndexedPolicy) -> bool {
    let (Some(lookup), word) = (&indices.src, normal.pair.src_element()) else { return false };
    let lines = normal.pair.bytes() / normal.pair.element();
    lookup.row_strides().eq([word as isize])
        && indices.duplicates != Duplicates::LookedAhead
        && normal.can_be_tiled()
        && (policy.least_line_bytes..=policy.line_bytes).contains(&lookup.rows.saturating_mul(word))
        && indices.pairs() * policy.line_divisor >= lookup.rows
        && lines >= policy.least_lines
}

/// On the host, where `usual` is what one pair by itself would take.
pub(super) fn on_host(
    normal: &Normal,
    rows: &RowIndices,
    usual: CopyKernel,
    policy: &Policy,
) -> HostRows {
    let pair = &normal.pair;
    let rows_first = inner_dims(pair, &rows.indices) == 0 && !pair.dims().is_empty();
    // A long row is worth its tiles, its streaming stores and its threads.
    let is_short = usual != CopyKernel::Transpose && pair.bytes() < policy.host.thread_bytes;
    let by_runs = normal.conversion.is_none() && (rows_first || is_short);
    let batch = policy.indexed.host_batches[usize::from(rows_first)];
    let lookups = rows.indices.lookups().into_iter().flatten();
    let most_rows = lookups.map(|lookup| lookup.rows).fold(rows.indices.pairs(), usize::max);
    let prefetches = most_rows.saturating_mul(pair.bytes()) >= policy.host.prefetch_bytes;
    let order = RowOrder { rows_first, prefetches };
    HostRows { indices: rows.indices.clone(), by_runs, order, batch, are_one: rows.are_one }
}
