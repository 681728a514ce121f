//! One strided copy, applied to many pairs of pages.

use restride_kernels::copy::{Pages, paged};
use restride_kernels::host::{Items, Threads};
use restride_kernels::{Column, Job};
use restride_layout::{Dim, Pair};

use crate::call::{Access, Call, check_lengths};
use crate::copy::{Setting, Work, new_pair};
use crate::view::{Operand, check_same_dtype, check_writable};
use crate::{Error, Layout, Stream, Unsigned, View, ViewMut};

/// Copies pages of `src` to pages of `dst`: a gather, a scatter or a move, with any change of
/// layout.
///
/// The first axis of each view counts its pages, and the others lay out one page as for
/// [`copy`](crate::copy). Pair `k` copies page `src_pages[k]` to page `dst_pages[k]`; a side
/// without a list has page `k`. A pair with a page that does not exist is skipped, and `skipped`
/// receives how many were. A page that is written twice ends with unspecified bytes of its two
/// sources.
///
/// ```
/// use restride::{Host, Layout, View, ViewMut, copy_pages};
///
/// let (cache, mut gathered, mut skipped) = (b"abcdefghijkl", [0; 8], [0]);
/// let src = View::new(cache, Layout::row_major([3, 2, 2])?.permute([0, 2, 1])?)?;
/// let dst = ViewMut::new(&mut gathered, Layout::row_major([2, 2, 2])?)?;
/// copy_pages(src, Some(View::from(&[2_u32, 0])), dst, None, &mut skipped, &Host::new())?;
/// assert_eq!((&gathered, skipped), (b"ikjlacbd", [0]));
/// # Ok::<(), restride::Error>(())
/// ```
pub fn copy_pages<'a, T: AnyBytes, N: Unsigned>(
    mut src: View<'a, T>,
    mut src_pages: Option<View<'a, N>>,
    mut dst: ViewMut<'a, T>,
    mut dst_pages: Option<View<'a, N>>,
    skipped: impl Into<ViewMut<'a, u64>>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    check_same_dtype(&src.0, &dst.0)?;
    let reads_gaps = src.0.memory.owns_gaps;
    let ((src_page, mut from), (dst_page, mut to)) = (split(&src.0)?, split(&dst.0)?);
    let pair = new_pair((&src_page, src.0.element), (&dst_page, dst.0.element))?;
    let mut skipped = skipped.into();
    let mut call = Call::new(stream.backend());
    let origins = [call.borrow(&mut src.0, Access::Read)?, call.borrow(&mut dst.0, Access::Write)?];
    let src_list = src_pages.as_mut().map(|list| call.read(&mut list.0)).transpose()?;
    let dst_list = dst_pages.as_mut().map(|list| call.read(&mut list.0)).transpose()?;
    let pairs = src_list.or(dst_list).map_or(from.count.max(to.count), |list| list.len);
    check_lengths(
        ("source pages", pairs),
        ("destination pages", dst_list.map_or(pairs, |list| list.len)),
    )?;
    (from.numbers, to.numbers) = (src_list.unwrap_or_default(), dst_list.unwrap_or_default());

    // Past the last page of a side without a list, every pair is skipped without a look.
    let unlisted = [from, to].into_iter().filter(|side| side.numbers.len == 0);
    let possible = unlisted.fold(pairs, |pairs, side| pairs.min(side.count));
    let has_work = pair.bytes() > 0 || src_list.or(dst_list).is_some();
    let extent = if has_work { possible } else { 0 };

    let pair = pair.batched(Dim { extent, src: from.pitch, dst: to.pitch });
    let skipped = Some((call.count(&mut skipped.0)?, pairs - possible));
    // SAFETY: every page below each side's count is a part of its view.
    unsafe { run::<N>(call, pair, origins, [from, to], skipped, reads_gaps) }
}

