//! The strided copy, and all that it can mean.

use restride_kernels::{Dtype, Format};
use restride_layout::Layout;

use super::options::ConvertOptions;
use crate::base::error::Error;
use crate::base::place::Place;
use crate::exec::call::Call;
use crate::exec::small::{convert_if_small, copy_if_small};
use crate::exec::stream::Backend;
use crate::memory::bound::Residence;
use crate::memory::footprint::Footprint;
use crate::memory::lease::{ReadLease, WriteLease};
use crate::memory::view::{Untyped, View, ViewMut};
use crate::plan::copy::bound::BoundCopy;
use crate::plan::copy::overlap::Overlapping;
use crate::plan::copy::route::Reshaping;

pub fn copy(
    src: &View<'_, Untyped>,
    dst: &mut ViewMut<'_, Untyped>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    src.0.check_same_dtype(&dst.0)?;
    if copy_if_small(src, dst, backend) {
        tracing::trace!("made a small copy without a plan");
        return Ok(());
    }
    copy_by_plan(src, dst, backend)
}

/// A small copy would pay for the stack that a plan takes.
#[inline(never)]
fn copy_by_plan(
    src: &View<'_, Untyped>,
    dst: &mut ViewMut<'_, Untyped>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    let mut call = Call::new(backend);
    call.leases.overlap_remedy =
        "to copy as if the whole source were read first, use copy_within or assign";
    let (src, dst) = (call.leases.read(src)?, call.leases.write(dst)?);
    call.finish(&bind(src, dst, backend)?)
}

pub fn convert(
    src: &View<'_, Untyped>,
    dst: &mut ViewMut<'_, Untyped>,
    (from, to): (Dtype, Dtype),
    options: &ConvertOptions<'_>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    let formats = [Format::new(from, src.0.is_swapped), Format::new(to, dst.0.is_swapped)];
    let conversion = options.conversion(formats)?;
    if conversion.as_ref().is_some_and(|it| convert_if_small(src, dst, it, backend)) {
        return Ok(());
    }
    let mut call = Call::new(backend);
    let (src, dst) = (call.leases.read(src)?, call.leases.write(dst)?);
    let copy = bind(src, dst, backend)?;
    let factors = options.lease(&mut call.leases, dst.footprint)?;
    call.finish(&BoundCopy { conversion, factors: factors.as_ref(), ..copy })
}

pub fn copy_reshaped(
    src: &View<'_, Untyped>,
    dst: &mut ViewMut<'_, Untyped>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    src.0.check_same_dtype(&dst.0)?;
    let mut call = Call::new(backend);
    let (src, dst) = (call.leases.read(src)?, call.leases.write(dst)?);
    call.finish(&Reshaping(bind(src, dst, backend)?))
}

/// From another layout of the destination's buffer, all of which the view must have borrowed.
pub fn copy_within(
    src: &Layout,
    dst: &mut ViewMut<'_, Untyped>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    dst.0.memory.check_holds(dst.0.element, src)?;
    let mut call = Call::new(backend);
    let whole = call.leases.write(dst)?;
    let stream = backend.place();
    let [residence, _] = residences([whole.place; 2], stream)?;
    let dst = whole.bound(residence);
    let copy = BoundCopy::new(dst.through(src).into(), dst);
    // Both count from one address, whichever that is.
    let written = Footprint { base: Some(0), ..whole.footprint };
    read_first(&call, copy, [Footprint { layout: src, ..written }, written])
}

pub fn assign(
    mut src: View<'_, Untyped>,
    dst: &mut ViewMut<'_, Untyped>,
    options: &ConvertOptions<'_>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    if src.layout().rank() > dst.layout().rank() {
        src.0.layout = without_spare_axes(src.0.layout, dst.layout().rank())?;
    }
    let is_done = match src.0.format().zip(dst.0.format()) {
        Some((from, to)) => match options.conversion([from, to])? {
            Some(conversion) => convert_if_small(&src, dst, &conversion, backend),
            None => copy_if_small(&src, dst, backend),
        },
        None => !options.is_scaled() && copy_if_small(&src, dst, backend),
    };
    if is_done {
        return Ok(());
    }
    let mut call = Call::new(backend);
    let (copy, footprints @ [_, written]) = bind_any(&mut call, &src, dst, options)?;
    let factors = options.lease(&mut call.leases, written)?;
    read_first(&call, BoundCopy { factors: factors.as_ref(), ..copy }, footprints)
}

