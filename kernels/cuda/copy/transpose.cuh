// The N-dimensional tiled transpose. A block moves a tile, a box of the index space, in four steps:
//
//   survey    Finds the tile, and lists where each of its rows starts on both sides.
//   load      Copies the source's rows into a tile in shared memory, in aligned vectors.
//   permute   Moves each word to a second shared tile, which has the destination's rows.
//   store     Writes those rows: whole sectors in vectors, and then their ragged ends.
//
// A tile of 3 x 5 words of 4 bytes, from rows 52 bytes apart to rows 44 bytes apart. Each | is at a
// multiple of 16 bytes, and each dot is a word that is not the tile's:
//
//   source, first shared tile  second shared tile, destination
//   |a0 a1 a2 a3|a4 .  .  . |  |a0 b0 c0 . |
//   |.  b0 b1 b2|b3 b4 .  . |  |.  .  .  a1|b1 c1 .  . |
//   |.  .  c0 c1|c2 c3 c4 . |  |.  .  a2 b2|c2 .  .  . |    and so on
//
// Both shared tiles keep each row at its global address modulo 16. So loads and stores are aligned
// vectors whatever the pitches are, and the permutation between the shared tiles is affine: word
// (i, j) goes from i * from_i + j * from_j to i * to_i + j * to_j. A flip within a source row is a
// negative pitch in the first shared tile, and a broadcast a pitch of 0.
//
// Unless STAGED, there is no second shared tile: words go from the first straight to the
// destination. That suits rows that are short or have gaps, since a warp then writes each sector at
// one time.
//
// Narrow words would take two accesses each. Where alignment allows, a thread loads GROUP of them
// as one from each of PACK rows, transposes those in its registers, and stores GROUP packs.
//
// The tile's shape is a run-time value, so one kernel for each word size serves every layout.
#pragma once
#include "copy/thread_map.cuh"
#include "core/vector.cuh"
#include "element/convert.cuh"

template <class ElementOp, u32 GROUP, u32 PACK, bool STAGED, u32 MAX_RANK>
struct Transpose {
  using From = typename ElementOp::From;
  using To = typename ElementOp::To;
  using Group = WordOf<GROUP * sizeof(From)>;
  using PackOp = typename Widened<ElementOp, PACK>::Type;
  using Pack = typename PackOp::To;
  using Operands = Ends;
  static constexpr u32 MAX_THREADS = 512;
  // No tile has more words than 2^16.
  static constexpr u32 TILE_RANK = MAX_RANK < 16 ? MAX_RANK : 16;
  // No grid has more blocks than 2^31.
  static constexpr u32 GRID_RANK = MAX_RANK < 31 ? MAX_RANK : 31;
  // A launch has no room for a larger FactorMap, so factors that vary are tiled up to this rank.
  static constexpr u32 MAP_RANK = MAX_RANK < 9 ? MAX_RANK : 9;

  // A dimension along which there is more than one tile. The last tile moves back to end with it.
  struct GridDim {
    NarrowDivisor by_tiles;
    u32 tiles;
    // Whether neighbours on it have parts of the same rows of the destination.
    u32 cuts_rows;
    Offsets step, last_moves_back;
  };

  struct Load {
    // All of the source.
    Span span;
    // How far before and after its first row's start a tile's loads may reach.
    u64 reach_back, reach;
    // The aligned vectors that hold a row, wherever it starts.
    u32 vectors;
    TileDivisor to_row;
    // Where index zero is in the first row, which a flip puts at its end.
    Shared first_word;
    // Whether the bytes around a row are wanted too, by this tile or another.
    u32 is_dense;
    TileRows<TILE_RANK> rows;
  };

  struct Store {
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
    // Whether to fetch such sectors early.
    u32 prefetch;
    TileRows<TILE_RANK> rows;
  };

  struct Params {
    // Where the first tile's first row starts.
    Offsets origin;
    Fanout fanout;
    // Where a block keeps its `Tile`, and the destination's shared tile if STAGED.
    Shared place, second_shared_tile;
    // This many of the first blocks take two lines of the grid at a time. See `swizzle`.
    u32 swizzled;
    u32 grid_rank;
    Load load;
    ThreadMap<GROUP, TILE_RANK> walk;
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
    const u32 couple = block / 2, second_lines_before = line.by_tiles.divide(couple) + block % 2;
    return couple + second_lines_before * line.tiles;
  }

