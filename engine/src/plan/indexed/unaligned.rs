//! A GPU's kernels read only aligned entries, so any other index is first copied to scratch.

use restride_kernels::gpu::{ENTRIES, Indices, Lookup};
use restride_layout::{Layout, PerDim};

use super::pairs::{all_indices, lay_densely};
use crate::base::error::Error;
use crate::base::target::PlanContext;
use crate::memory::bound::BoundView;
use crate::plan::copy::column::dense_copy;
use crate::plan::copy::rows::RowCopy;
use crate::plan::steps::Plan;

/// The copies all have the same entries.
pub fn align_entries(
    copies: &mut [RowCopy<'_>],
    context: PlanContext<'_>,
    plan: &mut Plan,
) -> Result<(), Error> {
    for (side, operand) in ENTRIES.into_iter().enumerate() {
        let Some(first) = all_indices(copies).next() else { return Ok(()) };
        let Some(&mut Lookup { entries, entry_bytes, misalignment: Some(misalignment), .. }) =
            lookup_of(first, side)
        else {
            continue;
        };
        let dims = first.dims.iter().rev();
        let shape: PerDim<_> = dims.clone().map(|dim| dim.extent).collect();
        let strides: PerDim<_> =
            dims.map(|dim| dim.strides[operand] / entry_bytes as isize).collect();
        let given = Layout::strided(&shape, strides)?;
        let src = BoundView {
            origin: entries,
            misalignment,
            ..BoundView::at(entries, &given, entry_bytes)
        };
        let scratch = dense_copy(src, (None, entry_bytes), context, plan)?.origin;

        for indices in all_indices(copies) {
            lay_densely(&mut indices.dims, entry_bytes as isize, operand);
            let lookup = lookup_of(indices, side).expect("all have the first one's index");
            (lookup.entries, lookup.misalignment) = (scratch, None);
        }
    }
    Ok(())
}

fn lookup_of(indices: &mut Indices, side: usize) -> Option<&mut Lookup> {
    if side == 0 { indices.src.as_mut() } else { indices.dst.as_mut() }
}
