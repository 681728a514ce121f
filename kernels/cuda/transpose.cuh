// The N-dimensional tiled transpose. A block moves one tile, a box of the index space, in four
// steps:
//
//   survey    Finds the tile, and lists where each of its rows starts on both sides.
//   load      Copies the source's rows into an image in shared memory, in aligned vectors.
//   permute   Moves each word to a second image, which has the destination's rows.
//   store     Writes those rows: whole sectors in vectors, and then their ragged ends.
//
// A tile of 3 x 5 words of 4 bytes, from rows 52 bytes apart to rows 44 bytes apart. Each | is at a
// multiple of 16 bytes, and each dot is a word that is not the tile's:
//
//   source and first image     second image and destination
//   |a0 a1 a2 a3|a4 .  .  . |  |a0 b0 c0 . |
//   |.  b0 b1 b2|b3 b4 .  . |  |.  .  .  a1|b1 c1 .  . |
//   |.  .  c0 c1|c2 c3 c4 . |  |.  .  a2 b2|c2 .  .  . |    and so on
//
// Both images keep each row at its global address modulo 16. So loads and stores are aligned
// vectors whatever the pitches are, and the permutation between the images is affine: word (i, j)
// goes from i * from_i + j * from_j to i * to_i + j * to_j. A flip within a source row is a
// negative pitch in the first image, and a broadcast a pitch of 0.
//
// The tile's shape is a run-time value, so one kernel for each word size serves every layout.
#pragma once
#include "convert.cuh"
#include "vector.cuh"

// Exact while dividend * divisor < 2^31, as within a tile.
struct TileDivisor {
  u32 multiplier;

  static DEVICE TileDivisor one() { return {1u << 31}; }
  DEVICE u32 divide(u32 dividend) const { return multiply_high(2 * dividend, multiplier); }
};

// The start of a row in both memories.
struct Row {
  Shared shared;
  Address global;
};

// The rows of one side of a tile. Each is located once, as by Indexer, and listed in shared memory:
// its global offset in the high 48 bits of an entry, and its shared offset in the low 16.
template <u32 MAX_RANK>
struct Rows {
  struct Term {
    TileDivisor inner_count;
    u32 unused;
    u64 carry;
  };
  u32 count, rank;
  Shared table, unused;
  Term terms[MAX_RANK];

  DEVICE void list(u32 thread) const {
    NO_UNROLL for (u32 row = thread; row < count; row += thread_count()) {
      u64 entry = row * terms[0].carry;
      UNROLL for (u32 k = 1; k < MAX_RANK; k++) {
        if (k >= rank) break;
        entry += terms[k].inner_count.divide(row) * terms[k].carry;
      }
      store_shared(table + row * sizeof(u64), entry);
    }
  }

  // Shares out `slots` items of every row among the block's threads.
  template <class Visit>
  DEVICE void for_each(Row first, u32 slots, TileDivisor to_row, Visit visit) const {
    NO_UNROLL for (u32 item = thread_index(); item < count * slots; item += thread_count()) {
      const u32 row = to_row.divide(item);
      const i64 entry = load_shared<i64>(table + row * sizeof(u64));
      visit(Row{first.shared + u16(entry), first.global + (entry >> 16)}, item - row * slots);
    }
  }
};

template <class Move, u32 MAX_RANK>
struct Transpose {
  using Word = typename Move::From;
  using Operands = Ends;
  static constexpr u32 MAX_THREADS = 512;
  // No tile has more words than 2^16.
  static constexpr u32 TILE_RANK = MAX_RANK < 16 ? MAX_RANK : 16;
  // No grid has more blocks than 2^31.
  static constexpr u32 GRID_RANK = MAX_RANK < 31 ? MAX_RANK : 31;

  // A dimension along which there is more than one tile. The last tile moves back to end with it.
  struct GridDim {
    // A Divisor by `tiles`.
    u32 multiplier, shift;
    u32 tiles;
    // Whether neighbours on it have parts of the same rows of the destination.
    u32 cuts_rows;
    Offsets step, last_moves_back;

    DEVICE u32 divide(u32 index) const { return multiply_high(2 * index, multiplier) >> shift; }
  };

  struct Load {
    // All of the source.
    Span span;
    // How far before and after its first row's start a tile's loads may reach.
    u64 reach_back, reach;
    // The aligned vectors that hold a row, wherever it starts.
    u32 vectors;
    TileDivisor to_row;
    Rows<TILE_RANK> rows;
  };

