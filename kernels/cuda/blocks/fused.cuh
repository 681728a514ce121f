// Quantises in one read. A team of threads holds a block in its registers, between the search for
// the largest magnitude and the division.
//
// A block is some rows, and each thread holds HELD words of LANES numbers. With words of 16, a team
// for blocks of 1 x 128 is 4 threads with 2 words each, and one for 128 x 128 is 512 such threads.
// A word of fewer than DENSE_LANES is loaded number by number, and needs no alignment.
#pragma once
#include "blocks/axes.cuh"

template <class Source, class Target, u32 LANES, u32 HELD, class Index>
struct FusedQuantize {
  using Operands = BlockOperands;
  static constexpr u32 MAX_THREADS = 1024;

  struct Params {
    // Its axes count blocks. The first goes along a row, and the second from row to row.
    BlockParams grid;
    // The extents of those two axes in numbers, for the blocks at their ends, and their strides.
    u64 extents[2];
    Offsets strides[2];
    u32 block[2];
    // The threads of a team, and those of them that lie along one row, as powers of two.
    u32 team_bits, row_bits;
    // A thread's words lie `step` rows apart, or as many numbers if a block has one row.
    u32 step, padding;
    Offsets word_stride;
  };

  // One thread's part of a block that is quantised.
  struct Part {
    // Those of the block's first number.
    Places corner;
    // The place of the thread's first word in the destination. Word n exists if n steps are less
    // than `room`.
    u64 first;
    i32 room;
    bool stores_scale;
    Scales::Scale scale;
    typename Storage<Target>::template Word<LANES> codes[HELD];

    DEVICE bool has(const Params& p, u32 n) const { return i32(n * p.step) < room; }

    DEVICE void store_at(Address dst, Address scales, const Params& p) const {
      if (stores_scale) p.grid.scales.write(scales, corner.scale, scale);
      UNROLL for (u32 n = 0; n < HELD; n++) {
        if (has(p, n))
          Storage<Target>{dst, p.grid.dst}.write(first + n * p.word_stride.dst, codes[n]);
      }
    }
  };

  static DEVICE void run(const Operands& at, const Params& p) {
    quantized(at, p).store_at(at.dst, at.scales, p);
  }

  // A team past the end has no words, but takes its part in shuffles and barriers.
  static DEVICE Part quantized(const Operands& at, const Params& p) {
    const u32 team = 1 << p.team_bits, member = thread_index() % team;
    const Index number =
        Index(block_index()) * (thread_count() >> p.team_bits) + (thread_index() >> p.team_bits);
    const bool exists = number < Index(p.grid.axes.count);
    const u32 column = member % (1 << p.row_bits) * LANES, row = member >> p.row_bits;
    i32 left[2] = {0, 1};
    Part part;
    part.corner = p.grid.axes.locate(exists ? number : 0, [&](u32 k, Index own) {
      if (k < 2) left[k] = lesser<Index>(p.block[k], p.extents[k] - own * p.block[k]);
    });
    left[0] -= column, left[1] -= row;
    part.room = !exists || left[0] <= 0 ? 0 : p.block[1] > 1 ? left[1] : left[0];
    part.stores_scale = exists && member == 0;

    const Offsets along = LANES < DENSE_LANES ? p.strides[0] : Offsets{1, 1};
    const u64 first = part.corner.src + column * along.src + row * p.strides[1].src;
    part.first = part.corner.dst + column * along.dst + row * p.strides[1].dst;
    await_previous_grid();
    Held<Source, LANES> words[HELD];
    UNROLL for (u32 n = 0; n < HELD; n++) {
      const auto place_of = [&](u32 k) { return first + n * p.word_stride.src + k * along.src; };
      if (part.has(p, n)) words[n].read({at.src, p.grid.src}, place_of);
    }
    const f32 global_scale = p.grid.global_scale(at);

    const u32 largest = greatest_of_team(largest_magnitude(words), team, shared_start());
    part.scale = p.grid.scale_of(largest, global_scale);
    const auto divider = BlockDivider::of(part.scale.value * global_scale, largest);
    UNROLL for (u32 n = 0; n < HELD; n++) part.codes[n] =
        p.grid.rule.template quantize<Target>(words[n].singles(), [&](u32) { return divider; });
    return part;
  }
};
