// The generic kernel: any pair, one word per access, in destination order.
#pragma once
#include "core/index.cuh"
#include "element/convert.cuh"

template <class ElementOp, class Index, u32 WORDS_PER_THREAD, u32 MAX_RANK>
struct Strided {
  using Operands = Ends;
  static constexpr u32 MAX_THREADS = 512;

  struct Params {
    Offsets origin;
    u64 words;
    Indexer<MAX_RANK, Either<sizeof(Index) == 4, NarrowTerm, WideTerm>> indexer;
    Fanout fanout;
    // Set if the destination's sectors are all written in part. Fetching them while the source
    // loads hides the read that L2 would make later.
    u64 prefetch;
  };

  // The factors' part of each of the indexer's terms.
  struct FactorMap {
    FactorOffsets carries[MAX_RANK];
  };

  // Where a word and its factors lie, from those of index zero. Each fits into a signed `Index`.
  struct Place {
    Index src, dst, scale, offset, divisor;

    static DEVICE u64 widened(Index bytes) { return Either<sizeof(Index) == 4, i32, i64>(bytes); }
    DEVICE FactorOffsets factors() const {
      return {widened(scale), widened(offset), widened(divisor)};
    }
  };

  // `visit` is shown each quotient too.
  template <class Scaler, class Visit>
  static DEVICE auto locate(const Params& p, Array<Index, WORDS_PER_THREAD> indices, Scaler scaler,
                            Visit visit) {
    Array<Place, WORDS_PER_THREAD> places = {};
    p.indexer.for_each_quotient(indices, [&](u32 k, u32 n, Index quotient) {
      visit(k, n, quotient);
      Place& place = places.at[n];
      place.src += quotient * Index(p.indexer.terms[k].carry.src);
      place.dst += quotient * Index(p.indexer.terms[k].carry.dst);
      scaler.with_map([&](const FactorMap& map) {
        place.scale += quotient * Index(map.carries[k].scale);
        place.offset += quotient * Index(map.carries[k].offset);
        place.divisor += quotient * Index(map.carries[k].divisor);
      });
    });
    return places;
  }

  template <class Scaler = Unscaled>
  static DEVICE void run(const Ends& at, const Params& p, ThreadGroup thread_group = {},
                         Scaler scaler = {}) {
    const Address src = at.src + p.origin.src, dst = at.dst + p.origin.dst;
    const Index first =
        Index(thread_group.index) * thread_group.size * WORDS_PER_THREAD + thread_group.member;
    const auto exists = [&](u32 n) { return first + n * thread_group.size < Index(p.words); };
    // Past the end a thread loads the last word again, which takes no branch.
    Array<Index, WORDS_PER_THREAD> indices;
    UNROLL for (u32 n = 0; n < WORDS_PER_THREAD; n++) indices.at[n] =
        lesser<Index>(first + n * thread_group.size, p.words - 1);
    const auto places = locate(p, indices, scaler, [](u32, u32, Index) {});
    thread_group.await_turn();
    if (!exists(0)) return;

    Array<typename ElementOp::From, 1> words[WORDS_PER_THREAD];
    UNROLL for (u32 n = 0; n < WORDS_PER_THREAD; n++)
        words[n] = {load_word<typename ElementOp::From>(src + Place::widened(places.at[n].src))};
    if (p.prefetch) {
      UNROLL for (const Place& place : places.at) prefetch_to_l2(dst + Place::widened(place.dst));
    }

    const auto prepared = scaler.prepare();
    typename ElementOp::To results[WORDS_PER_THREAD];
    UNROLL for (u32 n = 0; n < WORDS_PER_THREAD; n++) {
      const auto steps = prepared.at([&](const FactorMap&) { return places.at[n].factors(); });
      results[n] = ElementOp::convert(words[n], steps, 0).at[0];
    }
    p.fanout.for_each([&](u64 offset) {
      UNROLL for (u32 n = 0; n < WORDS_PER_THREAD; n++) {
        if (exists(n)) store_word(dst + offset + Place::widened(places.at[n].dst), results[n]);
      }
    });
  }
};
