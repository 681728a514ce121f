// One contiguous run that is aligned on both sides. This is the commonest copy, and often so small
// that each instruction before the first load shows.
//
// A thread moves packs of TIMES words. The first threads also take a word each of the tail that
// does not fill a pack. If EVICTS_SOURCE, L2 keeps the result rather than the source.
#pragma once
#include "core/index.cuh"
#include "element/convert.cuh"

template <class ElementOp, u32 TIMES, u32 PACKS_PER_THREAD, bool EVICTS_SOURCE>
struct Dense {
  using Operands = Ends;
  using PackOp = typename Widened<ElementOp, TIMES>::Type;
  // Its factors do not vary.
  using FactorMap = u64;
  static constexpr u32 MAX_THREADS = 512;

  struct Params {
    Offsets origin;
    u64 words;
  };

  template <class Scaler = Unscaled>
  static DEVICE void run(const Ends& at, const Params& p, ThreadGroup thread_group = {},
                         Scaler scaler = {}) {
    const Ends ends = {at.src + p.origin.src, at.dst + p.origin.dst};
    const u64 packs = p.words / TIMES;
    const u64 first =
        u64(thread_group.index) * (thread_group.size * PACKS_PER_THREAD) + thread_group.member;
    thread_group.await_turn();
    move<PackOp, PACKS_PER_THREAD>(ends, first, thread_group.size, packs, scaler);
    if (TIMES == 1 || thread_group.index > 0) return;
    NO_UNROLL for (u64 word = packs * TIMES + thread_group.member; word < p.words;
                   word += thread_group.size) move<ElementOp, 1>(ends, word, 0, p.words, scaler);
  }

 private:
  template <class From>
  static DEVICE From load_item(Address at) {
    if constexpr (EVICTS_SOURCE && sizeof(From) == VECTOR)
      return load_once(at);
    else
      return load_word<From>(at);
  }

  // The items from `first` on, `step` apart, that lie before `end`.
  template <class Op, u32 COUNT, class Scaler>
  static DEVICE void move(Ends at, u64 first, u32 step, u64 end, Scaler scaler) {
    using From = typename Op::From;
    Array<From, 1> items[COUNT];
    UNROLL for (u32 n = 0; n < COUNT; n++) {
      const u64 item = first + n * step;
      if (item < end) items[n] = {load_item<From>(at.src + item * sizeof(From))};
    }
    const auto steps = scaler.prepare();
    UNROLL for (u32 n = 0; n < COUNT; n++) {
      const u64 item = first + n * step;
      if (item < end)
        store_word(at.dst + item * sizeof(typename Op::To), Op::convert(items[n], steps, 0).at[0]);
    }
  }
};
