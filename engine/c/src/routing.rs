//! Tokens to their groups and back, and sequences of different lengths.

use std::ffi::c_void;

use dlpark::ffi::DLTensor;
use restride::{Groups, PadSide, Skipping, untyped};

use crate::call::{CUstream_st, Call, call};
use crate::options::Options;
use crate::status::{Failure, RestrideStatus};
use crate::tensor::Tensor;

/// What becomes of keys or entries that are negative or past the end. By default they are bad, as for
/// `restride_copy_indexed`.
#[repr(C)]
pub struct RestrideSkipOptions<'a> {
    size: usize,
    /// A count of the bad ones, which are then skipped.
    skipped: Option<&'a DLTensor>,
    /// Negative ones are padding: they are skipped, and are not bad.
    skip_negative: bool,
}

// SAFETY: it has a number, a bool and a pointer that may be null.
unsafe impl Options for RestrideSkipOptions<'_> {}

/// The options, checked.
struct Skips {
    skipped: Option<Tensor>,
    skip_negative: bool,
}

impl Skips {
    fn new(call: &mut Call, options: *const RestrideSkipOptions<'_>) -> Result<Self, Failure> {
        let RestrideSkipOptions { skipped, skip_negative, .. } = Options::read(call, options)?;
        Ok(Self { skipped: call.optional("skipped", skipped)?, skip_negative })
    }

    fn skipping(&self) -> Result<Skipping<'_>, Failure> {
        let count = self.skipped.as_ref().map(Tensor::count).transpose()?;
        Ok(count
            .into_iter()
            .fold(Skipping::new().skip_negative(self.skip_negative), Skipping::skipped))
    }
}

fn side(left: bool) -> PadSide {
    if left { PadSide::Left } else { PadSide::Right }
}

/// A stable counting sort of integer keys into up to 4,096 groups, each of which starts at a multiple
/// of `align`. The outputs hold int32. `places` has each key's row, in the keys' shape. `order` has each
/// row's key as a position, and `keys + groups * (align - 1)` rows. Both have -1 where there is none.
/// `offsets` has the first row of each group, and then the end.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_group_by(
    keys: Option<&DLTensor>,
    groups: usize,
    align: usize,
    order: Option<&DLTensor>,
    places: Option<&DLTensor>,
    offsets: Option<&DLTensor>,
    options: *const RestrideSkipOptions<'_>,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    let body = |call: &mut Call| {
        let outputs = Groups {
            order: call.tensor("order", order)?.raw.view_mut()?,
            places: call.tensor("places", places)?.raw.view_mut()?,
            offsets: call.tensor("offsets", offsets)?.raw.view_mut()?,
        };
        let (keys, skips) = (call.tensor("keys", keys)?, Skips::new(call, options)?);
        let skipping = skips.skipping()?;
        call.run(|on| restride::group_by(keys.view()?, groups, align, outputs, skipping, on))
    };
    // SAFETY: the caller answers for the pointers.
    unsafe { call(stream, body) }
}

/// `dst[t] = sum over j of weights[t, j] * src[index[t, j]]` for floats, where `j` is the index's last
/// axis. It adds in that order, in f32 or f64, and rounds once. `weights` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_gather_sum(
    src: Option<&DLTensor>,
    index: Option<&DLTensor>,
    weights: Option<&DLTensor>,
    dst: Option<&DLTensor>,
    options: *const RestrideSkipOptions<'_>,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    let body = |call: &mut Call| {
        let ((src, dst), index) = (call.pair(src, dst)?, call.tensor("index", index)?);
        let (weights, skips) = (call.optional("weights", weights)?, Skips::new(call, options)?);
        let (weights, skipping) =
            (weights.as_ref().map(Tensor::view).transpose()?, skips.skipping()?);
        call.run(|on| {
            restride::gather_sum(src.view()?, index.view()?, weights, dst.view_mut()?, skipping, on)
        })
    };
    // SAFETY: the caller answers for the pointers.
    unsafe { call(stream, body) }
}

/// Turns packed rows (total, ...) and `batch + 1` offsets into (batch, length, ...). Each sequence is
/// padded with `value`, an element of `dst`. Offsets that fall or pass the end, and a sequence longer
/// than `length`, are errors as a bad entry of an index is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_to_padded(
    values: Option<&DLTensor>,
    offsets: Option<&DLTensor>,
    dst: Option<&DLTensor>,
    value: *const c_void,
    left: bool,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    let body = |call: &mut Call| {
        let ((src, dst), offsets) = (call.pair(values, dst)?, call.tensor("offsets", offsets)?);
        let value = call.value(value, &dst)?;
        call.run(|on| {
            untyped::to_padded(src.view()?, offsets.view()?, dst.view_mut()?, value, side(left), on)
        })
    };
    // SAFETY: the caller answers for the pointers.
    unsafe { call(stream, body) }
}

/// The inverse of `restride_to_padded`. Rows that no sequence has are zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_from_padded(
    padded: Option<&DLTensor>,
    offsets: Option<&DLTensor>,
    dst: Option<&DLTensor>,
    left: bool,
    stream: *mut CUstream_st,
) -> RestrideStatus {
    let body = |call: &mut Call| {
        let ((src, dst), offsets) = (call.pair(padded, dst)?, call.tensor("offsets", offsets)?);
        call.run(|on| {
            restride::from_padded(src.view()?, offsets.view()?, dst.view_mut()?, side(left), on)
        })
    };
    // SAFETY: the caller answers for the pointers.
    unsafe { call(stream, body) }
}