  // A thread walks `steps` words along one dimension, and one more if its place on that dimension
  // is under `longer`. It does so `laps` times along another. The starts of these walks form a box,
  // located as by Indexer.
  struct Permute {
    struct Term {
      TileDivisor inner_count;
      Shared from, to;
      u32 place;
    };
    // Where index zero is in the first row, which a flip puts at its end.
    Shared first_word;
    u32 walks, rank, steps, longer;
    Shared from_step, to_step;
    u32 laps;
    Shared from_lap, to_lap;
    Term terms[TILE_RANK];
  };

  struct Store {
    Shared image;
    u32 row_bytes;
    // Where the next tile of a row starts, and where the last tile's own part does.
    u32 next_begin, last_begin;
    // Neighbours part each row at a multiple of this. It is a sector if the tiles have a halo: no
    // sector is then written by two blocks.
    u32 seam;
    // The most vectors of whole sectors in a row.
    u32 vectors;
    TileDivisor vector_to_row;
    // Whether any row starts or ends inside a sector.
    u32 is_ragged;
    u32 grid_rank, unused;
    Rows<TILE_RANK> rows;
  };

  struct Params {
    Scaling scaling;
    // Where the first tile's first row starts.
    Offsets origin;
    // Where the block keeps its `Tile`.
    Shared tile;
    // So many of the first blocks take two lines of the grid at a time. See `swizzle`.
    u32 swizzled;
    Load load;
    Permute permute;
    Store store;
    GridDim grid[GRID_RANK];
  };

  // Where a tile lies, and which bytes of each destination row are its to write: from `begin` to
  // `end`, each rounded up in memory to its own unit.
  struct alignas(VECTOR) Tile {
    Address src, dst;
    u32 begin, begin_unit, end, end_unit;
  };

  // Even and odd blocks take neighbouring lines of the grid, and go along them side by side. With 4
  // tiles to a line, blocks 0 to 7 take tiles 0, 4, 1, 5, 2, 6, 3, 7.
  static DEVICE u32 swizzle(const GridDim& line, u32 block) {
    const u32 couple = block / 2, second_lines_before = line.divide(couple) + block % 2;
    return couple + second_lines_before * line.tiles;
  }

  static DEVICE Tile locate_tile(const Ends& at, const Params& p, u32 block) {
    const Store& s = p.store;
    Tile tile = {at.src + p.origin.src, at.dst + p.origin.dst, 0, 1, s.row_bytes, 1};
    u32 rest = block < p.swizzled ? swizzle(p.grid[0], block) : block;
    // Whether another tile has the part of each row before this one's, or after it.
    bool follows = false, precedes = false;
    UNROLL for (u32 k = 0; k < GRID_RANK; k++) {
      if (k >= s.grid_rank) break;
      const GridDim& dim = p.grid[k];
      const u32 outer = dim.divide(rest);
      const u32 place = rest - outer * dim.tiles;
      const bool is_last = place + 1 == dim.tiles;
      tile.src += place * dim.step.src;
      tile.dst += place * dim.step.dst;
      if (is_last) {
        tile.src -= dim.last_moves_back.src;
        tile.dst -= dim.last_moves_back.dst;
      }
      if (dim.cuts_rows) {
        follows = place > 0;
        precedes = !is_last;
      }
      rest = outer;
    }
    if (follows) {
      tile.begin = precedes ? 0 : s.last_begin;
      tile.begin_unit = s.seam;
    }
    if (precedes) {
      tile.end = s.next_begin;
      tile.end_unit = s.seam;
    }
    return tile;
  }

  static DEVICE void load_rows(const Load& p, Address buffer, Row first) {
    const Span span = {buffer + p.span.begin, buffer + p.span.end};
    const auto each_vector = [&](auto copy) {
      p.rows.for_each(first, p.vectors, p.to_row, [&](Row row, u32 slot) {
        copy(round_down(row.shared, VECTOR) + slot * VECTOR,
             round_down(row.global, VECTOR) + slot * VECTOR);
      });
    };
    // Only tiles at the ends of the source must check each vector.
    const bool is_inside = span.holds(first.global - p.reach_back, p.reach_back + p.reach);
    if (is_inside) {
      each_vector([](Shared to, Address from) { copy_to_shared(to, from); });
    } else {
      each_vector([&](Shared to, Address from) {
        if (span.holds(from, VECTOR)) return copy_to_shared(to, from);
        store_shared(to, load_clipped(from, span));
      });
    }
    await_copies();
  }

  // Moves WORDS words of a walk. All are loaded before any is stored, to overlap the latencies.
  template <u32 WORDS>
  static DEVICE void advance(const Params& all, Shared& from, Shared& to) {
    const Permute& p = all.permute;
    Word words[WORDS];
    UNROLL for (u32 k = 0; k < WORDS; k++) words[k] = load_shared<Word>(from + k * p.from_step);
    UNROLL for (u32 k = 0; k < WORDS; k++) {
      store_shared(to + k * p.to_step, Move::convert(words[k], all.scaling));
    }
    from += WORDS * p.from_step;
    to += WORDS * p.to_step;
  }

