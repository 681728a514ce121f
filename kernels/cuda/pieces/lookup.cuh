// From the entries of an index to places in the array that it indexes.
#pragma once
#include "core/assertion.cuh"
#include "core/index.cuh"
#include "element/convert.cuh"

// The operands of a copy under indices.
struct IndexedEnds : Ends {
  Address src_index, dst_index;
  // A count that starts at zero, or else null.
  Address skipped;
};

// One side's index. A side without one has entries of no bytes, which all name its one row.
struct Lookup {
  static constexpr u32 MAX_AXES = 4;

  // An entry counts through some axes, and is located as by Indexer.
  struct Term {
    Divisor inner_count;
    u64 carry;
    FactorOffsets factors;
  };

  // The entries are aligned.
  u32 entry_bytes, is_signed, axes, unused;
  // An entry under this names a row.
  u64 rows;
  Term terms[MAX_AXES];

  // All loads are under way before any is waited for.
  template <u32 COUNT, class Locate>
  DEVICE Array<u64, COUNT> entries(Locate address_of) const {
    Array<u64, COUNT> all = {};
    const auto read = [&](auto entry) {
      UNROLL for (u32 n = 0; n < COUNT; n++) all.at[n] = entry(address_of(n));
    };
    if (entry_bytes == sizeof(u64)) {
      read([](Address at) { return load<u64>(at); });
    } else if (entry_bytes == sizeof(u32)) {
      read([](Address at) { return load<u32>(at); });
    }
    if (is_signed && entry_bytes == sizeof(u32)) {
      UNROLL for (u64& entry : all.at) entry = i64(i32(entry));
    }
    return all;
  }

  DEVICE u64 entry(Address at) const {
    return entries<1>([=](u32) { return at; }).at[0];
  }

  DEVICE bool names_row(u64 entry) const { return entry < rows; }
  DEVICE bool is_negative(u64 entry) const { return is_signed && i64(entry) < 0; }

  struct Row {
    u64 offset;
    FactorOffsets factors;
  };

  template <u32 COUNT>
  DEVICE Array<Row, COUNT> rows_of(Array<u64, COUNT> entries) const {
    Array<Row, COUNT> sums = {};
    const auto add = [](Row& sum, const Term& term, u64 quotient) {
      sum = {sum.offset + quotient * term.carry, sum.factors + term.factors * quotient};
    };
    UNROLL for (u32 n = 0; n < COUNT; n++) add(sums.at[n], terms[0], entries.at[n]);
    NO_UNROLL for (u32 k = 1; k < axes; k++) {
      UNROLL for (u32 n = 0; n < COUNT; n++)
          add(sums.at[n], terms[k], terms[k].inner_count.divide(entries.at[n]));
    }
    return sums;
  }

  DEVICE Row row(u64 entry) const { return rows_of<1>({entry}).at[0]; }
};

// How a copy deals with a row of the destination that several pairs name. The last of those wins.
enum class Duplicates {
  // There are none, or the caller does not mind.
  Ignored,
  // Each warp reads all entries. See `Lookups::is_overwritten`.
  LookedAhead,
  // The grid just before has struck out the losers, and has written nothing else. See winners.cuh.
  JustResolved,
};

struct Lookups {
  Lookup src, dst;
  // Whether a negative entry is padding, and whether a bad one fails an assertion.
  u32 skips_negative, asserts;
  // The pairs to look ahead through, if any, and the bytes from one to the next in each index.
  u64 pairs;
  Offsets steps;

  DEVICE bool name_rows(u64 from, u64 to) const { return src.names_row(from) && dst.names_row(to); }

  // One thread of each pair that names no rows calls this.
  DEVICE void report(const IndexedEnds& at, u64 from, u64 to) const {
    if (skips_negative && (src.is_negative(from) || dst.is_negative(to))) return;
    if (at.skipped) add_relaxed(at.skipped, 1);
    if (!asserts) return;
    const bool is_src = !src.names_row(from);
    fail(bad_entry, is_src, is_src ? from : to,
         is_src ? src.is_negative(from) : dst.is_negative(to), is_src ? src.rows : dst.rows);
  }

  // Whether a later pair writes row `to`, which is named `place` bytes into the destination's
  // index. That has one dimension, and runs upwards. A whole warp calls this: its lanes share the
  // entries, and then compare them with each pair that any lane has.
  DEVICE bool is_overwritten(const IndexedEnds& at, u32 place, u64 to) const {
    return pairs <= WARP ? look_ahead<1>(at, place, to) : look_ahead<4>(at, place, to);
  }

 private:
  template <u32 PER_LANE>
  DEVICE bool look_ahead(const IndexedEnds& at, u32 place, u64 to) const {
    bool has_lost = false;
    NO_UNROLL for (u32 first = 0; first < pairs; first += PER_LANE * WARP) {
      const auto pair = [&](u32 n) {
        return lesser<u32>(first + n * WARP + thread_index() % WARP, pairs - 1);
      };
      const auto read =
          src.entries<PER_LANE>([&](u32 n) { return at.src_index + pair(n) * steps.src; });
      const auto written =
          dst.entries<PER_LANE>([&](u32 n) { return at.dst_index + pair(n) * steps.dst; });
      for (u32 waiting = ~0u; waiting != 0;) {
        const u32 lane = highest_one(waiting), its_place = shuffle_word(place, lane);
        const u64 its_row = u64(shuffle_word(to >> 32, lane)) << 32 | shuffle_word(to, lane);
        bool beats_it = false;
        UNROLL for (u32 n = 0; n < PER_LANE; n++) {
          beats_it |= written.at[n] == its_row && src.names_row(read.at[n]) &&
                      pair(n) * u32(steps.dst) > its_place;
        }
        const bool is_beaten = vote(beats_it) != 0;
        has_lost |= is_beaten && place == its_place;
        waiting &= ~vote(place == its_place);
      }
    }
    return has_lost;
  }
};