/// Like [`copy_pages`], with an address for each page, from which its layout counts.
///
/// Elements have `element_size` bytes. Each address is a multiple of `alignment`; 32 or more gives
/// full speed.
///
/// # Safety
///
/// The addresses must have that alignment. Until the work is done, the span of each source must be
/// readable where `stream` runs, and the elements of each destination writable and used by nothing
/// else. No destination may meet a source, the lists, or another destination in part.
pub unsafe fn copy_pages_raw<'a>(
    (src, src_addresses): (&Layout, impl Into<View<'a, u64>>),
    (dst, dst_addresses): (&Layout, impl Into<View<'a, u64>>),
    element_size: usize,
    alignment: usize,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let pair = new_pair((src, element_size), (dst, element_size))?;
    check_writable(dst)?;
    let (mut src, mut dst) = (src_addresses.into(), dst_addresses.into());
    let mut call = Call::new(stream.backend());
    let lists = [call.read(&mut src.0)?, call.read(&mut dst.0)?];
    check_lengths(("source pages", lists[0].len), ("destination pages", lists[1].len))?;

    let origins = [pair.src_offset() as u64, pair.dst_offset() as u64];
    let step = alignment.max(1) as isize;
    let pair = pair.batched(Dim { extent: lists[0].len, src: step, dst: step });
    let sides = lists.map(|numbers| Pages { numbers, count: usize::MAX, pitch: 1 });
    // SAFETY: the caller answers for the pages.
    unsafe { run::<u64>(call, pair, origins, sides, None, false) }
}

/// The layout of a page, at the least offset that it can have, and the axis of pages.
fn split(view: &Operand<'_>) -> Result<(Layout, Pages), Error> {
    let (layout, page) = (&view.layout, 1..view.layout.rank());
    let Some((&count, &stride)) = layout.shape().first().zip(layout.strides().first()) else {
        return Err(Error::NoPageAxis);
    };
    let (shape, strides) = (&layout.shape()[page.clone()], &layout.strides()[page]);
    let reaches = shape
        .iter()
        .zip(strides)
        .map(|(n, s)| n.saturating_sub(1).saturating_mul(s.min(&0).unsigned_abs()));
    let pitch = if count > 1 { stride.wrapping_mul(view.element as isize) } else { 0 };
    let pages = Pages { numbers: Column::default(), count, pitch };
    Ok((Layout::new(shape, strides, reaches.fold(0, usize::saturating_add))?, pages))
}

/// `skipped` has the place of the count, and the pairs that are skipped besides the batch's.
///
/// # Safety
///
/// The columns must be those of `call`, and each page that is not skipped must hold the pair.
unsafe fn run<N: Unsigned>(
    call: Call<'_>,
    pair: Pair,
    origins: [u64; 2],
    sides: [Pages; 2],
    skipped: Option<(Column, usize)>,
    reads_gaps: bool,
) -> Result<(), Error> {
    let (skipped, missing) = (skipped.map(|(count, _)| count), skipped.map_or(0, |(_, more)| more));
    let (pairs, backend, mut job) = (pair.batch().extent, call.backend, Job::default());
    let setting = Setting::plain(backend.policy, backend.multiprocessors()?);
    let work = Work::new(pair, origins, &setting, &mut job)?;
    job.buffers = Work::buffers(origins);
    paged(
        sides,
        (pairs, missing),
        skipped.map(|count| count.origin),
        backend.policy.flat_threads,
        &mut job,
    );
    // SAFETY: the caller's promise carries over.
    unsafe {
        backend.dispatch(&job, job.buffers, || {
            let count = run_on_host::<N>(
                &work,
                [job.buffers[0], job.buffers[1]],
                sides,
                reads_gaps,
                backend.threads(),
            );
            Items::new(skipped.unwrap_or_default()).put(0, (count + missing) as u64);
        })
    }
}

/// Gives the number of pairs that it skipped.
///
/// # Safety
///
/// As for [`run`].
unsafe fn run_on_host<N: Unsigned>(
    work: &Work,
    buffers: [u64; 2],
    sides: [Pages; 2],
    reads_gaps: bool,
    threads: Threads,
) -> usize {
    let pairs = work.pair.batch().extent;
    let page = |side: usize, k: usize| {
        let Pages { numbers, count, pitch } = sides[side];
        let number = match numbers.len {
            0 => k as u64,
            // SAFETY: the list is a column of the call.
            _ => unsafe { Items::<N>::new(numbers) }.get(k).into(),
        };
        (number < count as u64)
            .then(|| buffers[side].wrapping_add(number.wrapping_mul(pitch as u64)))
    };
    let found = || (0..pairs).filter_map(|k| Some([page(0, k)?, page(1, k)?]));
    let count = threads.count(pairs.saturating_mul(work.pair.bytes()));
    // SAFETY: each page holds the pair, and all copies to one page are made by one thread.
    unsafe {
        if count == 1 || threads.count(work.pair.bytes()) >= count.min(pairs) {
            return pairs
                - found().map(|pages| work.run_on_host(pages, reads_gaps, threads)).count();
        }
        let owner = |address: u64| {
            ((address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize * count) >> 32
        };
        Threads::for_each(count, &|thread| {
            found()
                .filter(|pages| owner(pages[1]) == thread)
                .for_each(|pages| work.run_on_host(pages, reads_gaps, Threads::ONE));
        });
    }
    pairs - found().count()
}

/// An element type for which any bytes are a value, as a page that is written twice needs:
/// [`bytemuck::AnyBitPattern`] or [`Untyped`](crate::Untyped).
pub trait AnyBytes: sealed::Sealed {}

impl<T: sealed::Sealed> AnyBytes for T {}

mod sealed {
    pub trait Sealed {}

    impl<T: bytemuck::AnyBitPattern> Sealed for T {}
    impl Sealed for crate::Untyped {}
}
