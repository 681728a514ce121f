//! Run-length coding. Each equality must be one of the items that it is given with.

use restride_kernels::Dtype;
use restride_kernels::gpu::{Compact, Decode, Emitter, Marker};

use super::indices::{index_type, read_indices};
use super::select::{KEYS, finish};
use crate::base::error::{Error, SIDES};
use crate::exec::call::Call;
use crate::exec::functions::erased::{AnyTest, check_item};
use crate::exec::stream::Backend;
use crate::memory::counter::Counter;
use crate::memory::view::{Untyped, View, ViewMut};

const LENGTHS: &str = "the array of lengths";

/// Which runs are listed, and by what besides their lengths.
#[derive(Clone, Copy)]
pub enum Runs {
    AllByKey,
    LongByOffset,
}

/// `starts` receives each run's key or offset.
pub fn encode(
    (runs, items): (Runs, &View<'_, Untyped>),
    equality: &AnyTest<'_>,
    (starts, lengths): (&mut ViewMut<'_, Untyped>, &mut ViewMut<'_, Untyped>),
    count: &mut Counter<'_>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    let dtype = index_type(LENGTHS, &lengths.0)?;
    let (function, size) = (equality.cuda, dtype.size() as u8);
    let (marker, emitter, like_starts) = match runs {
        Runs::AllByKey => (Marker::Heads(function), Emitter::KeysAndLengths(size), &items.0),
        Runs::LongByOffset => {
            (Marker::LongRunEdges(function), Emitter::OffsetsAndLengths(size), &lengths.0)
        }
    };
    let names = match runs {
        Runs::AllByKey => [SIDES[0], KEYS[0]],
        Runs::LongByOffset => [LENGTHS, "the array of offsets"],
    };
    like_starts.check_same_items(&starts.0, names)?;

    let mut call = Call::new(backend);
    let keys = call.leases.read_column(SIDES[0], items)?;
    let outputs =
        [call.leases.write_column(names[1], starts)?, call.leases.write_column(LENGTHS, lengths)?];
    if keys.len as u64 > longest_run(dtype) {
        return Err(Error::invalid(format_args!(
            "a run among {len} items could overflow {dtype}; use 64 bits for lengths and offsets",
            len = keys.len
        )));
    }
    let count = call.count(count, Some(outputs[0].len.min(outputs[1].len)))?;
    let work = Compact::new(marker, equality.captures, emitter, count);
    finish(&mut call, &Compact { keys, outputs, ..work }, Some(equality))
}

pub fn decode(
    keys: &View<'_, Untyped>,
    lengths: &View<'_, Untyped>,
    items: &mut ViewMut<'_, Untyped>,
    count: &mut Counter<'_>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    keys.0.check_same_items(&items.0, [KEYS[0], SIDES[1]])?;
    let longest = longest_run(index_type(LENGTHS, &lengths.0)?);
    let mut call = Call::new(backend);
    let leases = &mut call.leases;
    let (keys, lengths) =
        (leases.read_column(KEYS[0], keys)?, read_indices(leases, LENGTHS, lengths)?);
    let output = leases.write_column(SIDES[1], items)?;
    let count = call.count(count, Some(output.len))?;
    Error::check_lengths(("keys", keys.len), ("lengths", lengths.len))?;
    check_item(keys.item)?;
    call.finish(&Decode { keys, lengths, longest, output, count })
}

/// The largest length that integers of this type hold.
fn longest_run(dtype: Dtype) -> u64 {
    match dtype {
        Dtype::I32 => i32::MAX as u64,
        Dtype::U32 => u32::MAX.into(),
        Dtype::I64 => i64::MAX as u64,
        _ => u64::MAX,
    }
}
