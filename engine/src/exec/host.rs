//! A plan's strided copies on the host, and the errors of its kernels.
//!
//! # Safety
//!
//! Each function needs the slots to lead to memory of the host that its step was planned for.

use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use restride_kernels::gpu::{Decode, Indices};
use restride_kernels::host::{
    self, BadEntry, BadOffset, Converting, NegativeLength, Pacing, RowOffsets, Simd, Threads,
    Tiling,
};
use restride_kernels::routing::Ragged;
use restride_kernels::{Addresses, Factors, PerFactor};

use crate::base::error::Error;
use crate::plan::steps::{HostRows, KernelPlan};

#[inline]
fn ends(copy: &KernelPlan, at: &Addresses<'_>, [src, dst]: [isize; 2]) -> (*const u8, *mut u8) {
    let (src, dst) = (at.of(copy.src + src), at.of(copy.dst + dst));
    (with_exposed_provenance(src as usize), with_exposed_provenance_mut(dst as usize))
}

/// Copies the pair, with `sides` and `moved` added to the addresses of its sides and its factors.
#[inline]
pub unsafe fn copy_pair<'a>(
    copy: &'a KernelPlan,
    tiling: &Tiling,
    at: &Addresses<'_>,
    (sides, moved): ([isize; 2], PerFactor<isize>),
    threads: Threads,
) {
    let converting = copy.normal.conversion.as_ref().map(|conversion| {
        let located = |factors: &'a Factors| {
            (factors, std::array::from_fn(|k| at.of(factors.origins[k] + moved[k])))
        };
        Converting { conversion, factors: copy.normal.factors.as_deref().map(located) }
    });
    let reads_gaps = at.may_read_gaps(copy.src, copy.dst);
    // SAFETY: the caller's promise carries over.
    unsafe {
        host::copy(
            &copy.normal.pair,
            converting,
            tiling,
            threads,
            ends(copy, at, sides),
            reads_gaps,
        )
    }
}

#[inline(never)]
pub unsafe fn copy_rows(
    copy: &KernelPlan,
    tiling: &Tiling,
    how: &HostRows,
    at: &Addresses<'_>,
    threads: Threads,
) {
    let pair = &copy.normal.pair;
    // SAFETY: the caller's promise carries over. Two rows of one array are the same or lie apart.
    let copy_batch = |rows: &RowOffsets, threads: Threads| unsafe {
        if how.by_runs {
            return host::copy_rows(pair, rows, how.order, tiling.simd, ends(copy, at, [0; 2]));
        }
        let [from, to] = rows.sides();
        for (k, (&from, &to)) in from.iter().zip(to).enumerate() {
            if !how.are_one || from != to {
                copy_pair(copy, tiling, at, ([from, to], rows.factors(k)), threads);
            }
        }
    };
    let pacing = Pacing { row_bytes: pair.bytes(), batch: how.batch, are_one: how.are_one };
    // SAFETY: as above. The bad entries of empty rows are counted too.
    unsafe {
        host::for_each_pair(&how.indices, pacing, at, (threads, tiling.simd), &|rows, threads| {
            if pair.bytes() > 0 {
                copy_batch(rows, threads);
            }
        });
    }
}

pub unsafe fn check_entries(
    indices: &Indices,
    at: &Addresses<'_>,
    simd: Simd,
) -> Result<(), Error> {
    // SAFETY: the caller's promise carries over.
    unsafe { host::check_entries(indices, at, simd) }.map_err(|BadEntry { side, entry }| {
        let rows = indices.lookups()[side].map_or(0, |lookup| lookup.rows);
        Error::bad_index(format_args!(
            "the {}'s index has the entry {entry}, but there are {rows} rows; set skip_negative if \
             negative entries are padding, or pass a count as skipped to skip bad entries",
            ["source", "destination"][side]
        ))
    })
}

pub unsafe fn run_ragged(work: &Ragged, at: &Addresses<'_>, threads: Threads) -> Result<(), Error> {
    let (rows, length) = (work.offsets.lookup.rows, work.length);
    // SAFETY: the caller's promise carries over.
    unsafe { host::run_ragged(work, at, threads) }.map_err(
        |BadOffset { position, offset, before }| {
            let problem = match before.map(i128::from) {
                _ if !(0..=rows as i128).contains(&offset) => {
                    format!("there are {rows} packed rows")
                }
                Some(before) if offset < before => {
                    format!("the one before is {before}, and offsets must not fall")
                }
                before => format!(
                    "its sequence of {} rows is over the length of {length}",
                    offset - before.unwrap_or(0)
                ),
            };
            Error::bad_index(format_args!("offset {position} is {offset}, but {problem}"))
        },
    )
}

pub unsafe fn decode(work: &Decode, at: &Addresses<'_>, threads: Threads) -> Result<(), Error> {
    // SAFETY: the caller's promise carries over.
    unsafe { host::decode(work, at, threads) }.map_err(|NegativeLength(run)| {
        Error::invalid(format_args!("run {run} has a negative length, but each must be 0 or more"))
    })
}
