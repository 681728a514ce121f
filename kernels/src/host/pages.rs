//! Pairs of pages on the host.

use super::column::{Items, Unsigned, put_count, with_unsigned};
use super::threads::Threads;
use crate::copy::{PageList, Pages};
use crate::operand::Addresses;

/// Copies one page, from and to so many bytes past page zero, on these threads.
type CopyPage<'a> = &'a (dyn Fn([isize; 2], Threads) + Sync);

/// Calls `copy` for each pair of pages that exist, of `page_bytes` each, and counts the others. All
/// copies to one page are made one after another.
///
/// # Safety
///
/// The lists and the count must lie at these addresses of the host, and be used by nothing else.
pub unsafe fn for_each_page(
    pages: &Pages,
    page_bytes: usize,
    at: &Addresses<'_>,
    threads: Threads,
    copy: CopyPage<'_>,
) {
    let number_bytes = pages.src.numbers.item.max(pages.dst.numbers.item);
    // SAFETY: the caller's promise carries over.
    unsafe {
        let found =
            with_unsigned!(number_bytes, N => visit::<N>(pages, page_bytes, at, threads, copy));
        let skipped = pages.pairs - found + pages.missing;
        pages.skipped.inspect(|&count| put_count(at.of(count), skipped as u64));
    }
}

/// Gives the number of pairs that it copied.
unsafe fn visit<N: Unsigned>(
    pages: &Pages,
    page_bytes: usize,
    at: &Addresses<'_>,
    threads: Threads,
    copy: CopyPage<'_>,
) -> usize {
    let side = |PageList { numbers, count, pitch }| {
        // SAFETY: the caller answers for the list.
        let list = unsafe { Items::typed(at.column(numbers)) };
        move |k: usize| {
            let number = if list.len() == 0 { k as u64 } else { N::into(list.get(k)) };
            (number < count as u64).then(|| (number as isize).wrapping_mul(pitch))
        }
    };
    let (src_page, dst_page) = (side(pages.src), side(pages.dst));
    let found = || (0..pages.pairs).filter_map(|k| Some([src_page(k)?, dst_page(k)?]));

    let count = threads.count(pages.pairs.saturating_mul(page_bytes));
    let fills_the_threads = threads.count(page_bytes) >= count.min(pages.pairs);
    if count == 1 || fills_the_threads {
        return found().map(|offsets| copy(offsets, threads)).count();
    }
    // A hash of the destination's page picks its thread.
    let owner = |offset: isize| {
        (((offset as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize * count) >> 32
    };
    Threads::for_each(count, &|thread| {
        let own = found().filter(|&[_, dst]| owner(dst) == thread);
        own.for_each(|offsets| copy(offsets, Threads::ONE));
    });
    found().count()
}
