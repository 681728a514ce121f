//! Between packed rows and a padded batch of sequences.

use restride_kernels::ReadSlot;
use restride_layout::Layout;

use super::blocks::check_shape;
use super::copy::bind_converting;
use super::indices::read_integers;
use super::options::ConvertOptions;
use super::rows::PlannedGather;
use crate::base::error::{Error, SIDES};
use crate::exec::call::Call;
use crate::exec::stream::Backend;
use crate::memory::bound::BoundView;
use crate::memory::view::{Untyped, View, ViewMut};
use crate::plan::copy::bound::BoundCopy;
use crate::plan::routing::Padding;

/// Where the padding of each sequence lies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PadSide {
    /// After it.
    #[default]
    Right,
    /// Before it.
    Left,
}

/// The destination is the padded side if `to_padded`. Its rows that no sequence has get `value`.
pub fn pad_or_unpad(
    [src, offsets]: [&View<'_, Untyped>; 2],
    dst: &mut ViewMut<'_, Untyped>,
    (to_padded, side): (bool, PadSide),
    value: &[u8],
    backend: Backend<'_>,
) -> Result<(), Error> {
    Error::check_lengths(("bytes in the value", value.len()), ("in an element", dst.0.element))?;
    let axes @ [src_axes, dst_axes] = if to_padded { [1, 2] } else { [2, 1] };
    let (from, to) = (src.layout().shape(), dst.layout().shape());
    let (packed, padded) = if to_padded { (from, to) } else { (to, from) };
    let (&[packed_rows, ..], &[batch, length, ..]) = (packed, padded) else {
        return Err(Error::shape(format_args!(
            "the packed side has shape {packed:?} and the padded one {padded:?}, but they must be (rows, ...) and \
             (batch, length, ...)"
        )));
    };
    check_shape(SIDES[1], to, &[&to[..dst_axes], &from[src_axes..]].concat())?;
    check_shape("the offsets", offsets.layout().shape(), &[batch.saturating_add(1)])?;
    let is_short = packed_rows.max(batch.saturating_mul(length)) <= i32::MAX as usize;
    let entry_bytes = if is_short { size_of::<i32>() } else { size_of::<i64>() };

    let mut call = Call::new(backend);
    let offsets = read_integers(&mut call.leases, "the offsets", offsets)?;
    let (src, dst) = (call.leases.read(src)?, call.leases.write(dst)?);
    [src.place, dst.place].into_iter().try_for_each(|place| call.leases.check_reach(place))?;
    let whole = bind_converting(src, dst, const { &ConvertOptions::new() }, backend)?;
    let sides = [(whole.src.layout, whole.src.element), (whole.dst.layout, whole.dst.element)];
    let rows = PlannedGather::new(sides, axes, entry_bytes)?;

    let one_row = Layout::row_major([&[1], &whole.dst.layout.shape()[dst_axes..]].concat())?;
    let padding =
        PlannedGather::new([(&one_row, value.len()), sides[1]], [1, dst_axes], entry_bytes)?;
    let spread =
        BoundCopy::new(BoundView::at(ReadSlot::default(), &one_row, value.len()), whole.dst);
    call.finish(&Padding {
        offsets,
        packed_rows,
        length,
        pads_left: side == PadSide::Left,
        to_padded,
        entry_bytes,
        whole,
        rows: rows.of(whole)?,
        padding: (padding.of(spread)?, value),
    })
}
