// The index space of numbers that lie in blocks, and what all kernels of blocks take.
#pragma once
#include "blocks/scales.cuh"

// Where an index lies in each operand, in elements.
struct Places {
  u64 src, dst, scale, beside;
};

struct Axes {
  static constexpr u32 MAX_AXES = 8;

  struct Axis {
    u64 extent;
    Divisor by_extent, by_block;
    // The first two are for each index, and the others for each block.
    Places strides;
  };

  u64 rank, count;
  Axis axes[MAX_AXES];

  // `visit(k, coordinate)` is shown the index's place on each axis.
  template <class Index, class Visit>
  DEVICE Places locate(Index index, Visit visit) const {
    Places sum = {};
    UNROLL for (u32 k = 0; k < MAX_AXES; k++) {
      if (k >= u32(rank)) break;
      const Axis& axis = axes[k];
      const Index outer = axis.by_extent.divide(index), own = index - outer * Index(axis.extent);
      const Index block = axis.by_block.divide(own);
      sum = {sum.src + own * axis.strides.src, sum.dst + own * axis.strides.dst,
             sum.scale + block * axis.strides.scale, sum.beside + block * axis.strides.beside};
      visit(k, own);
      index = outer;
    }
    return sum;
  }

  template <class Index>
  DEVICE Places locate(Index index) const {
    return locate(index, [](u32, Index) {});
  }
};

struct BlockOperands {
  Address src, dst, scales;
  // Each of these may be null. The first has an f32 for each block: its maximum, or its zero point.
  Address beside, global_scale;
};

struct BlockParams {
  Scales scales;
  Rule rule;
  Packing src, dst;
  // The first axis may count on from this, to the end of a run. See passes.cuh.
  u64 row_length;
  Axes axes;

  DEVICE f32 global_scale(const BlockOperands& at) const {
    return at.global_scale ? load<f32>(at.global_scale) : rule.global_scale;
  }

  DEVICE Scales::Scale scale_of(u32 largest_bits, f32 global_scale) const {
    return scales.nearest(rule.scale(largest_bits, global_scale));
  }
};
