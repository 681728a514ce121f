// Each thread adds up one word of a row over that row's terms, in their order.
#pragma once
#include "blocks/axes.cuh"
#include "routing/entries.cuh"

// The loads of BATCH terms are under way together.
template <class Source, class Target, class Weight, class Real, u32 LANES, u32 BATCH, class Index>
struct GatherSum {
  static constexpr u32 MAX_THREADS = 512;

  struct Operands {
    // The weights may be null.
    Address src, dst, index, weights;
  };

  struct Params {
    u64 row_stride, weight_stride;
    Entries terms;
    // The places of a block are those of a row's first weight and its first entry.
    Axes axes;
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
    NO_UNROLL for (u64 term = 0; term < p.terms.count; term += BATCH) {
      const u32 count = lesser<u64>(BATCH, p.terms.count - term);
      const auto entries = p.terms.template read<BATCH>(index, term);
      Held<Weight, 1> factors[BATCH];
      if (at.weights) {
        const u64 place = places.scale + term * p.weight_stride;
        UNROLL for (u32 n = 0; n < BATCH; n++) {
          if (n < count) factors[n].read(weights, [&](u32) { return place + n * p.weight_stride; });
        }
      }
      const auto exists = [&](u32 n) {
        return n < count && p.terms.lookup.names_row(entries.at[n]);
      };
      Held<Source, LANES> rows[BATCH];
      UNROLL for (u32 n = 0; n < BATCH; n++) {
        if (exists(n))
          rows[n].read(src, [&](u32) { return places.src + entries.at[n] * p.row_stride; });
      }
      UNROLL for (u32 n = 0; n < BATCH; n++) {
        if (n >= count || !p.terms.admits(entries.at[n])) continue;
        const Real factor = at.weights ? reals(factors[n]).at[0] : 1;
        const auto numbers = reals(rows[n]);
        UNROLL for (u32 k = 0; k < LANES; k++) sums.at[k] += factor * numbers.at[k];
      }
    }
    Storage<Target>{at.dst, plain_places}.write(places.dst, Storage<Target>::pack(sums));
  }

 private:
  template <class Stored, u32 COUNT>
  static DEVICE Array<Real, COUNT> reals(const Held<Stored, COUNT>& held) {
    if constexpr (IS_SAME<Real, f32>) {
      return held.singles();
    } else {
      Array<Real, COUNT> all;
      UNROLL for (u32 k = 0; k < COUNT; k++) all.at[k] = plain(held.numbers().at[k]);
      return all;
    }
  }
};
