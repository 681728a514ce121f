//! Many copies in one call.

use std::borrow::Cow;

use restride_layout::Claim;

use super::copy::{bind_converting, without_spare_axes};
use super::options::ConvertOptions;
use crate::base::error::Error;
use crate::exec::call::Call;
use crate::exec::stream::Backend;
use crate::memory::footprint::Footprint;
use crate::memory::lease::{ReadLease, WriteLease};
use crate::memory::view::{Untyped, View, ViewMut};
use crate::plan::copy::bound::BoundCopy;
use crate::plan::copy::overlap::Overlapping;
use crate::plan::list::{List, Piece};

/// The most pieces of a call.
pub(super) const MAX_PIECES: usize = 1 << 22;

pub fn copy_many(
    srcs: &[View<'_, Untyped>],
    dsts: &mut [ViewMut<'_, Untyped>],
    backend: Backend<'_>,
) -> Result<(), Error> {
    Error::check_lengths(("sources", srcs.len()), ("destinations", dsts.len()))?;
    Error::check_limit("pieces", srcs.len(), MAX_PIECES)?;
    let layouts = each(srcs.iter().zip(&*dsts), |(src, dst)| match dst.layout().rank() {
        rank if rank < src.layout().rank() => {
            without_spare_axes(src.layout().clone(), rank).map(Cow::Owned)
        }
        _ => Ok(Cow::Borrowed(src.layout())),
    })?;
    let mut call = Call::new(backend);
    let from = each(srcs.iter().zip(&layouts), |(src, layout)| {
        Ok(call.leases.read(src)?.through(layout))
    })?;
    let to = each(dsts.iter_mut(), |dst| call.leases.write_last(dst))?;
    copy_pairs(call, from.into_iter().zip(to))
}

pub fn concat(
    srcs: &[View<'_, Untyped>],
    dst: &mut ViewMut<'_, Untyped>,
    axis: usize,
    backend: Backend<'_>,
) -> Result<(), Error> {
    Error::check_limit("pieces", srcs.len(), MAX_PIECES)?;
    let parts = dst.layout().partition(axis, srcs.iter().map(|src| src.layout().shape()))?;
    let mut call = Call::new(backend);
    let (from, whole) =
        (each(srcs.iter(), |src| call.leases.read(src))?, call.leases.write_last(dst)?);
    copy_pairs(call, from.into_iter().zip(parts.iter().map(|part| whole.through(part))))
}

pub fn split(
    src: &View<'_, Untyped>,
    dsts: &mut [ViewMut<'_, Untyped>],
    axis: usize,
    backend: Backend<'_>,
) -> Result<(), Error> {
    Error::check_limit("pieces", dsts.len(), MAX_PIECES)?;
    let parts = src.layout().partition(axis, dsts.iter().map(|dst| dst.layout().shape()))?;
    let mut call = Call::new(backend);
    let (whole, to) =
        (call.leases.read(src)?, each(dsts.iter_mut(), |dst| call.leases.write_last(dst))?);
    copy_pairs(call, parts.iter().map(|part| whole.through(part)).zip(to))
}

/// What `work` makes of each piece. An error names its piece.
pub(super) fn each<T, R>(
    pieces: impl ExactSizeIterator<Item = T>,
    mut work: impl FnMut(T) -> Result<R, Error>,
) -> Result<Vec<R>, Error> {
    let mut results = Vec::with_capacity(pieces.len());
    for (position, piece) in pieces.enumerate() {
        results.push(work(piece).map_err(|error| error.of_piece(position))?);
    }
    Ok(results)
}

/// A copy as [`assign`](super::copy::assign) would make it. That of a view to itself is none.
pub(super) fn as_piece<'a>(
    copy: BoundCopy<'a>,
    [src, dst]: [Footprint<'_>; 2],
) -> Option<Piece<'a>> {
    if src.lies_apart(&dst) {
        Some(Piece::Copy(copy))
    } else {
        let piece = Piece::ReadFirst(Overlapping { copy, distance: src.distance_to(&dst) });
        (copy.conversion.is_some() || !src.is(&dst)).then_some(piece)
    }
}

pub(super) fn copy_pairs<'a>(
    mut call: Call<'_>,
    pairs: impl ExactSizeIterator<Item = (ReadLease<'a>, WriteLease<'a>)>,
) -> Result<(), Error> {
    let mut copies = each(pairs, |(src, dst)| {
        let copy = bind_converting(src, dst, &ConvertOptions::new(), call.backend)?;
        copy.pair()?;
        Ok((copy, [src.footprint, dst.footprint]))
    })?;

    let sides = copies.iter_mut().flat_map(|(copy, [src, dst])| {
        [(&mut copy.src.origin.0, *src), (&mut copy.dst.origin.0, *dst)]
    });
    if call.leases.share_slots(&mut sides.collect::<Vec<_>>()) {
        check_apart(copies.iter().map(|&(_, footprints)| footprints))?;
    }
    let pieces = copies.into_iter().filter_map(|(copy, footprints)| as_piece(copy, footprints));
    call.finish(&List { passes: &[pieces.collect()], scratch_bytes: 0 })
}

/// Refuses a destination that may meet either side of another pair.
pub(super) fn check_apart<'a>(
    pairs: impl Iterator<Item = [Footprint<'a>; 2]>,
) -> Result<(), Error> {
    let sides = pairs.enumerate().flat_map(|(k, [src, dst])| [(src, (k, false)), (dst, (k, true))]);
    let claim = |(footprint, (position, is_written)): (Footprint<'a>, _)| {
        Some((footprint.claim()?.of(position, is_written), (position, is_written)))
    };
    let (claims, users): (Vec<_>, Vec<_>) = sides.filter_map(claim).unzip();
    let Some(clash) = Claim::find_clash(&claims) else { return Ok(()) };
    let ([(writer, true), (other, is_written)] | [(other, is_written), (writer, _)]) =
        clash.places.map(|place| users[place]);
    let side = if is_written { "destination" } else { "source" };
    Err(Error::PiecesOverlap { writer, other, side, is_certain: clash.is_certain })
}
