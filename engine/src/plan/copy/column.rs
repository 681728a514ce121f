//! Views as columns, through scratch if need be.

use std::ops::Add;

use restride_kernels::{Column, Conversion, ReadSlot};
use restride_layout::Layout;

use super::bound::BoundCopy;
use crate::base::error::Error;
use crate::base::target::PlanContext;
use crate::memory::bound::BoundView;
use crate::plan::steps::{Plan, Request};

/// A view in row-major order, if one stride goes through it so.
pub fn as_column<S: Copy + Add<isize, Output = S>>(view: BoundView<'_, S>) -> Option<Column<S>> {
    let (len, item) = (view.layout.len(), view.element);
    let stride = if len > 1 { view.layout.reshape([len]).ok()?.strides()[0] } else { 1 };
    Some(Column { origin: view.origin, len, stride: stride * item as isize, item })
}

/// A row-major copy in scratch, of elements of this size.
pub fn dense_copy(
    src: BoundView<'_, ReadSlot>,
    (conversion, element): (Option<Conversion>, usize),
    context: PlanContext<'_>,
    plan: &mut Plan,
) -> Result<Column<ReadSlot>, Error> {
    let layout = Layout::row_major(src.layout.shape())?;
    let dst = BoundView::at(plan.alloc(layout.len().saturating_mul(element)), &layout, element);
    BoundCopy { conversion, ..BoundCopy::new(src, dst) }.plan(context, plan)?;
    Ok(as_column(dst).expect("it is dense").into())
}
