// The fused kernel under an index of the destination: each block goes to the row that its entry
// names, and so does its scale. A row of the source that several entries share is quantised once.
#pragma once
#include "blocks/fused.cuh"
#include "pieces/lookup.cuh"

template <class Fused>
struct Scattered {
  static constexpr u32 MAX_THREADS = Fused::MAX_THREADS;

  struct Operands : BlockOperands {
    // The count may be null.
    Address index, skipped;
  };

  struct Params {
    // A block's places in the destination and the scales lie within a row. Its place beside those
    // is that of its first entry, in bytes.
    typename Fused::Params fused;
    // They lead to the rows of codes.
    Lookups lookups;
    Lookup scale_rows;
    // The entries that share a row of the source.
    u64 repeats, repeat_stride;
  };

  static DEVICE void run(const Operands& at, const Params& p) {
    const auto part = Fused::quantized(at, p.fused);
    const Lookups& lookups = p.lookups;
    const IndexedEnds ends = {{}, 0, at.index, at.skipped};
    NO_UNROLL for (u32 k = 0; k < u32(p.repeats); k++) {
      const u64 place = part.corner.beside + k * p.repeat_stride;
      const u64 to = lookups.dst.entry(at.index + place);
      const bool has_lost = lookups.pairs > 0 && lookups.is_overwritten(ends, place, to);
      if (!lookups.dst.names_row(to)) {
        if (part.stores_scale && part.corner.dst == 0) lookups.report(ends, 0, to);
      } else if (!has_lost) {
        part.store_at(at.dst + lookups.dst.row(to).offset, at.scales + p.scale_rows.row(to).offset,
                      p.fused);
      }
    }
  }
};
