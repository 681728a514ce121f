// A stable counting sort. Each warp takes a span of the keys in order, and has a counter for each
// group.
//
// A block first counts its warps' keys. Unless it PLACES them, it then only publishes its sums. If
// it does, it sets each counter to the row of that warp's first key of the group, and adds to that
// each key's rank within the warp. A grid of one block needs no launch before it.
#pragma once
#include "routing/entries.cuh"

template <bool PLACES>
struct GroupBy {
  static constexpr u32 MAX_THREADS = 1024, NONE = ~0u;
  // The keys that a thread holds at a time, and the loads of counts that it has in flight.
  static constexpr u32 HELD = 4, BATCH = 8;
  // They tell 4,096 groups apart.
  static constexpr u32 MAX_KEY_BITS = 12;

  struct Operands {
    // `counts` has a word for each block and group.
    Address keys, order, places, offsets, counts;
  };

  struct Params {
    // `span` is the keys of a warp, and `key_bits` tell all groups apart.
    u32 rows, align, span, key_bits;
    Divisor by_align, by_groups;
    u64 order_stride, place_stride, offset_stride;
    Entries keys;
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
    // The shuffle tells the compiler that a warp's lanes take the same branches.
    const u32 warp = shuffle_word(thread_index() / WARP, 0);
    const Words counters = {shared_start()}, mine = counters + warp * groups;
    // Until they have the groups' first rows, `starts` count their keys in earlier blocks.
    const Words sizes = counters + warps * groups, starts = sizes + groups;
    const Words totals = starts + (groups + 1);
    const u64 begin = u64(block_index() * warps + warp) * p.span;
    const u64 end = lesser(begin + p.span, p.keys.count);
    const bool follows_counts = PLACES && block_count() > 1;

    follows_counts ? inherit_wait() : await_previous_grid();
    auto keys = read_keys(at, p, begin);
    NO_UNROLL for (u32 k = 4 * thread_index(); k < (warps + 2) * groups; k += 4 * thread_count())
        store_shared((counters + k).start, Vector{});
    sync_block();
    Ranks ranks = rank(p, keys, begin, end, mine);
    NO_UNROLL for (u64 first = begin + HELD * WARP; first < end; first += HELD * WARP)
        rank(p, read_keys(at, p, first), first, end, mine);
    if (follows_counts) await_previous_grid(), add_counts(at, p, sizes, starts);
    sync_block();

    u32 start = 0;
    NO_UNROLL for (u32 first = 0; first < groups; first += thread_count()) {
      const u32 group = first + thread_index();
      const u32 own = group < groups ? scan_warps(counters + group, groups, starts[group]) : 0;
      if (!PLACES && group < groups) store(count_of(at, p, block_index(), group), own);
      if (!PLACES) continue;
      const u32 size = follows_counts && group < groups ? sizes[group] : own;
      const u32 padded = p.by_align.divide(size + p.align - 1) * p.align;
      const u32 row = scan_block(padded, start, totals + first / thread_count() % 2 * WARP);
      if (group < groups) sizes.set(group, size), starts.set(group, row);
    }
    if (!PLACES) return;
    if (thread_index() == 0) starts.set(groups, start);
    sync_block();

    // A span that a warp cannot hold is ranked again, by counters that go on from their first rows.
    const bool is_held = p.span <= HELD * WARP;
    NO_UNROLL for (u64 first = begin; first < end; first += HELD * WARP) {
      if (!is_held) ranks = rank(p, read_keys(at, p, first), first, end, mine);
      UNROLL for (u32 n = 0; n < HELD; n++) {
        const u64 entry = first + n * WARP + thread_index() % WARP;
        if (entry >= end) break;
        const auto [group, within] = ranks.at[n];
        u32 row = NONE;
        if (group != NONE) {
          row = starts[group] + (is_held ? mine[group] : 0) + within;
          store(at.order + row * p.order_stride, u32(entry));
        }
        store(at.places + entry * p.place_stride, row);
      }
    }
    mark_empty_rows(at, p, sizes, starts);
    for (u32 group = thread_index(); block_index() == 0 && group <= groups; group += thread_count())
      store(at.offsets + group * p.offset_stride, starts[group]);
  }

 private:
  // A key's group or NONE, and the group's counter from before it.
  struct Rank {
    u32 group, within;
  };
  using Ranks = Array<Rank, HELD>;

