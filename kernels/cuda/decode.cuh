// Run-length decoding, in two launches. The work is a path with a step for each item, and a toll of
// some steps after each run. The first launch sets milestones at even distances, and in the second
// a block goes from one to the next. So no block has many items or many runs, whatever the
// lengths are.
#pragma once
#include "sequence.cuh"

// Lengths come from the user, and a sum that wrapped would no longer be sorted.
DEVICE u64 add_saturating(u64 a, u64 b) { return a + b < a ? ~0ull : a + b; }

// The run that is under way, the next item of the output, and how many the run has left.
struct alignas(VECTOR) Milestone {
  u64 run, position, left;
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
    // See Chain.
    Address scratch;
    u64 epoch;
  };

  struct Params {
    Extent lengths;
    u64 milestones, toll, log_spacing;
    Pace pace;
  };

  // Replaces the tile's lengths in `image` by where each run ends, with the end before them too.
  static DEVICE void find_ends(const Tile<PER_THREAD>& tile, Shared image, Chain<u64> chain,
                               Shared carry, Shared slots) {
    const auto add = [](u64 a, u64 b) { return add_saturating(a, b); };
    const auto lengths = tile.template my_items<Length>(image);
    Fold<u64> mine = {0, tile.first + tile.my_first == 0};
    tile.for_mine([&](u32 k) { mine.value = add(mine.value, lengths.at[k]); });
    const u64 before = chain.before_thread(BlockScan<u64>::of(mine, add, slots), add, carry);

    Array<u64, PER_THREAD> ends = {};
    u64 end = mine.closed ? 0 : before;
    if (thread_index() == 0) store_shared(image - 8, end);
    tile.for_mine([&](u32 k) { ends.at[k] = end = add(end, lengths.at[k]); });
    store_shared_words(image + tile.my_first * 8, ends);
  }

  static DEVICE void run(const Operands& at, const Params& p) {
    const auto tile = Tile<PER_THREAD>::of(p.lengths.length);
    Arena arena;
    const Shared carry = arena.take(8), slots = arena.take(BlockScan<u64>::SHARED_BYTES);
    const Shared image = arena.take_image(8, tile.capacity);

    tile.load(Column<sizeof(Length)>{at.lengths, p.lengths}, image, p.pace);
    Column<sizeof(Length)>::await_tile(image);
    sync_block();
    find_ends(tile, image, {at.scratch, u32(at.epoch), p.pace.delay}, carry, slots);
    sync_block();

    // Both count what lies before run `k` of the tile.
    const auto items = [&](u32 k) { return load_shared<u64>(image + 8 * k - 8); };
    const auto steps = [&](u32 k) { return add_saturating(items(k), (tile.first + k) * p.toll); };
    const auto milestones = [&](u32 k) {
      return lesser(add_saturating(steps(k), (1 << p.log_spacing) - 1) >> p.log_spacing,
                    p.milestones);
    };
    if (tile.is_last() && thread_index() == 0) store(at.count, items(tile.count));
    const u64 first = milestones(0), end = tile.is_last() ? p.milestones : milestones(tile.count);
    for_each(end - first, [&](u32 mine) {
      const u64 step = (first + mine) << p.log_spacing;
      const u32 k = first_past(tile.count, [&](u32 k) { return steps(k + 1) > step; });
      const u64 run = tile.first + k, run_end = items(lesser(k + 1, tile.count));
      const u64 position = lesser(step - run * p.toll, run_end);
      store_words(at.milestones + (first + mine) * sizeof(Milestone),
                  Milestone{run, position, run_end - position});
    });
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
        const i32 skew = output.address(position) % SECTOR / KEY_BYTES;
        return for_each((skew + items + LANES - 1) / LANES, [&](u32 k) {
          const i32 first = k * LANES - skew, end = lesser<i32>(first + LANES, items);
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

  struct Operands {
    Address keys, lengths, milestones, output;
  };

  struct Params {
    Extent keys, lengths, output;
  };

  static DEVICE void run(const Operands& at, const Params& p) {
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
    const Shared slots = arena.take(BlockScan<u32>::SHARED_BYTES);
    const Shared entries = arena.take_image(4, tile.capacity);
    const Shared length_image = arena.take_image(sizeof(Length), tile.capacity);
    const Shared key_image = arena.take_image(KEY_BYTES, tile.capacity);
    tile.load(lengths, length_image, {});
    tile.load(keys, key_image, {});
    lengths.await_tile(length_image);
    keys.await_tile(key_image);
    sync_block();

    // A tally has the runs that are not empty in the high half, and their items in the low.
    const auto my_lengths = tile.template my_items<Length>(length_image);
    Array<u32, PER_THREAD> tallies = {};
    Fold<u32> mine = {0, false};
    tile.for_mine([&](u32 k) {
      const u32 place = tile.my_first + k;
      const u32 length = place == first_place ? lesser<u64>(from.left, LONGEST)
                                              : lesser<Length>(my_lengths.at[k], LONGEST);
      if (place >= first_place && place <= last_place && length > 0)
        mine.value += tallies.at[k] = 1 << 16 | length;
    });
    const auto block = BlockScan<u32>::of(mine, [](u32 a, u32 b) { return a + b; }, slots);
    const RunList<KEY_BYTES> list = {entries, key_image, block.total.value >> 16};
    u32 before = thread_index() ? block.before.value : 0;
    tile.for_mine([&](u32 k) {
      if (tallies.at[k] != 0)
        store_shared(entries + 4 * (before >> 16), (tile.my_first + k) << 16 | u16(before));
      before += tallies.at[k];
    });
    if (thread_index() == 0) store_shared(entries + 4 * list.count, list.SENTINEL);
    sync_block();
    list.expand(output, from.position, items);
  }
};
