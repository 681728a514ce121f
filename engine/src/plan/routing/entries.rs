//! Integers that steer a kernel, and gathers by an index that a plan makes itself.

use restride_kernels::gpu::{BadPairs, ENTRIES, Indices, Lookup};
use restride_kernels::routing::{BadEntries, Entries};
use restride_kernels::{Column, Conversion, Duplicates, ReadSlot, WriteSlot};
use restride_layout::{Layout, ZipDim, merged};

use crate::base::error::Error;
use crate::base::target::PlanContext;
use crate::memory::bound::BoundView;
use crate::plan::copy::bound::BoundCopy;
use crate::plan::copy::column::{as_column, dense_copy};
use crate::plan::copy::rows::{RowCopy, RowIndices};
use crate::plan::indexed::Indexed;
use crate::plan::steps::{Plan, Request};

/// Integers of 32 or 64 bits, in any shape.
#[derive(Clone, Copy, Hash)]
pub struct BoundIndex<'a> {
    pub view: BoundView<'a, ReadSlot>,
    pub is_signed: bool,
}

/// What a call does with entries that name no row.
#[derive(Clone, Copy, Hash)]
pub struct Skips {
    pub skips_negative: bool,
    pub bad_entries: BadPairs,
}

impl Skips {
    /// What is left for a kernel to do.
    pub fn of_kernel(self) -> BadEntries {
        BadEntries {
            skips_negative: self.skips_negative,
            asserts: self.bad_entries == BadPairs::Refused,
        }
    }

    /// Whether a GPU's kernel that reads every entry needs no [report](BoundIndex::report) besides.
    pub fn is_left_to_the_kernel(self, context: PlanContext<'_>) -> bool {
        self.bad_entries == BadPairs::Refused && !context.is_host()
    }
}

impl BoundIndex<'_> {
    pub fn lookup(&self, rows: usize) -> Lookup {
        let BoundView { origin: entries, element: entry_bytes, misalignment, .. } = self.view;
        let misalignment = (!self.is_aligned()).then_some(misalignment);
        let (is_signed, axes) = (self.is_signed, Default::default());
        Lookup { entries, entry_bytes, is_signed, misalignment, rows, axes }
    }

    pub fn is_aligned(&self) -> bool {
        self.view.misalignment.is_multiple_of(self.view.element)
    }

    /// Adds the steps that refuse or count its bad entries: a gather of rows that are empty.
    pub fn report(
        &self,
        rows: usize,
        skips: Skips,
        context: PlanContext<'_>,
        plan: &mut Plan,
    ) -> Result<(), Error> {
        let (layout, nothing) = (self.view.layout, Layout::row_major([0])?);
        let dim = |(&extent, stride): (&usize, &isize)| {
            let mut strides = [0; 7];
            strides[ENTRIES[0]] = stride.wrapping_mul(self.view.element as isize);
            ZipDim { extent, strides }
        };
        let visited = if layout.is_empty() { &nothing } else { layout };
        let indices = Indices {
            src: Some(self.lookup(rows)),
            dst: None,
            dims: merged(visited.shape().iter().zip(visited.strides()).rev().map(dim)),
            skips_negative: skips.skips_negative,
            bad_pairs: BadPairs::Skipped,
            duplicates: Duplicates::Ignored,
        };
        let row = BoundView::at(WriteSlot::default(), &nothing, 1);
        let rows = RowIndices { indices, are_one: false, reads_first: false };
        gather(&(BoundCopy::new(row.into(), row), Some(rows)), skips.bad_entries, context, plan)
    }
}

/// Integers of any width and shape.
#[derive(Clone, Copy, Hash)]
pub struct Integers<'a> {
    pub index: BoundIndex<'a>,
    /// What makes 64 bits of them, if a kernel cannot read them as they are.
    pub widening: Option<Conversion>,
}

impl Integers<'_> {
    /// In row-major order, through scratch if need be. Those under `rows` name a row.
    pub fn entries(
        &self,
        rows: usize,
        context: PlanContext<'_>,
        plan: &mut Plan,
    ) -> Result<Entries, Error> {
        let (view, lookup) = (self.index.view, self.index.lookup(rows));
        let is_readable = self.widening.is_none() && self.index.is_aligned();
        if let Some(Column { len: count, stride, .. }) = as_column(view).filter(|_| is_readable) {
            return Ok(Entries { lookup, count, stride });
        }
        let entry_bytes = if self.widening.is_some() { size_of::<u64>() } else { view.element };
        let Column { origin, len, stride, .. } =
            dense_copy(view, (self.widening, entry_bytes), context, plan)?;
        Ok(Entries {
            lookup: Lookup { entries: origin, entry_bytes, misalignment: None, ..lookup },
            count: len,
            stride,
        })
    }
}

/// [`BoundIndex::report`] for entries along one axis.
pub fn report(
    entries: &Entries,
    skips: Skips,
    context: PlanContext<'_>,
    plan: &mut Plan,
) -> Result<(), Error> {
    let Lookup { entries: origin, entry_bytes, is_signed, rows, .. } = entries.lookup;
    let layout = Layout::strided([entries.count], [entries.stride / entry_bytes as isize])?;
    let view = BoundView { origin, ..BoundView::at(origin, &layout, entry_bytes) };
    BoundIndex { view, is_signed }.report(rows, skips, context, plan)
}

fn gather(
    copy: &RowCopy<'_>,
    bad_pairs: BadPairs,
    context: PlanContext<'_>,
    plan: &mut Plan,
) -> Result<(), Error> {
    Indexed {
        copies: std::slice::from_ref(copy),
        bad_pairs,
        is_disjoint: true,
        max_multiprocessors: None,
    }
    .plan(context, plan)
}

/// Adds a gather whose index earlier steps have written at `entries`, with -1 for the rows to leave.
pub fn gather_by(
    entries: WriteSlot,
    mut copy: RowCopy<'_>,
    context: PlanContext<'_>,
    plan: &mut Plan,
) -> Result<(), Error> {
    let lookup = copy.1.as_mut().and_then(|rows| rows.indices.src.as_mut());
    lookup.expect("a gather has an index").entries = entries.into();
    gather(&copy, BadPairs::Skipped, context, plan)
}
