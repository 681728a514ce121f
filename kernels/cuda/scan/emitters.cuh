// What Compact writes for the positions that were marked. An emitter lists a tile's marks while the
// look-back runs, says where, and emits them after. Its `State` is what tiles tell each other. Its
// `finish` runs once, with the state of the whole input, and gives the count.
#pragma once
#include "scan/markers.cuh"

struct Count {
  u64 marks;

  static DEVICE Count of(u32 marks, u64) { return {marks}; }
  DEVICE Count then(Count later) const { return {marks + later.marks}; }
};

struct CountAndLast {
  u64 marks, last;

  static DEVICE CountAndLast of(u32 marks, u64 last) { return {marks, last}; }
  DEVICE CountAndLast then(CountAndLast later) const {
    return {marks + later.marks, later.marks ? later.last : last};
  }
};

// A tile's marks, as places in the tile.
template <class State>
struct Marks {
  Shared list;
  u32 count;
  u64 tile_first;
  State earlier;

  DEVICE u32 place(u32 k) const { return load_shared<u16>(list + 2 * k); }
  DEVICE u64 position(u32 k) const { return tile_first + place(k); }
  DEVICE u64 position_before(u32 k) const { return k ? position(k - 1) : earlier.last; }

  // Appends the marked items of `shared_tile` to `output`.
  template <u32 BYTES>
  DEVICE void gather(Shared shared_tile, Column<BYTES> output) const {
    // Warps start on a line.
    const i32 first = thread_index() - u32(output.address(earlier.marks) / BYTES % WARP);
    const i32 kept = output.room(earlier.marks, count);
    NO_UNROLL for (i32 k = first < 0 ? first + thread_count() : first; k < kept;
                   k += thread_count()) {
      output.set(earlier.marks + k, load_shared_words<Bits<BYTES>>(shared_tile + place(k) * BYTES));
    }
  }
};

// Gives `visit` the entry in the list, and the place among the thread's N items, of each mark. The
// marks are entries `next` and on. Those outside the list's `room` belong to other rounds.
template <u32 N, class Mask, class Visit>
DEVICE void for_each_mark(Mask mask, i32 next, i32 room, Visit visit) {
  const auto words = reinterpret<Words<Mask>>(mask);
  UNROLL for (u32 w = 0; w < (N + 31) / 32; w++) {
    const i32 end = next + count_ones(words.at[w]);
    NO_UNROLL for (u32 bits = end > 0 && next < room ? words.at[w] : 0, entry = end; bits != 0;) {
      const u32 k = highest_one(bits);
      bits ^= 1u << k;
      if (--entry < u32(room)) visit(entry, 32 * w + k);
    }
    next = end;
  }
}

// For the emitters whose list holds places.
struct ListsPlaces {
  static constexpr u32 ENTRY_BYTES = 2;
  static constexpr bool LISTS_ALL = false;

  template <u32 N, class Mask>
  static DEVICE Shared list(const Input<N>& in, Mask mask, Shared list, i32 first, i32 room,
                            u32 /* total */ = 0) {
    for_each_mark<N>(mask, first, room, [&](u32 entry, u32 k) {
      store_shared<u16>(list + ENTRY_BYTES * entry, in.tile.my_first + k);
    });
    return list;
  }
};

// An axis of the shape through which positions count, with the number of those inside it.
struct CountedAxis {
  Divisor inner_count;
  u64 extent;
};

struct Outputs {
  Address at[2];
  Extent extent[2];
  // Only `Coordinates` has these.
  const CountedAxis* axes;

  template <u32 BYTES>
  DEVICE Column<BYTES> column(u32 k) const {
    return {at[k], extent[k]};
  }
};

// Outputs that are too short lose their tails.
template <class Number>
DEVICE void put(Column<sizeof(Number)> output, u64 index, u64 number) {
  if (index < output.extent.length) output.set(index, Number(number));
}

// The marked keys, values, or both. A size of 0 leaves one out.
template <u32 KEY_BYTES, u32 VALUE_BYTES>
struct Items : ListsPlaces {
  using State = Count;

  template <u32 N>
  static DEVICE void emit(const Input<N>& in, const Marks<State>& marks, const Outputs& out) {
    if constexpr (KEY_BYTES > 0) marks.gather(in.keys, out.column<KEY_BYTES>(0));
    if constexpr (VALUE_BYTES > 0) marks.gather(in.values, out.column<VALUE_BYTES>(1));
  }

  static DEVICE u64 finish(State all, u64, const Outputs&) { return all.marks; }
};

// The marked keys, or values, where they are no wider than a place. The list holds the items. If it
// has no room for them, they move up within their shared tile: passing each item is then faster
// than finding each mark, and more blocks are resident than with a longer list.
template <u32 BYTES, bool OF_VALUES>
struct NarrowItems {
  using State = Count;
  static constexpr u32 ENTRY_BYTES = BYTES;
  static constexpr bool LISTS_ALL = true;

