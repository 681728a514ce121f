//! One rank's part of a resharding: its packing, its unpacking, or all of it over a wire.

use itertools::Itertools;
use restride_layout::{Exchange, Layout, Region};

use super::copy::bind_converting;
use super::lists::{as_piece, copy_pairs};
use super::options::ConvertOptions;
use crate::base::error::{Error, SIDES};
use crate::device::wire::Wire;
use crate::exec::call::Call;
use crate::exec::stream::Backend;
use crate::memory::footprint::Footprint;
use crate::memory::view::{AnyView, Untyped, View, ViewMut};
use crate::plan::rounds::{Resharding, end_to_end, parts_of};

pub fn pack(
    exchange: &Exchange,
    src: &View<'_, Untyped>,
    send: &mut ViewMut<'_, Untyped>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    check_holds(&src.0, exchange.held())?;
    let from = parts_of(src.layout(), exchange.held(), exchange.sends())?;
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
    let to = parts_of(dst.layout(), exchange.wanted(), exchange.receives())?;
    let mut call = Call::new(backend);
    let (src, recv) = (call.leases.read(src)?, call.leases.read(recv)?);
    let dst = call.leases.write_last(dst)?;
    let received = from.iter().zip(&to).map(|(from, to)| (recv.through(from), dst.through(to)));
    let own = kept.iter().map(|[from, to]| (src.through(from), dst.through(to)));
    copy_pairs(call, 0, received.chain(own).collect_vec().into_iter(), &[])
}

/// Without a wire, the call can only be explained.
pub fn run<'a>(
    exchange: &Exchange,
    (src, dst): (&'a View<'_, Untyped>, &'a mut ViewMut<'_, Untyped>),
    wire: Option<&'a dyn Wire>,
    backend: Backend<'a>,
) -> Result<(), Error> {
    wire.map_or(Ok(()), |wire| check_rank(exchange, wire))?;
    let places = [src.0.memory.place, dst.0.memory.place];
    if let Some(&place) = places.iter().find(|&&place| place != backend.place()) {
        return Err(Error::out_of_reach(place, backend.place()));
    }
    let kept = kept(exchange, &src.0, &dst.0)?;
    let converts = src.0.format().zip(dst.0.format()).is_some_and(|(from, to)| from != to);
    if !converts {
        src.0.check_same_items(&dst.0, SIDES)?;
    }
    if src.0.element == 0 {
        return Err(Error::EmptyElement);
    }
    let received = parts_of(dst.layout(), exchange.wanted(), exchange.receives())?;

    let mut call = Call::new(backend);
    let (src, dst) = (call.leases.read(src)?, call.leases.write_last(dst)?);
    let whole = bind_converting(src, dst, &ConvertOptions::new(), backend)?;
    let own = kept.as_ref().and_then(|[from, to]| {
        let footprints = [src.through(from).footprint, dst.through(to).footprint];
        Some((as_piece(whole.through(from, to), footprints)?, to))
    });
    check_apart([src.footprint, dst.footprint], received.iter().chain(own.map(|(_, to)| to)))?;
    call.wire = wire;
    call.finish(&Resharding { exchange, whole, own: own.map(|(piece, _)| piece), converts })
}

pub fn check_rank(exchange: &Exchange, wire: &dyn Wire) -> Result<(), Error> {
    let name = |(rank, ranks)| format!("rank {rank} of {ranks}");
    match ((exchange.rank(), exchange.ranks()), wire.rank()) {
        (own, given) if own == given => Ok(()),
        (own, given) => Err(Error::PlanMismatch { planned: name(own), given: name(given) }),
    }
}

/// Later rounds read the source after earlier ones have written these parts of the destination.
fn check_apart<'a>(
    [src, dst]: [Footprint<'a>; 2],
    mut written: impl Iterator<Item = &'a Layout>,
) -> Result<(), Error> {
    let Some(part) = written.find(|&layout| !src.lies_apart(&Footprint { layout, ..dst })) else {
        return Ok(());
    };
    Err(Error::aliased(src.layout, part, "reshard into a separate buffer"))
}

/// A view has the shape of its box. Any empty one stands for an empty box.
fn check_holds(view: &AnyView<'_>, own: &Region) -> Result<(), Error> {
    if !(own.is_empty() && view.layout.is_empty()) {
        view.layout.check_shape(&own.shape())?;
    }
    Ok(())
}

/// The layouts of the rank's own part on both sides, if it has one.
fn kept(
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
