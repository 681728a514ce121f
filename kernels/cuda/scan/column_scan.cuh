// Scans of long lines that lie side by side, as the columns of a matrix do. Each lane has a line of
// its own and holds ROWS of its items in registers, so that nothing is transposed or shuffled:
//
//     global memory      warp   lanes
//      a0 b0 c0 d0        0    0 1 2 3
//      a1 b1 c1 d1        0    0 1 2 3
//      a2 b2 c2 d2        1    0 1 2 3
//      a3 b3 c3 d3        1    0 1 2 3
//
// The look-back is Lookback's, with a warp in the place of each of its lanes. So a group has as
// many tiles as a block has warps, and this many groups are in view.
#pragma once
#include "scan/segments.cuh"

// The first `my_count` of a thread's rows, as Segments takes them.
template <u32 ROWS>
struct Held {
  u32 my_count;

  template <class Visit>
  DEVICE void for_mine(Visit visit) const {
    for_first<ROWS>(my_count, visit);
  }

  template <class T, bool WRITES, class Visit>
  DEVICE void stream_mine(Array<T, ROWS>& items, Visit visit) const {
    for_mine([&](u32 k) { visit(k, items.at[k]); });
  }
};

// A fold from each warp, for this lane's line.
template <class T>
struct Stack {
  static constexpr u32 WARP_BYTES = WARP * Fold<T>::BYTES;

  Shared first;

  static DEVICE Stack take(Arena& arena) {
    return {arena.take(thread_count() * Fold<T>::BYTES) + lane_index() * Fold<T>::BYTES};
  }

  // All have been put after it, since it holds one barrier.
  DEVICE void put(Fold<T> fold) const {
    fold.store(first + thread_index() / WARP * WARP_BYTES);
    sync_block();
  }

  // That of the first `count` warps. If there are none it means nothing.
  template <class Operator>
  DEVICE Fold<T> fold(u32 count, Operator combine) const {
    auto all = Fold<T>::load(first);
    NO_UNROLL for (u32 k = 1; k < count; k++) all =
        Fold<T>::load(first + k * WARP_BYTES).after(all, combine);
    return all;
  }
};

template <class Accumulator, Start START, u32 ROWS, u32 MAX_RANK>
struct ColumnScan {
  using Own = Segments<Accumulator, START>;
  using Item = typename Own::Item;
  using Running = typename Own::Running;
  using Before = typename Own::Before;
  using Watch = typename Slots<Running>::Watch;
  using Operands = ScanOperands;
  // More than a block has. It keeps a thread to 64 or 80 registers, and so more tiles in flight.
  static constexpr u32 MAX_THREADS = sizeof(Running) <= 4 ? 1024 : 768;

  struct Params {
    // The first line. Its items are aligned.
    Extent values, output;
    u64 lines, strips, tiles;
    Divisor by_strips;
    // Where the values and the output of each line start.
    Indexer<MAX_RANK> starts;
    Pace pace;
    Recipe<sizeof(Item)> recipe;
  };

  static DEVICE void run(const Operands& at, const Params& p) {
    const u32 warp = thread_index() / WARP, warps = thread_count() / WARP;
    const u32 tile = p.by_strips.divide(block_index()), strip = block_index() - tile * p.strips;
    const u64 line = u64(strip) * WARP + lane_index(), row = (u64(tile) * warps + warp) * ROWS;
    const Offsets start = p.starts(line);
    const u64 length = line < p.lines ? p.values.length : 0;
    const Column<sizeof(Item)> values = {at.values + start.src, {length, p.values.stride}};
    const Held<ROWS> mine = {values.room(row, ROWS)};
    await_previous_grid();

    Array<Item, ROWS> items;
    const Address from = values.address(row);
    mine.for_mine([&](u32 k) { items.at[k] = load_words<Item>(from + k * p.values.stride); });
    if (const u64 later = row + u64(p.pace.tiles_ahead) * warps * ROWS; later > row) {
      const Address ahead = values.address(later);
      Held<ROWS>{values.room(later, ROWS)}.for_mine(
          [&](u32 k) { prefetch_to_l2(ahead + k * p.values.stride); });
    }
    constexpr u32 LANE_BYTES = 2 * sizeof(Words<Running>);
    Slots<Running> slots = {
        at.scratch + line * LANE_BYTES, u32(at.epoch), p.pace.delay, tile, u32(p.tiles), warps,
        p.strips * WARP * LANE_BYTES};
    slots.find_epoch();

    const auto own = Own::of(p.recipe);
    const u32 heads = row == 0;
    own.scan(mine, items, heads, before(own.fold(mine, items, heads), slots, own.combine));
    const Address to = at.output + start.dst + row * p.output.stride;
    mine.for_mine([&](u32 k) { store_words(to + k * p.output.stride, items.at[k]); });
  }

 private:
  // The fold of the rows of its line before this thread's. The first warp's means nothing.
  static DEVICE Before before(Fold<Running> mine, const Slots<Running>& slots,
                              Accumulator combine) {
    const u32 warp = thread_index() / WARP, warps = slots.group_size;
    const u32 place = slots.place(), groups = lesser(slots.group(), warps);
    const bool ends_tile = warp == warps - 1 && slots.tiles > 1;
    const bool ends_group = ends_tile && place == warps - 1;
    Arena arena;
    const auto of_warps = Stack<Running>::take(arena), of_tiles = Stack<Running>::take(arena),
               of_groups = Stack<Running>::take(arena);
    Watch peer = {warp < place, slots.tile_slot(warp)};
    Watch group = {warp < groups, slots.group_slot(groups - warp)};

    of_warps.put(mine);
    const auto earlier_warps = of_warps.fold(warp, combine);
    Fold<Running> through = ends_tile && warp > 0 ? mine.after(earlier_warps, combine) : mine;
    if (ends_tile) slots.publish(slots.tile_slot(place), through);

    slots.peek(peer), slots.peek(group);
    of_tiles.put(await(slots, peer, false));
    const auto earlier_tiles = of_tiles.fold(place, combine);
    if (ends_group && place > 0) through = through.after(earlier_tiles, combine);
    if (ends_group) slots.publish(slots.group_slot(0), through);

    of_groups.put(await(slots, group, warp == 0));
    const auto earlier_groups = of_groups.fold(groups, combine);
    if (ends_group && !through.closed)
      slots.publish(slots.group_slot(0), through.after(earlier_groups, combine));

    // From the inside out, as far as each level has anything.
    const Join<Running, Accumulator> join = {combine};
    auto all = as_carry<OF_WARPS, Accumulator>(earlier_warps);
    const auto tiles = as_carry<OF_TILES, Accumulator>(earlier_tiles);
    if (place > 0) all = warp > 0 ? all.after(tiles, join) : tiles;
    const auto far = as_carry<OF_GROUPS, Accumulator>(earlier_groups);
    if (groups > 0) all = warp > 0 || place > 0 ? all.after(far, join) : far;
    return all.value;
  }

  static DEVICE Fold<Running> await(const Slots<Running>& slots, Watch watch, bool needs_closed) {
    while (watch.wanted && !(watch.ready && (watch.fold.closed || !needs_closed))) {
      pause(slots.delay);
      slots.peek(watch);
    }
    return watch.fold;
  }
};
