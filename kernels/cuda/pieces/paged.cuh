// Runs the memcpy, the transpose or the generic kernel, scaled or not, once for each pair of rows
// that indices name.
#pragma once
#include "pieces/lookup.cuh"

struct ScaledIndexedEnds : IndexedEnds {
  Address scale, offset, divisor;
};

template <class Copy, Duplicates DUPLICATES>
struct Paged {
  static constexpr bool IS_SCALED = !IS_SAME<typename Copy::Operands, Ends>;
  using Operands = Either<IS_SCALED, ScaledIndexedEnds, IndexedEnds>;
  static constexpr u32 MAX_THREADS = Copy::MAX_THREADS, MAX_RANK = 4;

  struct Params {
    typename Copy::Params copy;
    Lookups lookups;
    // From a pair to its entries, and to its row on a side without an index.
    Indexer<MAX_RANK> entries, rows;
    u64 pairs, thread_groups_per_pair;
    Divisor to_pair;
    // A block holds several thread groups if rows are small.
    u64 log_thread_group_size;
    // The factors' part of each term of `rows`.
    FactorOffsets factor_carries[MAX_RANK];
  };

  static DEVICE void run(const Operands& at, const Params& p, ThreadGroup block = {}) {
    block.await_turn();
    const u32 size = 1u << p.log_thread_group_size;
    const u64 thread_group =
        (u64(block.index) * block.size + block.member) >> p.log_thread_group_size;
    // Thread groups past the end take the last pair, and so stay with their warp while it looks
    // ahead.
    const u64 own = p.to_pair.divide(thread_group), pair = lesser(own, p.pairs - 1);
    const ThreadGroup mine = {u32(thread_group - pair * p.thread_groups_per_pair),
                              block.member & (size - 1), size, true};

    const Lookups& lookups = p.lookups;
    const Offsets entry = p.entries(pair), row = p.rows(pair);
    const u64 from = lookups.src.entry(at.src_index + entry.src);
    const u64 to = lookups.dst.entry(at.dst_index + entry.dst);
    const bool has_lost =
        DUPLICATES == Duplicates::LookedAhead && lookups.is_overwritten(at, entry.dst, to);
    if (own >= p.pairs) return;
    if (lookups.name_rows(from, to)) {
      if (has_lost) return;
      const Ends ends = {at.src + row.src + lookups.src.row(from).offset,
                         at.dst + row.dst + lookups.dst.row(to).offset};
      if constexpr (IS_SCALED) {
        const FactorOffsets by = factors_of(p, pair, from);
        const Address scale = at.scale + by.scale, offset = at.offset + by.offset;
        Copy::run({ends, scale, offset, at.divisor + by.divisor}, p.copy, mine);
      } else {
        Copy::run(ends, p.copy, mine);
      }
    } else if (mine.index == 0 && mine.member == 0) {
      lookups.report(at, from, to);
    }
  }

 private:
  // Factors follow the source's row, whether an index or the pair's own place names that.
  static DEVICE FactorOffsets factors_of(const Params& p, u64 pair, u64 from) {
    FactorOffsets sum = p.lookups.src.row(from).factors;
    p.rows.for_each_quotient(Array<u64, 1>{pair}, [&](u32 k, u32, u64 quotient) {
      sum = sum + p.factor_carries[k] * quotient;
    });
    return sum;
  }
};
