// The rows of a tile, as the transpose kernel loads and stores them.
#pragma once
#include "core/index.cuh"

// Exact while dividend * divisor < 2^31, as within a tile.
struct TileDivisor {
  u32 multiplier;

  static DEVICE TileDivisor one() { return {1u << 31}; }
  DEVICE u32 divide(u32 dividend) const { return multiply_high(2 * dividend, multiplier); }
};

// The start of a row in both memories.
struct Row {
  Shared shared;
  Address global;
};

// The rows of one side of a tile. Each is located once, as by Indexer, and listed in shared memory:
// its global offset in the high 48 bits of an entry, and its shared offset in the low 16.
template <u32 MAX_RANK>
struct TileRows {
  struct Term {
    TileDivisor inner_count;
    u32 unused;
    u64 carry;
  };
  u32 count, rank;
  Shared table, unused;
  Term terms[MAX_RANK];

  DEVICE void list(u32 thread) const {
    NO_UNROLL for (u32 row = thread; row < count; row += thread_count()) {
      u64 entry = row * terms[0].carry;
      UNROLL for (u32 k = 1; k < MAX_RANK; k++) {
        if (k >= rank) break;
        entry += terms[k].inner_count.divide(row) * terms[k].carry;
      }
      store_shared(shared_start() + table + row * sizeof(u64), entry);
    }
  }

  // Shares out `slots` items of every row among the block's threads.
  template <class Visit>
  DEVICE void for_each(Row first, u32 slots, TileDivisor to_row, Visit visit) const {
    NO_UNROLL for (u32 item = thread_index(); item < count * slots; item += thread_count()) {
      const u32 row = to_row.divide(item);
      const i64 entry = load_shared<i64>(shared_start() + table + row * sizeof(u64));
      visit(Row{first.shared + u16(entry), first.global + (entry >> 16)}, item - row * slots);
    }
  }
};
