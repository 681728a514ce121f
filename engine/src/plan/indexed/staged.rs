//! Indexed copies within one array, in which a row that is written may also be read.
//!
//! A column of a row only ever moves to the same column of another. So the copy goes one range of
//! columns at a time, and reads that range of all moved rows before it writes any. If the rows are few,
//! a block of a GPU holds a range in shared memory. Otherwise the range is gathered into scratch, which
//! a cache holds, and then scattered.

use itertools::Itertools;
use restride_kernels::gpu::{BadPairs, ENTRIES, Gathering, Indices, Lookup, ROWS};
use restride_kernels::{Duplicates, WriteSlot};
use restride_layout::{Layout, Zip};

use super::launches::{Launcher, normalized_row};
use super::pairs::lay_densely;
use crate::base::error::Error;
use crate::base::names::Route;
use crate::base::policy::IndexedPolicy;
use crate::memory::bound::BoundView;
use crate::plan::copy::bound::{BoundCopy, dense_in_order};
use crate::plan::copy::chunks::divide;
use crate::plan::copy::rows::{RowCopy, RowIndices, held_columns, inner_dims};
use crate::plan::steps::Plan;

/// A range of columns of one array.
struct Stage<'a> {
    copy: &'a BoundCopy<'a>,
    indices: &'a Indices,
    /// Its columns of a row of the source, and of the destination.
    columns: [Layout; 2],
    /// The same in scratch, where those of the next pair lie `pitch` bytes on.
    packed: Layout,
    pitch: isize,
    bytes: usize,
}

/// Whether a block of a GPU can hold enough of each row to move it at full speed.
pub fn fits_a_block((copy, rows): &RowCopy<'_>, policy: &IndexedPolicy) -> Result<bool, Error> {
    let indices = &rows.as_ref().expect("only an index moves rows within an array").indices;
    let pair = normalized_row(copy, indices)?;
    let fits = (1..=policy.held_bytes / pair.element().max(1)).contains(&indices.pairs())
        && pair.bytes() > 0
        && pair.dims().len() + indices.dims.len() < Gathering::MAX_RANK;
    let run = if inner_dims(&pair, indices) > 0 { pair.shared_run().0 } else { 0 };
    Ok(fits
        && held_columns(&pair, indices, policy) * pair.element() >= run.min(policy.least_held_run))
}

/// Both sides of each copy are rows of one view, and it converts nothing.
pub fn through_scratch(
    copies: &[RowCopy<'_>],
    launcher: &mut Launcher<'_>,
    plan: &mut Plan,
) -> Result<(), Error> {
    let policy = &launcher.context.policy.indexed;
    let room =
        if launcher.context.is_host() { policy.host_stage_bytes } else { policy.stage_bytes };
    let mut stages = Vec::new();
    for (copy, rows) in copies {
        let indices = &rows.as_ref().expect("only an index moves rows within an array").indices;
        if copy.dst.layout.is_empty() || indices.pairs() == 0 {
            launcher.add(&mut [(*copy, rows.clone())], plan)?;
        } else {
            plan.takes(Route::Scratch);
            add_stages(copy, indices, (room, policy), &mut stages)?;
        }
    }
    // Small arrays, such as the layers of a cache, share the scratch and the launches.
    let mut left = &stages[..];
    while !left.is_empty() {
        let totals = left.iter().scan(0_usize, |total, stage| {
            *total = total.saturating_add(stage.bytes);
            Some(*total)
        });
        let count = totals.take_while(|&total| total <= room).count().max(1);
        gather_and_scatter(
            left.split_off(..count).expect("the count is of those that are left"),
            launcher,
            plan,
        )?;
    }
    Ok(())
}

/// Cuts a row into ranges of columns, of which those of all pairs take about `room` bytes.
fn add_stages<'a>(
    copy: &'a BoundCopy<'a>,
    indices: &'a Indices,
    (room, policy): (usize, &IndexedPolicy),
    stages: &mut Vec<Stage<'a>>,
) -> Result<(), Error> {
    let (row, element, pairs) = (copy.dst.layout, copy.dst.element, indices.pairs());
    let width = (room / pairs).max(policy.least_stage_run) / element;
    let lookups = indices.lookups().into_iter().flatten();
    let axes = lookups.flat_map(Lookup::row_strides).map(isize::abs);
    let between_rows = axes.max().map_or(isize::MAX, |bytes| (bytes / element as isize).max(1));
    for [starts, range] in divide(row, width.max(1))? {
        // Scratch has the pairs where the array has its rows, among the axes of the columns.
        let first = row.compose(&range)?;
        let shape = [&[pairs], first.shape()].concat();
        let order = [&[between_rows], first.strides()].concat();
        let all = dense_in_order(&shape, &order)?;
        let (pitch, packed) = (all.strides()[0] * element as isize, all.select(0, 0)?);
        let bytes = all.len().saturating_mul(element);

        let starts = Zip::new([(&starts, 1)])?;
        for number in 0..starts.count() {
            let range = range.with_offset(starts.offsets(number)[0] as usize)?;
            let columns = [copy.src.layout.compose(&range)?, row.compose(&range)?];
            stages.push(Stage { copy, indices, columns, packed: packed.clone(), pitch, bytes });
        }
    }
    Ok(())
}

fn gather_and_scatter(
    stages: &[Stage<'_>],
    launcher: &mut Launcher<'_>,
    plan: &mut Plan,
) -> Result<(), Error> {
    let blocks = stages.iter().map(|stage| plan.alloc(stage.bytes)).collect_vec();
    let legs = stages.iter().zip(&blocks).map(|(stage, &block)| stage.legs(block));
    let (mut gathers, mut scatters): (Vec<_>, Vec<_>) = legs.unzip();
    // The scatter sees the entries of both sides, and so it reports the bad pairs.
    Launcher { bad_pairs: BadPairs::Skipped, ..*launcher }.add(&mut gathers, plan)?;
    launcher.add(&mut scatters, plan)?;
    plan.free(blocks[0]);
    Ok(())
}

impl Stage<'_> {
    /// Into scratch at `block`, and out of it.
    fn legs(&self, block: WriteSlot) -> (RowCopy<'_>, RowCopy<'_>) {
        let (Self { copy, indices, columns: [read, written], .. }, ignored) =
            (self, Duplicates::Ignored);
        let scratch = BoundView::at(block, &self.packed, copy.dst.element);

        let mut gather = Indices { dst: None, duplicates: ignored, ..(*indices).clone() };
        lay_densely(&mut gather.dims, 0, ENTRIES[1]);
        lay_densely(&mut gather.dims, self.pitch, ROWS[1]);

        // A pair whose source names no row has nothing in scratch. A resolved index knows that.
        let mut scatter = match indices.duplicates {
            Duplicates::JustResolved => {
                Indices { src: None, duplicates: ignored, ..(*indices).clone() }
            }
            _ => Indices { src: indices.src.as_ref().map(Lookup::as_mask), ..(*indices).clone() },
        };
        lay_densely(&mut scatter.dims, self.pitch, ROWS[0]);

        let rows = |indices| Some(RowIndices { indices, are_one: false, reads_first: false });
        (
            (BoundCopy::new(copy.src.through(read), scratch), rows(gather)),
            (BoundCopy::new(scratch.into(), copy.dst.through(written)), rows(scatter)),
        )
    }
}