  // Calls `visit(k, place, is_last)` with a tile's place on each dimension of the grid.
  template <class Visit>
  static DEVICE void for_each_place(const Params& p, u32 index, Visit visit) {
    u32 rest = index < p.swizzled ? swizzle(p.grid[0], index) : index;
    UNROLL for (u32 k = 0; k < GRID_RANK; k++) {
      if (k >= p.grid_rank) break;
      const u32 outer = p.grid[k].by_tiles.divide(rest);
      const u32 place = rest - outer * p.grid[k].tiles;
      visit(k, place, place + 1 == p.grid[k].tiles);
      rest = outer;
    }
  }

  // The factors' part of each dimension of the grid, and of each term of the walk.
  struct FactorMap {
    FactorOffsets steps[MAP_RANK], last_moves[MAP_RANK], carries[MAP_RANK];

    DEVICE FactorOffsets locate(const Params& p, u32 tile, u32 walk) const {
      FactorOffsets sum = {};
      for_each_place(p, tile, [&](u32 k, u32 place, bool is_last) {
        sum = sum + steps[k] * place;
        if (is_last) sum = sum + last_moves[k];
      });
      p.walk.for_each_quotient(walk,
                               [&](u32 k, u32 quotient) { sum = sum + carries[k] * quotient; });
      return sum;
    }
  };

  static DEVICE Tile locate_tile(const Ends& at, const Params& p, u32 index) {
    const Store& s = p.store;
    Tile tile = {at.src + p.origin.src, at.dst + p.origin.dst, 0, 1, s.row_bytes, 1};
    // Whether another tile has the part of each row before this one's, or after it.
    bool follows = false, precedes = false;
    for_each_place(p, index, [&](u32 k, u32 place, bool is_last) {
      const GridDim& dim = p.grid[k];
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
    });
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

  // The shared tile is whole after `await_copies` and a barrier.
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
    if (is_inside && p.is_dense) {
      each_vector([](Shared to, Address from) { copy_to_shared<true>(to, from); });
    } else if (is_inside) {
      each_vector([](Shared to, Address from) { copy_to_shared(to, from); });
    } else {
      each_vector([&](Shared to, Address from) { copy_within_to_shared(to, from, span); });
    }
  }

  // Gives `put` each pack of a shared tile, with its address counted from `origin`. A few groups
  // are loaded before any is put, to overlap the latencies.
  template <class Origin, class Scaler, class Put>
  static DEVICE void permute(const Params& p, u32 tile, Shared shared_tile, Origin origin,
                             Scaler scaler, Put put) {
    const auto prepared = scaler.prepare();
    p.walk.template for_each<Group>(shared_tile + p.load.first_word, [&](u32 walk) {
      const auto steps =
          prepared.at([&](const FactorMap& map) { return map.locate(p, tile, walk); });
      return [&, steps](auto batch, Hop first, u32 steps_before) {
        constexpr u32 GROUPS = sizeof(batch) / sizeof(Group), PACKS = GROUPS * GROUP;
        Array<From, PACKS * PACK> words;
        UNROLL for (u32 row = 0; row < PACK; row++) {
          const Shared from = first.from + row * p.walk.pack_step;
          UNROLL for (u32 k = 0; k < GROUPS; k++) batch.at[k] =
              load_shared<Group>(from + p.walk.batch.from[k]);
          const auto loaded = reinterpret<Array<From, PACKS>>(batch);
          UNROLL for (u32 k = 0; k < PACKS; k++) words.at[k * PACK + row] = loaded.at[k];
        }
        const auto packs = PackOp::convert(reinterpret<Array<typename PackOp::From, PACKS>>(words),
                                           steps, steps_before);
        UNROLL for (u32 k = 0; k < PACKS; k++)
            put(origin + first.to + p.walk.batch.to[k], packs.at[k]);
      };
    });
  }

