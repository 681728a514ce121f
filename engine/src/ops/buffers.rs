//! Batches of contiguous buffers.

use restride_kernels::batch::{Batch, Bounds};

use super::indices::read_indices;
use crate::base::error::Error;
use crate::exec::call::Call;
use crate::exec::stream::Backend;
use crate::memory::lease::{Leases, Vouched};
use crate::memory::view::{Untyped, View, ViewMut};

const MAX_BUFFERS: usize = 1 << 32;

/// The offsets in the source, those in the destination, and the lengths.
pub type Lists<'a, 'b> = [&'a View<'b, Untyped>; 3];

/// `src` and `dst` must be dense, and any mixture of the bytes of two items must be one.
pub fn copy_buffers(
    src: &View<'_, Untyped>,
    dst: &mut ViewMut<'_, Untyped>,
    lists: Lists<'_, '_>,
    skipped: &mut ViewMut<'_, u64>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    src.0.check_same_items(&dst.0)?;
    if let Some(gapped) = [src.layout(), dst.layout()].into_iter().find(|l| !l.is_row_major()) {
        return Err(Error::NotDense { layout: gapped.to_string() });
    }
    let mut call = Call::new(backend);
    let leases = &mut call.leases;
    let (src, dst) = (leases.read_column(src)?, leases.write_column(dst)?);
    let bounds = Bounds { src, dst, skipped: leases.count(skipped)? };
    let batch = lease(leases, lists, Some(bounds))?;
    call.finish(&batch)
}

/// Offsets are addresses, and lengths count bytes.
pub fn copy_buffers_at(
    lists: Lists<'_, '_>,
    _: Vouched,
    backend: Backend<'_>,
) -> Result<(), Error> {
    let mut call = Call::new(backend);
    let batch = lease(&mut call.leases, lists, None)?;
    call.finish(&batch)
}

fn lease<'a>(
    leases: &mut Leases<'a>,
    [src, dst, lengths]: Lists<'a, '_>,
    bounds: Option<Bounds>,
) -> Result<Batch, Error> {
    src.0.check_same_items(&dst.0)?;
    let src_offsets = read_indices(leases, "offsets", src)?;
    let dst_offsets = read_indices(leases, "offsets", dst)?;
    let lengths = read_indices(leases, "lengths", lengths)?;
    Error::check_lengths(("sources", src_offsets.len), ("lengths", lengths.len))?;
    Error::check_lengths(("destinations", dst_offsets.len), ("lengths", lengths.len))?;
    Error::check_limit("buffers", lengths.len, MAX_BUFFERS)?;
    Ok(Batch { src_offsets, dst_offsets, lengths, bounds })
}
