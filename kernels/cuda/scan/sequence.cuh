// What the kernels over one-dimensional views share: a block takes a tile, and a thread PER_THREAD
// items of it in a row. That many are an odd number of words, so threads meet in no bank.
#pragma once
#include "scan/function.cuh"
#include "scan/lookback.cuh"

template <u32 BITS>
using MaskOf = Either<BITS <= 32, u32, Either<BITS <= 64, u64, u128>>;

template <u32 PER_THREAD>
struct Tile {
  // One bit for each of a thread's items.
  using Mask = MaskOf<PER_THREAD>;

  u32 capacity;
  u64 first;
  u32 count;
  // Where this thread's items start in the tile, and how many exist.
  u32 my_first, my_count;

  DEVICE Tile(u64 first, u64 available)
      : capacity(thread_count() * PER_THREAD),
        first(first),
        count(lesser<u64>(capacity, available)),
        my_first(thread_index() * PER_THREAD),
        my_count(lesser(PER_THREAD, count - lesser(count, my_first))) {}

  // This block's part of `length` items.
  static DEVICE Tile of(u64 length) {
    const u64 first = u64(block_index()) * (thread_count() * PER_THREAD);
    return {first, length - first};
  }

  DEVICE bool is_last() const { return block_index() + 1 == block_count(); }

  // Starts to load the tile, and the BEHIND items before it.
  template <u32 BEHIND = 0, u32 BYTES>
  DEVICE void load(Column<BYTES> column, Shared shared_tile, Pace pace) const {
    column.load_tile(shared_tile, first, count);
    if (thread_index() == thread_count() - 1 && pace.tiles_ahead > 0 && column.is_dense()) {
      const u64 later = first + u64(pace.tiles_ahead) * capacity;
      prefetch_span({column.address(later), column.address(later + column.room(later, count))});
    }
    if (const u32 back = thread_index() + 1; back <= BEHIND && back <= first) {
      store_shared_words(shared_tile - back * BYTES, column.get(first - back));
    }
  }

  template <class T>
  DEVICE auto my_items(Shared shared_tile) const {
    return load_shared_words<Array<T, PER_THREAD>>(shared_tile + my_first * sizeof(T));
  }

  // Calls `visit` for each of this thread's items that exists.
  template <class Visit>
  DEVICE void for_mine(Visit visit) const {
    for_first<PER_THREAD>(my_count, visit);
  }

  // The same with each item, which `visit` may change if WRITES. Only a word's worth of them is in
  // registers at a time.
  template <class T, bool WRITES, class Visit>
  DEVICE void stream_mine(Shared shared_tile, Visit visit) const {
    constexpr u32 GROUP = sizeof(WordOf<PER_THREAD * sizeof(T)>) / sizeof(WordOf<sizeof(T)>);
    const auto pass = [&](auto items, u32 k) {
      const Shared at = shared_tile + (my_first + k) * sizeof(T);
      items = load_shared_words<decltype(items)>(at);
      UNROLL for (T& item : items.at) visit(k++, item);
      if (WRITES) store_shared_words(at, items);
    };
    if (my_count == PER_THREAD) {
      UNROLL for (u32 k = 0; k < PER_THREAD; k += GROUP) pass(Array<T, GROUP>{}, k);
    } else {
      NO_UNROLL for (u32 k = 0; k < my_count; k++) pass(Array<T, 1>{}, k);
    }
  }

  // Whether the item `back` before this thread's first starts a run. So does any that is missing.
  template <class Equality>
  DEVICE bool is_head(Shared shared_tile, u32 back, Equality equal) const {
    using T = ItemOf<Equality>;
    if (my_count == 0 || first + my_first <= back) return true;
    const Shared at = shared_tile + (my_first - back) * sizeof(T);
    return !equal(load_shared_words<T>(at - sizeof(T)), load_shared_words<T>(at));
  }

  // Marks the items that differ from the one before. The shared tile needs one item behind it.
  template <class Equality>
  DEVICE Mask heads(Shared shared_tile, Equality equal) const {
    if constexpr (IS_SAME<Equality, Equal<u8>> && PER_THREAD % 4 == 0)
      return byte_heads(shared_tile);
    const auto items = my_items<ItemOf<Equality>>(shared_tile);
    Mask mask = my_count > 0 && is_head(shared_tile, 0, equal);
    for_mine([&](u32 k) {
      if (k > 0 && !equal(items.at[k - 1], items.at[k])) mask |= Mask(1) << k;
    });
    return mask;
  }

  // The same for bytes, four at a time.
  DEVICE Mask byte_heads(Shared shared_tile) const {
    const auto differ = [](u32 word, u32 previous) {
      return NonZero<u8>().of_four(word ^ funnel_shift(previous, word, 24));
    };
    return mark_bytes(shared_tile, differ) | (first + my_first == 0 && my_count > 0);
  }

  // Marks bytes four at a time. `test` takes a word and the one before it, and sets the top bit of
  // each byte that is to be marked, and no other.
  template <class Test>
  DEVICE Mask mark_bytes(Shared shared_tile, Test test) const {
    constexpr u32 WORDS = (PER_THREAD + 3) / 4;
    const auto words = load_shared_words<Array<u32, WORDS>>(shared_tile + my_first);
    const u32 behind = load_shared<u32>(shared_tile + my_first - 4);
    Words<Mask> mask = {};
    UNROLL for (i32 k = WORDS - 1; k >= 0; k--) {
      // The product gathers the four top bits into the top four.
      const u32 marks = test(words.at[k], k ? words.at[k - 1] : behind) * 0x00204081;
      mask.at[k / 8] = funnel_shift(marks, mask.at[k / 8], 28);
    }
    return reinterpret<Mask>(mask) & existing();
  }

  DEVICE Mask existing() const { return my_count ? ~Mask(0) >> (8 * sizeof(Mask) - my_count) : 0; }
};
