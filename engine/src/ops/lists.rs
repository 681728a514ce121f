//! Many copies in one call.

use std::borrow::Cow;
use std::ops::Range;

use restride_layout::{Layout, Partition};

use super::copy::{bind_converting, without_spare_axes};
use super::options::{ConvertOptions, check_apart_from};
use super::windows::{MAX_PIECES, check_uses, in_windows};
use crate::base::error::Error;
use crate::exec::call::Call;
use crate::exec::small_lists;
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
/// None, or one for all pieces, or one for each.
pub type Options<'l, 'a> = &'l mut dyn Windowed<ConvertOptions<'a>>;

/// Those of a window of a list of `count` pieces.
pub(super) fn options_of<'l, 'a>(
    options: Options<'l, 'a>,
    range: Range<usize>,
    count: usize,
) -> Result<&'l [ConvertOptions<'a>], Error> {
    match options.len() {
        shared @ (0 | 1) => options.window(0..shared),
        given => Error::check_lengths(("options", given), ("pieces", count))
            .and_then(|()| options.window(range)),
    }
}

/// Whether a list has no options, and is within the limit.
fn is_plain(count: usize, options: Options<'_, '_>) -> bool {
    options.len() == 0 && count <= MAX_PIECES
}

pub fn copy_many(
    srcs: Sources<'_, '_>,
    dsts: Destinations<'_, '_>,
    options: Options<'_, '_>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    Error::check_lengths(("sources", srcs.len()), ("destinations", dsts.len()))?;
    if is_plain(srcs.len(), options) && small_lists::copy_many(srcs, dsts, backend).is_some() {
        return Ok(());
    }
    in_windows(srcs.len(), backend, |range, backend| {
        let options = options_of(options, range.clone(), srcs.len())?;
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
        copy_pairs(call, first, from.into_iter().zip(to), options)
    })
}

pub fn concat(
    srcs: Sources<'_, '_>,
    dst: &mut ViewMut<'_, Untyped>,
    axis: usize,
    options: Options<'_, '_>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    if is_plain(srcs.len(), options) && small_lists::concat(srcs, dst, axis, backend).is_some() {
        return Ok(());
    }
    let mut cutter = Cutter::new(dst.layout(), axis, srcs.len())?;
    in_windows(srcs.len(), backend, |range, backend| {
        let (first, srcs) = (range.start, srcs.window(range)?);
        let (parts, options) = cutter.parts(first, srcs.iter().map(View::layout), options)?;
        let mut call = Call::new(backend);
        let from = each(first, srcs.iter(), |src| call.leases.read(src))?;
        let whole = call.leases.write_last(dst)?;
        copy_pairs(
            call,
            first,
            from.into_iter().zip(parts.iter().map(|part| whole.through(part))),
            &options,
        )
    })
}

pub fn split(
    src: &View<'_, Untyped>,
    dsts: Destinations<'_, '_>,
    axis: usize,
    options: Options<'_, '_>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    if is_plain(dsts.len(), options) && small_lists::split(src, dsts, axis, backend).is_some() {
        return Ok(());
    }
    let mut cutter = Cutter::new(src.layout(), axis, dsts.len())?;
    in_windows(dsts.len(), backend, |range, backend| {
        let (first, dsts) = (range.start, dsts.window_mut(range)?);
        let (parts, options) = cutter.parts(first, dsts.iter().map(ViewMut::layout), options)?;
        let mut call = Call::new(backend);
        let whole = call.leases.read(src)?;
        let to = each(first, dsts.iter_mut(), |dst| call.leases.write_last(dst))?;
        copy_pairs(call, first, parts.iter().map(|part| whole.through(part)).zip(to), &options)
    })
}

/// Cuts the whole of a join or a split into its `count` parts, a window at a time.
struct Cutter {
    whole: Layout,
    axis: usize,
    count: usize,
    so_far: Partition,
    /// Where the next part starts along the axis.
    start: usize,
}

