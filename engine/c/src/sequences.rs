//! Scan, reduce, select and run-length coding.

use std::ffi::c_void;

use dlpark::ffi::DLTensor;
use restride::untyped::{self, Comparison, Operation, Selection};
use restride::{Along, Scan};

use crate::call::{CUstream_st, Call, call};
use crate::options::{Options, named};
use crate::status::{Failure, RestrideStatus};
use crate::tensor::Tensor;

/// The operation that adds. Integers wrap.
pub const RESTRIDE_SUM: u32 = 0;
/// The one that multiplies.
pub const RESTRIDE_PRODUCT: u32 = 1;
/// The one that keeps the least.
pub const RESTRIDE_MIN: u32 = 2;
/// The one that keeps the greatest.
pub const RESTRIDE_MAX: u32 = 3;

/// The comparison `item < value`.
pub const RESTRIDE_LESS: u32 = 0;
/// `item <= value`
pub const RESTRIDE_LESS_OR_EQUAL: u32 = 1;
/// `item == value`
pub const RESTRIDE_EQUAL: u32 = 2;
/// `item != value`
pub const RESTRIDE_NOT_EQUAL: u32 = 3;
/// `item >= value`
pub const RESTRIDE_GREATER_OR_EQUAL: u32 = 4;
/// `item > value`
pub const RESTRIDE_GREATER: u32 = 5;

const OPERATIONS: &[(u32, Operation)] = &[
    (RESTRIDE_SUM, Operation::Sum),
    (RESTRIDE_PRODUCT, Operation::Product),
    (RESTRIDE_MIN, Operation::Min),
    (RESTRIDE_MAX, Operation::Max),
];

const COMPARISONS: &[(u32, Comparison)] = &[
    (RESTRIDE_LESS, Comparison::Less),
    (RESTRIDE_LESS_OR_EQUAL, Comparison::LessOrEqual),
    (RESTRIDE_EQUAL, Comparison::Equal),
    (RESTRIDE_NOT_EQUAL, Comparison::NotEqual),
    (RESTRIDE_GREATER_OR_EQUAL, Comparison::GreaterOrEqual),
    (RESTRIDE_GREATER, Comparison::Greater),
];

/// Zeros make an inclusive sum along the first axis.
#[repr(C)]
pub struct RestrideScanOptions<'a> {
    size: usize,
    axis: usize,
    /// A value of the destination's type, from which each segment starts.
    initial: *const c_void,
    /// Each run of equal keys is a segment. They broadcast.
    keys: Option<&'a DLTensor>,
    /// Such as `RESTRIDE_SUM`.
    operation: u32,
    /// Whether an item's result leaves out the item.
    exclusive: bool,
    /// Whether to go from the last index to the first.
    reverse: bool,
}

// SAFETY: it has numbers, bools and pointers that may be null.
unsafe impl Options for RestrideScanOptions<'_> {}

/// Writes the running fold along an axis. The destination may be the source, or have a wider type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_scan(
    src: Option<&DLTensor>,
    dst: Option<&DLTensor>,
    options: *const RestrideScanOptions<'_>,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    let body = |call: &mut Call| {
        let ((src, dst), options) =
            (call.pair(src, dst)?, RestrideScanOptions::read(call, options)?);
        let keys = call.optional("keys", options.keys)?;
        let initial =
            (!options.initial.is_null()).then(|| call.value(options.initial, &dst)).transpose()?;
        let kind = match options.exclusive {
            true => Scan::Exclusive(initial.unwrap_or_default()),
            false => initial.map_or(Scan::Inclusive, Scan::InclusiveFrom),
        };
        let along =
            if options.reverse { Along::reversed(options.axis) } else { options.axis.into() };
        let (items, operation) =
            (src.input_of(&dst)?, named("operation", OPERATIONS, options.operation)?);
        let keys = keys.as_ref().map(Tensor::view).transpose()?;
        call.run(|on| untyped::scan(items, along, operation, kind, keys, on))
    };
    // SAFETY: the caller answers for the pointers.
    unsafe { call(stream, body) }
}

