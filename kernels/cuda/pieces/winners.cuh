// Finds the last pair that names each row of a destination, so that a copy writes each row once.
//
// The result is a new, dense index for the destination. A pair that wins keeps its row. One that
// loses, or names no rows, gets a negative entry: rows [0,1,1,0,2] become [-,-,1,0,2].
#pragma once
#include "core/vector.cuh"
#include "pieces/lookup.cuh"

// `dst` is the new index, and `src` is not used.
struct WinnersOperands : IndexedEnds {
  // Zeros at first. Only the kernels for long indices have these.
  Address marks, table;
};

// The pairs of the given indices, counted in row-major order.
template <u32 MAX_RANK>
struct Pairs {
  static constexpr u64 NO_ROW = ~0ull;

  Lookups lookups;
  Indexer<MAX_RANK> entries;
  u64 count;

  // The destination's row of each pair from `first` on, `step` apart.
  template <u32 COUNT, bool REPORTS>
  DEVICE Array<u64, COUNT> rows(const IndexedEnds& at, u32 first, u32 step) const {
    Offsets places[COUNT];
    UNROLL for (u32 n = 0; n < COUNT; n++) places[n] =
        entries(lesser<u32>(first + n * step, count - 1));
    const auto from =
        lookups.src.entries<COUNT>([&](u32 n) { return at.src_index + places[n].src; });
    auto to = lookups.dst.entries<COUNT>([&](u32 n) { return at.dst_index + places[n].dst; });
    UNROLL for (u32 n = 0; n < COUNT; n++) {
      const bool exists = first + n * step < count;
      const bool names_rows = lookups.name_rows(from.at[n], to.at[n]);
      if (REPORTS && exists && !names_rows) lookups.report(at, from.at[n], to.at[n]);
      if (!exists || !names_rows) to.at[n] = NO_ROW;
    }
    return to;
  }
};

// Fibonacci hashing spreads rows at any even distance over the whole range.
DEVICE u64 hash(u64 row) { return row * 0x9e3779b97f4a7c15ull; }

// For short indices, in one launch that needs no cleared memory. A block puts the rows of a tile of
// pairs into a hash table in shared memory, and then looks up those of all later pairs.
template <class Entry, u32 MAX_RANK>
struct WinnersByTile {
  using Operands = WinnersOperands;
  static constexpr u32 MAX_THREADS = 1024, BATCH = 8;

  struct Params {
    Pairs<MAX_RANK> pairs;
    // Both are powers of two.
    u32 tile, slots;
  };

  // A slot has 0, or else 1 more than the thread that claimed it for its row. That thread's place
  // in `lasts` has the last pair that names the row.
  struct Table {
    Shared slots, rows, lasts;
    u32 mask;

    // The thread that has claimed a slot for `row`, or -1. `peek` gives what a slot holds.
    template <class Peek>
    DEVICE i32 owner_of(u64 row, Peek peek) const {
      for (u32 slot = hash(row) >> 40;; slot++) {
        const i32 owner = i32(peek(slots + (slot & mask) * sizeof(u32))) - 1;
        if (owner < 0 || load_shared<u64>(rows + owner * sizeof(u64)) == row) return owner;
      }
    }

    DEVICE Shared last(u32 owner) const { return lasts + owner * sizeof(u32); }
  };

  static DEVICE void run(const Operands& at, const Params& p) {
    await_previous_grid();
    const Shared rows = shared_start() + p.slots * sizeof(u32);
    const Table table = {shared_start(), rows, rows + p.tile * u32(sizeof(u64)), p.slots - 1};
    NO_UNROLL for (u32 first = block_index() * p.tile; first < p.pairs.count;
                   first += block_count() * p.tile) {
      resolve_tile(at, p, table, first);
      sync_block();
    }
  }

 private:
  static constexpr u64 NO_ROW = Pairs<MAX_RANK>::NO_ROW;

  static DEVICE void resolve_tile(const Operands& at, const Params& p, Table table, u32 first) {
    const u32 me = thread_index(), threads = thread_count(), pair = first + me;
    const bool has_pair = me < p.tile && pair < p.pairs.count;
    const auto rows_from = [&](u32 next) {
      return p.pairs.template rows<BATCH, false>(at, next + me, threads);
    };
    NO_UNROLL for (u32 slot = 4 * me; slot < p.slots; slot += 4 * threads)
        store_shared(table.slots + slot * sizeof(u32), Vector{});
    u32 next = first + p.tile;
    auto later = rows_from(next);
    u64 row = NO_ROW;
    if (has_pair) {
      row = p.pairs.template rows<1, true>(at, pair, 0).at[0];
      store_shared(table.rows + me * sizeof(u64), row), store_shared<u32>(table.last(me), 0);
    }
    sync_block();

    i32 owner = me;
    if (row != NO_ROW) {
      const i32 earlier = table.owner_of(row, [=](Shared at) { return claim_shared(at, me + 1); });
      if (earlier >= 0) owner = earlier;
      max_shared(table.last(owner), pair);
    }
    sync_block();

    while (true) {
      UNROLL for (const u64 other : later.at) {
        if (other == NO_ROW) continue;
        const i32 beaten = table.owner_of(other, [](Shared at) { return load_shared<u32>(at); });
        if (beaten >= 0) max_shared(table.last(beaten), next);
      }
      next += BATCH * threads;
      if (next >= p.pairs.count) break;
      later = rows_from(next);
    }
    sync_block();

    if (!has_pair) return;
    const bool wins = load_shared<u32>(table.last(owner)) == pair;
    store(at.dst + u64(pair) * sizeof(Entry), Entry(wins ? row : NO_ROW));
  }
};

