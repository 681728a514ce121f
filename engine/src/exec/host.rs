//! A plan's strided copies on the host.
//!
//! # Safety
//!
//! Each function needs the slots to lead to memory of the host that its step was planned for.

use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use restride_kernels::copy::Indices;
use restride_kernels::host::{self, BadEntry, Converting, Pacing, Rows, Threads, Tiling};
use restride_kernels::{Addresses, Factors};

use crate::base::error::Error;
use crate::plan::steps::{HostRows, KernelPlan};

#[inline]
fn ends(copy: &KernelPlan, at: &Addresses<'_>, rows: Rows) -> (*const u8, *mut u8) {
    let (src, dst) = (at.of(copy.src + rows.src), at.of(copy.dst + rows.dst));
    (with_exposed_provenance(src as usize), with_exposed_provenance_mut(dst as usize))
}

/// Copies the pair, moved to `rows`.
#[inline]
pub unsafe fn copy_pair<'a>(
    copy: &'a KernelPlan,
    tiling: &Tiling,
    at: &Addresses<'_>,
    rows: Rows,
    threads: Threads,
) {
    let converting = copy.conversion.as_ref().map(|conversion| {
        let located = |factors: &'a Factors| {
            (factors, std::array::from_fn(|k| at.of(factors.origins[k] + rows.factors[k])))
        };
        Converting { conversion, factors: copy.factors.as_deref().map(located) }
    });
    let reads_gaps = at.may_read_gaps(copy.src, copy.dst);
    // SAFETY: the caller's promise carries over.
    unsafe { host::copy(&copy.pair, converting, tiling, threads, ends(copy, at, rows), reads_gaps) }
}

#[inline(never)]
pub unsafe fn copy_rows(
    copy: &KernelPlan,
    tiling: &Tiling,
    how: &HostRows,
    at: &Addresses<'_>,
    threads: Threads,
) {
    let (pair, whole) = (&copy.pair, || ends(copy, at, Rows::default()));
    let pacing = Pacing { row_bytes: pair.bytes(), batch: how.batch, are_one: how.are_one };
    let moves = |rows: &&Rows| !how.are_one || rows.src != rows.dst;
    // SAFETY: the caller's promise carries over. Two rows of one array are the same or lie apart.
    unsafe {
        host::for_each_pair(&how.indices, pacing, at, threads, &|batch, threads| {
            if pair.bytes() == 0 {
                // Bad entries are still counted.
            } else if how.by_runs {
                host::copy_rows(pair, batch, how.rows_first, tiling.simd, whole());
            } else {
                batch
                    .iter()
                    .filter(moves)
                    .for_each(|&rows| copy_pair(copy, tiling, at, rows, threads));
            }
        });
    }
}

pub unsafe fn check_entries(indices: &Indices, at: &Addresses<'_>) -> Result<(), Error> {
    // SAFETY: the caller's promise carries over.
    unsafe { host::check_entries(indices, at) }.map_err(|BadEntry { side, entry }| {
        let rows = indices.lookups()[side].map_or(0, |lookup| lookup.rows);
        Error::NoSuchRow { side: ["source", "destination"][side], entry, rows }
    })
}
