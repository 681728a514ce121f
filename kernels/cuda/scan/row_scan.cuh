// Scans of many lines in any layout. A block takes a strip of neighbouring lines, and a tile of
// their items. In shared memory each line is dense, and some lanes of one warp scan it:
//
//     global memory     shared tile     lanes
//      a0 b0 c0 d0      a0 a1 a2 a3    0 0 1 1
//      a1 b1 c1 d1      b0 b1 b2 b3    2 2 3 3
//      a2 b2 c2 d2      c0 c1 c2 c3    4 4 5 5
//      a3 b3 c3 d3      d0 d1 d2 d3    6 6 7 7
//
// A line that is longer than a tile has a whole warp, and a look-back of its own. Where lines lie
// side by side, the accumulator is Lanewise and an item is a vector of several.
#pragma once
#include "scan/segments.cuh"

// How a block's threads share its tile.
struct Strip {
  // The lines of a strip, and the lanes of a line. Each lane scans this many items, of up to 64.
  u32 width, lanes, per_lane;
  // The items from one line of the shared tile to the next. The last of them is the next line's key
  // behind.
  u32 pitch;
  // Whether neighbouring threads load along a line, or else across the lines.
  u32 is_along;
  // Nanoseconds between two polls of the look-back.
  u32 delay;
};

// The items of one lane, as Segments takes them.
struct Stretch {
  u32 my_first, my_count;

  template <class T, bool WRITES, class Visit>
  DEVICE void stream_mine(Shared shared_tile, Visit visit) const {
    const auto pass = [&](u32 k) {
      const Shared at = shared_tile + (my_first + k) * sizeof(T);
      T item = load_shared_words<T>(at);
      visit(k, item);
      if (WRITES) store_shared_words(at, item);
    };
    if (my_count > 0) pass(0);
    NO_UNROLL for (u32 k = 1; k < my_count; k++) pass(k);
  }
};

// The items of a line's tile that one thread moves: every `step`-th from `start` on.
template <u32 BYTES>
struct Share {
  static constexpr u32 BATCH = BYTES <= 4 ? 8 : BYTES <= 16 ? 4 : 1;

  // It starts at the tile's first item, and ends with its last.
  Column<BYTES> column;
  Shared shared_tile;
  u32 start, step;

  // The shared tile is whole after `await_copies` and a barrier.
  DEVICE void load() const {
    const u32 count = column.extent.length;
    if (BYTES == VECTOR && column.is_aligned()) {
      NO_UNROLL for (u32 k = start; k < count; k += step)
          copy_to_shared(shared_tile + k * BYTES, column.address(k));
      return;
    }
    NO_UNROLL for (u32 first = start; first < count; first += BATCH * step) {
      Bits<BYTES> items[BATCH];
      UNROLL for (u32 n = 0, k = first; n < BATCH; n++, k += step) {
        if (k < count) items[n] = column.get(k);
      }
      UNROLL for (u32 n = 0, k = first; n < BATCH; n++, k += step) {
        if (k < count) store_shared_words(shared_tile + k * BYTES, items[n]);
      }
    }
  }

  DEVICE void store() const {
    NO_UNROLL for (u32 k = start; k < u32(column.extent.length); k += step)
        column.set(k, load_shared_words<Bits<BYTES>>(shared_tile + k * BYTES));
  }
};

template <class Accumulator, class Equality, Start START, u32 MAX_RANK>
struct RowScan {
  static constexpr u32 MAX_THREADS = MAX_WARPS * WARP;
  static constexpr bool KEYED = !IS_SAME<Equality, None>;
  using Own = Segments<Accumulator, START>;
  using Item = typename Own::Item;
  using Running = typename Own::Running;
  using Before = typename Own::Before;
  using Key = ItemOf<Equality>;
  using Operands = ScanOperands;

  struct Params {
    // The first line.
    Extent keys, values, output;
    u64 lines, strips, tiles;
    Divisor by_strips;
    // Where the values and the output of each line start, and the same terms for its keys.
    Indexer<MAX_RANK> starts;
    u64 key_carries[MAX_RANK];
    Strip strip;
    Recipe<sizeof(Item)> recipe;
  };

