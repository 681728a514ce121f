//! One strided copy, applied to many pairs of pages.

use restride_kernels::copy::{PageList, Pages};
use restride_kernels::{Column, ReadSlot, Slot, WriteSlot};
use restride_layout::Layout;

use super::indices::read_indices;
use crate::base::error::Error;
use crate::exec::call::Call;
use crate::exec::stream::Backend;
use crate::memory::bound::{BoundView, Residence};
use crate::memory::lease::Vouched;
use crate::memory::view::{AnyView, Untyped, View, ViewMut, check_writable};
use crate::plan::copy::bound::{BoundCopy, Repeats};
use crate::plan::copy::route::Paged;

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
    (from.numbers, to.numbers) = (lists.0.unwrap_or_default(), lists.1.unwrap_or_default());

    // Past the last page of a side without a list, every pair is skipped without a look.
    let unlisted = [from, to].into_iter().filter(|side| side.numbers.len == 0);
    let possible = unlisted.fold(all, |pairs, side| pairs.min(side.count));
    let pairs = if dst_page.is_empty() && first_list.is_none() { 0 } else { possible };

    let skipped = Some(leases.count(skipped)?);
    let repeats = Repeats { count: pairs, steps: [from.pitch, to.pitch] };
    let pages = Pages { src: from, dst: to, pairs, missing: all - possible, skipped };
    call.finish(&Paged(BoundCopy { repeats, ..BoundCopy::new(src, dst) }, pages))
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
    let list = |numbers| PageList { numbers, count: usize::MAX, pitch: 1 };
    let pages =
        Pages { src: list(from), dst: list(to), pairs: from.len, missing: 0, skipped: None };
    let repeats = Repeats { count: from.len, steps: [alignment.max(1) as isize; 2] };
    let src = BoundView::at(ReadSlot::from(Slot::Null), src, element);
    let dst = BoundView::at(WriteSlot::from(Slot::Null), dst, element);
    call.finish(&Paged(BoundCopy { repeats, ..BoundCopy::new(src, dst) }, pages))
}

/// The layout of a page, and the axis of pages.
fn split(view: &AnyView<'_>) -> Result<(Layout, PageList), Error> {
    let ([count, shape @ ..], [stride, strides @ ..]) =
        (view.layout.shape(), view.layout.strides())
    else {
        return Err(Error::NoPageAxis);
    };
    let pitch = if *count > 1 { stride.wrapping_mul(view.element as isize) } else { 0 };
    let pages = PageList { numbers: Column::default(), count: *count, pitch };
    Ok((Layout::strided(shape, strides)?, pages))
}