/// Keeps the first item of each run of equal items, and counts them.
///
/// For this function and those below, tensors have one dimension. An output that is too short gets
/// as many items as fit. One named `dst` may be its own input.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_unique(
    src: Option<&DLTensor>,
    dst: Option<&DLTensor>,
    count: Option<&DLTensor>,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    let body = |call: &mut Call| {
        let ((src, dst), count) = (call.pair(src, dst)?, call.tensor("count", count)?);
        let (items, count) = (src.input_of(&dst)?, count.count()?);
        call.run(|on| untyped::unique(items, None, count, on))
    };
    // SAFETY: the caller answers for the pointers.
    unsafe { call(stream, body) }
}

/// Keeps the first key of each run of equal keys, and the value beside it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_unique_by_key(
    keys: Option<&DLTensor>,
    values: Option<&DLTensor>,
    dst_keys: Option<&DLTensor>,
    dst_values: Option<&DLTensor>,
    count: Option<&DLTensor>,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    let body = |call: &mut Call| {
        let ((keys, dst_keys), (values, dst_values)) =
            (call.pair(keys, dst_keys)?, call.pair(values, dst_values)?);
        let count = call.tensor("count", count)?;
        let (keys, values, count) =
            (keys.input_of(&dst_keys)?, values.input_of(&dst_values)?, count.count()?);
        call.run(|on| untyped::unique(keys, Some(values), count, on))
    };
    // SAFETY: the caller answers for the pointers.
    unsafe { call(stream, body) }
}

/// Writes the first key of each run of equal keys, and the fold of its values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_reduce_by_key(
    keys: Option<&DLTensor>,
    values: Option<&DLTensor>,
    dst_keys: Option<&DLTensor>,
    dst_values: Option<&DLTensor>,
    operation: u32,
    count: Option<&DLTensor>,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    let body = |call: &mut Call| {
        let ((keys, dst_keys), (values, dst_values)) =
            (call.pair(keys, dst_keys)?, call.pair(values, dst_values)?);
        let count = call.tensor("count", count)?;
        let (keys, values, count) =
            (keys.input_of(&dst_keys)?, values.input_of(&dst_values)?, count.count()?);
        let operation = named("operation", OPERATIONS, operation)?;
        call.run(|on| untyped::reduce_by_key(keys, values, operation, count, on))
    };
    // SAFETY: the caller answers for the pointers.
    unsafe { call(stream, body) }
}

/// Keeps the items that compare with a value as asked, such as by `RESTRIDE_LESS`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_select_if(
    src: Option<&DLTensor>,
    dst: Option<&DLTensor>,
    comparison: u32,
    value: *const c_void,
    count: Option<&DLTensor>,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    let body = |call: &mut Call| {
        let ((src, dst), count) = (call.pair(src, dst)?, call.tensor("count", count)?);
        let selection =
            Selection::If(named("comparison", COMPARISONS, comparison)?, call.value(value, &src)?);
        let (items, count) = (src.input_of(&dst)?, count.count()?);
        call.run(|on| untyped::select(items, selection, count, on))
    };
    // SAFETY: the caller answers for the pointers.
    unsafe { call(stream, body) }
}

/// Writes a row of int64 coordinates for each flag that is not zero, in row-major order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_nonzero(
    flags: Option<&DLTensor>,
    dst: Option<&DLTensor>,
    count: Option<&DLTensor>,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    let body = |call: &mut Call| {
        let (dst, count) = (call.tensor("the destination", dst)?, call.tensor("count", count)?);
        let (flags, count) = (call.tensor("flags", flags)?, count.count()?);
        call.run(|on| untyped::nonzero(flags.view()?, dst.view_mut()?, count, on))
    };
    // SAFETY: the caller answers for the pointers.
    unsafe { call(stream, body) }
}

