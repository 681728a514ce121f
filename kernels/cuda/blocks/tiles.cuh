// Makes one or two results from one read of a tile of 128 x 128 numbers. A result's blocks may run
// down the columns, and its codes may be transposed. Training wants both beside the plain result.
//
// The source's rows are dense. Thread (x, y) of 16 x 16 holds a patch of 8 x 8 in its registers:
// the numbers from column 8x on, in the rows from 8y on.
#pragma once
#include "blocks/axes.cuh"

// Which lines of a tile a result's blocks lie along. One without blocks is only cast.
enum class BlockLines { None, Rows, Columns };

// If TRANSPOSED, its codes are dense down the source's columns.
template <class Stored, BlockLines LINES, bool TRANSPOSED>
struct TileResult {};

struct NoResult {};

template <class Source, class First, class Second>
struct BlockTiles {
  static constexpr u32 PATCH = DENSE_LANES, PATCHES = 16, SIDE = PATCH * PATCHES;
  static constexpr u32 MAX_THREADS = PATCHES * PATCHES;
  static constexpr u32 RESIDENT = sizeof(Held<Source, PATCH>) <= VECTOR ? 3 : 2;

  struct Operands {
    // The global scale may be null.
    Address src, global_scale;
    Address first_dst, first_scales, second_dst, second_scales;
  };

  struct Result {
    // Its axes count tiles. The first goes along a row, and the second from row to row.
    BlockParams grid;
    // The strides of those two, for each number and for each block.
    Places strides[2];
    // A block's length along its lines, which is at least PATCH, and its lines, as powers of two.
    u32 length_bits, lines_bits;
  };

  struct Params {
    Result results[2];
    // Those of the two axes. A dense one is whole patches.
    u64 extents[2];
  };

  static DEVICE void run(const Operands& at, const Params& p) {
    const Result& first = p.results[0];
    Tile tile = {};
    const Places corner = first.grid.axes.locate(block_index(), [&](u32 k, u32 own) {
      if (k < 2) tile.extents[k] = lesser<u64>(SIDE, p.extents[k] - u64(own) * SIDE);
    });
    const u32 column = x() * PATCH, row = y() * PATCH;
    const Storage<Source> src = {at.src, first.grid.src};
    await_previous_grid();
    UNROLL for (u32 k = 0; k < PATCH; k++) {
      const auto place_of = [&](u32) {
        return corner.src + column + (row + k) * first.strides[1].src;
      };
      if (column < tile.extents[0] && row + k < tile.extents[1]) tile.rows[k].read(src, place_of);
    }

    make(First(), tile, {0, at.first_dst, at.first_scales, 0, at.global_scale}, first, corner);
    if constexpr (!IS_SAME<Second, NoResult>) {
      const Result& second = p.results[1];
      sync_block();
      make(Second(), tile, {0, at.second_dst, at.second_scales, 0, at.global_scale}, second,
           second.grid.axes.locate(block_index()));
    }
  }

 private:
  // What a thread has of a tile.
  struct Tile {
    // The columns and the rows that exist. The others hold zeros.
    u32 extents[2];
    // Those of its patch.
    Held<Source, PATCH> rows[PATCH];

    // Row or column k of the patch, where `of_row` gives the numbers of a row.
    template <bool IS_COLUMN, class OfRow>
    DEVICE auto line(u32 k, OfRow of_row) const {
      auto line = of_row(rows[k]);
      if constexpr (IS_COLUMN) {
        UNROLL for (u32 row = 0; row < PATCH; row++) line.at[row] = of_row(rows[row]).at[k];
      }
      return line;
    }

    template <bool IS_COLUMN>
    DEVICE auto numbers(u32 k) const {
      return line<IS_COLUMN>(k, [](const auto& row) { return row.numbers(); });
    }

    template <bool IS_COLUMN>
    DEVICE auto singles(u32 k) const {
      return line<IS_COLUMN>(k, [](const auto& row) { return row.singles(); });
    }

