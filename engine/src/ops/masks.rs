//! Selection by a mask of any rank. Each test must be one of the flags that it is given with.

use restride_kernels::gpu::{Compact, Emitter, Marker};
use restride_kernels::{Dtype, VECTOR};
use restride_layout::Layout;

use super::blocks::check_shape;
use super::copy::bind;
use super::indices::check_integers;
use super::rows::PlannedGather;
use super::select::select;
use crate::base::error::{Error, SIDES};
use crate::exec::call::Call;
use crate::exec::functions::erased::AnyTest;
use crate::exec::stream::Backend;
use crate::memory::bound::Residence;
use crate::memory::counter::Counter;
use crate::memory::in_out::AnyInOut;
use crate::memory::view::{Untyped, View, ViewMut};
use crate::plan::routing::{Mask, NonZero, SelectRows};

/// `room` is that of the output.
fn lease_mask<'a>(
    call: &mut Call<'a>,
    (flags, is_set): (&'a View<'_, Untyped>, &'a AnyTest<'_>),
    (count, room): (&'a mut Counter<'_>, usize),
) -> Result<Mask<'a>, Error> {
    call.leases.check_items(&flags.0)?;
    assert_eq!(flags.0.element, usize::from(is_set.cuda.item));
    let (flags, count) =
        (call.leases.read(flags)?.bound(Residence::Own), call.count(count, Some(room))?);
    call.twins.marking = Some(&is_set.host);
    Ok(Mask {
        flags,
        search: Compact::new(
            Marker::Passing(is_set.cuda),
            is_set.captures,
            Emitter::Positions,
            count,
        ),
    })
}

pub fn nonzero(
    flags: &View<'_, Untyped>,
    is_set: &AnyTest<'_>,
    dst: &mut ViewMut<'_, Untyped>,
    count: &mut Counter<'_>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    let room = dst.layout().shape().first().copied().unwrap_or(flags.layout().len());
    check_shape(SIDES[1], dst.layout().shape(), &[room, flags.layout().rank()])?;
    let mut call = Call::new(backend);
    let (mask, lease) =
        (lease_mask(&mut call, (flags, is_set), (count, room))?, call.leases.write(dst)?);
    let dst = lease.bound(Residence::Own);
    call.leases.check_reach(lease.place)?;
    check_integers(SIDES[1], (dst, lease.format), &[Dtype::I64, Dtype::U64])?;
    call.finish(&NonZero { mask, dst })
}

/// NumPy's `items[flags]`, where the flags cover the leading axes.
pub fn select_flagged(
    items: &mut AnyInOut<'_>,
    mut flags: View<'_, Untyped>,
    is_set: &AnyTest<'_>,
    count: &mut Counter<'_>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    let (shape, axes) = (items.source().layout.shape(), flags.layout().rank());
    if (shape.len(), axes) == (1, 1) {
        return select(items, Some(&flags), is_set, count, backend);
    }
    if axes == 0 || !shape.starts_with(flags.layout().shape()) {
        return Err(Error::shape(format_args!(
            "the flags have shape {:?}, but must have some leading axes of the source's {shape:?}",
            flags.layout().shape()
        )));
    }
    let (Some(src), dst) = (&mut items.input, &mut items.output) else {
        return Err(Error::overlap(
            "only one dimension is selected in place; give a separate destination",
        ));
    };
    src.0.check_same_items(&dst.0, SIDES)?;
    let (len, row) = (flags.len(), &src.shape()[axes..]);
    let room = dst.shape().first().copied().unwrap_or(len);
    check_shape(SIDES[1], dst.shape(), &[&[room], row].concat())?;

    // Short rows along one stride take one pass, as items.
    let width = row.iter().fold(1_usize, |width, &extent| width.saturating_mul(extent));
    if (width == 1 || (1..=VECTOR).contains(&width.saturating_mul(src.0.element)))
        && let Some(from) = rows_as_items(src.layout(), [len, width])
        && let Some(to) = rows_as_items(dst.layout(), [room, width])
        && let Ok(flat) = flags.layout().reshape([len])
    {
        for (side, layout) in [(&mut src.0, from), (&mut dst.0, to)] {
            (side.layout, side.element, side.dtype) = (layout, side.element * width, None);
        }
        flags.0.layout = flat;
        return select(items, Some(&flags), is_set, count, backend);
    }

    let reached = dst.layout().slice(0, ..room.min(len))?;
    let mut call = Call::new(backend);
    let mask = lease_mask(&mut call, (&flags, is_set), (count, room))?;
    let (src, dst) = (call.leases.read(src)?, call.leases.write(dst)?);
    [src.place, dst.place].into_iter().try_for_each(|place| call.leases.check_reach(place))?;
    let whole = bind(src, dst, backend)?;
    let sides = [(whole.src.layout, whole.src.element), (&reached, whole.dst.element)];
    let rows = PlannedGather::new(sides, [axes, 1], size_of::<i64>())?;
    call.finish(&SelectRows { mask, room: reached.shape()[0], rows: rows.of(whole)? })
}

/// The layout whose elements are these rows, if each is dense and starts at a multiple of its width.
fn rows_as_items(layout: &Layout, [rows, width]: [usize; 2]) -> Option<Layout> {
    let matrix = layout.reshape([rows, width]).ok()?;
    let (&[pitch, step], offset) = (matrix.strides(), matrix.offset()) else {
        unreachable!("it has two axes")
    };
    let is_whole = (width == 1 || step == 1) && pitch % width as isize == 0 && offset % width == 0;
    is_whole.then(|| Layout::new([rows], [pitch / width as isize], offset / width).ok())?
}
