// From the entries of an index to places in the array that it indexes.
#pragma once
#include "convert.cuh"
#include "index.cuh"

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

  u32 entry_bytes, is_signed, is_loose, axes;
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
    if (is_loose) {
      read([&](Address at) { return load_bytes(at); });
    } else if (entry_bytes == sizeof(u64)) {
      read([](Address at) { return load<u64>(at); });
    } else if (entry_bytes == sizeof(u32)) {
      read([](Address at) { return load<u32>(at); });
    }
    if (is_signed && entry_bytes == sizeof(u32)) {
      UNROLL for (u64& entry : all.at) entry = i64(i32(entry));
    }
    return all;
  }

  DEVICE bool names_row(u64 entry) const { return entry < rows; }
  DEVICE bool is_padding(u64 entry) const { return is_signed && i64(entry) < 0; }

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

 private:
  DEVICE u64 load_bytes(Address at) const {
    u64 entry = 0;
    NO_UNROLL for (u32 k = 0; k < entry_bytes; k++) entry |= u64(load<u8>(at + k)) << 8 * k;
    return entry;
  }
};

struct Lookups {
  Lookup src, dst;
  // After the pairs come so many more that are known to name a row that does not exist.
  u64 missing;

  DEVICE bool name_rows(u64 from, u64 to) const { return src.names_row(from) && dst.names_row(to); }

  // One thread of the launch calls this.
  DEVICE void count_missing(const IndexedEnds& at) const {
    if (missing > 0 && at.skipped) add_relaxed(at.skipped, missing);
  }

  // One thread of each pair that names no rows calls this.
  DEVICE void count_skipped(const IndexedEnds& at, u64 from, u64 to) const {
    if (at.skipped && !src.is_padding(from) && !dst.is_padding(to)) add_relaxed(at.skipped, 1);
  }
};
