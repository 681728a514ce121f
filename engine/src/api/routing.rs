//! Tokens to their experts and back, and sequences of different lengths. No call waits for a GPU.

use bytemuck::NoUninit;

use super::items::{AnyBytes, Number};
use crate::base::error::Error;
use crate::exec::stream::Stream;
use crate::memory::counter::Counter;
use crate::memory::view::{Untyped, View, ViewMut};
use crate::ops::ragged::{self, PadSide};
use crate::ops::routing::{self, Skipping};

impl<'a> Skipping<'a> {
    /// Nothing is skipped.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether negative entries are padding. They are then skipped, and are not bad.
    #[must_use]
    pub fn skip_negative(self, skips_negative: bool) -> Self {
        Self { skips_negative, ..self }
    }

    /// Skips the bad entries, and puts their number in `count`.
    #[must_use]
    pub fn skipped(self, count: impl Into<Counter<'a>>) -> Self {
        Self { skipped: Some(count.into()), ..self }
    }
}

/// What [`group_by`] writes. All hold `i32`.
#[derive(Debug)]
pub struct Groups<'a, T = i32> {
    /// For each row its key's position in row-major order, or -1. There are `keys + groups * (align - 1)`.
    pub order: ViewMut<'a, T>,
    /// For each key its row, or -1 if it was skipped. This has the keys' shape.
    pub places: ViewMut<'a, T>,
    /// The first row of each group, and then the end of the last, rounded up to the alignment.
    pub offsets: ViewMut<'a, T>,
}

impl<'a, T> Groups<'a, T> {
    /// Of views, or of whole buffers.
    pub fn new(
        order: impl Into<ViewMut<'a, T>>,
        places: impl Into<ViewMut<'a, T>>,
        offsets: impl Into<ViewMut<'a, T>>,
    ) -> Self {
        Self { order: order.into(), places: places.into(), offsets: offsets.into() }
    }
}

/// Sorts integer keys into up to 4,096 `groups`, each of which starts at a multiple of `align`. Equal keys
/// keep their order.
///
/// ```
/// use restride::{Groups, Host, Skipping, group_by};
///
/// let [mut order, mut places, mut offsets] = [[0; 4]; 3];
/// let outputs = Groups::new(&mut order, &mut places, &mut offsets);
/// group_by(&[2, -1, 0, 2], 3, 1, outputs, Skipping::new().skip_negative(true), &Host::new())?;
/// assert_eq!([order, places, offsets], [[2, 0, 3, -1], [1, -1, 0, 2], [0, 1, 1, 3]]);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn group_by<'a, K: Number + 'a, T: Number + AnyBytes>(
    keys: impl Into<View<'a, K>>,
    groups: usize,
    align: usize,
    Groups { order, places, offsets }: Groups<'_, T>,
    mut skipping: Skipping<'_>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let outputs = &mut [order, places, offsets].map(ViewMut::into_untyped);
    routing::group_by(
        &keys.into().into_untyped(),
        [groups, align],
        outputs,
        &mut skipping,
        stream.backend(),
    )
}

/// `dst[t] = sum over j of weights[t, j] * src[index[t, j]]`, where `j` is the index's last axis.
///
/// Both sides hold floats. It multiplies and adds in `f32`, or in `f64` if a side has that, in the order of
/// `j`, and rounds once. So every run gives the same bits, on the host and on a GPU. A row without terms is zero.
///
/// ```
/// use restride::{Host, Skipping, View, gather_sum};
///
/// let (index, mut sums) = (View::from_shape(&[0, 1, 2, 2], [2, 2])?, [0.0_f32; 2]);
/// let weights = View::from_shape(&[0.5_f32, 2.0, 1.0, 1.0], [2, 2])?.into_untyped();
/// gather_sum(&[2.0_f32, 3.0, 4.0], index, Some(weights), &mut sums, Skipping::new(), &Host::new())?;
/// assert_eq!(sums, [7.0, 8.0]);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn gather_sum<'a, S: Number + 'a, I: Number + 'a, D: 'a + Number + AnyBytes>(
    src: impl Into<View<'a, S>>,
    index: impl Into<View<'a, I>>,
    weights: Option<View<'_, Untyped>>,
    dst: impl Into<ViewMut<'a, D>>,
    mut skipping: Skipping<'_>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let inputs = [&src.into().into_untyped(), &index.into().into_untyped()];
    routing::gather_sum(
        inputs,
        weights.as_ref(),
        &mut dst.into().into_untyped(),
        &mut skipping,
        stream.backend(),
    )
}

/// Turns packed rows `(total, ...)` into a batch `(batch, length, ...)`, and converts them. Sequence `b` has the
/// rows from `offsets[b]` up to `offsets[b + 1]`, and is padded with `value`.
///
/// Offsets that fall or pass the end, and a sequence that is longer than `length`, are errors as a bad entry
/// is for [`copy_indexed`](crate::copy_indexed).
///
/// ```
/// use restride::{Host, PadSide, ViewMut, to_padded};
///
/// let mut batch = [0; 4];
/// let dst = ViewMut::from_shape(&mut batch, [2, 2])?;
/// to_padded(&[7, 8, 9], &[0, 1, 3], dst, -1, PadSide::Right, &Host::new())?;
/// assert_eq!(batch, [7, -1, 8, 9]);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn to_padded<'a, S: Number + 'a, I: Number + 'a, D: 'a + Number + AnyBytes + NoUninit>(
    values: impl Into<View<'a, S>>,
    offsets: impl Into<View<'a, I>>,
    dst: impl Into<ViewMut<'a, D>>,
    value: D,
    side: PadSide,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let (inputs, value) = (
        [&values.into().into_untyped(), &offsets.into().into_untyped()],
        bytemuck::bytes_of(&value),
    );
    ragged::pad_or_unpad(
        inputs,
        &mut dst.into().into_untyped(),
        (true, side),
        value,
        stream.backend(),
    )
}

/// The inverse of [`to_padded`]. Rows that no sequence has get zero bytes.
pub fn from_padded<'a, S: Number + 'a, I: Number + 'a, D: 'a + Number + AnyBytes>(
    padded: impl Into<View<'a, S>>,
    offsets: impl Into<View<'a, I>>,
    dst: impl Into<ViewMut<'a, D>>,
    side: PadSide,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let (inputs, mut dst) = (
        [&padded.into().into_untyped(), &offsets.into().into_untyped()],
        dst.into().into_untyped(),
    );
    let zeros = vec![0; dst.0.element];
    ragged::pad_or_unpad(inputs, &mut dst, (false, side), &zeros, stream.backend())
}
