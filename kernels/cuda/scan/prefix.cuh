// Prefixes over a warp and a block, for any associative operator. They keep the order of
// their operands, and group them by position alone, so floats round alike on every run.
#pragma once
#include "scan/column.cuh"

DEVICE u32 lane_index() { return thread_index() % WARP; }

template <class T>
using Words = Array<u32, (sizeof(T) + 3) / 4>;

template <class T>
DEVICE T shuffle(const T& value, u32 lane) {
  auto words = reinterpret<Words<T>>(value);
  UNROLL for (u32& word : words.at) word = shuffle_word(word, lane);
  return reinterpret<T>(words);
}

// The fold of a range of items. It is closed if nothing before the range bears on it: the range
// holds the first item of a segment. So no operator needs an identity, and a thread that has no
// items passes as closed.
template <class T>
struct Fold {
  T value;
  bool closed;

  template <class Operator>
  DEVICE Fold after(const Fold& earlier, Operator combine) const {
    return closed ? *this : Fold{combine(earlier.value, value), earlier.closed};
  }

  DEVICE Fold of_lane(u32 lane) const {
    return {shuffle(value, lane), bool(vote(closed) >> lane % WARP & 1)};
  }

  // In shared memory.
  struct Stored {
    Words<T> value;
    u32 closed;
  };
  static constexpr u32 BYTES = sizeof(Stored);

  DEVICE void store(Shared at) const {
    store_shared_words(at, Stored{reinterpret<Words<T>>(value), closed});
  }

  static DEVICE Fold load(Shared at) {
    const auto stored = load_shared_words<Stored>(at);
    return {reinterpret<T>(stored.value), bool(stored.closed)};
  }
};

// A sum of floats can fall where two neighbours group the same items in different ways. It cannot
// if each carry is exactly the last result before it. So such an operator asks to be folded in
// order: from left to right at each level, with the carries of the levels added from the inside
// out. Its `nothing()` leaves every value as it is.
template <class Operator, class = void>
constexpr bool IS_IN_ORDER = false;
template <class Operator>
constexpr bool IS_IN_ORDER<Operator, decltype(void(Operator::IN_ORDER))> = Operator::IN_ORDER;

enum Level { OF_LANES, OF_WARPS, OF_TILES, OF_GROUPS, LEVELS };

// The fold of all that comes before a thread.
template <class T, class Operator>
using Carry = Either<IS_IN_ORDER<Operator>, Array<T, LEVELS>, T>;

template <Level LEVEL, class Operator, class T>
DEVICE Fold<Carry<T, Operator>> as_carry(Fold<T> fold) {
  if constexpr (IS_IN_ORDER<Operator>) {
    Array<T, LEVELS> carry;
    UNROLL for (u32 k = 0; k < LEVELS; k++) carry.at[k] =
        k == LEVEL ? fold.value : Operator::nothing();
    return {carry, fold.closed};
  } else {
    return fold;
  }
}

// Combines the carries of different levels.
template <class T, class Operator>
struct Join {
  Operator combine;

  DEVICE auto operator()(Carry<T, Operator> outer, Carry<T, Operator> inner) const {
    if constexpr (IS_IN_ORDER<Operator>) {
      UNROLL for (u32 k = 0; k < LEVELS; k++) inner.at[k] = combine(outer.at[k], inner.at[k]);
      return inner;
    } else {
      return combine(outer, inner);
    }
  }
};

// The fold of the lanes up to and including each, among the first LANES. None that matters may need
// more than `longest` lanes.
template <u32 LANES = WARP, class T, class Operator>
DEVICE Fold<T> scan_warp(Fold<T> fold, Operator combine, u32 longest = LANES) {
  const u32 lane = lane_index(), closed = vote(fold.closed) << (WARP - 1 - lane);
  const u32 reach = closed ? WARP - 1 - highest_one(closed) : lane;
  if constexpr (IS_IN_ORDER<Operator>) {
    // The shuffles of a batch overlap, and only the operator waits for the one before.
    constexpr u32 BATCH = 8;
    T before = Operator::nothing();
    UNROLL for (i32 nearest = LANES - BATCH; nearest >= 0; nearest -= BATCH) {
      if (u32(nearest) >= longest) continue;
      UNROLL for (u32 distance = nearest + BATCH - 1; distance >= greater(nearest, 1); distance--) {
        const T earlier = shuffle(fold.value, lane - distance);
        before = combine(before, distance <= reach ? earlier : Operator::nothing());
      }
    }
    fold.value = combine(before, fold.value);
  } else {
    UNROLL for (u32 distance = 1; distance < LANES; distance *= 2) {
      const T earlier = shuffle(fold.value, lane - distance);
      if (distance <= reach) fold.value = combine(earlier, fold.value);
    }
  }
  return {fold.value, closed != 0};
}

constexpr u32 MAX_WARPS = 16;

// `Before` is the operator's Carry.
template <class T, class Before = T>
struct BlockScan {
  // The fold of the threads before this one. The first thread's means nothing.
  Fold<Before> before;
  Fold<T> total;

  static constexpr u32 SLOT = Fold<T>::BYTES, SHARED_BYTES = MAX_WARPS * SLOT;

  // Holds one barrier.
  template <class Operator>
  static DEVICE BlockScan of(Fold<T> mine, Operator combine, Shared slots) {
    const u32 lane = lane_index(), warp = thread_index() / WARP, warps = thread_count() / WARP;
    const Fold<T> through = scan_warp(mine, combine);
    if (lane == WARP - 1) through.store(slots + warp * SLOT);
    sync_block();

    Fold<T> of_warp = Fold<T>::load(slots + lesser(lane, warps - 1) * SLOT);
    of_warp.closed |= lane >= warps;
    const Fold<T> of_warps = scan_warp<MAX_WARPS>(of_warp, combine, warps);
    const auto earlier_warps = as_carry<OF_WARPS, Operator>(of_warps.of_lane(warp - 1));
    const auto earlier_lanes = as_carry<OF_LANES, Operator>(through.of_lane(lane - 1));
    const auto before = lane == 0 ? earlier_warps
                        : warp == 0
                            ? earlier_lanes
                            : earlier_lanes.after(earlier_warps, Join<T, Operator>{combine});
    return {before, of_warps.of_lane(warps - 1)};
  }
};