  static DEVICE Array<u64, HELD> read_keys(const Operands& at, const Params& p, u64 first) {
    if (p.keys.count == 0) return {};
    return p.keys.template read<HELD>(at.keys, first + thread_index() % WARP, WARP);
  }

  // Counts a warp's keys from entry `first` on, in order.
  static DEVICE Ranks rank(const Params& p, Array<u64, HELD> keys, u64 first, u64 end,
                           Words counters) {
    const u32 lane = thread_index() % WARP;
    Ranks ranks = {};
    UNROLL for (u32 n = 0; n < HELD; n++) {
      if (first + n * WARP >= end) break;
      const u32 key = keys.at[n];
      const bool has_group = first + n * WARP + lane < end && p.keys.admits(keys.at[n]);
      // The lanes with the same key. This takes as long however the keys are distributed.
      u32 peers = vote(has_group);
      UNROLL for (u32 bit = 0; bit < MAX_KEY_BITS; bit++) {
        if (bit % 4 == 0 && bit >= p.key_bits) break;
        const bool is_set = key & 1 << bit;
        peers &= vote(is_set) ^ (is_set ? 0 : ~0u);
      }
      const u32 leader = has_group ? highest_one(peers) : lane;
      const bool leads = has_group && lane == leader;
      const u32 counter = leads ? add_shared((counters + key).start, count_ones(peers)) : 0;
      ranks.at[n] = {has_group ? key : NONE,
                     shuffle_word(counter, leader) + count_ones(peers & ((1u << lane) - 1))};
    }
    return ranks;
  }

  static DEVICE Address count_of(const Operands& at, const Params& p, u32 block, u32 group) {
    return at.counts + (block * u32(p.keys.lookup.rows) + group) * u32(sizeof(u32));
  }

  // Adds up each group's keys in all blocks, and in those before this one. Where there are more
  // threads than groups, several share the blocks.
  static DEVICE void add_counts(const Operands& at, const Params& p, Words sizes, Words earlier) {
    const u32 groups = p.keys.lookup.rows, parts = greater(p.by_groups.divide(thread_count()), 1u);
    NO_UNROLL for (u32 slot = thread_index(); slot < parts * groups; slot += thread_count()) {
      const u32 part = p.by_groups.divide(slot), group = slot - part * groups;
      u32 all = 0, before = 0;
      NO_UNROLL for (u32 first = part; first < block_count(); first += BATCH * parts) {
        u32 counts[BATCH] = {};
        UNROLL for (u32 n = 0; n < BATCH; n++) {
          const u32 block = first + n * parts;
          if (block < block_count()) counts[n] = load<u32>(count_of(at, p, block, group));
        }
        UNROLL for (u32 n = 0; n < BATCH; n++) {
          all += counts[n], before += first + n * parts < block_index() ? counts[n] : 0;
        }
      }
      add_shared((sizes + group).start, all), add_shared((earlier + group).start, before);
    }
  }

  // Replaces each warp's counter of a group by `sum` plus those before it, and gives the end.
  static DEVICE u32 scan_warps(Words counters, u32 pitch, u32 sum) {
    const u32 warps = thread_count() / WARP;
    NO_UNROLL for (u32 first = 0; first < warps; first += BATCH) {
      u32 counts[BATCH] = {};
      UNROLL for (u32 n = 0; n < BATCH; n++) {
        if (first + n < warps) counts[n] = counters[(first + n) * pitch];
      }
      UNROLL for (u32 n = 0; n < BATCH; n++) {
        if (first + n < warps) counters.set((first + n) * pitch, sum);
        sum += counts[n];
      }
    }
    return sum;
  }

  // Gives `carry` plus the values of the threads before this one, and adds all values to it.
  // `totals` has a word for each warp.
  static DEVICE u32 scan_block(u32 value, u32& carry, Words totals) {
    const u32 lane = thread_index() % WARP, warp = thread_index() / WARP;
    u32 sum = value;
    UNROLL for (u32 distance = 1; distance < WARP; distance *= 2) {
      const u32 lower = shuffle_word(sum, lane - distance);
      sum += lane >= distance ? lower : 0;
    }
    if (lane == WARP - 1) totals.set(warp, sum);
    sync_block();
    const u32 total = lane < thread_count() / WARP ? totals[lane] : 0;
    const u32 before = carry + sum_of_warp(lane < warp ? total : 0) + sum - value;
    carry += sum_of_warp(total);
    return before;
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
