// Each thread adds up one word of a row over that row's terms, in their order.
#pragma once
#include "blocks/axes.cuh"
#include "routing/entries.cuh"

template <class Source, class Target, class Weight, class Real, u32 LANES, class Index>
struct GatherSum {
  static constexpr u32 MAX_THREADS = 512;
  // The terms whose loads are under way together.
  static constexpr u32 BATCH = 4;

  struct Operands {
    // The weights may be null.
    Address src, dst, index, weights;
  };

  struct Params {
    // The places of a block are those of a row's first weight and its first entry.
    Axes axes;
    Entries terms;
    u64 row_stride, weight_stride;
  };

  static DEVICE void run(const Operands& at, const Params& p) {
    const Index first = (Index(block_index()) * thread_count() + thread_index()) * LANES;
    await_previous_grid();
    if (first >= p.axes.count) return;
    const Places places = p.axes.locate(first);
    const Packing plain_places = {};
    const Storage<Source> src = {at.src, plain_places};
    const Storage<Weight> weights = {at.weights, plain_places};
    const Address index = at.index + places.beside * p.terms.lookup.entry_bytes;

    Array<Real, LANES> sums = {};
    for (u64 term = 0; term < p.terms.count; term += BATCH) {
      const auto entries = p.terms.template read<BATCH>(index, term);
      struct {
        bool exists;
        Real weight;
        Array<typename Storage<Source>::Number, LANES> numbers;
      } terms[BATCH] = {};
      UNROLL for (u32 n = 0; n < BATCH; n++) {
        terms[n].exists = term + n < p.terms.count && p.terms.admits(entries.at[n]);
        if (!terms[n].exists) continue;
        terms[n].numbers = src.template read<LANES>(places.src + entries.at[n] * p.row_stride);
        const u64 weight = places.scale + (term + n) * p.weight_stride;
        terms[n].weight = at.weights ? Real(plain(weights.template read<1>(weight).at[0])) : 1;
      }
      UNROLL for (const auto& [exists, weight, numbers] : terms) {
        UNROLL for (u32 k = 0; k < LANES; k++) {
          if (exists) sums.at[k] += weight * Real(plain(numbers.at[k]));
        }
      }
    }
    Storage<Target>{at.dst, plain_places}.write(places.dst, sums);
  }
};
