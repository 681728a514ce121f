//! A list of small copies on the host, each of which is over sooner than it could be planned.
//!
//! One pass notes where each piece lies, and which of the list's few distinct boxes it is. Each
//! function gives `None`, with nothing written, unless the whole list is small pieces that are plainly
//! valid. The usual path then plans it, or words its error.

use std::ops::Range;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use indexmap::IndexSet;
use restride_kernels::host::{Shape, Threads};
use rustc_hash::FxBuildHasher;

use super::small::{keeps_bytes, may_skip_planning, origin_of, shape_of, start_of};
use super::stream::Backend;
use crate::base::policy::HostPolicy;
use crate::memory::lists::{Windowed, WindowedMut};
use crate::memory::view::{AnyView, Untyped, View, ViewMut};
use crate::plan::copy::choice::is_small;

/// The views that exist at a time, which L1 holds.
const WINDOW: usize = 64;
/// A box takes ten times the memory of a piece.
const MOST_SHAPES: usize = 4096;

/// The lists have one length.
pub fn copy_many(
    srcs: &mut dyn Windowed<View<'_, Untyped>>,
    dsts: &mut dyn WindowedMut<ViewMut<'_, Untyped>>,
    backend: Backend<'_>,
) -> Option<()> {
    let mut list = SmallList::new(srcs.len(), backend)?;
    for range in windows(srcs.len()) {
        let (srcs, dsts) = (srcs.window(range.clone()).ok()?, dsts.window_mut(range).ok()?);
        for (src, dst) in srcs.iter().zip(dsts) {
            let extents = dst.layout().shape();
            src.layout().shape().iter().eq(extents).then_some(())?;
            list.add(extents, [&src.0, &dst.0], [origin_of(&src.0)?, origin_of(&dst.0)?])?;
        }
    }
    list.sort_if_apart()?;
    // SAFETY: the pieces are views that the call has borrowed, and lie apart.
    unsafe { list.run() };
    Some(())
}

pub fn concat(
    srcs: &mut dyn Windowed<View<'_, Untyped>>,
    dst: &mut ViewMut<'_, Untyped>,
    axis: usize,
    backend: Backend<'_>,
) -> Option<()> {
    let (mut list, mut whole) = (SmallList::new(srcs.len(), backend)?, Whole::new(&dst.0, axis)?);
    for range in windows(srcs.len()) {
        for src in srcs.window(range).ok()? {
            let extents = src.layout().shape();
            list.add(extents, [&src.0, &dst.0], [origin_of(&src.0)?, whole.cut(extents)?])?;
        }
    }
    let written = whole.span_if_used_up()?;
    list.pieces.iter().all(|piece| lie_apart(&list.span(piece, SRC), &written)).then_some(())?;
    // SAFETY: the pieces are views that the call has borrowed, and the parts of one view lie apart.
    unsafe { list.run() };
    Some(())
}

pub fn split(
    src: &View<'_, Untyped>,
    dsts: &mut dyn WindowedMut<ViewMut<'_, Untyped>>,
    axis: usize,
    backend: Backend<'_>,
) -> Option<()> {
    let (mut list, mut whole) = (SmallList::new(dsts.len(), backend)?, Whole::new(&src.0, axis)?);
    for range in windows(dsts.len()) {
        for dst in dsts.window_mut(range).ok()? {
            let extents = dst.layout().shape();
            list.add(extents, [&src.0, &dst.0], [whole.cut(extents)?, origin_of(&dst.0)?])?;
        }
    }
    whole.span_if_used_up()?;
    list.sort_if_apart()?;
    // SAFETY: the pieces are views that the call has borrowed, and lie apart.
    unsafe { list.run() };
    Some(())
}

fn windows(count: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count).step_by(WINDOW).map(move |first| first..count.min(first + WINDOW))
}

fn lie_apart(first: &Range<usize>, second: &Range<usize>) -> bool {
    first.end <= second.start || second.end <= first.start
}

/// The destination of a join or the source of a split, while its parts are cut off.
struct Whole<'v> {
    view: &'v AnyView<'v>,
    origin: usize,
    axis: usize,
    /// The indices of the axis that earlier parts have.
    taken: usize,
}

impl<'v> Whole<'v> {
    fn new(view: &'v AnyView<'_>, axis: usize) -> Option<Self> {
        let origin = origin_of(view)?;
        (axis < view.layout.rank()).then_some(Self { view, origin, axis, taken: 0 })
    }

    /// The origin of the next part, if one of these extents fits.
    #[inline]
    fn cut(&mut self, extents: &[usize]) -> Option<usize> {
        let (layout, axis, start) = (&self.view.layout, self.axis, self.taken);
        let fits = |(k, (&part, &whole)): (usize, (&usize, &usize))| {
            if k == axis { part <= whole - start } else { part == whole }
        };
        let mut axes = extents.iter().zip(layout.shape()).enumerate();
        (extents.len() == layout.rank() && axes.all(fits)).then_some(())?;
        self.taken += extents[axis];
        let pitch = layout.strides()[axis].wrapping_mul(self.view.element as isize);
        Some(self.origin.wrapping_add_signed(pitch.wrapping_mul(start as isize)))
    }

