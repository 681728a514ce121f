//! Operations on one-dimensional views, of any stride and alignment.

mod runs;
mod scan;
mod select;

use bytemuck::NoUninit;
use restride_kernels::host::{Items, Threads};
use restride_kernels::sequence::{Compact, Emitter, MAX_ITEM, Tuning};
pub use runs::{non_trivial_runs, run_length_decode, run_length_encode};
pub use scan::{Scan, scan, scan_by_key};
pub use select::{select_flagged, select_if, select_masked, unique, unique_by_key};

use crate::call::Call;
use crate::{Error, Policy, View, ViewMut};

/// Plain data that threads can share. Select, scan and run-length coding take up to 256 bytes.
pub trait Item: NoUninit + Send + Sync {}

impl<T: NoUninit + Send + Sync> Item for T {}

/// `u32` or `u64`: a length, an offset or a page number.
pub trait Unsigned: Item + Into<u64> + sealed::Sealed {}

impl Unsigned for u32 {}
impl Unsigned for u64 {}

mod sealed {
    pub trait Sealed {
        const MAX: usize;

        fn truncate(number: usize) -> Self;
    }

    impl Sealed for u32 {
        const MAX: usize = u32::MAX as usize;

        fn truncate(number: usize) -> Self {
            number as Self
        }
    }

    impl Sealed for u64 {
        const MAX: usize = usize::MAX;

        fn truncate(number: usize) -> Self {
            number as Self
        }
    }
}

/// An input and its output: a pair `(input, output)` of views or buffers, or [`in_place`].
#[derive(Debug)]
pub struct InOut<'a, T> {
    pub(crate) input: Option<View<'a, T>>,
    pub(crate) output: ViewMut<'a, T>,
}

impl<'a, T, I: Into<View<'a, T>>, O: Into<ViewMut<'a, T>>> From<(I, O)> for InOut<'a, T> {
    fn from((input, output): (I, O)) -> Self {
        Self { input: Some(input.into()), output: output.into() }
    }
}

/// A view or buffer as both input and output. A select leaves the items after its count as they
/// were.
pub fn in_place<'a, T>(items: impl Into<ViewMut<'a, T>>) -> InOut<'a, T> {
    InOut { input: None, output: items.into() }
}

fn check_items(sizes: [usize; 2]) -> Result<(), Error> {
    Error::check_limit("bytes for an item", sizes[0].max(sizes[1]), MAX_ITEM)
}

fn select_tuning(policy: &Policy) -> Tuning {
    Tuning {
        threads: policy.select_threads,
        thread_bytes: policy.select_thread_bytes,
        short: (policy.short_bytes, policy.short_thread_bytes),
        thread_items: policy.thread_items,
        list_percent: policy.select_list_percent,
        delay: policy.poll_delay,
        ahead: policy.prefetch_bytes,
    }
}

/// Runs a compaction, or `on_host`, which gives the count.
///
/// # Safety
///
/// The compaction's columns must be those of `call`, and fit its marker and emitter.
unsafe fn compact(
    call: Call<'_>,
    work: Compact<'_>,
    on_host: impl FnOnce(Threads) -> u64,
) -> Result<(), Error> {
    check_items(work.inputs.map(|column| column.item))?;
    let policy = call.backend.policy;
    let mut tuning = select_tuning(policy);
    let [keys, values] = work.inputs;
    if keys.len.max(values.len).saturating_mul(keys.item + values.item) < policy.one_round_bytes {
        tuning.list_percent = 100;
    }
    if matches!(work.emitter, Emitter::KeysAndLengths(_) | Emitter::OffsetsAndLengths(_)) {
        tuning.thread_items = policy.encode_thread_items;
    }
    let threads = call.backend.threads();
    // SAFETY: the caller's promise carries over.
    unsafe {
        call.run(|| Items::new(work.count).put(0, on_host(threads)), |job| work.plan(tuning, job))
    }
}
