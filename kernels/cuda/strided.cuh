// The generic kernel: any pair, one word per access, in destination order.
#pragma once
#include "convert.cuh"
#include "index.cuh"

template <class Move, class Index, u32 WORDS_PER_THREAD, u32 MAX_RANK>
struct Strided {
  using Operands = Ends;
  static constexpr u32 MAX_THREADS = 512;

  struct Params {
    Offsets origin;
    Fanout fanout;
    u64 words;
    // Set if the destination's sectors are all written in part. Fetching them while the source
    // loads hides the read that L2 would make later.
    u64 prefetch;
    Indexer<MAX_RANK> indexer;
  };

  // The factors' part of each of the indexer's terms.
  struct FactorMap {
    FactorOffsets carries[MAX_RANK];

    DEVICE FactorOffsets locate(const Params& p, Index index) const {
      FactorOffsets sum = {};
      p.indexer.for_each_quotient(
          index, [&](u32 k, Index quotient) { sum = sum + carries[k] * quotient; });
      return sum;
    }
  };

  template <class Scaler = Unscaled>
  static DEVICE void run(const Ends& at, const Params& p, Team team = {}, Scaler scaler = {}) {
    const Address src = at.src + p.origin.src, dst = at.dst + p.origin.dst;
    const Index first = Index(team.index) * team.size * WORDS_PER_THREAD + team.member;
    const auto for_each_word = [&](auto visit) {
      UNROLL for (u32 k = 0; k < WORDS_PER_THREAD; k++) {
        if (first + k * team.size >= Index(p.words)) break;
        visit(k, Index(first + k * team.size));
      }
    };
    team.await_turn();

    Array<typename Move::From, 1> words[WORDS_PER_THREAD];
    Address targets[WORDS_PER_THREAD];
    for_each_word([&](u32 k, Index index) {
      const Offsets offsets = p.indexer(index);
      targets[k] = dst + offsets.dst;
      if (p.prefetch) prefetch_to_l2(targets[k]);
      words[k] = {load_word<typename Move::From>(src + offsets.src)};
    });

    const auto prepared = scaler.prepare();
    typename Move::To results[WORDS_PER_THREAD];
    for_each_word([&](u32 k, Index index) {
      const auto steps = prepared.at([&](const FactorMap& map) { return map.locate(p, index); });
      results[k] = Move::convert(words[k], steps, 0).at[0];
    });
    p.fanout.for_each([&](u64 offset) {
      for_each_word([&](u32 k, Index) { store_word(targets[k] + offset, results[k]); });
    });
  }
};
