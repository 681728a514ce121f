//! Many copies in one call.

use std::borrow::Cow;

use restride_layout::{Layout, Partition};

use super::copy::{bind_converting, without_spare_axes};
use super::options::ConvertOptions;
use super::windows::{check_uses, in_windows};
use crate::base::error::Error;
use crate::exec::call::Call;
use crate::exec::stream::Backend;
use crate::memory::footprint::Footprint;
use crate::memory::lease::{ReadLease, WriteLease};
use crate::memory::lists::{Windowed, WindowedMut};
use crate::memory::view::{Untyped, View, ViewMut};
use crate::plan::copy::bound::BoundCopy;
use crate::plan::copy::overlap::Overlapping;
use crate::plan::list::{List, Piece};

pub type Sources<'l, 'a> = &'l mut dyn Windowed<View<'a, Untyped>>;
pub type Destinations<'l, 'a> = &'l mut dyn WindowedMut<ViewMut<'a, Untyped>>;

pub fn copy_many(
    srcs: Sources<'_, '_>,
    dsts: Destinations<'_, '_>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    Error::check_lengths(("sources", srcs.len()), ("destinations", dsts.len()))?;
    in_windows(srcs.len(), backend, |range, backend| {
        let (first, srcs, dsts) =
            (range.start, srcs.window(range.clone())?, dsts.window_mut(range)?);
        let layouts =
            each(first, srcs.iter().zip(&*dsts), |(src, dst)| match dst.layout().rank() {
                rank if rank < src.layout().rank() => {
                    without_spare_axes(src.layout().clone(), rank).map(Cow::Owned)
                }
                _ => Ok(Cow::Borrowed(src.layout())),
            })?;
        let mut call = Call::new(backend);
        let from = each(first, srcs.iter().zip(&layouts), |(src, layout)| {
            Ok(call.leases.read(src)?.through(layout))
        })?;
        let to = each(first, dsts.iter_mut(), |dst| call.leases.write_last(dst))?;
        copy_pairs(call, first, from.into_iter().zip(to))
    })
}

pub fn concat(
    srcs: Sources<'_, '_>,
    dst: &mut ViewMut<'_, Untyped>,
    axis: usize,
    backend: Backend<'_>,
) -> Result<(), Error> {
    let mut cutter = Cutter::new(dst.layout(), axis, srcs.len())?;
    in_windows(srcs.len(), backend, |range, backend| {
        let (first, srcs) = (range.start, srcs.window(range)?);
        let parts = cutter.parts(first, srcs.iter().map(View::layout))?;
        let mut call = Call::new(backend);
        let from = each(first, srcs.iter(), |src| call.leases.read(src))?;
        let whole = call.leases.write_last(dst)?;
        copy_pairs(call, first, from.into_iter().zip(parts.iter().map(|part| whole.through(part))))
    })
}

pub fn split(
    src: &View<'_, Untyped>,
    dsts: Destinations<'_, '_>,
    axis: usize,
    backend: Backend<'_>,
) -> Result<(), Error> {
    let mut cutter = Cutter::new(src.layout(), axis, dsts.len())?;
    in_windows(dsts.len(), backend, |range, backend| {
        let (first, dsts) = (range.start, dsts.window_mut(range)?);
        let parts = cutter.parts(first, dsts.iter().map(ViewMut::layout))?;
        let mut call = Call::new(backend);
        let whole = call.leases.read(src)?;
        let to = each(first, dsts.iter_mut(), |dst| call.leases.write_last(dst))?;
        copy_pairs(call, first, parts.iter().map(|part| whole.through(part)).zip(to))
    })
}

/// Cuts the whole of a join or a split into its `count` parts, a window at a time.
struct Cutter {
    uncut: Partition,
    so_far: Partition,
    count: usize,
}

impl Cutter {
    fn new(whole: &Layout, axis: usize, count: usize) -> Result<Self, Error> {
        let uncut = Partition::new(whole.clone(), axis)?;
        Ok(Self { so_far: uncut.clone(), uncut, count })
    }

    /// Those of the pieces from `first` on. It starts again at the first of all.
    fn parts<'a>(
        &mut self,
        first: usize,
        pieces: impl ExactSizeIterator<Item = &'a Layout>,
    ) -> Result<Vec<Layout>, Error> {
        if first == 0 {
            self.so_far.clone_from(&self.uncut);
        }
        let mut parts = Vec::with_capacity(pieces.len());
        for piece in pieces {
            parts.push(self.so_far.cut(piece.shape())?);
        }
        // The parts that pass the end are cut short, and would not fit their pieces.
        if first + parts.len() == self.count || self.so_far.is_past_the_end() {
            self.so_far.finish()?;
        }
        Ok(parts)
    }
}

/// What `work` makes of each piece from `first` on. An error names its piece.
pub(super) fn each<T, R>(
    first: usize,
    pieces: impl ExactSizeIterator<Item = T>,
    mut work: impl FnMut(T) -> Result<R, Error>,
) -> Result<Vec<R>, Error> {
    let mut results = Vec::with_capacity(pieces.len());
    for (position, piece) in (first..).zip(pieces) {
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

/// `first` is the position of the first pair in its list.
pub(super) fn copy_pairs<'a>(
    mut call: Call<'_>,
    first: usize,
    pairs: impl ExactSizeIterator<Item = (ReadLease<'a>, WriteLease<'a>)>,
) -> Result<(), Error> {
    let mut copies = each(first, pairs, |(src, dst)| {
        let copy = bind_converting(src, dst, &ConvertOptions::new(), call.backend)?;
        copy.pair()?;
        Ok((copy, [src.footprint, dst.footprint]))
    })?;

    let sides = copies.iter_mut().flat_map(|(copy, [src, dst])| {
        [(&mut copy.src.origin.0, *src), (&mut copy.dst.origin.0, *dst)]
    });
    let may_meet = call.leases.share_slots(&mut sides.collect::<Vec<_>>());
    let uses =
        (first..).zip(&copies).flat_map(|(k, &(_, [src, dst]))| [(k, src, false), (k, dst, true)]);
    check_uses(uses, may_meet, call.backend)?;
    let pieces = copies.into_iter().filter_map(|(copy, footprints)| as_piece(copy, footprints));
    call.finish(&List { passes: &[pieces.collect()], scratch_bytes: 0 })
}
