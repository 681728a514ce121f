// Checks the offsets of a ragged batch, and writes the two indices by which an indexed copy pads or
// unpads it. Each thread takes an offset, and a row of the destination.
//
// Offsets [0, 1, 3] with the length 2 give the rows [0, -1, 1, 2] to pad, and [0, 2, 3] to unpad.
#pragma once
#include "routing/entries.cuh"

template <bool TO_PADDED, class Entry>
struct RaggedIndex {
  static constexpr u32 MAX_THREADS = 512;
  static constexpr u64 NONE = ~0ull;

  struct Operands {
    Address offsets, rows, padding;
  };

  struct Params {
    // The rows of their lookup are the packed rows.
    Entries offsets;
    u64 count, length;
    Divisor by_length;
    u64 pads_left;
  };

  static DEVICE void run(const Operands& at, const Params& p) {
    const u64 own = u64(block_index()) * thread_count() + thread_index();
    await_previous_grid();
    if (own < p.offsets.count) {
      // A negative offset is a large one here, and so is the length of a sequence that falls.
      const auto [begin, end] = p.offsets.template read<2>(at.offsets, own).at;
      if (begin > p.offsets.lookup.rows) fail_on_offset(own);
      if (end - begin > p.length) fail_on_offset(own + 1);
    }
    if (own >= p.count) return;
    const u64 row = TO_PADDED ? packed_row(at, p, own) : padded_row(at, p, own);
    store(at.rows + own * sizeof(Entry), Entry(row));
    store(at.padding + own * sizeof(Entry), Entry(row == NONE ? 0 : NONE));
  }

 private:
  static DEVICE u64 packed_row(const Operands& at, const Params& p, u64 padded) {
    const u64 sequence = p.by_length.divide(padded);
    const auto [begin, end] = p.offsets.template read<2>(at.offsets, sequence).at;
    const u64 place = padded - sequence * p.length - (p.pads_left ? p.length - (end - begin) : 0);
    return place < end - begin ? begin + place : NONE;
  }

  static DEVICE u64 padded_row(const Operands& at, const Params& p, u64 packed) {
    // This finds how many offsets are at most the row.
    u64 low = 0;
    for (u64 high = p.offsets.count; low < high;) {
      const u64 middle = (low + high) / 2;
      if (p.offsets.read(at.offsets, middle).at[0] <= packed)
        low = middle + 1;
      else
        high = middle;
    }
    if (low == 0 || low == p.offsets.count) return NONE;
    const auto [begin, end] = p.offsets.template read<2>(at.offsets, low - 1).at;
    return p.pads_left ? low * p.length - (end - packed) : (low - 1) * p.length + (packed - begin);
  }
};