    // The largest magnitude of each row or column. Halves are compared two at a time.
    template <bool OF_COLUMNS>
    DEVICE Array<u32, PATCH> maxima() const {
      Array<u32, PATCH> all;
      if constexpr (OF_COLUMNS && IS_HALF<Source>) {
        Array<u32, PATCH / 2> twos = {};
        UNROLL for (const auto& row : rows) {
          UNROLL for (u32 k = 0; k < PATCH / 2; k++) twos.at[k] =
              greater_halves(twos.at[k], row.words[0].at[0].word[k] & 0x7fff7fff);
        }
        const auto largest = reinterpret<Held<Source, PATCH>>(twos).singles();
        UNROLL for (u32 k = 0; k < PATCH; k++) all.at[k] = magnitude_bits(largest.at[k]);
      } else {
        UNROLL for (u32 k = 0; k < PATCH; k++) all.at[k] =
            OF_COLUMNS ? largest_magnitude(singles<true>(k)) : rows[k].largest_magnitude();
      }
      return all;
    }
  };

  static DEVICE u32 x() { return thread_index() % PATCHES; }
  static DEVICE u32 y() { return thread_index() / PATCHES; }

  // Shared memory has two tables, with an f32 for each line and each patch along it. Their pitch
  // spreads the patches over the banks. The first has maxima and then divisors, and the second
  // reciprocals. After them come the words in which warps meet, and those of a transposition.
  static constexpr u32 PITCH = SIDE * sizeof(f32) + VECTOR, TABLE = PATCHES * PITCH;
  static constexpr u32 MEETING = 2 * TABLE, EXCHANGE = MEETING + 2 * LINE;

  static DEVICE Shared entry(u32 patch, u32 line) {
    return shared_start() + patch * PITCH + line * u32(sizeof(f32));
  }

  template <class Target, BlockLines LINES, bool TRANSPOSED>
  static DEVICE void make(TileResult<Target, LINES, TRANSPOSED>, const Tile& tile,
                          const BlockOperands& at, const Result& p, Places corner) {
    auto words = codes<Target, LINES, TRANSPOSED>(tile, at, p, corner.scale);
    if constexpr (TRANSPOSED) words = swap_across_diagonal(words);

    const u32 dense = x() * PATCH, line = y() * PATCH;
    const u64 pitch = p.strides[!TRANSPOSED].dst;
    UNROLL for (u32 k = 0; k < PATCH; k++) {
      if (dense < tile.extents[TRANSPOSED] && line + k < tile.extents[!TRANSPOSED])
        Storage<Target>{at.dst, p.grid.dst}.write(corner.dst + dense + (line + k) * pitch,
                                                  words.at[k]);
    }
  }

  // A word for each row of the thread's patch, or for each column if TRANSPOSED.
  template <class Target, BlockLines LINES, bool TRANSPOSED>
  static DEVICE auto codes(const Tile& tile, const BlockOperands& at, const Result& p,
                           u64 first_scale) {
    Array<typename Storage<Target>::template Word<PATCH>, PATCH> words;
    if constexpr (LINES != BlockLines::None) {
      constexpr bool BY_COLUMNS = LINES == BlockLines::Columns;
      const auto dividers = scale_blocks<BY_COLUMNS>(tile, at, p, first_scale);
      UNROLL for (u32 k = 0; k < PATCH; k++) words.at[k] = p.grid.rule.template quantize<Target>(
          tile.template singles<TRANSPOSED>(k),
          [&](u32 lane) { return dividers.at[TRANSPOSED == BY_COLUMNS ? k : lane]; });
    } else if constexpr (TRANSPOSED && IS_NIBBLE<Source> && IS_SAME<Source, Target>) {
      words = transpose_nibbles(reinterpret<decltype(words)>(tile.rows));
    } else {
      UNROLL for (u32 k = 0; k < PATCH; k++) words.at[k] =
          Storage<Target>::pack(tile.template numbers<TRANSPOSED>(k));
    }
    return words;
  }

