//! How the threads of the dense, memcpy, generic and gather kernels share a copy.

use restride_kernels::gpu::{Flat, Packs, Pieces};
use restride_kernels::{Shares, VECTOR};
use restride_layout::Pair;

use super::choice::{is_cached, is_partly_cached, read_bytes, total_bytes};
use super::rows;
use crate::base::policy::Policy;

/// Shares one copy out.
#[derive(Clone, Copy)]
pub(super) struct Sharer<'a> {
    pub pair: &'a Pair,
    pub multiprocessors: usize,
    pub policy: &'a Policy,
}

impl Sharer<'_> {
    /// For the memcpy kernel.
    #[inline]
    pub fn vectors(self, prefetch: bool) -> Flat {
        Flat { prefetch, ..self.flat(self.policy.flat.memcpy_vectors, false) }
    }

    /// For the generic kernel, whose `pieces` may be a part of the pair.
    #[inline]
    pub fn words(self, pieces: &Pieces<'_>, prefetch: bool) -> Flat {
        let (pair, Policy { choice, flat, .. }) = (pieces.pair, self.policy);
        let has_cached_rows = || {
            pair.shared_run().0 > pair.element()
                && pair.bytes() >= flat.doubled_bytes
                && is_partly_cached(pair, choice)
        };
        let loads_at_once = self.loads_at_once();
        let is_doubled = pieces.conversion.is_some() || pieces.copies > 1 || has_cached_rows();
        let bytes = match loads_at_once {
            // This kernel's registers leave room for three quarters of a wave's threads. With twice the
            // bytes in each they leave room for half, which hold it all.
            true => flat.wave.0 << usize::from(4 * read_bytes(self.pair) > 3 * self.wave_bytes()),
            false => flat.generic_bytes << usize::from(is_doubled),
        };
        let words = (bytes / pair.element().max(pair.src_element())).clamp(1, flat.most_words);
        Flat { prefetch, ..self.flat(words, loads_at_once || is_cached(self.pair, choice)) }
    }

    /// For the dense kernel, whose packs are `times` words.
    #[inline]
    pub fn packs(self, times: usize) -> (Packs, Flat) {
        let (pair, Policy { choice, flat, .. }) = (self.pair, self.policy);
        let packs_of =
            |bytes: usize| (bytes / (times * pair.src_element())).clamp(1, flat.most_packs);
        let (read, written) = (read_bytes(pair), total_bytes(pair));
        let has_few_packs =
            (flat.doubled_bytes..flat.few_packs * VECTOR).contains(&read.max(written));
        let evicts_source = (written..read).contains(&flat.kept_bytes);
        let flat = if self.loads_at_once() {
            self.flat(packs_of(flat.wave.0), true)
        } else if has_few_packs {
            self.flat(packs_of(flat.dense_bytes).max(2), true)
        } else {
            let mostly_loads = pair.src_element() >= flat.loading_ratio * pair.element();
            let is_doubled =
                !is_cached(pair, choice) && (mostly_loads || is_partly_cached(pair, choice));
            self.flat(packs_of(flat.dense_bytes << usize::from(is_doubled)), false)
        };
        (Packs { times, evicts_source }, flat)
    }

    /// For the gather kernel.
    pub fn gathered_words(self, shares: Shares) -> Flat {
        let per_thread = rows::words_of_a_thread(self.pair, shares, self.policy);
        let has_cached_rows =
            shares == Shares::Pair && is_partly_cached(self.pair, &self.policy.choice);
        Flat { per_thread, ..self.flat(per_thread, has_cached_rows) }
    }

    /// Whether the two sides are about to crowd each other out of L2, and one wave of threads can hold all of
    /// the source. No store then evicts what is yet to be loaded.
    #[inline]
    pub fn loads_at_once(self) -> bool {
        let (written, wave) = (total_bytes(self.pair), self.wave_bytes());
        (self.policy.choice.crowded_bytes..=2 * wave).contains(&written)
            && (wave / 2..=wave.min(written)).contains(&read_bytes(self.pair))
            && self.pair.dims().iter().all(|dim| dim.src != 0)
    }

    fn wave_bytes(self) -> usize {
        let (thread_bytes, threads) = self.policy.flat.wave;
        self.multiprocessors * threads * thread_bytes
    }

    #[inline]
    fn flat(self, per_thread: usize, has_small_blocks: bool) -> Flat {
        let (policy, is_paged) = (&self.policy.flat, self.pair.batch().extent > 1);
        Flat {
            threads: if has_small_blocks {
                policy.threads.min(policy.cached_threads)
            } else {
                policy.threads
            },
            per_thread: if is_paged { per_thread.max(policy.page_items) } else { per_thread },
            narrow_items: policy.narrow_items,
            prefetch: false,
        }
    }
}
