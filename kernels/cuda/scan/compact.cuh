// Select and run-length encoding. A marker picks positions of the input; the block lists its own in
// order and learns how many came before; an emitter writes something for each.
//
// A tile publishes its count only once all its items are in shared memory, and writes no further
// than its own end. So the output may be the input.
#pragma once
#include "scan/emitters.cuh"

template <class Marker, class Emitter, u32 KEY_BYTES, u32 VALUE_BYTES, u32 PER_THREAD>
struct Compact {
  static constexpr u32 MAX_THREADS = MAX_WARPS * WARP;
  using State = typename Emitter::State;
  using Mask = typename Tile<PER_THREAD>::Mask;

  struct Operands {
    Address keys, values, first_output, second_output, count, bitmask;
    // See Lookback.
    Address scratch;
    u64 epoch;
  };

  struct Params {
    Extent keys, values, outputs[2];
    u64 length, bit_offset;
    // A tile with more marks than its list has room for emits them in rounds.
    u64 list_room;
    Pace pace;
    Captures function;
    CountedAxis axes[IS_SAME<Emitter, Coordinates> ? 64 : 1];
  };

  // The number of marks in the low half and, if the emitter wants it, the last one's place above.
  static DEVICE u32 tally(Mask mask, u32 first_place) {
    const auto words = reinterpret<Words<Mask>>(mask);
    u32 count = 0, last = 0;
    UNROLL for (u32 k = 0; k < sizeof(Mask) / 4; k++) {
      count += count_ones(words.at[k]);
      if (words.at[k] != 0) last = first_place + 32 * k + highest_one(words.at[k]);
    }
    return IS_SAME<State, Count> ? count : count | last << 16;
  }

  static DEVICE void run(const Operands& at, const Params& p) {
    await_previous_grid();
    const auto tile = Tile<PER_THREAD>::of(p.length);
    const u32 room = p.list_room;
    Arena arena;
    const Shared carry = arena.take(sizeof(CountAndLast)),
                 slots = arena.take(BlockScan<u32>::SHARED_BYTES);
    const Shared list = arena.take_shared_tile(Emitter::ENTRY_BYTES, room);
    const Shared values = VALUE_BYTES ? arena.take_shared_tile(VALUE_BYTES, tile.capacity) : 0;
    const Shared keys = KEY_BYTES ? arena.take_shared_tile(KEY_BYTES, tile.capacity) : 0;
    const Input<PER_THREAD> input = {tile, keys, values, at.bitmask, p.bit_offset};

    if constexpr (VALUE_BYTES > 0)
      tile.load(Column<VALUE_BYTES>{at.values, p.values}, values, p.pace);
    if constexpr (KEY_BYTES > 0)
      tile.template load<Marker::BEHIND>(Column<KEY_BYTES>{at.keys, p.keys}, keys, p.pace);
    const auto lookback = Lookback<State>::open(at.scratch, at.epoch, p.pace.delay);
    if constexpr (KEY_BYTES > 0) {
      Column<KEY_BYTES>::await_tile(keys);
      sync_block();
    }

    const Mask mask = Marker::mark(input, p.function.template as<typename Marker::Function>());
    // The values are whole after the scan's barrier.
    if constexpr (VALUE_BYTES > 0) Column<VALUE_BYTES>::await_tile(values);
    const auto add_tallies = [](u32 a, u32 b) {
      return (IS_SAME<State, Count> || b == 0 ? a : u16(a)) + b;
    };
    const auto block = BlockScan<u32>::of({tally(mask, tile.my_first), false}, add_tallies, slots);
    const u32 total = u16(block.total.value), before = thread_index() ? u16(block.before.value) : 0;
    const State mine = State::of(total, tile.first + (block.total.value >> 16));
    if (thread_index() < WARP) lookback.announce({mine, block_index() == 0});

    const Shared listed = Emitter::list(input, mask, list, before, room, total);
    if (thread_index() < WARP) {
      const auto then = [](State a, State b) { return a.then(b); };
      const State earlier = lookback.look_back({mine, block_index() == 0}, then);
      if (thread_index() == 0) store_shared_words(carry, block_index() == 0 ? State{} : earlier);
    }
    sync_block();

    const State earlier = load_shared_words<State>(carry);
    const Outputs outputs = {
        {at.first_output, at.second_output}, {p.outputs[0], p.outputs[1]}, p.axes};
    if (tile.is_last() && thread_index() == 0) {
      store(at.count, Emitter::finish(earlier.then(mine), p.length, outputs));
    }
    Marks<State> marks = {listed, Emitter::LISTS_ALL ? total : lesser(total, room), tile.first,
                          earlier};
    for (u32 done = room;; done += room) {
      Emitter::emit(input, marks, outputs);
      if (Emitter::LISTS_ALL || done >= total) return;
      marks.earlier = marks.earlier.then(State::of(room, marks.position(room - 1)));
      marks.count = lesser(total - done, room);
      sync_block();
      Emitter::list(input, mask, list, before - done, room, total);
      sync_block();
    }
  }
};
