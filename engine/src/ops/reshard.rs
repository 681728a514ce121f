//! One rank's part of a resharding, as a list of copies before the wire and one after it.

use itertools::Itertools;
use restride_layout::{Exchange, Layout, Region, Transfer};

use super::lists::copy_pairs;
use crate::base::error::Error;
use crate::exec::call::Call;
use crate::exec::stream::Backend;
use crate::memory::view::{AnyView, Untyped, View, ViewMut};

pub fn pack(
    exchange: &Exchange,
    src: &View<'_, Untyped>,
    send: &mut ViewMut<'_, Untyped>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    let from = pieces(&src.0, exchange.held(), exchange.sends())?;
    let to = end_to_end(send.layout(), "the buffer to send", exchange.sends())?;
    let mut call = Call::new(backend);
    let (src, send) = (call.leases.read(src)?, call.leases.write_last(send)?);
    copy_pairs(
        call,
        0,
        from.iter().zip(&to).map(|(from, to)| (src.through(from), send.through(to))),
        &[],
    )
}

pub fn unpack(
    exchange: &Exchange,
    [src, recv]: [&View<'_, Untyped>; 2],
    dst: &mut ViewMut<'_, Untyped>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    let kept = kept(exchange, &src.0, &dst.0)?;
    let from = end_to_end(recv.layout(), "the buffer that was received", exchange.receives())?;
    let to = pieces(&dst.0, exchange.wanted(), exchange.receives())?;
    let mut call = Call::new(backend);
    let (src, recv) = (call.leases.read(src)?, call.leases.read(recv)?);
    let dst = call.leases.write_last(dst)?;
    let received = from.iter().zip(&to).map(|(from, to)| (recv.through(from), dst.through(to)));
    let own = kept.iter().map(|[from, to]| (src.through(from), dst.through(to)));
    copy_pairs(call, 0, received.chain(own).collect_vec().into_iter(), &[])
}

/// A view has the shape of its box. Any empty one stands for an empty box.
fn check_holds(view: &AnyView<'_>, own: &Region) -> Result<(), Error> {
    if !(own.is_empty() && view.layout.is_empty()) {
        view.layout.check_shape(&own.shape())?;
    }
    Ok(())
}

/// The layout of each transfer, in the view of the box `own`.
pub(super) fn pieces(
    view: &AnyView<'_>,
    own: &Region,
    transfers: &[Transfer],
) -> Result<Vec<Layout>, Error> {
    check_holds(view, own)?;
    Ok(transfers.iter().map(|it| view.layout.of_part(own, it.region())).try_collect()?)
}

/// The layouts of the rank's own part on both sides, if it has one.
pub(super) fn kept(
    exchange: &Exchange,
    src: &AnyView<'_>,
    dst: &AnyView<'_>,
) -> Result<Option<[Layout; 2]>, Error> {
    check_holds(src, exchange.held())?;
    check_holds(dst, exchange.wanted())?;
    let Some(kept) = exchange.kept() else { return Ok(None) };
    Ok(Some([
        src.layout.of_part(exchange.held(), kept)?,
        dst.layout.of_part(exchange.wanted(), kept)?,
    ]))
}

/// The layout of each transfer in a buffer of one dimension, which may be longer than they are.
pub(super) fn end_to_end(
    buffer: &Layout,
    name: &'static str,
    transfers: &[Transfer],
) -> Result<Vec<Layout>, Error> {
    let (len, _) = Error::only_axis(name, buffer)?;
    let needed = transfers.iter().fold(0_usize, |sum, it| sum.saturating_add(it.region().len()));
    if needed > len {
        return Err(Error::OutOfBounds { layout: name.into(), needed, len });
    }
    let mut end = 0;
    let of_transfer = |transfer: &Transfer| {
        let start = end;
        end += transfer.region().len();
        buffer.slice(0, start..end)?.reshape(transfer.region().shape())
    };
    Ok(transfers.iter().map(of_transfer).try_collect()?)
}