/// Keeps the items whose flag is not zero. The flags cover the leading axes, and so may select rows.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_select_flagged(
    src: Option<&DLTensor>,
    flags: Option<&DLTensor>,
    dst: Option<&DLTensor>,
    count: Option<&DLTensor>,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    let body = |call: &mut Call| {
        let ((src, dst), count) = (call.pair(src, dst)?, call.tensor("count", count)?);
        let flags = call.tensor("flags", flags)?;
        let (items, count) = (src.input_of(&dst)?, count.count()?);
        call.run(|on| untyped::select(items, Selection::Flagged(flags.view()?), count, on))
    };
    // SAFETY: the caller answers for the pointers.
    unsafe { call(stream, body) }
}

/// Keeps item `k` if bit `bit_offset + k` of the mask's bytes is set. Bit 0 of a byte comes first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_select_masked(
    src: Option<&DLTensor>,
    mask: Option<&DLTensor>,
    bit_offset: usize,
    dst: Option<&DLTensor>,
    count: Option<&DLTensor>,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    let body = |call: &mut Call| {
        let ((src, dst), count) = (call.pair(src, dst)?, call.tensor("count", count)?);
        let mask = call.tensor("mask", mask)?;
        if !mask.layout().is_row_major() {
            return Err(Failure::invalid("a mask must have no gaps"));
        }
        let (items, count) = (src.input_of(&dst)?, count.count()?);
        call.run(|on| {
            untyped::select(items, Selection::Masked(mask.buffer(), bit_offset), count, on)
        })
    };
    // SAFETY: the caller answers for the pointers.
    unsafe { call(stream, body) }
}

/// Writes the first key and the length of each run of equal items.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_run_length_encode(
    src: Option<&DLTensor>,
    keys: Option<&DLTensor>,
    lengths: Option<&DLTensor>,
    count: Option<&DLTensor>,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    let body = |call: &mut Call| {
        let (lengths, count) = (call.tensor("lengths", lengths)?, call.tensor("count", count)?);
        let (src, keys) = (call.tensor("src", src)?, call.tensor("keys", keys)?);
        let count = count.count()?;
        call.run(|on| {
            untyped::run_length_encode(
                src.view()?,
                keys.view_mut()?,
                lengths.view_mut()?,
                count,
                on,
            )
        })
    };
    // SAFETY: the caller answers for the pointers.
    unsafe { call(stream, body) }
}

/// Writes the offset and the length of each run that is longer than one item.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_non_trivial_runs(
    src: Option<&DLTensor>,
    offsets: Option<&DLTensor>,
    lengths: Option<&DLTensor>,
    count: Option<&DLTensor>,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    let body = |call: &mut Call| {
        let (lengths, count) = (call.tensor("lengths", lengths)?, call.tensor("count", count)?);
        let (src, offsets) = (call.tensor("src", src)?, call.tensor("offsets", offsets)?);
        let count = count.count()?;
        call.run(|on| {
            untyped::non_trivial_runs(
                src.view()?,
                offsets.view_mut()?,
                lengths.view_mut()?,
                count,
                on,
            )
        })
    };
    // SAFETY: the caller answers for the pointers.
    unsafe { call(stream, body) }
}

/// Writes each key as many times as its length says.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_run_length_decode(
    keys: Option<&DLTensor>,
    lengths: Option<&DLTensor>,
    items: Option<&DLTensor>,
    count: Option<&DLTensor>,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    let body = |call: &mut Call| {
        let (items, count) = (call.tensor("items", items)?, call.tensor("count", count)?);
        let (keys, lengths) = (call.tensor("keys", keys)?, call.tensor("lengths", lengths)?);
        let count = count.count()?;
        call.run(|on| {
            untyped::run_length_decode(keys.view()?, lengths.view()?, items.view_mut()?, count, on)
        })
    };
    // SAFETY: the caller answers for the pointers.
    unsafe { call(stream, body) }
}
