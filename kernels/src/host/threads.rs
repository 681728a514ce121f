//! How work is shared among the threads of the caller's rayon pool.

use std::error::Error;
use std::sync::LazyLock;

use rayon::prelude::*;

/// How many threads an operation may use.
#[derive(Clone, Copy, Debug)]
pub struct Threads {
    /// The bytes that pay for waking a thread, or `usize::MAX` to stay on the calling one.
    pub grain: usize,
}

impl Threads {
    /// Only the calling thread.
    pub const ONE: Self = Self { grain: usize::MAX };

    /// The threads that so many bytes keep busy. Small work never looks at the pool.
    #[inline]
    pub fn count(self, bytes: usize) -> usize {
        if bytes / 2 < self.grain || !has_pool() {
            1
        } else {
            rayon::current_num_threads().min(bytes / self.grain.max(1)).max(1)
        }
    }

    /// Calls `work` for each of `0..parts`, in parallel.
    pub fn for_each(parts: usize, work: &(dyn Fn(usize) + Sync)) {
        (0..parts).into_par_iter().with_max_len(1).for_each(work);
    }

    /// Runs `work` on a thread of the pool, from which forks are cheap.
    pub(super) fn inside(work: impl FnOnce() + Send) {
        rayon::scope(|_| work());
    }

    /// Calls `work` with each slot and its index, in parallel.
    pub(super) fn each<S: Send>(slots: &mut [S], work: &(dyn Fn(usize, &mut S) + Sync)) {
        slots.par_iter_mut().with_max_len(1).enumerate().for_each(|(k, slot)| work(k, slot));
    }
}

/// Whether rayon has threads for this caller. If it could not start its global pool, every use of
/// that panics.
fn has_pool() -> bool {
    static GLOBAL: LazyLock<bool> =
        LazyLock::new(|| match rayon::ThreadPoolBuilder::new().build_global() {
            Ok(()) => true,
            Err(error) if error.source().is_some() => false,
            // Someone else has tried, and only a use tells how that went.
            Err(_) => std::panic::catch_unwind(rayon::current_num_threads).is_ok(),
        });
    rayon::current_thread_index().is_some() || *GLOBAL
}

/// The `k`-th of `parts` nearly equal parts of `0..len`.
pub(super) fn part(len: usize, k: usize, parts: usize) -> std::ops::Range<usize> {
    let seam = |k: usize| (len as u128 * k as u128 / parts as u128) as usize;
    seam(k)..seam(k + 1)
}