  // Stores the scales of the tile's blocks, and gives the divider for each line of the thread's
  // patch.
  template <bool BY_COLUMNS>
  static DEVICE Array<BlockDivider, PATCH> scale_blocks(const Tile& tile, const BlockOperands& at,
                                                        const Result& p, u64 first_scale) {
    const u32 patch = BY_COLUMNS ? y() : x(), first_line = (BY_COLUMNS ? x() : y()) * PATCH;
    store_entries(entry(patch, first_line), tile.template maxima<BY_COLUMNS>());
    const f32 global_scale = p.grid.global_scale(at);
    sync_block();

    // Now a thread takes one line of one block. The tile's threads are two for each line.
    const u32 patches = (1 << p.length_bits) / PATCH, team = 1 << p.lines_bits;
    const u32 line = thread_index() % SIDE;
    NO_UNROLL for (u32 round = 0; 2 * round * patches < PATCHES; round++) {
      const u32 block = 2 * round + thread_index() / SIDE, begin = block * patches;
      const u32 end = lesser(begin + patches, PATCHES);
      u32 largest = 0;
      for (u32 k = begin; k < end; k++)
        largest = greater(largest, load_shared<u32>(entry(k, line)));
      // The rounds take turns between two meeting places, so one barrier in each is enough.
      largest = greatest_of_team(largest, team, shared_start() + MEETING + round % 2 * LINE);
      if (begin >= PATCHES) continue;

      const auto scale = p.grid.scale_of(largest, global_scale);
      const bool exists =
          begin * PATCH < tile.extents[BY_COLUMNS] && line < tile.extents[!BY_COLUMNS];
      const u64 place = first_scale + block * p.strides[BY_COLUMNS].scale +
                        (line >> p.lines_bits) * p.strides[!BY_COLUMNS].scale;
      if (exists && line % team == 0) p.grid.scales.write(at.scales, place, scale);
      const auto divider = BlockDivider::of(scale.value * global_scale, largest);
      store_shared(entry(begin, line), divider.divisor);
      store_shared(entry(begin, line) + TABLE, divider.reciprocal);
    }
    sync_block();

    const Shared own = entry(round_down(patch, patches), first_line);
    const auto divisors = load_entries(own), reciprocals = load_entries(own + TABLE);
    Array<BlockDivider, PATCH> dividers;
    UNROLL for (u32 k = 0; k < PATCH; k++) dividers.at[k] = {divisors.at[k], reciprocals.at[k]};
    return dividers;
  }

  static DEVICE void store_entries(Shared at, Array<u32, PATCH> entries) {
    const auto [low, high] = reinterpret<Array<Vector, 2>>(entries).at;
    store_shared(at, low), store_shared(at + VECTOR, high);
  }

  static DEVICE Array<f32, PATCH> load_entries(Shared at) {
    const Array<Vector, 2> both = {load_shared<Vector>(at), load_shared<Vector>(at + VECTOR)};
    return reinterpret<Array<f32, PATCH>>(both);
  }

  // Gives the words of thread (y, x), so that neighbouring threads store neighbouring words. The
  // XOR keeps both accesses free of bank conflicts.
  template <class Word>
  static DEVICE Array<Word, PATCH> swap_across_diagonal(Array<Word, PATCH> words) {
    static_assert(sizeof(Word) <= PATCH, "shared memory has a byte for each code");
    const auto place = [](u32 k, u32 group) {
      return shared_start() + EXCHANGE +
             ((k * PATCHES + group) * PATCHES + (x() ^ y())) * u32(sizeof(Word));
    };
    UNROLL for (u32 k = 0; k < PATCH; k++) store_shared(place(k, x()), words.at[k]);
    sync_block();
    UNROLL for (u32 k = 0; k < PATCH; k++) words.at[k] = load_shared<Word>(place(k, y()));
    return words;
  }
};