impl Cutter {
    fn new(whole: &Layout, axis: usize, count: usize) -> Result<Self, Error> {
        let so_far = Partition::new(whole.clone(), axis)?;
        Ok(Self { whole: whole.clone(), axis, count, so_far, start: 0 })
    }

    /// The parts of the pieces from `first` on, and their options. Factors that all pieces share broadcast
    /// against the whole, and so are cut too. It starts again at the first piece of all.
    fn parts<'a, 'l, 'o>(
        &mut self,
        first: usize,
        pieces: impl ExactSizeIterator<Item = &'a Layout>,
        options: Options<'l, 'o>,
    ) -> Result<(Vec<Layout>, Cow<'l, [ConvertOptions<'o>]>), Error> {
        if first == 0 && self.start > 0 {
            *self = Self::new(&self.whole, self.axis, self.count)?;
        }
        let mut parts = Vec::with_capacity(pieces.len());
        for piece in pieces {
            parts.push(self.so_far.cut(piece.shape())?);
        }
        // The parts that pass the end are cut short, and would not fit their pieces.
        if first + parts.len() == self.count || self.so_far.is_past_the_end() {
            self.so_far.finish()?;
        }
        let is_shared = options.len() == 1;
        let given = options_of(options, first..first + parts.len(), self.count)?;
        let mut cut = Vec::new();
        for part in &parts {
            let range = self.start..self.start + part.shape()[self.axis];
            self.start = range.end;
            if is_shared {
                cut.push(
                    given[0]
                        .viewed(self.whole.shape(), |all| all.slice(self.axis, range.clone()))?,
                );
            }
        }
        Ok((parts, if is_shared { cut.into() } else { given.into() }))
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

/// `first` is the position of the first pair in its list. There are no options, or one for all of these
/// pairs, or one for each.
pub(super) fn copy_pairs<'a>(
    mut call: Call<'a>,
    first: usize,
    pairs: impl ExactSizeIterator<Item = (ReadLease<'a>, WriteLease<'a>)>,
    options: &'a [ConvertOptions<'_>],
) -> Result<(), Error> {
    // The factors that are views, each with the place of its pair.
    let mut leased = Vec::new();
    let mut copies = each(first, pairs.enumerate(), |(k, (src, dst))| {
        let own = options.get(k).or(options.first()).unwrap_or(const { &ConvertOptions::new() });
        let copy = bind_converting(src, dst, own, call.backend)?;
        copy.pair()?;
        if own.is_scaled() {
            let factors = own.lease_for(&mut call.leases, dst.footprint.layout.shape())?;
            check_apart_from(&factors, dst.footprint)?;
            leased.extend(factors.iter().any(Option::is_some).then_some((k, factors)));
        }
        Ok((copy, [src.footprint, dst.footprint]))
    })?;
    let views = leased.iter().map(|(_, factors)| factors.map(|it| Some(it?.0))).collect::<Vec<_>>();
    for (&(k, _), views) in leased.iter().zip(&views) {
        copies[k].0.factors = Some(views);
    }

    let sides = copies.iter_mut().flat_map(|(copy, [src, dst])| {
        [(&mut copy.src.origin.0, *src), (&mut copy.dst.origin.0, *dst)]
    });
    let may_meet = call.leases.share_slots(&mut sides.collect::<Vec<_>>());
    let uses =
        (first..).zip(&copies).flat_map(|(k, &(_, [src, dst]))| [(k, src, false), (k, dst, true)]);
    let of_factors = leased
        .iter()
        .flat_map(|(k, factors)| factors.iter().flatten().map(move |it| (first + k, it.1, false)));
    check_uses(uses.chain(of_factors), may_meet || !leased.is_empty(), call.backend)?;
    let pieces = copies.into_iter().filter_map(|(copy, footprints)| as_piece(copy, footprints));
    call.finish(&List(&pieces.collect::<Vec<_>>()))
}
