//! One strided copy, applied to many pairs of pages.

use restride_kernels::copy::{Indices, Lookup, PairDim};
use restride_kernels::{Column, ReadSlot, Slot, WriteSlot};
use restride_layout::{Layout, PerDim};
use smallvec::smallvec;

use super::indices::read_indices;
use crate::base::error::Error;
use crate::exec::call::Call;
use crate::exec::stream::Backend;
use crate::memory::bound::{BoundView, Residence};
use crate::memory::lease::{Leases, Vouched};
use crate::memory::view::{AnyView, Untyped, View, ViewMut, check_writable};
use crate::plan::copy::bound::{BoundCopy, Repeats};
use crate::plan::copy::indexed::{Indexed, Rows};

/// One side's pages.
#[derive(Clone, Copy)]
struct Pages {
    /// If there are none, the k-th pair has page k.
    numbers: Option<Column<ReadSlot>>,
    count: usize,
    /// From one page to the next, in bytes.
    pitch: isize,
}

/// Each side comes with its list of pages, if it has one.
pub fn copy_pages(
    (src, src_list): (&View<'_, Untyped>, Option<&View<'_, Untyped>>),
    (dst, dst_list): (&mut ViewMut<'_, Untyped>, Option<&View<'_, Untyped>>),
    skipped: &mut ViewMut<'_, u64>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    src.0.check_same_items(&dst.0)?;
    if let Some((src_list, dst_list)) = src_list.zip(dst_list) {
        src_list.0.check_same_items(&dst_list.0)?;
    }
    let ((src_page, mut from), (dst_page, mut to)) = (split(&src.0)?, split(&dst.0)?);
    let mut call = Call::new(backend);
    let leases = &mut call.leases;
    leases.check_reach(src.0.memory.place)?;
    leases.check_reach(dst.0.memory.place)?;
    // Whatever the stream reaches is planned alike.
    let src = BoundView { layout: &src_page, ..leases.read(src)?.bound(Residence::Own) };
    let dst = BoundView { layout: &dst_page, ..leases.write(dst)?.bound(Residence::Own) };

    let mut read = |list| read_indices(leases, "page numbers", list);
    let lists = (src_list.map(&mut read).transpose()?, dst_list.map(&mut read).transpose()?);
    let first_list = lists.0.or(lists.1);
    let all = first_list.map_or(from.count.max(to.count), |list| list.len);
    let dst_pages = lists.1.map_or(all, |list| list.len);
    Error::check_lengths(("source pages", all), ("destination pages", dst_pages))?;
    (from.numbers, to.numbers) = lists;

    // Past the last page of a side without a list, every pair is skipped without a look.
    let unlisted = [from, to].into_iter().filter(|side| side.numbers.is_none());
    let possible = unlisted.fold(all, |pairs, side| pairs.min(side.count));
    let pairs = if dst_page.is_empty() && first_list.is_none() { 0 } else { possible };

    let skipped = Some(leases.count(skipped)?);
    let indices =
        Indices { missing: all - possible, skipped, ..indices([from, to], pairs, leases) };
    finish(&call, BoundCopy::new(src, dst), [from.pitch, to.pitch], indices)
}

/// Each side has a page's layout, and the address of each page. Those are multiples of `alignment`.
pub fn copy_pages_at(
    (src, src_addresses): (&Layout, &View<'_, Untyped>),
    (dst, dst_addresses): (&Layout, &View<'_, Untyped>),
    (element, alignment): (usize, usize),
    _: Vouched,
    backend: Backend<'_>,
) -> Result<(), Error> {
    check_writable(dst)?;
    let mut call = Call::new(backend);
    let (from, to) =
        (call.leases.read_column(src_addresses)?, call.leases.read_column(dst_addresses)?);
    Error::check_lengths(("source pages", from.len), ("destination pages", to.len))?;

    // An address is the number of a page of one byte.
    let sides =
        [from, to].map(|numbers| Pages { numbers: Some(numbers), count: usize::MAX, pitch: 1 });
    let src = BoundView::at(ReadSlot::from(Slot::Null), src, element);
    let dst = BoundView::at(WriteSlot::from(Slot::Null), dst, element);
    let indices = indices(sides, from.len, &call.leases);
    finish(&call, BoundCopy::new(src, dst), [alignment.max(1) as isize; 2], indices)
}

/// Pages are rows, and their numbers an index of one axis without padding.
fn indices(sides: [Pages; 2], pairs: usize, leases: &Leases<'_>) -> Indices {
    let [src, dst] = sides.map(|Pages { numbers, count, pitch }| {
        numbers.map(|Column { origin, item, .. }| Lookup {
            entries: origin,
            entry_bytes: item,
            is_signed: false,
            is_loose: !leases.is_aligned(origin, item),
            rows: count,
            axes: smallvec![(count, [pitch, 0, 0, 0])],
        })
    });
    let entries = sides.map(|side| side.numbers.map_or(0, |numbers| numbers.stride));
    let rows = sides.map(|side| if side.numbers.is_some() { 0 } else { side.pitch });
    let dims = PerDim::from_elem(PairDim { extent: pairs, entries, rows, factors: [0; 3] }, 1);
    Indices { src, dst, dims, missing: 0, skipped: None }
}

/// Each side's pages lie at multiples of its step.
fn finish(
    call: &Call<'_>,
    page: BoundCopy<'_>,
    steps: [isize; 2],
    indices: Indices,
) -> Result<(), Error> {
    let page = BoundCopy { repeats: Repeats { count: indices.pairs(), steps }, ..page };
    let (skipped, copies) = (indices.skipped, &[(page, Some(Rows { indices, are_one: false }))]);
    call.finish(&Indexed { copies, skipped, is_strict: false, max_multiprocessors: None })
}

/// The layout of a page, and the axis of pages.
fn split(view: &AnyView<'_>) -> Result<(Layout, Pages), Error> {
    let ([count, shape @ ..], [stride, strides @ ..]) =
        (view.layout.shape(), view.layout.strides())
    else {
        return Err(Error::NoPageAxis);
    };
    let pitch = if *count > 1 { stride.wrapping_mul(view.element as isize) } else { 0 };
    let pages = Pages { numbers: None, count: *count, pitch };
    Ok((Layout::strided(shape, strides)?, pages))
}
