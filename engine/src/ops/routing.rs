//! Sends tokens to their groups, and sums what comes back.

use std::ops::Add;

use restride_kernels::gpu::BadPairs;
use restride_kernels::routing::Grouping;
use restride_kernels::{Column, Dtype, WriteSlot};

use super::blocks::{bind_codes, check_shape};
use super::indexed::lease_index;
use super::indices::{check_integers, read_integers};
use crate::base::error::{Error, SIDES};
use crate::exec::call::Call;
use crate::exec::stream::Backend;
use crate::memory::bound::{BoundView, Residence};
use crate::memory::counter::Counter;
use crate::memory::lease::{Lease, Leases};
use crate::memory::view::{Untyped, View, ViewMut};
use crate::plan::blocks::Placed;
use crate::plan::routing::{BoundIndex, GroupBy, Skips, SumRows};

/// What becomes of keys or entries that are negative or past the end. By default they are bad, as for
/// [`copy_indexed`](crate::copy_indexed): the host refuses the call, and a GPU fails an assertion.
#[derive(Debug, Default)]
pub struct Skipping<'a> {
    pub(crate) skips_negative: bool,
    pub(crate) skipped: Option<Counter<'a>>,
}

impl Skipping<'_> {
    fn lease<'a>(&'a mut self, call: &mut Call<'a>) -> Result<Skips, Error> {
        let count = self.skipped.as_mut().map(|skipped| call.count(skipped, None)).transpose()?;
        Ok(Skips {
            skips_negative: self.skips_negative,
            bad_entries: count.map_or(BadPairs::Refused, BadPairs::Counted),
        })
    }
}

/// The length of the order that [`group_by`](crate::group_by) writes for so many keys, or why it would
/// refuse these sizes.
pub fn grouped_rows(keys: usize, groups: usize, align: usize) -> Result<usize, Error> {
    Error::check_limit("groups", groups, Grouping::MAX_GROUPS)?;
    if align == 0 {
        return Err(Error::invalid("align must be at least 1"));
    }
    let rows = groups.saturating_mul(align - 1).saturating_add(keys);
    Error::check_limit("rows of groups", rows.max(align), i32::MAX as usize)?;
    Ok(rows)
}

/// `outputs` are the order, the places and the offsets.
pub fn group_by(
    keys: &View<'_, Untyped>,
    [groups, align]: [usize; 2],
    [order, places, offsets]: &mut [ViewMut<'_, Untyped>; 3],
    skipping: &mut Skipping<'_>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    let rows = grouped_rows(keys.layout().len(), groups, align)?;
    let mut call = Call::new(backend);
    let leases = &mut call.leases;
    let (shape, keys) = (keys.layout().shape(), read_integers(leases, "the keys", keys)?);
    let order = column(write_output("the order", order, &[rows], leases)?);
    let places = write_output("the places", places, shape, leases)?;
    let offsets = column(write_output("the offsets", offsets, &[groups + 1], leases)?);
    let skips = skipping.lease(&mut call)?;
    call.finish(&GroupBy { keys, groups, align, skips, order, places, offsets })
}

fn write_output<'a>(
    name: &str,
    view: &'a mut ViewMut<'_, Untyped>,
    shape: &[usize],
    leases: &mut Leases<'a>,
) -> Result<BoundView<'a, WriteSlot>, Error> {
    check_shape(name, view.layout().shape(), shape)?;
    let lease = leases.write(view)?;
    let view = lease.bound(Residence::Own);
    leases.check_reach(lease.place)?;
    check_integers(name, (view, lease.format), &[Dtype::I32]).map(|()| view)
}

fn column(
    BoundView { layout, element: item, origin, .. }: BoundView<'_, WriteSlot>,
) -> Column<WriteSlot> {
    Column {
        origin,
        len: layout.len(),
        stride: layout.strides()[0].wrapping_mul(item as isize),
        item,
    }
}

fn floats<S: Add<isize, Output = S> + Copy>(
    name: &str,
    lease: Lease<'_, S>,
    leases: &Leases<'_>,
) -> Result<Placed<S>, Error> {
    match bind_codes(name, (lease, None), leases)? {
        numbers if numbers.stored.is_whole() => Err(Error::dtype(format_args!(
            "{name} holds {}, but this sum takes floats",
            numbers.stored
        ))),
        numbers => numbers.placed(),
    }
}

pub fn gather_sum(
    [src, index]: [&View<'_, Untyped>; 2],
    weights: Option<&View<'_, Untyped>>,
    dst: &mut ViewMut<'_, Untyped>,
    skipping: &mut Skipping<'_>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    const WEIGHTS: &str = "the array of weights";
    let terms = index.layout().shape();
    let (Some((_, row)), Some((_, leading))) =
        (src.layout().shape().split_first(), terms.split_last())
    else {
        return Err(Error::shape("the source needs an axis of rows, and the index one of terms"));
    };
    check_shape(SIDES[1], dst.layout().shape(), &[leading, row].concat())?;
    weights.map_or(Ok(()), |weights| check_shape(WEIGHTS, weights.layout().shape(), terms))?;

    let mut call = Call::new(backend);
    let leases = &mut call.leases;
    let (src, (index, _)) =
        (floats(SIDES[0], leases.read(src)?, leases)?, lease_index(leases, index, 1)?);
    let weights = weights
        .map(|view| bind_codes(WEIGHTS, (leases.read(view)?, None), leases)?.placed())
        .transpose()?;
    let dst = floats(SIDES[1], leases.write(dst)?, leases)?;
    let (index, skips) = (
        BoundIndex { view: index.entries, is_signed: index.is_signed },
        skipping.lease(&mut call)?,
    );
    call.finish(&SumRows { src, index, skips, weights, dst })
}