  // One walk: its whole batches, and then the rest by the bits of its length.
  static DEVICE void lap(const Params& p, Shared from, Shared to, bool is_longer) {
    constexpr u32 BATCH = sizeof(Word) < 8 ? 8 : 4;
    NO_UNROLL for (u32 k = p.permute.steps / BATCH; k > 0; k--) advance<BATCH>(p, from, to);
    if (p.permute.steps % BATCH & 4) advance<4>(p, from, to);
    if (p.permute.steps & 2) advance<2>(p, from, to);
    if (p.permute.steps & 1) advance<1>(p, from, to);
    if (is_longer) advance<1>(p, from, to);
  }

  static DEVICE void permute(const Params& all, Shared src_image, Shared dst_image) {
    const Permute& p = all.permute;
    NO_UNROLL for (u32 walk = thread_index(); walk < p.walks; walk += thread_count()) {
      Shared from = src_image + p.first_word, to = dst_image;
      u32 place = 0;
      UNROLL for (u32 k = 0; k < TILE_RANK; k++) {
        if (k >= p.rank) break;
        const u32 quotient = k == 0 ? walk : p.terms[k].inner_count.divide(walk);
        from += quotient * p.terms[k].from;
        to += quotient * p.terms[k].to;
        place += quotient * p.terms[k].place;
      }
      NO_UNROLL for (u32 k = 0; k < p.laps; k++) {
        lap(all, from + k * p.from_lap, to + k * p.to_lap, place < p.longer);
      }
    }
  }

  static DEVICE void store_whole_sectors(const Store& p, const Tile& tile, Row first) {
    p.rows.for_each(first, p.vectors, p.vector_to_row, [&](Row row, u32 slot) {
      // Offsets from the row's first sector are small, which keeps this arithmetic in 32 bits.
      const u32 skew = row.global % SECTOR;
      const u32 at = round_up(skew + tile.begin, SECTOR) + slot * VECTOR;
      const u32 end = round_down(round_up(skew + tile.end, tile.end_unit), SECTOR);
      if (at < end) store(row.global - skew + at, load_shared<Vector>(row.shared - skew + at));
    });
  }

  // The bytes of a row from `at` on, in one access of each power of two from BYTES to a vector:
  // those that lead up to a sector, and then those that lead on from the last to `end`.
  template <u32 BYTES>
  static DEVICE void store_ends(Row sector, u32& at, u32 end) {
    const auto store_if = [&](bool is_needed) {
      if (!is_needed || at + BYTES > end) return;
      store(sector.global + at, load_shared<WordOf<BYTES>>(sector.shared + at));
      at += BYTES;
    };
    store_if(at & BYTES);
    if constexpr (BYTES < VECTOR)
      store_ends<2 * BYTES>(sector, at, end);
    else
      at = greater(at, round_down(end, SECTOR));
    store_if(true);
  }

  static DEVICE void store_edges(const Store& p, const Tile& tile, Row first) {
    p.rows.for_each(first, 1, TileDivisor::one(), [&](Row row, u32) {
      const u32 skew = row.global % SECTOR;
      const Row sector = {row.shared - skew, row.global - skew};
      u32 at = round_up(skew + tile.begin, tile.begin_unit);
      const u32 end = round_up(skew + tile.end, tile.end_unit);
      store_ends<sizeof(typename Move::To)>(sector, at, end);
    });
  }

  // Different warps locate the tile and list each side's rows, as far as there are warps.
  static DEVICE Tile survey(const Ends& at, const Params& p, u32 index) {
    const u32 thread = thread_index(), threads = thread_count();
    if (thread == threads - 1) store_shared(p.tile, locate_tile(at, p, index));
    p.load.rows.list(thread);
    p.store.rows.list(thread ^ threads / 2);
    sync_block();
    return load_shared<Tile>(p.tile);
  }

  // The team must be a whole block.
  static DEVICE void run(const Ends& at, const Params& p, Team team = {}) {
    const Tile tile = survey(at, p, team.index);
    const Row src = {Shared(tile.src % VECTOR), tile.src};
    const Row dst = {p.store.image + Shared(tile.dst % VECTOR), tile.dst};

    load_rows(p.load, at.src, src);
    sync_block();
    permute(p, src.shared, dst.shared);
    sync_block();
    store_whole_sectors(p.store, tile, dst);
    const bool has_edges = p.store.is_ragged && lesser(tile.begin_unit, tile.end_unit) < SECTOR;
    if (has_edges) store_edges(p.store, tile, dst);
  }
};
