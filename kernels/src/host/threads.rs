//! How work is shared among the threads of the caller's rayon pool.

use std::error::Error;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{LazyLock, Mutex};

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

    /// The threads that `bytes` bytes keep busy. Small work never looks at the pool.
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

    /// Calls `work` for each of `0..legs`, on `threads` threads, which take them in order. Each call
    /// must pass its baton, and through that learns what the legs before it left. Gives what the
    /// last one left.
    pub(super) fn relay<S: Copy + Send>(
        threads: usize,
        legs: usize,
        start: S,
        work: impl Fn(usize, Baton<'_, S>) + Sync,
    ) -> S {
        let (turn, is_broken) = Default::default();
        let (relay, next) =
            (Relay { state: Mutex::new(start), turn, is_broken }, AtomicUsize::new(0));
        let run = |_| {
            let taken = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
            taken
                .take_while(|&leg| leg < legs)
                .for_each(|leg| work(leg, Baton { relay: &relay, leg }));
        };
        if threads == 1 {
            run(0)
        } else {
            Self::for_each(threads, &run)
        }
        relay.state.into_inner().expect("no leg has panicked")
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

struct Relay<S> {
    state: Mutex<S>,
    /// The leg that may change the state.
    turn: AtomicUsize,
    /// Whether a leg has panicked, so that the later ones would wait for ever.
    is_broken: AtomicBool,
}

/// One leg's turn at the state of a [`Threads::relay`].
pub(super) struct Baton<'a, S> {
    relay: &'a Relay<S>,
    leg: usize,
}

impl<S: Copy> Baton<'_, S> {
    /// Waits for the legs before this one, changes the state, and gives it as it was. Those legs are
    /// running already, so the wait is short.
    pub fn pass(self, change: impl FnOnce(S) -> S) -> S {
        while self.relay.turn.load(Acquire) != self.leg {
            assert!(!self.relay.is_broken.load(Relaxed), "an earlier chunk's function panicked");
            std::thread::yield_now();
        }
        let mut state = self.relay.state.lock().expect("no earlier leg has panicked");
        let before = *state;
        *state = change(before);
        self.relay.turn.store(self.leg + 1, Release);
        before
    }
}

impl<S> Drop for Baton<'_, S> {
    fn drop(&mut self) {
        if self.relay.turn.load(Relaxed) <= self.leg {
            self.relay.is_broken.store(true, Relaxed);
        }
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
