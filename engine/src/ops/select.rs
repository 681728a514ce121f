//! Stable selection. Each test must be one of the items that it is given with.

use restride_kernels::gpu::{Captures, Compact, Emitter, Marker};

use crate::base::error::{Error, SIDES};
use crate::exec::call::Call;
use crate::exec::functions::erased::{AnyTest, check_item};
use crate::exec::stream::Backend;
use crate::memory::counter::Counter;
use crate::memory::in_out::AnyInOut;
use crate::memory::view::{Untyped, View};

/// What messages call the inputs and the outputs of an operation by key.
pub(super) const KEYS: [&str; 2] = ["the array of keys", "the keys' destination"];
pub(super) const VALUES: [&str; 2] = ["the array of values", "the values' destination"];

/// Keeps the first key of each run, and any value beside it.
pub fn unique(
    keys: &mut AnyInOut<'_>,
    equality: &AnyTest<'_>,
    values: Option<&mut AnyInOut<'_>>,
    count: &mut Counter<'_>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    let mut call = Call::new(backend);
    let keys = call.leases.in_out(if values.is_some() { KEYS } else { SIDES }, keys)?;
    let values = values.map(|values| call.leases.in_out(VALUES, values)).transpose()?;
    if let Some((values, _)) = values {
        Error::check_lengths(("keys", keys.0.len), ("values", values.len))?;
    }
    let room = values.map_or(usize::MAX, |(_, output)| output.len).min(keys.1.len);
    let (values, count) = (values.unwrap_or_default(), call.count(count, Some(room))?);
    let work = Compact::new(Marker::Heads(equality.cuda), equality.captures, Emitter::Items, count);
    let work = Compact { keys: keys.0, values: values.0, outputs: [keys.1, values.1], ..work };
    finish(&mut call, &work, Some(equality))
}

/// Keeps the items that pass, or those whose flag does.
pub fn select(
    items: &mut AnyInOut<'_>,
    flags: Option<&View<'_, Untyped>>,
    predicate: &AnyTest<'_>,
    count: &mut Counter<'_>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    let mut call = Call::new(backend);
    let (input, output) = call.leases.in_out(SIDES, items)?;
    let flags =
        flags.map(|flags| call.leases.read_column("the array of flags", flags)).transpose()?;
    let (marker, count) = (Marker::Passing(predicate.cuda), call.count(count, Some(output.len))?);
    let mut work = Compact::new(marker, predicate.captures, Emitter::Items, count);
    if let Some(flags) = flags {
        Error::check_lengths(("items", input.len), ("flags", flags.len))?;
        (work.emitter, work.keys, work.values, work.outputs[1]) =
            (Emitter::Values, flags, input, output);
    } else {
        (work.keys, work.outputs[0]) = (input, output);
    }
    finish(&mut call, &work, Some(predicate))
}

/// Keeps the items whose bit is set. The mask must be dense.
pub fn select_masked(
    items: &mut AnyInOut<'_>,
    (mask, bit_offset): (&View<'_, u8>, usize),
    count: &mut Counter<'_>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    let mut call = Call::new(backend);
    let (values, output) = call.leases.in_out(SIDES, items)?;
    let bitmask = call.leases.read_column("the mask", mask.erased())?;
    let needed = bit_offset.saturating_add(values.len).div_ceil(8);
    if needed > bitmask.len {
        let layout = format!("a mask of {} bits from bit {bit_offset}", values.len);
        return Err(Error::OutOfBounds { layout, needed, len: bitmask.len });
    }
    let work = Compact::new(
        Marker::SetBits,
        Captures::default(),
        Emitter::Values,
        call.count(count, Some(output.len))?,
    );
    let outputs = [work.outputs[0], output];
    finish(&mut call, &Compact { values, outputs, bitmask, bit_offset, ..work }, None)
}

/// Hands on a compaction whose marker has this function.
pub fn finish<'a>(
    call: &mut Call<'a>,
    work: &Compact,
    test: Option<&'a AnyTest<'_>>,
) -> Result<(), Error> {
    check_item(work.keys.item.max(work.values.item))?;
    assert_eq!(work.keys.item, test.map_or(0, |test| test.cuda.item.into()));
    call.twins.marking = test.map(|test| &test.host as _);
    call.finish(work)
}