/// [`assign`] between shapes that are matched in row-major order.
pub fn assign_reshaped(
    mut src: View<'_, Untyped>,
    dst: &mut ViewMut<'_, Untyped>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    if let Some(refined) = src.layout().refine(dst.layout())? {
        (src.0.layout, dst.0.layout) = refined;
        return assign(src, dst, &ConvertOptions::new(), backend);
    }
    // This goes through scratch, and so reads all of the source first.
    let mut call = Call::new(backend);
    let (copy, _) = bind_any(&mut call, &src, dst, &ConvertOptions::new())?;
    call.finish(&Reshaping(copy))
}

/// The copy between views that may overlap.
#[inline(never)]
pub fn bind_any<'a>(
    call: &mut Call<'a>,
    src: &'a View<'_, Untyped>,
    dst: &'a mut ViewMut<'_, Untyped>,
    options: &ConvertOptions<'_>,
) -> Result<(BoundCopy<'a>, [Footprint<'a>; 2]), Error> {
    let (src, dst) = (call.leases.read(src)?, call.leases.write_last(dst)?);
    Ok((bind_converting(src, dst, options, call.backend)?, [src.footprint, dst.footprint]))
}

/// [`bind`] for a copy that converts if both views have a dtype.
#[inline]
pub fn bind_converting<'a>(
    src: ReadLease<'a>,
    dst: WriteLease<'a>,
    options: &ConvertOptions<'_>,
    backend: Backend<'_>,
) -> Result<BoundCopy<'a>, Error> {
    let conversion = match src.format.zip(dst.format) {
        Some((from, to)) => options.conversion([from, to])?,
        None if options.is_scaled() => return Err(Error::NoDtype),
        None => None,
    };
    Ok(BoundCopy { conversion, ..bind(src, dst, backend)? })
}

/// NumPy lets a source have more axes than its destination, if they lead and have extent 1.
#[inline]
pub fn without_spare_axes(mut src: Layout, dst_rank: usize) -> Result<Layout, Error> {
    while src.rank() > dst_rank && src.shape()[0] == 1 {
        src = src.squeeze(0)?;
    }
    Ok(src)
}

/// Copies as if the whole source were read first.
fn read_first(
    call: &Call<'_>,
    copy: BoundCopy<'_>,
    [src, dst]: [Footprint<'_>; 2],
) -> Result<(), Error> {
    if src.lies_apart(&dst) {
        call.finish(&copy)
    } else if copy.conversion.is_none() && src.is(&dst) {
        let nothing = Layout::row_major([0])?;
        call.finish(&copy.through(&nothing, &nothing))
    } else {
        call.finish(&Overlapping { copy, distance: src.distance_to(&dst) })
    }
}

/// The copy between two leases, if the stream can make it at all.
#[inline]
pub fn bind<'a>(
    src: ReadLease<'a>,
    dst: WriteLease<'a>,
    backend: Backend<'_>,
) -> Result<BoundCopy<'a>, Error> {
    let [from, to] = residences([src.place, dst.place], backend.place())?;
    Ok(BoundCopy::new(src.bound(from), dst.bound(to)))
}

#[inline]
pub fn residences(places: [Place; 2], stream: Place) -> Result<[Residence; 2], Error> {
    use Residence::{Own, Pageable};
    match (places.map(|place| Residence::of(place, stream)), places) {
        (_, [Place::Gpu(src), Place::Gpu(dst)]) if src != dst => {
            Err(Error::wrong_place(format_args!(
                "a copy from GPU {src} to GPU {dst} is not supported; go through pinned memory, or give each GPU a rank and use Reshard"
            )))
        }
        ([_, None], [_, buffer]) | ([None, _], [buffer, _]) => {
            Err(Error::wrong_stream(buffer, stream))
        }
        // A GPU has no part in a copy from the host to the host, unless it reaches both sides.
        ([Some(src), Some(dst)], _)
            if [src, dst].contains(&Pageable) && ![src, dst].contains(&Own) =>
        {
            Err(Error::wrong_stream(Place::Host, stream))
        }
        ([Some(src), Some(dst)], _) => Ok([src, dst]),
    }
}
