// Which words of a tile each thread moves out of shared memory.
//
// A thread takes a *walk*: a run of words along one dimension of the tile. For a 32 x 8 tile and 64
// threads, thread t might start at (t % 32, 4 * (t / 32)) and take 4 steps along the second
// dimension. If the tile has further short dimensions, it repeats that walk at each of their
// offsets, and each repeat is a *lap*. The planner picks the dimensions that avoid bank conflicts.
#pragma once
#include "copy/rows.cuh"

// Where a word is in the source's shared tile, and where it goes in the other shared tile or the
// destination.
struct Hop {
  Shared from;
  u32 to;

  DEVICE Hop operator+(Hop b) const { return {from + b.from, to + b.to}; }
  DEVICE Hop operator*(u32 times) const { return {from * times, to * times}; }
};

// A thread reads GROUP words that lie side by side in the shared tile with one access. It walks
// `steps` groups along one dimension, and one more if its place on that dimension is under
// `longer`. It does so from each of its `laps`. The starts of these walks form a box, located as by
// Indexer.
template <u32 GROUP, u32 MAX_RANK>
struct ThreadMap {
  static constexpr u32 MAX_LAPS = 16, BATCH_WORDS = 8;

  struct Term {
    TileDivisor inner_count;
    u32 place;
    Hop carry;
  };

  // The offsets of the first groups of a walk, and of their words. An access to shared memory adds
  // such a constant for free.
  struct Batch {
    Shared from[BATCH_WORDS];
    u32 to[BATCH_WORDS];
  };

  u32 walks, rank, steps, longer, lap_count;
  // From a group to that of the next word of its packs.
  Shared pack_step;
  Hop step;
  Batch batch;
  Hop laps[MAX_LAPS];
  Term terms[MAX_RANK];

  // Calls `visit(k, quotient)` for each dimension of the box of starts.
  template <class Visit>
  DEVICE void for_each_quotient(u32 walk, Visit visit) const {
    UNROLL for (u32 k = 0; k < MAX_RANK; k++) {
      if (k >= rank) break;
      visit(k, k == 0 ? walk : terms[k].inner_count.divide(walk));
    }
  }

  // `begin(walk)` gives the visitor of each of this thread's walks. That is called as
  // `visit(groups, first, steps_before)`, for up to a batch at a time. `groups` is an array with
  // room for them.
  template <class Group, class Begin>
  DEVICE void for_each(Shared origin, Begin begin) const {
    NO_UNROLL for (u32 walk = thread_index(); walk < walks; walk += thread_count()) {
      Hop start = {origin, 0};
      u32 place = 0;
      for_each_quotient(walk, [&](u32 k, u32 quotient) {
        start = start + terms[k].carry * quotient;
        place += quotient * terms[k].place;
      });
      const auto visit = begin(walk);
      NO_UNROLL for (u32 k = 0; k < lap_count; k++)
          lap<Group>(start + laps[k], place < longer, visit);
    }
  }

 private:
  // Whole batches, and then the rest by the bits of the walk's length.
  template <class Group, class Visit>
  DEVICE void lap(Hop next, bool is_longer, Visit visit) const {
    constexpr u32 MOST = BATCH_WORDS / GROUP, GROUPS = sizeof(Group) >= 8 && MOST > 4 ? 4 : MOST;
    u32 steps_before = 0;
    const auto advance = [&](auto groups) {
      constexpr u32 STEPS = sizeof(groups) / sizeof(Group);
      visit(groups, next, steps_before);
      next = next + step * STEPS;
      steps_before += STEPS;
    };
    NO_UNROLL for (u32 k = steps / GROUPS; k > 0; k--) advance(Array<Group, GROUPS>{});
    if constexpr (GROUPS > 4)
      if (steps & 4) advance(Array<Group, 4>{});
    if constexpr (GROUPS > 2)
      if (steps & 2) advance(Array<Group, 2>{});
    if constexpr (GROUPS > 1)
      if (steps & 1) advance(Array<Group, 1>{});
    if (is_longer) advance(Array<Group, 1>{});
  }
};
