// Integers along one axis, of which each may name a row.
#pragma once
#include "pieces/lookup.cuh"

struct Entries {
  u64 count, stride;
  u32 skips_negative, asserts;
  Lookup lookup;

  // Those from `first` on, `step` apart. Past the end it reads the last one again.
  template <u32 COUNT = 1>
  DEVICE Array<u64, COUNT> read(Address origin, u64 first, u32 step = 1) const {
    return lookup.entries<COUNT>(
        [&](u32 n) { return origin + lesser(first + n * step, count - 1) * stride; });
  }

  // Whether an entry names a row. A bad one may fail an assertion instead.
  DEVICE bool admits(u64 entry) const {
    if (lookup.names_row(entry)) return true;
    const bool is_negative = lookup.is_negative(entry);
    if (asserts && !(skips_negative && is_negative))
      fail(bad_entry, true, entry, is_negative, lookup.rows);
    return false;
  }
};
