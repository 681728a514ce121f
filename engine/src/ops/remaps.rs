//! Fill, pad and roll.

use restride_layout::{Layout, Region};

use super::copy::{bind_any, residences};
use super::lists::as_piece;
use super::options::ConvertOptions;
use crate::base::error::Error;
use crate::exec::call::Call;
use crate::exec::stream::Backend;
use crate::memory::footprint::Footprint;
use crate::memory::view::{Untyped, View, ViewMut};
use crate::plan::list::{List, Piece};
use crate::plan::remaps::{Margin, Pad, Roll};

pub fn fill(
    dst: &mut ViewMut<'_, Untyped>,
    value: &[u8],
    backend: Backend<'_>,
) -> Result<(), Error> {
    check_value(value, dst)?;
    let mut call = Call::new(backend);
    let dst = call.leases.write(dst)?;
    let [residence, _] = residences([dst.place; 2], backend.place())?;
    call.finish(&List(&[Piece::Fill(dst.bound(residence), value)]))
}

pub fn pad(
    src: &View<'_, Untyped>,
    dst: &mut ViewMut<'_, Untyped>,
    before: &[usize],
    margin: Margin<'_>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    if let Margin::Value(value) = margin {
        check_value(value, dst)?;
    }
    let region = Region::within(src.layout().shape(), dst.layout().shape(), before)?;
    let mut call = Call::new(backend);
    let (whole, [read, written]) = bind_any(&mut call, src, dst, &ConvertOptions::new())?;
    let inside = written.layout.crop(&region)?;
    let centre = whole.through(read.layout, &inside);
    centre.pair()?;
    let centre = as_piece(centre, [read, Footprint { layout: &inside, ..written }]);
    call.finish(&Pad { whole, region, margin, centre, is_apart: read.lies_apart(&written) })
}

pub fn roll(
    src: &View<'_, Untyped>,
    dst: &mut ViewMut<'_, Untyped>,
    shifts: &[isize],
    axes: &[usize],
    backend: Backend<'_>,
) -> Result<(), Error> {
    Error::check_lengths(("shifts", shifts.len()), ("axes", axes.len()))?;
    let moves = moves(src.layout(), shifts, axes)?;
    src.layout().check_shape(dst.layout().shape())?;
    let mut call = Call::new(backend);
    let (whole, [read, written]) = bind_any(&mut call, src, dst, &ConvertOptions::new())?;
    whole.pair()?;
    if moves.is_empty() {
        return call.finish(&List(as_piece(whole, [read, written]).as_slice()));
    }
    call.finish(&Roll { whole, moves, is_apart: read.lies_apart(&written) })
}

/// Each axis that moves, with all that it moves by.
fn moves(layout: &Layout, shifts: &[isize], axes: &[usize]) -> Result<Vec<(usize, isize)>, Error> {
    let mut totals = vec![0_i128; layout.rank()];
    for (&shift, &axis) in shifts.iter().zip(axes) {
        layout.extent(axis)?;
        totals[axis] += shift as i128;
    }
    let reduced = totals
        .iter()
        .zip(layout.shape())
        .map(|(total, &extent)| total.checked_rem(extent as i128).unwrap_or(0) as isize);
    Ok(reduced.enumerate().filter(|&(_, shift)| shift != 0 && !layout.is_empty()).collect())
}

fn check_value(value: &[u8], dst: &ViewMut<'_, Untyped>) -> Result<(), Error> {
    if dst.0.element == 0 {
        return Err(Error::EmptyElement);
    }
    Error::check_lengths(("bytes in the value", value.len()), ("in an element", dst.0.element))
}
