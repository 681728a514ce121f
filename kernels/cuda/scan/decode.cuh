// Run-length decoding, in two launches. The work is a path with a step for each item, and a toll of
// some steps after each run. The first launch sets milestones at even distances, and in the second
// a block goes from one to the next. So no block has many items or many runs, whatever the
// lengths are.
#pragma once
#include "core/assertion.cuh"
#include "scan/sequence.cuh"

// Lengths come from the user, and a sum that wrapped would no longer be sorted.
DEVICE u64 add_saturating(u64 a, u64 b) { return a + b < a ? ~0ull : a + b; }

// The same for a sum of one tile's lengths, which only the widest can make wrap.
template <class Length>
DEVICE u64 add_length(u64 sum, u64 length) {
  return sizeof(Length) < 8 ? sum + length : add_saturating(sum, length);
}

// The run that is under way, the next item of the output, and how many the run has left.
struct alignas(VECTOR) Milestone {
  u64 run, position, left;

  // By fewer items than are left.
  DEVICE Milestone moved(u32 items) const { return {run, position + items, left - items}; }
};

// The first of `count` candidates that `is_past`, or else `count`.
template <class Test>
DEVICE u32 first_past(u32 count, Test is_past) {
  u32 found = 0;
  NO_UNROLL for (u32 step = 1u << highest_one(count | 1); step > 0; step /= 2) {
    if (found + step <= count && !is_past(found + step - 1)) found += step;
  }
  return found;
}

template <class Length, u32 PER_THREAD>
struct Survey {
  static constexpr u32 MAX_THREADS = MAX_WARPS * WARP;

  struct Operands {
    Address lengths, count, milestones;
    // See Lookback.
    Address scratch;
    u64 epoch;
  };

  struct Params {
    Extent lengths;
    u64 milestones, toll, log_spacing;
    // A length over this is a negative one.
    u64 longest;
    Pace pace;
  };

  // A tile's lengths, and the items before the runs of each thread and of one more.
  struct Runs {
    Tile<PER_THREAD> tile;
    Shared lengths, thread_starts;
    u64 toll;

    DEVICE u32 first_of(u32 thread) const { return lesser(thread * PER_THREAD, tile.count); }
    DEVICE u64 items_before(u32 thread) const {
      return load_shared<u64>(thread_starts + 8 * thread);
    }
    DEVICE u64 steps_before(u32 thread) const {
      return add_saturating(items_before(thread), (tile.first + first_of(thread)) * toll);
    }

    DEVICE u64 length_of(u32 k) const { return load_shared<Length>(lengths + k * sizeof(Length)); }

    // Moves `k` on by RUNS at a time, for as long as `steps` reach past those.
    template <u32 RUNS>
    DEVICE void skip(u32& k, u64& steps) const {
      NO_UNROLL for (; k + RUNS <= tile.count; k += RUNS) {
        u64 theirs = RUNS * toll;
        UNROLL for (u32 n = 0; n < RUNS; n++) theirs = add_length<Length>(theirs, length_of(k + n));
        if (steps < theirs) return;
        steps -= theirs;
      }
    }

    // Finds the thread that has a step by bisection, and then goes through its runs.
    DEVICE Milestone at(u64 step) const {
      const u32 thread =
          first_past(thread_count(), [&](u32 k) { return steps_before(k + 1) > step; });
      u32 k = first_of(thread);
      u64 within = step - steps_before(thread);
      skip<4>(k, within);
      skip<1>(k, within);
      // The run after the last is empty.
      const u64 length = k < tile.count ? length_of(k) : 0;
      const u64 run = tile.first + k, done = lesser(within, length);
      return {run, step - within - run * toll + done, length - done};
    }
  };