  template <u32 N, class Mask>
  static DEVICE Shared list(const Input<N>& in, Mask mask, Shared list, u32 first, u32 room,
                            u32 total) {
    const Shared shared_tile = OF_VALUES ? in.values : in.keys;
    if (total <= room) {
      for_each_mark<N>(mask, first, room, [&](u32 entry, u32 k) {
        store_shared(list + BYTES * entry,
                     load_shared<WordOf<BYTES>>(shared_tile + (in.tile.my_first + k) * BYTES));
      });
      return list;
    }
    const auto items = in.tile.template my_items<WordOf<BYTES>>(shared_tile);
    sync_block();
    const auto words = reinterpret<Words<Mask>>(mask);
    Shared next = shared_tile + BYTES * first;
    UNROLL for (u32 k = 0; k < N; k++) {
      if (words.at[k / 32] & 1u << k % 32) store_shared(next, items.at[k]), next += BYTES;
    }
    return shared_tile;
  }

  template <u32 N>
  static DEVICE void emit(const Input<N>&, const Marks<State>& marks, const Outputs& out) {
    const auto output = out.column<BYTES>(OF_VALUES);
    const u32 kept = output.room(marks.earlier.marks, marks.count);
    if (kept > 0) output.store_tile(marks.list, marks.earlier.marks, kept);
  }

  static DEVICE u64 finish(State all, u64, const Outputs&) { return all.marks; }
};

// The marked positions themselves.
struct Positions : ListsPlaces {
  using State = Count;

  template <u32 N>
  static DEVICE void emit(const Input<N>&, const Marks<State>& marks, const Outputs& out) {
    for_each(marks.count, [&](u32 k) {
      put<u64>(out.column<sizeof(u64)>(0), marks.earlier.marks + k, marks.position(k));
    });
  }

  static DEVICE u64 finish(State all, u64, const Outputs&) { return all.marks; }
};

// The coordinates of each marked position, as a row of the first output. The second extent is that
// of a row. A thread keeps to one axis, and so a warp writes whole rows.
struct Coordinates : Positions {
  template <u32 N>
  static DEVICE void emit(const Input<N>&, const Marks<State>& marks, const Outputs& out) {
    const auto rows = out.column<sizeof(u64)>(0);
    const u32 rank = out.extent[1].length, step = greater(thread_count() / rank, 1u);
    const u32 kept = rows.room(marks.earlier.marks, marks.count);
    for_each(step * rank, [&](u32 slot) {
      const u32 axis = slot % rank;
      const CountedAxis own = out.axes[axis];
      const Divisor outer = out.axes[axis > 0 ? axis - 1 : 0].inner_count;
      const u64 period = axis > 0 ? own.extent : 0;
      const Address first = rows.address(marks.earlier.marks) + axis * out.extent[1].stride;
      NO_UNROLL for (u32 k = slot / rank; k < kept; k += step) {
        const u64 position = marks.position(k);
        store(first + k * out.extent[0].stride,
              own.inner_count.divide(position) - outer.divide(position) * period);
      }
    });
  }
};

// Takes `Heads`. Each head ends the run before it.
template <u32 KEY_BYTES, class Length>
struct KeysAndLengths : ListsPlaces {
  using State = CountAndLast;

  template <u32 N>
  static DEVICE void emit(const Input<N>& in, const Marks<State>& marks, const Outputs& out) {
    marks.gather(in.keys, out.column<KEY_BYTES>(0));
    for_each(marks.count, [&](u32 k) {
      put<Length>(out.column<sizeof(Length)>(1), marks.earlier.marks + k - 1,
                  marks.position(k) - marks.position_before(k));
    });
  }

  static DEVICE u64 finish(State all, u64 length, const Outputs& out) {
    put<Length>(out.column<sizeof(Length)>(1), all.marks - 1, length - all.last);
    return all.marks;
  }
};

// Takes `LongRunEdges`, which open and close runs by turns.
template <class Length>
struct OffsetsAndLengths : ListsPlaces {
  using State = CountAndLast;

  static DEVICE void put_run(const Outputs& out, u64 run, u64 second_item, u64 end) {
    put<Length>(out.column<sizeof(Length)>(0), run, second_item - 1);
    put<Length>(out.column<sizeof(Length)>(1), run, end - second_item + 1);
  }

  template <u32 N>
  static DEVICE void emit(const Input<N>&, const Marks<State>& marks, const Outputs& out) {
    const u32 is_open = marks.earlier.marks % 2;
    for_each((marks.count + is_open) / 2, [&](u32 run) {
      const u32 k = 2 * run + 1 - is_open;
      put_run(out, marks.earlier.marks / 2 + run, marks.position_before(k), marks.position(k));
    });
  }

  static DEVICE u64 finish(State all, u64 length, const Outputs& out) {
    if (all.marks % 2) put_run(out, all.marks / 2, all.last, length);
    return (all.marks + 1) / 2;
  }
};
