// Moves a tile of a one-dimensional view between global memory and its shared tile in shared
// memory, where the items are dense and start on a vector.
#pragma once
#include "core/vector.cuh"

// Calls `visit` for the first `count` of ALL places. Few threads have some but not all, so the
// others make no checks.
template <u32 ALL, class Visit>
DEVICE void for_first(u32 count, Visit visit) {
  if (count == ALL) {
    UNROLL for (u32 k = 0; k < ALL; k++) visit(k);
  } else {
    UNROLL for (u32 k = 0; k < ALL; k++) if (k < count) visit(k);
  }
}

// Hands out shared memory in whole vectors. The Rust side adds up the same sizes.
struct Arena {
  Shared next = shared_start();

  DEVICE Shared take(u32 bytes) {
    const Shared start = next;
    next += round_up(bytes, VECTOR);
    return start;
  }

  // Room for a tile that starts on a line, with a signal and two items before it.
  DEVICE Shared take_shared_tile(u32 item_bytes, u32 items) {
    next = round_up(next + VECTOR + 2 * item_bytes, LINE);
    return take(item_bytes * items + VECTOR);
  }
};

// Calls `visit` for this thread's share of 0..count.
template <class Visit>
DEVICE void for_each(u32 count, Visit visit) {
  NO_UNROLL for (u32 k = thread_index(); k < count; k += thread_count()) visit(k);
}

// `at` is a multiple of the widest word that divides the size of T.
template <class T>
DEVICE T load_shared_words(Shared at) {
  using Word = WordOf<sizeof(T)>;
  Bits<sizeof(T)> bits;
  UNROLL for (u32 k = 0; k < sizeof(T) / sizeof(Word); k++) {
    bits.at[k] = load_shared<Word>(at + k * sizeof(Word));
  }
  return reinterpret<T>(bits);
}

template <class T>
DEVICE void store_shared_words(Shared at, const T& value) {
  using Word = WordOf<sizeof(T)>;
  const auto bits = reinterpret<Bits<sizeof(T)>>(value);
  UNROLL for (u32 k = 0; k < sizeof(T) / sizeof(Word); k++) {
    store_shared(at + k * sizeof(Word), bits.at[k]);
  }
}

// Likewise in global memory, in words of this type.
template <class T, class Word = WordOf<sizeof(T)>>
DEVICE T load_words(Address at) {
  Array<Word, sizeof(T) / sizeof(Word)> words;
  UNROLL for (u32 k = 0; k < sizeof(T) / sizeof(Word); k++) words.at[k] =
      load<Word>(at + k * sizeof(Word));
  return reinterpret<T>(words);
}

template <class T, class Word = WordOf<sizeof(T)>>
DEVICE void store_words(Address at, const T& value) {
  const auto words = reinterpret<Array<Word, sizeof(T) / sizeof(Word)>>(value);
  UNROLL for (u32 k = 0; k < sizeof(T) / sizeof(Word); k++)
      store(at + k * sizeof(Word), words.at[k]);
}

// The part of a view that travels in a kernel's parameters.
struct Extent {
  u64 length, stride;
};

// A view of items of BYTES bytes, at any stride and alignment.
template <u32 BYTES>
struct Column {
  using Item = Bits<BYTES>;
  using Word = WordOf<BYTES>;

  Address origin;
  Extent extent;

  DEVICE Address address(u64 index) const { return origin + index * extent.stride; }
  DEVICE bool is_dense() const { return extent.stride == BYTES; }
  DEVICE bool is_aligned() const { return origin % sizeof(Word) == 0; }

  // How many of the `count` items from `first` on exist.
  DEVICE u32 room(u64 first, u32 count) const {
    return first < extent.length ? lesser<u64>(count, extent.length - first) : 0;
  }

  DEVICE Item get(u64 index) const {
    return is_aligned() ? load_words<Item>(address(index)) : load_words<Item, u8>(address(index));
  }

  template <class T>
  DEVICE void set(u64 index, const T& item) const {
    is_aligned() ? store_words(address(index), item) : store_words<T, u8>(address(index), item);
  }

  static DEVICE Shared signal(Shared shared_tile) {
    return round_down(shared_tile - 2 * BYTES - 8, 8);
  }
  static DEVICE void await_tile(Shared shared_tile) { await_range(signal(shared_tile)); }

  // The shared tile is whole after `await_tile` and a barrier.
  DEVICE void load_tile(Shared shared_tile, u64 first, u32 count) const {
    const Address start = address(first);
    const u32 vectors = is_dense() ? count * BYTES / VECTOR : 0, misalignment = start % VECTOR;
    copy_range_to_shared(shared_tile, start, misalignment == 0 ? vectors : 0, signal(shared_tile));
    if (misalignment != 0) {
      const Span span = {origin, address(extent.length)};
      for_each(vectors, [&](u32 k) {
        const Address low = start - misalignment + k * VECTOR;
        const Vector value =
            realign(load_within(low, span), load_within(low + VECTOR, span), misalignment);
        store_shared(shared_tile + k * VECTOR, value);
      });
    }
    if (vectors * VECTOR == count * BYTES) return;
    if (is_dense()) {
      const u32 done = vectors * VECTOR;
      for_each(count * BYTES - done,
               [&](u32 k) { store_shared(shared_tile + done + k, load<u8>(start + done + k)); });
    } else {
      for_each(count, [&](u32 k) { store_shared_words(shared_tile + k * BYTES, get(first + k)); });
    }
  }

  // A vector's worth of shared memory on each side of the shared tile is read and ignored.
  DEVICE void store_tile(Shared shared_tile, u64 first, u32 count) const {
    const Address start = address(first);
    const u32 bytes = count * BYTES, misalignment = start % VECTOR;
    if (!is_dense()) {
      for_each(count,
               [&](u32 k) { set(first + k, load_shared_words<Item>(shared_tile + k * BYTES)); });
    } else if ((misalignment | bytes) % VECTOR == 0) {
      for_each(bytes / VECTOR, [&](u32 k) {
        store(start + k * VECTOR, load_shared<Vector>(shared_tile + k * VECTOR));
      });
    } else {
      for_each((misalignment + bytes + VECTOR - 1) / VECTOR, [&](u32 k) {
        const Shared high = shared_tile + k * VECTOR, low = misalignment ? high - VECTOR : high;
        const Vector value =
            realign(load_shared<Vector>(low), load_shared<Vector>(high), -misalignment % VECTOR);
        store_part(start - misalignment + k * VECTOR, value, k ? 0 : misalignment,
                   lesser(VECTOR, misalignment + bytes - k * VECTOR));
      });
    }
  }
};
