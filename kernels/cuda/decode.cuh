// Run-length decoding, in two launches. The first finds where each run ends, and the second shares
// out the output, so that one long run among short ones is no slower.
//
// Buffers: keys, lengths, output, unused, count. The ends lie in scratch.
#pragma once
#include "sequence.cuh"

// Lengths come from the user, and a sum that wrapped would no longer be sorted.
DEVICE u64 add_saturating(u64 a, u64 b) { return a + b < a ? ~0ull : a + b; }

template <class Length, u32 PER_THREAD>
struct RunEnds {
  static constexpr u32 MAX_THREADS = MAX_WARPS * WARP;

  struct Params {
    Extent lengths;
    u64 ends_offset;
    Pace pace;
  };

  static DEVICE void run(const Buffers& buffers, const Params& p) {
    const Tile<PER_THREAD> tile(p.lengths.length);
    const auto add = [](u64 a, u64 b) { return add_saturating(a, b); };
    Arena arena;
    const Shared carry = arena.take(8), slots = arena.take(BlockScan<u64>::SHARED_BYTES);
    const Shared image = arena.take_image(8, tile.capacity);

    tile.load(Column<sizeof(Length)>{buffers.at[1], p.lengths}, image, p.pace);
    Column<sizeof(Length)>::await_tile(image);
    sync_block();

    const auto lengths = tile.template my_items<Length>(image);
    Fold<u64> mine = {0, tile.first + tile.my_first == 0};
    tile.for_mine([&](u32 k) { mine.value = add(mine.value, lengths.at[k]); });
    const auto block = BlockScan<u64>::of(mine, add, slots);
    const Chain<u64> chain = {buffers.scratch, u32(buffers.epoch), p.pace.delay};
    const u64 before = chain.before_thread(block, add, carry);

    Array<u64, PER_THREAD> ends = {};
    u64 end = mine.closed ? 0 : before;
    tile.for_mine([&](u32 k) { ends.at[k] = end = add(end, lengths.at[k]); });
    store_shared_words(image + tile.my_first * 8, ends);
    sync_block();
    Column<8>{buffers.scratch + p.ends_offset, {p.lengths.length, 8}}.store_tile(image, tile.first,
                                                                                 tile.count);
  }
};

template <u32 KEY_BYTES>
struct Expand {
  static constexpr u32 MAX_THREADS = 512;

  struct Params {
    Extent keys, output;
    u64 ends_offset, per_block;
  };

  // The first of the runs from `low` to `high` that ends after `position`, or else `high`.
  static DEVICE u64 find_run(Address ends, u64 low, u64 high, u64 position) {
    while (low < high) {
      const u64 middle = low + (high - low) / 2;
      load<u64>(ends + 8 * middle) > position ? high = middle : low = middle + 1;
    }
    return low;
  }

  static DEVICE void run(const Buffers& buffers, const Params& p) {
    const Address ends = buffers.scratch + p.ends_offset;
    const u64 runs = p.keys.length, total = runs ? load<u64>(ends + 8 * (runs - 1)) : 0;
    if (block_index() == 0 && thread_index() == 0) store(buffers.at[4], total);

    const Column<KEY_BYTES> keys = {buffers.at[0], p.keys};
    const Column<KEY_BYTES> output = {buffers.at[2],
                                      {lesser(p.output.length, total), p.output.stride}};
    const u64 first = block_index() * p.per_block;
    const u32 count = output.room(first, p.per_block);
    if (count == 0) return;
    // Even lanes look for the block's first run, and odd lanes for its last.
    const u64 found = find_run(ends, 0, runs, first + lane_index() % 2 * (count - 1));
    const u64 high = shuffle(found, 1);
    u64 run = shuffle(found, 0);
    for_each(count, [&](u32 k) {
      run = find_run(ends, run, high, first + k);
      output.set(first + k, keys.get(run));
    });
  }
};