  static DEVICE void run(const Operands& at, const Params& p) {
    await_previous_grid();
    const auto tile = Tile<PER_THREAD>::of(p.lengths.length);
    Arena arena;
    const Shared carry = arena.take(8), slots = arena.take(BlockScan<u64>::SHARED_BYTES);
    const Shared thread_starts = arena.take(8 * (MAX_THREADS + 1));
    const Runs runs = {tile, arena.take_shared_tile(sizeof(Length), tile.capacity), thread_starts,
                       p.toll};

    tile.load(Column<sizeof(Length)>{at.lengths, p.lengths}, runs.lengths, p.pace);
    const auto lookback = Lookback<u64>::open(at.scratch, at.epoch, p.pace.delay);
    Column<sizeof(Length)>::await_tile(runs.lengths);
    sync_block();

    const auto add = [](u64 a, u64 b) { return add_saturating(a, b); };
    Fold<u64> mine = {0, tile.first + tile.my_first == 0};
    tile.template stream_mine<Length, false>(runs.lengths, [&](u32, Length length) {
      mine.value = add_length<Length>(mine.value, length);
    });
    if (mine.value > p.longest) {
      NO_UNROLL for (u32 k = runs.first_of(thread_index()); k < runs.first_of(thread_index() + 1);
                     k++) {
        if (runs.length_of(k) > p.longest) fail(bad_length);
      }
    }
    const u64 earlier = lookback.before_thread(BlockScan<u64>::of(mine, add, slots), add, carry);
    const u64 before = mine.closed ? 0 : earlier;
    if (thread_index() == 0) store_shared(thread_starts, before);
    store_shared(thread_starts + 8 * (thread_index() + 1), add(before, mine.value));
    sync_block();

    const auto milestones_before = [&](u32 thread) {
      const u64 steps = add(runs.steps_before(thread), (1 << p.log_spacing) - 1);
      return lesser(steps >> p.log_spacing, p.milestones);
    };
    if (tile.is_last() && thread_index() == 0) store(at.count, runs.items_before(thread_count()));
    const u64 first = milestones_before(0);
    const u64 end = tile.is_last() ? p.milestones : milestones_before(thread_count());
    // A thread sets neighbours, so that it searches only once for those in one long run.
    const u32 count = end - first, each = (count + thread_count() - 1) / thread_count();
    const u32 my_first = thread_index() * each, spacing = 1 << p.log_spacing;
    Milestone last = {};
    NO_UNROLL for (u32 k = my_first; k < lesser(my_first + each, count); k++) {
      last = last.left > spacing ? last.moved(spacing) : runs.at((first + k) << p.log_spacing);
      store_words(at.milestones + (first + k) * sizeof(Milestone), last);
    }
  }
};

// A block's runs that are not empty, in shared memory. An entry has the place of its run's key in
// the high half, and the run's first item in the low. After the last is one that no item reaches.
template <u32 KEY_BYTES>
struct RunList {
  using Key = Bits<KEY_BYTES>;
  static constexpr u32 SENTINEL = 0xffff;

  Shared entries, keys;
  u32 count;

  DEVICE u32 entry(u32 k) const { return load_shared<u32>(entries + 4 * k); }
  DEVICE i32 begin(u32 k) const { return u16(entry(k)); }
  DEVICE Key key(u32 k) const {
    return load_shared_words<Key>(keys + (entry(k) >> 16) * KEY_BYTES);
  }
  DEVICE u32 find(i32 item) const {
    return first_past(count - 1, [&](u32 k) { return begin(k + 1) > item; });
  }

  // The vector of the items from `first` on, which may start before the block's or end after them.
  DEVICE Vector vector(i32 first, i32 end) const {
    const auto splat = [&](u32 k) {
      Array<Key, VECTOR / KEY_BYTES> copies;
      UNROLL for (Key& copy : copies.at) copy = key(k);
      return reinterpret<u128>(copies);
    };
    u32 k = find(first);
    u128 bits = splat(k);
    NO_UNROLL while (begin(++k) < end) {
      const u128 mask = ~u128(0) << 8 * KEY_BYTES * (begin(k) - first);
      bits = (bits & ~mask) | (splat(k) & mask);
    }
    return reinterpret<Vector>(bits);
  }