    /// Its addresses, if the parts have taken it all.
    fn span_if_used_up(&self) -> Option<Range<usize>> {
        let AnyView { layout, element, .. } = self.view;
        let (start, span) = (start_of(self.view)?, layout.span());
        (self.taken == layout.shape()[self.axis])
            .then(|| start + span.start * element..start + span.end * element)
    }
}

const SRC: usize = 0;
const DST: usize = 1;

struct Piece {
    /// The addresses of index zero.
    origins: [usize; 2],
    /// Its place among the list's boxes.
    shape: usize,
}

struct SmallList<'p> {
    policy: &'p HostPolicy,
    threads: Threads,
    shapes: IndexSet<Shape, FxBuildHasher>,
    /// Those of each box.
    spans: Vec<[Range<isize>; 2]>,
    pieces: Vec<Piece>,
    bytes: usize,
}

impl<'p> SmallList<'p> {
    fn new(count: usize, backend: Backend<'p>) -> Option<Self> {
        let (policy, threads) = (may_skip_planning(backend)?, backend.threads());
        let (shapes, spans, mut pieces) = (IndexSet::default(), Vec::new(), Vec::new());
        pieces.try_reserve_exact(count).ok()?;
        Some(Self { policy, threads, shapes, spans, pieces, bytes: 0 })
    }

    /// Each side must have a box of these extents at its origin, by the strides of its view.
    #[inline(always)]
    fn add(
        &mut self,
        extents: &[usize],
        [src, dst]: [&AnyView<'_>; 2],
        origins: [usize; 2],
    ) -> Option<()> {
        let bytes = extents.iter().fold(dst.element, |bytes, &extent| bytes.saturating_mul(extent));
        (keeps_bytes(src, dst) && bytes <= self.policy.small_bytes).then_some(())?;
        if bytes > 0 {
            let shape = shape_of(extents, src, dst);
            is_small(bytes, shape.run(), self.policy).then_some(())?;
            let last = self.pieces.last().map(|piece| piece.shape);
            let shape = last.filter(|&k| self.shapes[k] == shape).or_else(|| self.find(shape))?;
            self.pieces.push(Piece { origins, shape });
            self.bytes = self.bytes.saturating_add(bytes);
        }
        Some(())
    }

    /// The place of a box, which is added if it is new and there is room.
    #[inline(never)]
    fn find(&mut self, shape: Shape) -> Option<usize> {
        self.shapes.try_reserve(1).ok()?;
        let (place, is_new) = self.shapes.insert_full(shape);
        if is_new {
            self.spans.try_reserve(1).ok()?;
            self.spans.push(self.shapes[place].spans());
        }
        (place < MOST_SHAPES).then_some(place)
    }

    #[inline]
    fn span(&self, piece: &Piece, side: usize) -> Range<usize> {
        let (origin, span) = (piece.origins[side], &self.spans[piece.shape][side]);
        origin.wrapping_add_signed(span.start)..origin.wrapping_add_signed(span.end)
    }

    /// Sorts the pieces by their destinations. `None` if the span of one meets any other span.
    fn sort_if_apart(&mut self) -> Option<()> {
        self.pieces.sort_unstable_by_key(|piece| piece.origins[DST]);
        let written = |piece| self.span(piece, DST);
        let in_order =
            |pair: &[Piece]| self.span(&pair[0], DST).end <= self.span(&pair[1], DST).start;
        self.pieces.windows(2).all(in_order).then_some(())?;
        let Some((first, last)) = self.pieces.first().zip(self.pieces.last()) else {
            return Some(());
        };
        let all_written = written(first).start..written(last).end;
        let is_clear = |read: Range<usize>| {
            lie_apart(&read, &all_written) || {
                let next = self.pieces.partition_point(|it| self.span(it, DST).end <= read.start);
                read.end <= written(&self.pieces[next]).start
            }
        };
        self.pieces.iter().all(|piece| is_clear(self.span(piece, SRC))).then_some(())
    }

    /// # Safety
    ///
    /// Each piece must be valid to read and to write, and none may write a byte that any uses.
    unsafe fn run(&self) {
        let simd = self.policy.simd();
        let copy = |pieces: &[Piece]| {
            for &Piece { origins: [src, dst], shape } in pieces {
                let (src, dst) = (with_exposed_provenance(src), with_exposed_provenance_mut(dst));
                // SAFETY: the caller's promise carries over.
                unsafe { self.shapes[shape].copy_runs(src, dst, simd) };
            }
        };
        match self.threads.count(self.bytes) {
            1 => copy(&self.pieces),
            threads => {
                // More shares than threads even out their speeds.
                let shares: Vec<_> =
                    self.pieces.chunks(self.pieces.len().div_ceil(8 * threads)).collect();
                Threads::for_each(shares.len(), &|share| copy(shares[share]));
            }
        }
    }
}
