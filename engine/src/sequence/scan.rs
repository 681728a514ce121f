//! Scans, plain and by key.

use std::ops::Range;

use restride_kernels::Column;
use restride_kernels::host::{self, Items};
use restride_kernels::sequence::{self, Function, Start, Tuning};

use super::{InOut, Item, check_items, select_tuning};
use crate::call::{Call, check_lengths};
use crate::functions::{Equality, Operator, describe};
use crate::{Error, Stream, View};

/// What a scan writes for the items `a, b, c` of a segment.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Scan<T> {
    /// `a, a+b, a+b+c`
    Inclusive,
    /// With the initial value `i`: `i+a, i+a+b, i+a+b+c`
    InclusiveFrom(T),
    /// With the initial value `i`: `i, i+a, i+a+b`
    Exclusive(T),
}

/// Writes the running fold of the items. The output must have as many.
///
/// Every scan is deterministic: on one GPU, or on the host, the same items under the same policy
/// give the same bits, whatever else is running and however many threads there are. Floats are
/// grouped differently on the two, and so round differently. The running value has the type of the
/// items.
///
/// ```
/// use restride::functions::Sum;
/// use restride::{Host, Scan, scan};
///
/// let mut offsets = [0; 4];
/// scan((&[3, 1, 4, 1], &mut offsets), Sum, Scan::Exclusive(0), &Host::new())?;
/// assert_eq!(offsets, [0, 3, 4, 8]);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn scan<'a, T: Item>(
    items: impl Into<InOut<'a, T>>,
    operator: impl Operator<T>,
    kind: Scan<T>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let mut items = items.into();
    let mut call = Call::new(stream.backend());
    let columns = call.in_out(&mut items)?;
    // SAFETY: the columns are of `T`.
    unsafe { run(call, columns, operator, kind, None, |block| u64::from(block.start == 0)) }
}

/// Scans each run of equal keys by itself, from the initial value. See [`scan`].
///
/// ```
/// use restride::functions::{Equal, Sum};
/// use restride::{Host, Scan, in_place, scan_by_key};
///
/// let mut values = [1, 2, 3, 4, 5];
/// scan_by_key(b"aabbb", Equal, in_place(&mut values), Sum, Scan::Inclusive, &Host::new())?;
/// assert_eq!(values, [1, 3, 3, 7, 12]);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn scan_by_key<'a, K: Item, T: Item, E: Equality<K>>(
    keys: impl Into<View<'a, K>>,
    equality: E,
    values: impl Into<InOut<'a, T>>,
    operator: impl Operator<T>,
    kind: Scan<T>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let mut keys = keys.into();
    let mut values = values.into();
    let captures = equality.captures();
    let mut call = Call::new(stream.backend());
    let simd = call.backend.policy.simd();
    let (keys, columns) = (call.read(&mut keys.0)?, call.in_out(&mut values)?);
    check_lengths(("keys", keys.len), ("values", columns.0.len))?;
    let keyed = Some((keys, describe::<K>(E::CUDA, captures)?, captures));
    // SAFETY: the keys are of `K` and the values of `T`, and there are as many.
    unsafe {
        let keys = Items::new(keys);
        let heads = |block| keys.heads(block, simd, |a, b| equality.equal(a, b));
        run(call, columns, operator, kind, keyed, heads)
    }
}

/// The host takes the starts of segments from `heads`, and a GPU from `keys`.
///
/// # Safety
///
/// The columns must be those of `call`, with values of `T` and as many keys.
unsafe fn run<T: Item, O: Operator<T>>(
    call: Call<'_>,
    (values, output): (Column, Column),
    operator: O,
    kind: Scan<T>,
    keys: Option<(Column, Function, &[u8])>,
    heads: impl Fn(Range<usize>) -> u64 + Sync,
) -> Result<(), Error> {
    check_lengths(("inputs", values.len), ("outputs", output.len))?;
    check_items([values.item, keys.map_or(0, |keys| keys.0.item)])?;
    let (start, initial) = match kind {
        Scan::Inclusive => (Start::Inclusive, None),
        Scan::InclusiveFrom(initial) => (Start::InclusiveFrom, Some(initial)),
        Scan::Exclusive(initial) => (Start::Exclusive, Some(initial)),
    };
    let work = sequence::Scan {
        operator: (describe::<T>(O::CUDA, operator.captures())?, operator.captures()),
        start: (start, initial.as_ref().map_or(&[], bytemuck::bytes_of)),
        keys,
        values,
        output,
    };
    let policy = call.backend.policy;
    let (threads, thread_bytes) = (policy.scan_threads, policy.scan_thread_bytes);
    let tuning = Tuning { threads, thread_bytes, ..select_tuning(policy) };
    // SAFETY: the caller's promise carries over.
    unsafe {
        let values = Items::new(values);
        let output = Items::new(output);
        let threads = call.backend.threads();
        let is_exclusive = start == Start::Exclusive;
        let combine = |a, b| operator.combine(a, b);
        let on_host =
            || host::Scan { values, output, initial, is_exclusive, combine, heads }.run(threads);
        call.run(on_host, |job| work.plan(tuning, job))
    }
}
