//! Views of lengths, offsets and indices.

use restride_kernels::{Column, Dtype, Format, ReadSlot};

use super::options::ConvertOptions;
use crate::base::error::Error;
use crate::memory::bound::{BoundView, Residence};
use crate::memory::lease::Leases;
use crate::memory::view::{AnyView, Untyped, View};
use crate::plan::routing::{BoundIndex, Integers};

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

/// Leases integers of any width, shape and byte order.
pub fn read_integers<'a>(
    leases: &mut Leases<'a>,
    what: &str,
    view: &'a View<'_, Untyped>,
) -> Result<Integers<'a>, Error> {
    let format @ Format { dtype, is_swapped, .. } = view.0.format().ok_or(Error::NoDtype)?;
    if !dtype.is_integer() {
        return Err(Error::dtype(format_args!("{what} must be integers, not {dtype}")));
    }
    let is_signed = matches!(dtype, Dtype::I8 | Dtype::I16 | Dtype::I32 | Dtype::I64);
    let wide = Format::new(if is_signed { Dtype::I64 } else { Dtype::U64 }, false);
    let widening = match dtype.size() < 4 || is_swapped {
        true => ConvertOptions::new().conversion([format, wide])?,
        false => None,
    };
    leases.check_reach(view.0.memory.place)?;
    Ok(Integers {
        index: BoundIndex { view: leases.read(view)?.bound(Residence::Own), is_signed },
        widening,
    })
}

/// Refuses an output that does not hold aligned integers of one of these types.
pub fn check_integers<S>(
    what: &str,
    (view, format): (BoundView<'_, S>, Option<Format>),
    dtypes: &[Dtype],
) -> Result<(), Error> {
    match format.ok_or(Error::NoDtype)? {
        Format { dtype, .. } if !dtypes.contains(&dtype) => {
            Err(Error::dtype(format_args!("{what} must hold {}, not {dtype}", dtypes[0])))
        }
        Format { is_swapped: true, .. } => Err(Error::ByteOrder),
        _ if !view.misalignment.is_multiple_of(view.element) => Err(Error::invalid(format_args!(
            "{what} must lie at a multiple of {} bytes",
            view.element
        ))),
        _ => Ok(()),
    }
}
