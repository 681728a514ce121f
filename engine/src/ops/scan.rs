//! Scans and reductions. An operator must be one of the output's items, and an equality of the keys.

use restride_kernels::gpu::{MAX_ITEM, Recipe, Reduce, Segments, Start};

use super::copy::bind_converting;
use super::options::ConvertOptions;
use super::select::{KEYS, VALUES};
use crate::base::error::{Error, SIDES};
use crate::exec::call::Call;
use crate::exec::functions::erased::{AnyOperator, AnyTest, HostTwins};
use crate::exec::stream::Backend;
use crate::memory::bound::Residence;
use crate::memory::counter::Counter;
use crate::memory::in_out::AnyInOut;
use crate::memory::view::{AnyView, Untyped, View};
use crate::plan::scan::AxisScan;

/// The lines that a scan runs along. A plain number is an axis, which is scanned forwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Along {
    axis: usize,
    is_reversed: bool,
}

impl Along {
    /// From the last index of an axis to its first, as if all views were flipped.
    pub fn reversed(axis: usize) -> Self {
        Self { axis, is_reversed: true }
    }
}

impl From<usize> for Along {
    fn from(axis: usize) -> Self {
        Self { axis, is_reversed: false }
    }
}

/// What a scan does with its items.
#[derive(Clone, Copy)]
pub struct Fold<'a> {
    pub operator: &'a AnyOperator<'a>,
    /// How each segment starts, and the bytes of any initial value.
    pub start: (Start, &'a [u8]),
}

/// Keys, and their equality.
pub type Keys<'a> = (View<'a, Untyped>, &'a AnyTest<'a>);

/// The scan of views that have one dimension. Their keys do not broadcast.
pub fn scan(
    items: AnyInOut<'_>,
    fold: Fold<'_>,
    keys: Option<Keys<'_>>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    let length =
        |name, view: &AnyView<'_>| Error::only_axis(name, &view.layout).map(|(len, _)| len);
    let (values, outputs) = (length(SIDES[0], items.source())?, length(SIDES[1], &items.output.0)?);
    if let Some((keys, _)) = &keys {
        Error::check_lengths(("keys", length(KEYS[0], &keys.0)?), ("values", values))?;
    }
    Error::check_lengths(("inputs", values), ("outputs", outputs))?;
    scan_along(items, fold, keys, 0.into(), backend)
}

pub fn scan_along(
    mut items: AnyInOut<'_>,
    Fold { operator, start: (start, initial_bytes) }: Fold<'_>,
    keys: Option<Keys<'_>>,
    Along { axis, is_reversed }: Along,
    backend: Backend<'_>,
) -> Result<(), Error> {
    check_types(items.source(), &items.output.0)?;
    let output = items.output.layout();
    items.source().layout.check_shape(output.shape())?;
    output.extent(axis)?;
    let (keys, equality) = keys.unzip();
    let mut keys = keys.map(|keys| keys.broadcast(output.shape())).transpose()?;
    let mut call = Call::new(backend);
    let orient = |view: &mut AnyView<'_>| {
        if is_reversed {
            view.layout = view.layout.flip(axis)?;
        }
        call.leases.check_items(view)
    };
    orient(&mut items.output.0)?;
    items.input.iter_mut().try_for_each(|input| orient(&mut input.0))?;
    keys.iter_mut().try_for_each(|keys| orient(&mut keys.0))?;
    assert_eq!(items.output.0.element, operator.cuda.operator.item.into());

    call.leases.overlap_remedy = "scan in place, or into a separate buffer";
    let keys = keys.as_ref().map(|keys| call.leases.read(keys)).transpose()?;
    let output = call.leases.write(&mut items.output)?;
    let values = items.input.as_ref().map_or(Ok(output.to_read()), |it| call.leases.read(it))?;
    let marking = equality.map(|equality| &equality.host as _);
    call.twins = HostTwins { marking, folding: Some(operator.host) };

    let mut recipe = Recipe {
        segments: Segments {
            accumulator: operator.cuda,
            equality: equality.map(|it| it.cuda),
            start,
        },
        combine: operator.captures,
        equal: equality.map(|equality| equality.captures).unwrap_or_default(),
        initial: [0; MAX_ITEM],
    };
    recipe.initial[..initial_bytes.len()].copy_from_slice(initial_bytes);
    call.finish(&AxisScan {
        recipe: &recipe,
        axis,
        keys: keys.map(|keys| keys.bound(Residence::Own)),
        items: bind_converting(values, output, &ConvertOptions::new(), backend)?,
    })
}

/// The output has the input's type, or is of numbers that hold every one of the input's.
fn check_types(input: &AnyView<'_>, output: &AnyView<'_>) -> Result<(), Error> {
    match input.dtype.zip(output.dtype) {
        Some((src, dst)) if dst.holds(src) => Ok(()),
        Some((src, dst)) => Err(Error::dtype(format_args!(
            "{dst} does not hold every {src}; fold into a type that does, or convert first"
        ))),
        None => input.check_same_items(output, SIDES),
    }
}

pub fn reduce_by_key(
    (keys, equality): (&mut AnyInOut<'_>, &AnyTest<'_>),
    (values, operator): (&mut AnyInOut<'_>, &AnyOperator<'_>),
    count: &mut Counter<'_>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    let mut call = Call::new(backend);
    let (keys, first_keys) = call.leases.in_out(KEYS, keys)?;
    let (values, totals) = call.leases.in_out(VALUES, values)?;
    Error::check_lengths(("keys", keys.len), ("values", values.len))?;
    assert_eq!(
        [keys.item, values.item],
        [equality.cuda.item, operator.cuda.operator.item].map(usize::from)
    );
    let count = call.count(count, Some(first_keys.len.min(totals.len)))?;
    call.twins = HostTwins { marking: Some(&equality.host), folding: Some(operator.host) };
    call.finish(&Reduce {
        accumulator: (operator.cuda, operator.captures),
        equality: (equality.cuda, equality.captures),
        keys,
        values,
        first_keys,
        totals,
        count,
    })
}
