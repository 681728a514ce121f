//! A list of any length, in memory that hardly grows with it.
//!
//! A planner takes kilobytes for each piece, so a long list runs as one call for each window of
//! pieces. A rehearsal first checks and plans them all, so that an error still comes before any write.

use std::cell::RefCell;
use std::ops::Range;

use crate::base::error::Error;
use crate::exec::rehearsal::Rehearsal;
use crate::exec::stream::Backend;
use crate::memory::footprint::Footprint;
use crate::memory::ledger::{check_apart, check_room};

/// The most pieces of a list.
pub const MAX_PIECES: usize = 1 << 22;

/// More than a window's call allocates for each piece, up to rank 8.
const PLANNING_BYTES: usize = 12 << 10;

/// Refuses a list that is too long.
pub fn check_pieces(count: usize) -> Result<(), Error> {
    Error::check_limit("pieces", count, MAX_PIECES)
}

/// Calls `window` for each range of `count` pieces, in order, and if there are several, twice.
#[inline]
pub fn in_windows(
    count: usize,
    backend: Backend<'_>,
    mut window: impl FnMut(Range<usize>, Backend<'_>) -> Result<(), Error>,
) -> Result<(), Error> {
    check_pieces(count)?;
    match backend.context()?.policy.list.window {
        size if count <= size => window(0..count, backend),
        size => rehearse_and_run(count, size, backend, &mut window),
    }
}

type Window<'a> = dyn FnMut(Range<usize>, Backend<'_>) -> Result<(), Error> + 'a;

#[inline(never)]
fn rehearse_and_run(
    count: usize,
    size: usize,
    backend: Backend<'_>,
    window: &mut Window<'_>,
) -> Result<(), Error> {
    let ranges = (0..count).step_by(size).map(|first| first..count.min(first + size));
    let rehearsal = RefCell::new(Rehearsal::default());
    for range in ranges.clone() {
        check_room(size * PLANNING_BYTES)?;
        window(range, Backend { rehearsal: Some(&rehearsal), ..backend })?;
    }
    let Rehearsal { ledger, scratch_bytes } = rehearsal.into_inner();
    ledger.check_apart()?;
    let window = RefCell::new(window);
    backend.reserving(scratch_bytes, &|backend| {
        ranges.clone().try_for_each(|range| window.borrow_mut()(range, backend))
    })
}

/// What a piece reads or writes: its position in the whole list, the bytes, and whether it writes them.
pub type Use<'a> = (usize, Footprint<'a>, bool);

/// Refuses a destination that may meet what another piece uses, if any spans `may_meet`. A rehearsal
/// keeps the uses, to compare those of all windows.
pub fn check_uses<'a>(
    mut uses: impl Iterator<Item = Use<'a>>,
    may_meet: bool,
    backend: Backend<'_>,
) -> Result<(), Error> {
    if let Some(rehearsal) = backend.rehearsal {
        let ledger = &mut rehearsal.borrow_mut().ledger;
        return uses
            .try_for_each(|(piece, bytes, is_written)| ledger.add(piece, bytes, is_written));
    }
    if !may_meet {
        return Ok(());
    }
    let claim = |(piece, bytes, is_written): Use<'a>| Some(bytes.claim()?.of(piece, is_written));
    check_apart(&uses.filter_map(claim).collect::<Vec<_>>())
}