  // Marks the items of a lane that start a segment. `row` is the place of its first in the line.
  static DEVICE u64 heads_of(const Params& p, Stretch mine, u64 row, Shared keys) {
    u64 heads = row == 0 && mine.my_count > 0;
    if constexpr (KEYED) {
      const auto equal = p.recipe.equal.template as<Equality>();
      NO_UNROLL for (u32 k = row == 0; k < mine.my_count; k++) {
        const Shared at = keys + (mine.my_first + k) * sizeof(Key);
        const bool continues =
            equal(load_shared_words<Key>(at - sizeof(Key)), load_shared_words<Key>(at));
        heads |= u64(!continues) << k;
      }
    }
    return heads;
  }

  // The look-back of one warp's line. The slots of a block's warps lie together.
  static DEVICE Lookback<Running> lookback_of(const Operands& at, const Params& p, u32 strip,
                                              u32 tile) {
    constexpr u32 WARP_BYTES = 2 * sizeof(Words<Running>);
    const u64 block_bytes = round_up(p.strip.width * WARP_BYTES, LINE);
    const Address slots = at.scratch + strip * block_bytes + thread_index() / WARP * WARP_BYTES;
    return {
        {slots, u32(at.epoch), p.strip.delay, tile, u32(p.tiles), WARP, p.strips * block_bytes}};
  }

  static DEVICE void run(const Operands& at, const Params& p) {
    await_previous_grid();
    const auto [width, lanes, per_lane, pitch, is_along, delay] = p.strip;
    const u32 tile = p.by_strips.divide(block_index()), strip = block_index() - tile * p.strips;
    const u64 first_line = u64(strip) * width, first_row = u64(tile) * (lanes * per_lane);
    const u32 rows = lesser<u64>(lanes * per_lane, p.values.length - first_row);
    const u32 lines = lesser<u64>(width, p.lines - first_line);
    Arena arena;
    const Shared values = arena.take_shared_tile(sizeof(Item), width * pitch);
    const Shared keys = KEYED ? arena.take_shared_tile(sizeof(Key), width * pitch) : 0;

    // The line that this thread scans, and the one that it moves.
    const u32 line = thread_index() / lanes, lane = thread_index() % lanes;
    const u32 moved = is_along ? line : thread_index() % width;
    const u32 start = is_along ? lane : thread_index() / width;
    Offsets offsets = {first_row * p.values.stride, first_row * p.output.stride};
    u64 key_offset = first_row * p.keys.stride;
    p.starts.for_each_quotient(Array<u64, 1>{first_line + moved}, [&](u32 k, u32, u64 quotient) {
      offsets.src += quotient * p.starts.terms[k].carry.src;
      offsets.dst += quotient * p.starts.terms[k].carry.dst;
      key_offset += quotient * p.key_carries[k];
    });
    const u32 moved_rows = moved < lines ? rows : 0;
    const Shared shared_tile = values + moved * pitch * sizeof(Item);
    Share<sizeof(Item)>{
        {at.values + offsets.src, {moved_rows, p.values.stride}}, shared_tile, start, lanes}
        .load();
    if constexpr (KEYED) {
      const Column<sizeof(Key)> column = {at.keys + key_offset, {moved_rows, p.keys.stride}};
      const Shared key_shared_tile = keys + moved * pitch * sizeof(Key);
      Share<sizeof(Key)>{column, key_shared_tile, start, lanes}.load();
      if (tile > 0 && start == 0 && moved_rows > 0)
        store_shared_words(key_shared_tile - sizeof(Key), column.get(-1));
    }
    const bool looks_back = p.tiles > 1 && line < lines;
    auto lookback = lookback_of(at, p, strip, tile);
    if (looks_back) lookback.slots.find_epoch();
    await_copies();
    sync_block();

    const u32 row = lane * per_lane;
    const Stretch mine = {line * pitch + row,
                          line < lines ? lesser(per_lane, rows - lesser(rows, row)) : 0};
    const u64 heads = heads_of(p, mine, first_row + row, keys);
    const auto own = Own::of(p.recipe);
    const Fold<Running> through = scan_warp(own.fold(mine, values, heads), own.combine, lanes);
    auto before = as_carry<OF_LANES, Accumulator>(through.of_lane(lane_index() - 1));
    if (looks_back) {
      const Fold<Running> total = through.of_lane(WARP - 1);
      lookback.announce(total);
      const Fold<Before> earlier = {lookback.look_back(total, own.combine), true};
      before = lane == 0 ? earlier : before.after(earlier, Join<Running, Accumulator>{own.combine});
    }
    own.scan(mine, values, heads, before.value);
    sync_block();
    Share<sizeof(Item)>{
        {at.output + offsets.dst, {moved_rows, p.output.stride}}, shared_tile, start, lanes}
        .store();
  }
};