  DEVICE void expand(Column<KEY_BYTES> output, u64 position, u32 items) const {
    if constexpr (KEY_BYTES < VECTOR && VECTOR % KEY_BYTES == 0) {
      constexpr i32 LANES = VECTOR / KEY_BYTES;
      if (output.is_dense() && output.is_aligned()) {
        // Warps start on a sector.
        const i32 misalignment = output.address(position) % SECTOR / KEY_BYTES;
        return for_each((misalignment + items + LANES - 1) / LANES, [&](u32 k) {
          const i32 first = k * LANES - misalignment, end = lesser<i32>(first + LANES, items);
          if (end <= 0) return;
          store_part(output.address(position) + first * i64(KEY_BYTES), vector(first, end),
                     greater(-first, 0) * KEY_BYTES, (end - first) * KEY_BYTES);
        });
      }
    }
    for_each(items, [&](u32 k) { output.set(position + k, key(find(k))); });
  }
};

template <u32 KEY_BYTES, class Length, u32 PER_THREAD>
struct Expand {
  static constexpr u32 MAX_THREADS = MAX_WARPS * WARP;
  // Only a block's last run can be longer, and its length then moves no other.
  static constexpr u32 LONGEST = 0x7fff;
  // What a run has of the list. That is more than its entry, to leave room for spelling runs out.
  static constexpr u32 ENTRY_ROOM = 6;
  // Runs of up to this mean length are spelled out sooner an item at a time than in words.
  static constexpr u32 FEW_ITEMS = 2;

  struct Operands {
    Address keys, lengths, milestones, output;
  };

  struct Params {
    Extent keys, lengths, output;
    // If a block has no longer runs, each thread writes its own.
    u64 short_run;
    Pace pace;
  };

  // Of the runs of some threads.
  struct Tally {
    // The low half counts the runs that are not empty, and the high the threads with a long one.
    u32 items, counts;

    DEVICE Tally operator+(Tally b) const { return {items + b.items, counts + b.counts}; }
    DEVICE u32 runs() const { return u16(counts); }
    DEVICE bool are_short() const { return counts >> 16 == 0; }
  };

  // The lengths of this thread's runs. The block's first has `left` items, and those of other
  // blocks count as empty.
  static DEVICE auto own_lengths(const Tile<PER_THREAD>& tile, Shared shared_tile, u32 first_place,
                                 u32 last_place, u64 left) {
    const auto loaded = tile.template my_items<Length>(shared_tile);
    Array<u32, PER_THREAD> lengths;
    UNROLL for (u32 k = 0; k < PER_THREAD; k++) lengths.at[k] =
        lesser<Length>(loaded.at[k], LONGEST);
    const u32 end = lesser(last_place + 1, tile.count);
    if (tile.my_first > first_place && tile.my_first + PER_THREAD <= end) return lengths;
    UNROLL for (u32 k = 0; k < PER_THREAD; k++) {
      const u32 place = tile.my_first + k;
      if (place == first_place) lengths.at[k] = lesser<u64>(left, LONGEST);
      if (place < first_place || place >= end) lengths.at[k] = 0;
    }
    return lengths;
  }

  // Writes this thread's runs to shared memory from `next` on.
  static DEVICE void spell_out(const Tile<PER_THREAD>& tile, Shared key_shared_tile,
                               const Array<u32, PER_THREAD>& lengths, Shared next) {
    const auto keys = tile.template my_items<Bits<KEY_BYTES>>(key_shared_tile);
    UNROLL for (u32 k = 0; k < PER_THREAD; k++) {
      const auto put = [&](u32 item) { store_shared_words(next + item * KEY_BYTES, keys.at[k]); };
      UNROLL for (u32 item = 0; item < FEW_ITEMS; item++) if (item < lengths.at[k]) put(item);
      NO_UNROLL for (u32 item = FEW_ITEMS; item < lengths.at[k]; item++) put(item);
      next += lengths.at[k] * KEY_BYTES;
    }
  }

