// The generic kernel: any pair, one word per access, in destination order.
#pragma once
#include "convert.cuh"
#include "index.cuh"

template <class Move, class Index, u32 WORDS_PER_THREAD, u32 MAX_RANK>
struct Strided {
  using Operands = Ends;
  static constexpr u32 MAX_THREADS = 512;

  struct Params {
    Scaling scaling;
    Offsets origin;
    Fanout fanout;
    u64 words;
    // Set if the destination's sectors are all written in part. Fetching them while the source
    // loads hides the read that L2 would make later.
    u64 prefetch;
    Indexer<MAX_RANK> indexer;
  };

  static DEVICE void run(const Ends& at, const Params& p, Team team = {}) {
    const Address src = at.src + p.origin.src, dst = at.dst + p.origin.dst;
    const Index first = Index(team.index) * team.size * WORDS_PER_THREAD + team.member;
    const auto for_each_word = [&](auto visit) {
      UNROLL for (u32 k = 0; k < WORDS_PER_THREAD; k++) {
        if (first + k * team.size >= Index(p.words)) break;
        visit(k);
      }
    };
    await_previous_grid();

    typename Move::From words[WORDS_PER_THREAD];
    Address targets[WORDS_PER_THREAD];
    for_each_word([&](u32 k) {
      const Offsets offsets = p.indexer(Index(first + k * team.size));
      targets[k] = dst + offsets.dst;
      if (p.prefetch) prefetch_to_l2(targets[k]);
      words[k] = load<typename Move::From>(src + offsets.src);
    });
    typename Move::To results[WORDS_PER_THREAD];
    for_each_word([&](u32 k) { results[k] = Move::convert(words[k], p.scaling); });
    p.fanout.for_each(
        [&](u64 offset) { for_each_word([&](u32 k) { store(targets[k] + offset, results[k]); }); });
  }
};