  static DEVICE void store_whole_sectors(const Store& p, const Tile& tile, Row first) {
    p.rows.for_each(first, p.vectors, p.vector_to_row, [&](Row row, u32 slot) {
      // Offsets from the row's first sector are small, which keeps this arithmetic in 32 bits.
      const u32 misalignment = row.global % SECTOR;
      const u32 at = round_up(misalignment + tile.begin, SECTOR) + slot * VECTOR;
      const u32 end = round_down(round_up(misalignment + tile.end, tile.end_unit), SECTOR);
      if (at < end)
        store(row.global - misalignment + at, load_shared<Vector>(row.shared - misalignment + at));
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
      const u32 misalignment = row.global % SECTOR;
      const Row sector = {row.shared - misalignment, row.global - misalignment};
      u32 at = round_up(misalignment + tile.begin, tile.begin_unit);
      const u32 end = round_up(misalignment + tile.end, tile.end_unit);
      store_ends<sizeof(To)>(sector, at, end);
    });
  }

  static DEVICE bool has_edges(const Store& p, const Tile& tile) {
    return p.is_ragged && lesser(tile.begin_unit, tile.end_unit) < SECTOR;
  }

  // L2 reads a sector that is written in part. This hides that behind the source's loads.
  static DEVICE void prefetch_edges(const Params& p, const Tile& tile, Address dst) {
    if constexpr (STAGED) {
      if (!has_edges(p.store, tile)) return;
      p.store.rows.for_each({0, dst}, 2, {1u << 30}, [&](Row row, u32 is_end) {
        const Address edge = row.global + (is_end ? tile.end : tile.begin);
        const u32 unit = is_end ? tile.end_unit : tile.begin_unit;
        if (unit < SECTOR && edge % SECTOR != 0) prefetch_to_l2(edge - is_end);
      });
    } else {
      const auto prefetch = [&](auto batch, Hop first, u32) {
        UNROLL for (u32 k = 0; k < sizeof(batch) / sizeof(From); k++)
            prefetch_to_l2(dst + first.to + p.walk.batch.to[k]);
      };
      p.walk.template for_each<Group>(0, [&](u32) { return prefetch; });
    }
  }

  // Different warps locate the tile and list each side's rows, as far as there are warps.
  static DEVICE Tile survey(const Ends& at, const Params& p, u32 index) {
    const u32 thread = thread_index(), threads = thread_count();
    if (thread == threads - 1) store_shared(shared_start() + p.place, locate_tile(at, p, index));
    p.load.rows.list(thread);
    if (STAGED) p.store.rows.list(thread ^ threads / 2);
    sync_block();
    return load_shared<Tile>(shared_start() + p.place);
  }

  // The thread group must be a whole block.
  template <class Scaler = Unscaled>
  static DEVICE void run(const Ends& at, const Params& p, ThreadGroup thread_group = {},
                         Scaler scaler = {}) {
    const Tile tile = survey(at, p, thread_group.index);
    // Where the tile's first row starts in each shared tile.
    const Shared src_row = shared_start() + Shared(tile.src % VECTOR);
    const Shared dst_row = shared_start() + p.second_shared_tile + Shared(tile.dst % VECTOR);
    thread_group.await_turn();

    load_rows(p.load, at.src, {src_row, tile.src});
    if (p.store.prefetch)
      p.fanout.for_each([&](u64 offset) { prefetch_edges(p, tile, tile.dst + offset); });
    await_copies();
    sync_block();

    if constexpr (STAGED) {
      permute(p, thread_group.index, src_row, dst_row, scaler,
              [](Shared to, Pack pack) { store_shared(to, pack); });
      sync_block();
      p.fanout.for_each([&](u64 offset) {
        const Row first = {dst_row, tile.dst + offset};
        store_whole_sectors(p.store, tile, first);
        if (has_edges(p.store, tile)) store_edges(p.store, tile, first);
      });
    } else {
      p.fanout.for_each([&](u64 offset) {
        permute(p, thread_group.index, src_row, tile.dst + offset, scaler,
                [](Address to, Pack pack) { store(to, pack); });
      });
    }
  }
};
