// From a flat index to offsets in the source and the destination, without a divide instruction.
#pragma once
#include "core/intrinsics.cuh"

template <class T>
DEVICE T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
DEVICE T greater(T a, T b) {
  return a < b ? b : a;
}

#ifndef HAS_WARP_REDUCTIONS
DEVICE u32 sum_of_warp(u32 word) {
  for (u32 distance = 1; distance < WARP; distance *= 2)
    word += shuffle_word(word, thread_index() ^ distance);
  return word;
}

DEVICE u32 greatest_of_warp(u32 word) {
  for (u32 distance = 1; distance < WARP; distance *= 2)
    word = greater(word, shuffle_word(word, thread_index() ^ distance));
  return word;
}
#endif

// `unit` is a power of two.
template <class T>
DEVICE T round_down(T value, u32 unit) {
  return value & ~T(unit - 1);
}

template <class T>
DEVICE T round_up(T value, u32 unit) {
  return round_down<T>(value + (unit - 1), unit);
}

// Exact for dividends whose top bit is clear.
struct Divisor {
  u64 multiplier;
  u64 shift;

  template <class Index>
  DEVICE Index divide(Index dividend) const {
    return multiply_high(Index(2 * dividend), Index(multiplier)) >> u32(shift);
  }
};

// The same in half the space, for dividends of 32 bits.
struct NarrowDivisor {
  u32 multiplier, shift;

  DEVICE u32 divide(u32 dividend) const { return multiply_high(2 * dividend, multiplier) >> shift; }
  DEVICE operator Divisor() const { return {multiplier, shift}; }
};

struct Offsets {
  u64 src, dst;
};

// One dimension of an Indexer.
struct WideTerm {
  Divisor inner_count;
  Offsets carry;
};

// The same for indices and offsets of 32 bits. A kernel starts sooner for its size: see entry.cuh.
struct NarrowTerm {
  NarrowDivisor inner_count;
  struct {
    i32 src, dst;
  } carry;
};

// Index x of a box lies at the sum of (x / inner count) * carry over the box's dimensions, where a
// carry is the dimension's stride less the reach of the one inside it. Unlike a sum over digits,
// this needs no remainders, and no term waits for another.
template <u32 MAX_RANK, class Term = WideTerm>
struct Indexer {
  u64 rank;
  Term terms[MAX_RANK];

  // Calls `visit(k, n, quotient)` for each dimension `k`, and for the first even if there is none.
  // All the indices `n` take one dimension before any takes the next, and so share its loads.
  template <class Index, u32 COUNT, class Visit>
  DEVICE void for_each_quotient(Array<Index, COUNT> indices, Visit visit) const {
    UNROLL for (u32 n = 0; n < COUNT; n++) visit(0, n, indices.at[n]);
    UNROLL for (u32 k = 1; k < MAX_RANK; k++) {
      if (k >= u32(rank)) break;
      UNROLL for (u32 n = 0; n < COUNT; n++)
          visit(k, n, terms[k].inner_count.divide(indices.at[n]));
    }
  }

  template <class Index>
  DEVICE Offsets operator()(Index index) const {
    // The terms may wrap, but the sum fits.
    using Carry = decltype(Term::carry.src);
    decltype(index * Carry()) src = 0, dst = 0;
    for_each_quotient(Array<Index, 1>{index}, [&](u32 k, u32, Index quotient) {
      src += quotient * terms[k].carry.src;
      dst += quotient * terms[k].carry.dst;
    });
    return {u64(Carry(src)), u64(Carry(dst))};
  }
};

// A word that a broadcast repeats is loaded once, and stored at each of these offsets: the
// multiples of `step` under `last`, and `last`.
struct Fanout {
  u64 step, last;

  template <class Visit>
  DEVICE void for_each(Visit visit) const {
    NO_UNROLL for (u64 offset = 0;; offset = lesser(offset + step, last)) {
      visit(offset);
      if (offset == last) return;
    }
  }
};

// The threads that do the work of one block of a copy kernel. They are a block, unless another
// kernel runs it.
struct ThreadGroup {
  u32 index = block_index(), member = thread_index(), size = thread_count();
  // Whether that other kernel has seen to the order of the grids.
  bool is_ordered = false;

  DEVICE void await_turn() const {
    if (!is_ordered) await_previous_grid();
  }
};

// The launches of one list write apart and do not read one another's writes, so only the first
// waits for the grid before it. Each of its siblings starts once that wait is over. It must not end
// before the launch ahead of it, or else the grid after them all would start too soon.
struct DependentLaunch {
  u64 is_sibling;

  DEVICE void begin() const { is_sibling ? inherit_wait() : await_previous_grid(); }

  DEVICE void end() const {
    if (is_sibling && block_index() == block_count() - 1) await_previous_grid();
  }
};

template <class Params, class = void>
constexpr bool HAS_DEPENDENT_LAUNCH = false;
template <class Params>
constexpr bool HAS_DEPENDENT_LAUNCH<Params, decltype(void(&Params::dependent_launch))> = true;

// Waits for the grid before, unless these are the parameters of a sibling.
template <class Params>
DEVICE void begin_in_order(const Params& p) {
  if constexpr (HAS_DEPENDENT_LAUNCH<Params>)
    p.dependent_launch.begin();
  else
    await_previous_grid();
}
