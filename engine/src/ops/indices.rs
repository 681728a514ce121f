//! Views of lengths, offsets and indices.

use restride_kernels::{Column, Dtype, ReadSlot};

use crate::base::error::Error;
use crate::memory::lease::Leases;
use crate::memory::view::{AnyView, Untyped, View};

/// The type of a view's integers. One that has only a size is unsigned.
pub fn index_type(what: &'static str, view: &AnyView<'_>) -> Result<Dtype, Error> {
    match (view.dtype, view.element) {
        (Some(dtype), 4 | 8) if dtype.is_integer() => Ok(dtype),
        (None, 4) => Ok(Dtype::U32),
        (None, 8) => Ok(Dtype::U64),
        (dtype, bytes) => {
            let given =
                dtype.map_or_else(|| format!("items of {bytes} bytes"), |it| it.to_string());
            Err(Error::dtype(format_args!(
                "{what} must hold integers of 32 or 64 bits, not {given}; pass a converted copy"
            )))
        }
    }
}

/// Leases a column of integers, which kernels read as unsigned.
pub fn read_indices<'a>(
    leases: &mut Leases<'a>,
    what: &'static str,
    view: &'a View<'_, Untyped>,
) -> Result<Column<ReadSlot>, Error> {
    index_type(what, &view.0)?;
    leases.read_column(what, view)
}
