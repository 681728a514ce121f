// A stable counting sort. Each warp takes a span of the keys in order, and has a counter for each
// group.
//
// A block first counts its warps' keys. Unless it PLACES them, it then only publishes its sums. If
// it does, it sets each counter to the row of that warp's first key of the group, and goes through
// the keys again. A grid of one block needs no launch before it.
#pragma once
#include "routing/entries.cuh"

template <bool PLACES>
struct GroupBy {
  static constexpr u32 MAX_THREADS = 1024, NONE = ~0u;

  struct Operands {
    // `counts` has a word for each block and group.
    Address keys, order, places, offsets, counts;
  };

  struct Params {
    Entries keys;
    u64 order_stride, place_stride, offset_stride;
    // `span` is the keys of a warp, and `key_bits` tell all groups apart.
    u32 rows, align, span, key_bits;
  };

  // Words of shared memory.
  struct Words {
    Shared start;

    DEVICE Words operator+(u32 words) const { return {start + words * u32(sizeof(u32))}; }
    DEVICE u32 operator[](u32 k) const { return load_shared<u32>((*this + k).start); }
    DEVICE void set(u32 k, u32 word) const { store_shared((*this + k).start, word); }
  };

  static DEVICE void run(const Operands& at, const Params& p) {
    const u32 groups = p.keys.lookup.rows, warps = thread_count() / WARP;
    const Words counters = {shared_start()}, mine = counters + thread_index() / WARP * groups;
    const Words sizes = counters + warps * groups, starts = sizes + groups;
    for (u32 k = thread_index(); k < warps * groups; k += thread_count()) counters.set(k, 0);
    sync_block();
    await_previous_grid();
    count_keys(at, p, mine, [](u64, u32, u32) {});
    sync_block();

    for (u32 group = thread_index(); group < groups; group += thread_count()) {
      const auto count_of = [&](u32 block) {
        return at.counts + (block * groups + group) * sizeof(u32);
      };
      u32 before = 0, all = 0;
      for (u32 block = 0; PLACES && block_count() > 1 && block < block_count(); block++) {
        const u32 count = load<u32>(count_of(block));
        all += count, before += block < block_index() ? count : 0;
      }
      for (u32 warp = 0; warp < warps; warp++) {
        const u32 count = counters[warp * groups + group];
        counters.set(warp * groups + group, before);
        before += count;
      }
      if (PLACES) sizes.set(group, block_count() > 1 ? all : before);
      if (!PLACES) store(count_of(block_index()), before);
    }
    if (!PLACES) return;
    sync_block();
    if (thread_index() < WARP) find_starts(p, sizes, starts);
    sync_block();

    count_keys(at, p, mine, [&](u64 entry, u32 group, u32 earlier) {
      const u32 row = group == NONE ? NONE : starts[group] + earlier;
      store(at.places + entry * p.place_stride, row);
      if (group != NONE) store(at.order + row * p.order_stride, u32(entry));
    });
    mark_empty_rows(at, p, sizes, starts);
    for (u32 group = thread_index(); block_index() == 0 && group <= groups; group += thread_count())
      store(at.offsets + group * p.offset_stride, starts[group]);
  }

 private:
  // Shows `visit` each entry of this warp, its group or NONE, and its counter from before it.
  template <class Visit>
  static DEVICE void count_keys(const Operands& at, const Params& p, Words counters, Visit visit) {
    const u32 lane = thread_index() % WARP;
    const u64 begin = (u64(block_index()) * thread_count() + thread_index()) / WARP * p.span;
    for (u64 first = begin; first < lesser(begin + p.span, p.keys.count); first += WARP) {
      const u64 entry = first + lane, key = p.keys.read(at.keys, entry).at[0];
      const bool exists = entry < p.keys.count, has_group = exists && p.keys.admits(key);
      // The lanes with the same key. This takes as long however the keys are distributed.
      u32 peers = vote(has_group);
      for (u32 bit = 0; bit < p.key_bits; bit++) {
        const u32 set = vote(key >> bit & 1);
        peers &= key >> bit & 1 ? set : ~set;
      }
      const u32 leader = has_group ? highest_one(peers) : lane;
      const bool leads = has_group && lane == leader;
      const u32 counter = leads ? add_shared((counters + u32(key)).start, count_ones(peers)) : 0;
      const u32 earlier = shuffle_word(counter, leader) + count_ones(peers & ((1u << lane) - 1));
      if (exists) visit(entry, has_group ? u32(key) : NONE, earlier);
    }
  }

  // One warp sums the sizes, each rounded up to the alignment.
  static DEVICE void find_starts(const Params& p, Words sizes, Words starts) {
    const u32 groups = p.keys.lookup.rows, lane = thread_index();
    u32 carry = 0;
    for (u32 first = 0; first < groups; first += WARP) {
      const u32 size = first + lane < groups ? sizes[first + lane] : 0;
      const u32 padded = (size + p.align - 1) / p.align * p.align;
      u32 sum = padded;
      UNROLL for (u32 distance = 1; distance < WARP; distance *= 2) {
        const u32 lower = shuffle_word(sum, lane - distance);
        sum += lane >= distance ? lower : 0;
      }
      if (first + lane < groups) starts.set(first + lane, carry + sum - padded);
      carry += shuffle_word(sum, WARP - 1);
    }
    if (lane == 0) starts.set(groups, carry);
  }

  // The warps of the grid share the rows after each group, and its threads those after the last.
  static DEVICE void mark_empty_rows(const Operands& at, const Params& p, Words sizes,
                                     Words starts) {
    const u32 groups = p.keys.lookup.rows, threads = block_count() * thread_count();
    const u32 thread = block_index() * thread_count() + thread_index();
    for (u32 group = thread / WARP; p.align > 1 && group < groups; group += threads / WARP) {
      for (u32 row = starts[group] + sizes[group] + thread % WARP; row < starts[group + 1];
           row += WARP)
        store(at.order + row * p.order_stride, NONE);
    }
    for (u32 row = starts[groups] + thread; row < p.rows; row += threads)
      store(at.order + row * p.order_stride, NONE);
  }
};
