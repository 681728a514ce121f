// Quantises in one read. A team of threads holds a block in its registers, between the search for
// the largest magnitude and the division.
//
// A block is some rows, and each thread holds HELD words of LANES numbers. With words of 16, a team
// for blocks of 1 x 128 is 4 threads with 2 words each, and one for 128 x 128 is 512 such threads.
// A word of fewer than DENSE_LANES is loaded number by number, and needs no alignment.
#pragma once
#include "blocks/axes.cuh"
#include "blocks/edges.cuh"

// Where one thread's part of a block lies.
struct Share {
  // Those of the block's first number.
  Places corner;
  // The places of the thread's first word, and the steps to each next word and lane.
  Offsets first, word_stride, lane_stride;
  // Word n exists if n steps are less than `room`.
  i32 room, step;
  bool stores_scale;

  DEVICE bool has(u32 n) const { return i32(n * step) < room; }
};

// Teams for any blocks. Their grid's first axis goes along a row, and its second from row to row.
struct BoxTeams {
  // The extents of those two axes in numbers, for the blocks at their ends, and their strides.
  u64 extents[2];
  Offsets strides[2];
  u32 block[2];
  // The threads of a team that lie along one row, as a power of two.
  u32 row_bits;
  // A thread's words lie `step` rows apart, or as many numbers if a block has one row.
  u32 step;
  Offsets word_stride;

  template <u32 LANES, class Index>
  DEVICE Share locate(const Axes& grid, Index number, u32 member) const {
    const bool exists = number < Index(grid.count);
    const u32 column = member % (1 << row_bits) * LANES, row = member >> row_bits;
    i32 left[2] = {0, 1};
    const Places corner = grid.locate(exists ? number : 0, [&](u32 k, Index own) {
      if (k < 2) left[k] = lesser<Index>(block[k], extents[k] - own * block[k]);
    });
    left[0] -= column, left[1] -= row;
    const i32 room = !exists || left[0] <= 0 ? 0 : block[1] > 1 ? left[1] : left[0];
    const Offsets along = LANES < DENSE_LANES ? strides[0] : Offsets{1, 1};
    const Offsets first = {corner.src + column * along.src + row * strides[1].src,
                           corner.dst + column * along.dst + row * strides[1].dst};
    return {corner, first, word_stride, along, room, i32(step), exists && member == 0};
  }
};

// Teams for blocks along the dense rows of a matrix, whose places have 31 bits. Those are by far
// the commonest, and `BoxTeams` would take as many instructions to locate them as their numbers do.
struct RowTeams {
  u32 count, blocks_per_row;
  NarrowDivisor to_row;
  u32 block, extent, src_pitch, dst_pitch;
  // From a block's scale to the next in its row, and in its column.
  u64 scale_strides[2];

  template <u32 LANES>
  DEVICE Share locate(u32 number, u32 member, u32 team) const {
    const u32 row = to_row.divide(number);
    const u32 column = number - row * blocks_per_row, begin = column * block;
    const u32 first = begin + member * LANES, step = team * LANES;
    const bool exists = number < count;
    return {{0, 0, column * scale_strides[0] + row * scale_strides[1]},
            {row * src_pitch + first, row * dst_pitch + first},
            {step, step},
            {1, 1},
            exists ? i32(lesser(begin + block, extent) - first) : 0,
            i32(step),
            exists && member == 0};
  }
};

// The same for rows that start anywhere. See edges.cuh.
struct UnalignedRowTeams;

// `Teams` is one of those two, or else the type of an index of `BoxTeams`.
template <class Source, class Target, u32 LANES, u32 HELD, class Teams>
struct FusedQuantize {
  using Operands = BlockOperands;
  static constexpr u32 MAX_THREADS = 1024;
  static constexpr bool HAS_EDGES = IS_SAME<Teams, UnalignedRowTeams>;
  static constexpr bool BY_ROWS = HAS_EDGES || IS_SAME<Teams, RowTeams>;

  struct Params {
    // The threads of a team, as a power of two.
    u32 team_bits, unused;
    RowTeams rows;
    // Its axes count blocks.
    BlockParams grid;
    BoxTeams boxes;
  };

  // One thread's part of a block that is quantised.
  struct Part : Share {
    Scales::Scale scale;
    typename Storage<Target>::template Word<LANES> codes[HELD];

    DEVICE void store_at(Address dst, Address scales, const Params& p) const {
      const Packing packing = BY_ROWS ? Packing{} : p.grid.dst;
      UNROLL for (u32 n = 0; n < HELD; n++) {
        if (has(n)) Storage<Target>{dst, packing}.write(first.dst + n * word_stride.dst, codes[n]);
      }
      if (stores_scale) p.grid.scales.write(scales, corner.scale, scale);
    }
  };

  static DEVICE void run(const Operands& at, const Params& p) {
    quantized(at, p).store_at(at.dst, at.scales, p);
  }

  // A team past the end has no words, but takes its part in shuffles and barriers. Edges are stored
  // at once.
  static DEVICE Part quantized(const Operands& at, const Params& p) {
    Edges<Source> edges;
    Part part = {locate(at, p, edges)};
    const Packing packing = BY_ROWS ? Packing{} : p.grid.src;
    await_previous_grid();
    Held<Source, LANES> words[HELD];
    UNROLL for (u32 n = 0; n < HELD; n++) {
      const u64 first = part.first.src + n * part.word_stride.src;
      const auto place_of = [&](u32 k) { return first + k * part.lane_stride.src; };
      if (!part.has(n)) continue;
      if constexpr (HAS_EDGES)
        words[n].gather({at.src, packing}, first, 1);
      else
        words[n].read({at.src, packing}, place_of);
    }
    if constexpr (HAS_EDGES) edges.read({at.src, packing}, part.first.src, 1);
    const f32 global_scale = p.grid.global_scale(at);

    u32 largest = largest_magnitude(words);
    if constexpr (HAS_EDGES) largest = greater(largest, edges.largest_magnitude());
    largest = greatest_of_team(largest, 1 << p.team_bits, shared_start());
    part.scale = p.grid.scale_of(largest, global_scale);
    const auto divider = BlockDivider::of(part.scale.value * global_scale, largest);
    const auto codes_of = [&](const auto& word) {
      return p.grid.rule.template quantize<Target>(word.singles(), [&](u32) { return divider; });
    };
    if constexpr (HAS_EDGES)
      edges.write(Storage<Target>{at.dst, packing}, part.first.dst, codes_of);
    UNROLL for (u32 n = 0; n < HELD; n++) part.codes[n] = codes_of(words[n]);
    return part;
  }

 private:
  static DEVICE Share locate(const Operands& at, const Params& p, Edges<Source>& edges) {
    using Index = Either<BY_ROWS, u32, Teams>;
    const u32 team = 1 << p.team_bits, member = thread_index() % team;
    const Index number =
        Index(block_index()) * (thread_count() >> p.team_bits) + (thread_index() >> p.team_bits);
    if constexpr (HAS_EDGES) {
      Share share = p.rows.template locate<LANES>(number, 0, team);
      const u32 position = Storage<Target>{at.dst, p.grid.dst}.position(share.first.dst);
      const auto [start, room] = edges.cut(position, share.room, member);
      share.first = {share.first.src + start, share.first.dst + start};
      share.room = room, share.stores_scale &= member == 0;
      return share;
    } else if constexpr (BY_ROWS) {
      return p.rows.template locate<LANES>(number, member, team);
    } else {
      return p.boxes.template locate<LANES>(p.grid.axes, number, member);
    }
  }
};
