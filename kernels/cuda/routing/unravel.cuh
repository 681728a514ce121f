// Each thread turns a flat position into its coordinate on each axis.
#pragma once
#include "core/index.cuh"

struct Unravel {
  static constexpr u32 MAX_THREADS = 512, MAX_RANK = 64;

  struct Operands {
    Address positions, count, dst;
  };

  struct Params {
    u64 room, rank;
    // To the next position's coordinates, and to the next coordinate.
    u64 strides[2];
    u64 extents[MAX_RANK];
    Divisor by_extent[MAX_RANK];
  };

  static DEVICE void run(const Operands& at, const Params& p) {
    const u64 own = u64(block_index()) * thread_count() + thread_index();
    await_previous_grid();
    if (own >= lesser(p.room, load<u64>(at.count))) return;
    u64 position = load<u64>(at.positions + own * sizeof(u64));
    for (u32 axis = p.rank; axis-- > 0;) {
      const u64 outer = p.by_extent[axis].divide(position);
      store(at.dst + own * p.strides[0] + axis * p.strides[1], position - outer * p.extents[axis]);
      position = outer;
    }
  }
};