  // The same for narrow keys, which would take an access each. A thread writes each word that ends
  // among its items, with zeros before its first. After a barrier, the threads to which those
  // belong write their last bytes. Runs of 3 a, 6 b and 2 c, from byte 2 on:
  //
  //   before the barrier  |0 0 a a|a b b b|b b b c|
  //   after it                                    |c
  static DEVICE void spell_in_words(const Tile<PER_THREAD>& tile, Shared key_shared_tile,
                                    const Array<u32, PER_THREAD>& lengths, Shared start) {
    constexpr u32 WORD = sizeof(u32);
    using Key = Either<KEY_BYTES == 1, u8, u16>;
    const auto keys = tile.template my_items<Key>(key_shared_tile);
    Shared end = start;
    u32 open = 0;
    UNROLL for (u32 k = 0; k < PER_THREAD; k++) {
      const u32 copies = keys.at[k] * (~0u / Key(~0)), ours = ~0u << 8 * (end % WORD);
      open = (open & ~ours) | (copies & ours);
      Shared next = round_down(end, WORD);
      end += lengths.at[k] * KEY_BYTES;
      NO_UNROLL for (; next + WORD <= end; next += WORD, open = copies) store_shared(next, open);
    }
    sync_block();
    NO_UNROLL for (Shared at = greater(start, round_down(end, WORD)); at < end; at++)
        store_shared(at, u8(open >> 8 * (at % WORD)));
  }

  static DEVICE void run(const Operands& at, const Params& p) {
    await_previous_grid();
    const Address start = at.milestones + u64(block_index()) * sizeof(Milestone);
    const auto from = load_words<Milestone>(start),
               to = load_words<Milestone>(start + sizeof(from));
    const Column<KEY_BYTES> keys = {at.keys, p.keys}, output = {at.output, p.output};
    const Column<sizeof(Length)> lengths = {at.lengths, p.lengths};
    const u32 items = output.room(from.position, to.position - from.position);
    if (items == 0) return;

    // Runs before and after the block's own make the loads whole vectors.
    const u64 first = round_down(from.run, VECTOR);
    const u32 first_place = from.run - first, last_place = to.run - first;
    const Tile<PER_THREAD> tile(first, keys.room(first, round_up(last_place + 1, VECTOR)));
    Arena arena;
    const Shared slots = arena.take(BlockScan<Tally>::SHARED_BYTES);
    const Shared length_shared_tile = arena.take_shared_tile(sizeof(Length), tile.capacity);
    const Shared entries = arena.take_shared_tile(ENTRY_ROOM, tile.capacity);
    const Shared key_shared_tile = arena.take_shared_tile(KEY_BYTES, tile.capacity);
    tile.load(lengths, length_shared_tile, p.pace);
    tile.load(keys, key_shared_tile, p.pace);
    lengths.await_tile(length_shared_tile);
    keys.await_tile(key_shared_tile);
    sync_block();

    const auto my_lengths =
        own_lengths(tile, length_shared_tile, first_place, last_place, from.left);
    Tally mine = {};
    u32 longest = 0;
    UNROLL for (u32 length : my_lengths.at) {
      mine = mine + Tally{length, lesser(length, 1u)};
      longest = greater(longest, length);
    }
    mine.counts += u32(longest > p.short_run) << 16;
    const auto block =
        BlockScan<Tally>::of({mine, false}, [](Tally a, Tally b) { return a + b; }, slots);
    const Tally all = block.total.value;
    Tally before = thread_index() ? block.before.value : Tally{};

    // Short runs are written where the lengths were, and the list would be.
    const u32 room = entries + ENTRY_ROOM * tile.capacity - length_shared_tile;
    if (all.are_short() && all.items * KEY_BYTES + VECTOR <= room) {
      const Shared my_start = length_shared_tile + before.items * KEY_BYTES;
      if (KEY_BYTES <= 2 && all.items > FEW_ITEMS * all.runs())
        spell_in_words(tile, key_shared_tile, my_lengths, my_start);
      else
        spell_out(tile, key_shared_tile, my_lengths, my_start);
      sync_block();
      return output.store_tile(length_shared_tile, from.position, items);
    }

    const RunList<KEY_BYTES> list = {entries, key_shared_tile, all.runs()};
    UNROLL for (u32 k = 0; k < PER_THREAD; k++) {
      if (my_lengths.at[k] == 0) continue;
      store_shared(entries + 4 * before.runs(), (tile.my_first + k) << 16 | before.items);
      before = before + Tally{my_lengths.at[k], 1};
    }
    if (thread_index() == 0) store_shared(entries + 4 * list.count, list.SENTINEL);
    sync_block();
    list.expand(output, from.position, items);
  }
};
