// What Compact writes for the positions that were marked. An emitter's `State` is what tiles tell
// each other. Its `finish` runs once, with the state of the whole input, and gives the count.
#pragma once
#include "markers.cuh"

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

  // Appends the marked items of `image` to `output`.
  template <u32 BYTES>
  DEVICE void gather(Shared image, Column<BYTES> output) const {
    const auto item = [&](u32 k) {
      return load_shared_words<Bits<BYTES>>(image + place(k) * BYTES);
    };
    const auto one = [&](u32 k) { output.set(earlier.marks + k, item(k)); };
    const u32 kept = output.room(earlier.marks, count);
    if (!output.is_dense() || !output.is_aligned()) return for_each(kept, one);

    // Narrow items go a word at a time, and warps start on a line.
    constexpr u32 PACK = BYTES < 3 ? 4 / BYTES : 1;
    using Pack = Array<Bits<BYTES>, PACK>;
    const Address start = output.address(earlier.marks);
    const u32 skew = start / BYTES % (WARP * PACK);
    NO_UNROLL for (i32 k = thread_index() * PACK - skew; k < i32(kept);
                   k += thread_count() * PACK) {
      if (k >= 0 && k + PACK <= kept) {
        Pack pack;
        UNROLL for (u32 j = 0; j < PACK; j++) pack.at[j] = item(k + j);
        store_words(start + u32(k) * BYTES, pack);
      } else if (PACK > 1) {
        NO_UNROLL for (u32 j = k; j != k + PACK; j++) if (j < kept) one(j);
      }
    }
  }
};

struct Outputs {
  Address at[2];
  Extent extent[2];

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
struct Items {
  using State = Count;

  template <u32 N>
  static DEVICE void emit(const Input<N>& in, const Marks<State>& marks, const Outputs& out) {
    if constexpr (KEY_BYTES > 0) marks.gather(in.keys, out.column<KEY_BYTES>(0));
    if constexpr (VALUE_BYTES > 0) marks.gather(in.values, out.column<VALUE_BYTES>(1));
  }

  static DEVICE u64 finish(State all, u64, const Outputs&) { return all.marks; }
};

// Takes `Heads`. Each head ends the run before it.
template <u32 KEY_BYTES, class Length>
struct KeysAndLengths {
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
struct OffsetsAndLengths {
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
