// Quantises in one read. A team of threads holds a block in its registers, between the search for
// the largest magnitude and the division.
//
// A block is some rows of dense, aligned words. For blocks of 1 x 32 a team is 2 threads with 2
// words each, and for 128 x 128 it is a whole thread block of 512 with 4 each.
#pragma once
#include "blocks/axes.cuh"

template <class Source, class Target, u32 HELD, class Index>
struct FusedQuantize {
  using Operands = BlockOperands;
  static constexpr u32 MAX_THREADS = 1024;

  struct Params {
    // Its axes count blocks. The first goes along a row, and the second from row to row.
    BlockParams grid;
    // The extents of those two axes in numbers, for the blocks at their ends.
    u64 extents[2];
    Offsets row_stride;
    Divisor by_row_words;
    // The extents of a block, and the threads of a team as a power of two.
    u32 block[2];
    u32 team_bits, padding;
  };

  static DEVICE void run(const Operands& at, const Params& p) {
    const u32 team = 1 << p.team_bits, member = thread_index() % team;
    const Index number =
        Index(block_index()) * (thread_count() >> p.team_bits) + (thread_index() >> p.team_bits);
    // A team past the end still takes its part in shuffles and barriers.
    const bool exists = number < p.grid.axes.count;
    u32 lengths[2] = {p.block[0], p.block[1]};
    const Places corner = p.grid.axes.locate(exists ? number : 0, [&](u32 k, Index own) {
      if (k < 2) lengths[k] = lesser<u64>(p.block[k], p.extents[k] - u64(own) * p.block[k]);
    });
    await_previous_grid();

    const Storage<Source> src = {at.src, p.grid.src};
    struct Word {
      bool exists;
      u32 row, column;
      Array<typename Storage<Source>::Number, DENSE_LANES> numbers;
    } words[HELD] = {};
    UNROLL for (u32 n = 0; n < HELD; n++) {
      Word& word = words[n];
      word.row = p.by_row_words.divide(member + n * team);
      word.column = (member + n * team) * DENSE_LANES - word.row * p.block[0];
      word.exists = exists && word.column < lengths[0] && word.row < lengths[1];
      const u64 place = corner.src + word.row * p.row_stride.src + word.column;
      if (word.exists) word.numbers = src.template read<DENSE_LANES>(place);
    }
    const f32 global_scale = p.grid.global_scale(at);

    u32 largest = 0;
    UNROLL for (const Word& word : words) {
      if (word.exists) largest = greater(largest, largest_magnitude(as_singles(word.numbers)));
    }
    const f32 exact = p.grid.rule.scale(greatest_of_team(largest, team), global_scale);
    const f32 scale = p.grid.scales.write(at.scales, corner.scale, exact, exists && member == 0);

    const auto divider = Divider<f32>::by(scale * global_scale);
    const Storage<Target> dst = {at.dst, p.grid.dst};
    UNROLL for (const Word& word : words) {
      if (!word.exists) continue;
      auto numbers = as_singles(word.numbers);
      p.grid.rule.template quantize<Target>(numbers, divider);
      dst.write(corner.dst + word.row * p.row_stride.dst + word.column, numbers);
    }
  }

 private:
  // A team of several warps meets in shared memory, which has a word for each warp.
  static DEVICE u32 greatest_of_team(u32 word, u32 team) {
    word = greatest_of_lanes(word, lesser(team, WARP));
    if (team <= WARP) return word;
    const u32 warp = thread_index() / WARP, warps = team / WARP;
    if (thread_index() % WARP == 0) store_shared(shared_start() + warp * sizeof(u32), word);
    sync_block();
    const u32 other = round_down(warp, warps) + thread_index() % warps;
    return greatest_of_lanes(load_shared<u32>(shared_start() + other * sizeof(u32)), warps);
  }
};