// Long indices take two launches. The first marks each row that it sees, and sees again, in a
// bitmap that L2 holds. Only the pairs of rows that were seen again then meet in a hash table.
template <class Entry, bool STRIKES, u32 MAX_RANK>
struct WinnersByMarks {
  using Operands = WinnersOperands;
  static constexpr u32 MAX_THREADS = 256, BATCH = 4;

  struct Params {
    Pairs<MAX_RANK> pairs;
    // The rows that the bitmap tells apart, and the table.
    u64 buckets, slots;
  };

  static DEVICE void run(const Operands& at, const Params& p) {
    await_previous_grid();
    if (STRIKES && load<u32>(any_seen_again(at)) == 0) return;
    const u32 of_block = BATCH * thread_count();
    NO_UNROLL for (u64 first = u64(block_index()) * of_block + thread_index();
                   first < p.pairs.count; first += u64(block_count()) * of_block) {
      if constexpr (STRIKES) {
        NO_UNROLL for (u32 n = 0; n < BATCH; n++) strike(at, p, first + n * thread_count());
      } else {
        mark(at, p, first);
      }
    }
  }

 private:
  static constexpr u64 NO_ROW = Pairs<MAX_RANK>::NO_ROW;
  static constexpr Entry STRUCK = Entry(1) << (8 * sizeof(Entry) - 1);

  // A row is its own place where there is one for each.
  static DEVICE u64 place_of(u64 row, u64 places, const Params& p) {
    return p.pairs.lookups.dst.rows <= places ? row : multiply_high(hash(row), places);
  }

  // The marks start with a line for this flag. Then each bucket has a bit for "seen", and above it
  // one for "seen again".
  static DEVICE Address any_seen_again(const Operands& at) { return at.marks; }

  struct Mark {
    Address word;
    u32 seen;
  };

  static DEVICE Mark mark_of(const Operands& at, const Params& p, u64 row) {
    const u64 bucket = place_of(row, p.buckets, p);
    return {at.marks + LINE + bucket / 16 * sizeof(u32), 1u << 2 * (bucket % 16)};
  }

  static DEVICE Address entry_of(const Operands& at, u64 pair) {
    return at.dst + pair * sizeof(Entry);
  }

  static DEVICE void mark(const Operands& at, const Params& p, u32 first) {
    const auto rows = p.pairs.template rows<BATCH, true>(at, first, thread_count());
    Mark marks[BATCH];
    u32 before[BATCH] = {};
    UNROLL for (u32 n = 0; n < BATCH; n++) {
      const u32 pair = first + n * thread_count();
      if (pair < p.pairs.count) store(entry_of(at, pair), Entry(rows.at[n]));
      marks[n] = mark_of(at, p, rows.at[n]);
      if (rows.at[n] != NO_ROW) before[n] = or_relaxed(marks[n].word, marks[n].seen);
    }
    UNROLL for (u32 n = 0; n < BATCH; n++) {
      if ((before[n] & 3 * marks[n].seen) != marks[n].seen) continue;
      or_relaxed(marks[n].word, 2 * marks[n].seen);
      if (load<u32>(any_seen_again(at)) == 0) store<u32>(any_seen_again(at), 1);
    }
  }

  // A slot has 0, or else 1 more than the last pair so far of some row. Of two pairs that meet
  // there, the earlier is struck out. Its entry keeps the row, by which others know the slot.
  static DEVICE void strike(const Operands& at, const Params& p, u64 pair) {
    if (pair >= p.pairs.count) return;
    const Entry row = load<Entry>(entry_of(at, pair));
    if (row & STRUCK) return;
    const Mark mark = mark_of(at, p, row);
    if ((load<u32>(mark.word) & 2 * mark.seen) == 0) return;
    for (u64 slot = place_of(row, p.slots, p);; slot = slot + 1 < p.slots ? slot + 1 : 0) {
      const Address place = at.table + slot * sizeof(u32);
      u32 holder = claim_relaxed(place, pair + 1);
      if (holder == 0) return;
      if ((load<Entry>(entry_of(at, holder - 1)) & ~STRUCK) != row) continue;
      if (holder < pair + 1) holder = max_relaxed(place, pair + 1);
      return store(entry_of(at, lesser<u64>(holder - 1, pair)), row | STRUCK);
    }
  }
};
