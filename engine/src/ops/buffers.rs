//! Batches of contiguous buffers.

use restride_kernels::gpu::{Batch, Bounds};

use super::indices::read_indices;
use crate::base::error::{Error, SIDES};
use crate::exec::call::Call;
use crate::exec::stream::Backend;
use crate::memory::counter::Counter;
use crate::memory::lease::{Leases, Vouched};
use crate::memory::view::{Untyped, View, ViewMut};

const MAX_BUFFERS: usize = 1 << 32;

/// The offsets in the source, those in the destination, and the lengths.
pub type Lists<'a, 'b> = [&'a View<'b, Untyped>; 3];

/// `src` and `dst` must be dense, and any mixture of the bytes of two items must be one. Without
/// `skipped`, a buffer that leaves either is refused.
pub fn copy_buffers(
    src: &View<'_, Untyped>,
    dst: &mut ViewMut<'_, Untyped>,
    lists: Lists<'_, '_>,
    skipped: Option<&mut Counter<'_>>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    src.0.check_same_items(&dst.0, SIDES)?;
    for (name, layout) in SIDES.into_iter().zip([src.layout(), dst.layout()]) {
        if !layout.is_row_major() {
            return Err(Error::shape(format_args!(
                "{name}, {layout}, must have no gaps and run forwards; copy it first"
            )));
        }
    }
    let mut call = Call::new(backend);
    let (src, dst) =
        (call.leases.read_column(SIDES[0], src)?, call.leases.write_column(SIDES[1], dst)?);
    let skipped = skipped.map(|count| call.count(count, None)).transpose()?;
    let batch = lease(&mut call.leases, lists, Some(Bounds { src, dst, skipped }))?;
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
    let names = ["the array of source offsets", "the array of destination offsets"];
    let src_offsets = read_indices(leases, names[0], src)?;
    let dst_offsets = read_indices(leases, names[1], dst)?;
    src.0.check_same_items(&dst.0, names)?;
    let lengths = read_indices(leases, "the array of lengths", lengths)?;
    Error::check_lengths(("source offsets", src_offsets.len), ("lengths", lengths.len))?;
    Error::check_lengths(("destination offsets", dst_offsets.len), ("lengths", lengths.len))?;
    Error::check_limit("buffers", lengths.len, MAX_BUFFERS)?;
    Ok(Batch { src_offsets, dst_offsets, lengths, bounds })
}
