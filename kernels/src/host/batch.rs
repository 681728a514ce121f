//! A batch of buffers on the host.

use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use super::Items;
use crate::Column;

/// Copies each `[source, destination, length]`. See [`Batch`](crate::batch::Batch) for `bounds`.
///
/// # Safety
///
/// The columns, or without them the addresses, must be valid on the host, and no destination may
/// meet a source.
pub unsafe fn copy_buffers(
    buffers: impl Iterator<Item = [u64; 3]>,
    bounds: Option<(Column, Column, Column)>,
) {
    let anywhere = Column { origin: 0, len: usize::MAX, stride: 1, item: 1 };
    let (src, dst, count) = bounds.unwrap_or((anywhere, anywhere, Column::default()));
    let mut skipped = 0_u64;
    for [from, to, length] in buffers.filter(|&[.., length]| length > 0) {
        let address = |column: Column, offset: u64| {
            let fits = offset.checked_add(length).is_some_and(|end| end <= column.len as u64);
            fits.then(|| (column.origin + offset * column.item as u64) as usize)
        };
        let Some((from, to)) = address(src, from).zip(address(dst, to)) else {
            skipped += 1;
            continue;
        };
        let (from, to) =
            (with_exposed_provenance::<u8>(from), with_exposed_provenance_mut::<u8>(to));
        // SAFETY: both ranges are inside their columns.
        unsafe { to.copy_from_nonoverlapping(from, length as usize * src.item) };
    }
    // SAFETY: the count is a `u64` of the host, or has no items.
    unsafe { Items::new(count) }.put(0, skipped);
}
