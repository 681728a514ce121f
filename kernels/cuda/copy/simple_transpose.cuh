// The transpose of a tile through one image in shared memory. It needs no tables and one barrier,
// and has all its loads in flight at once. So it suits copies that L2 holds.
//
// Each side moves vectors that are as wide as its alignment allows, down to one word. The image is
// in the order of one side, which is the destination if SCATTERS, and that side moves whole vectors
// in shared memory too. A vector of the other side lies down a column of the image, and its words
// are accessed one by one.
//
// The rows that such a vector spans are a *slab*. With vectors of 4 words and rows of 3:
//
//   other side  |a0 a1 a2 a3|a4 a5 a6 a7|    image  |a0 b0 c0 a1|b1 c1 a2 b2|c2 a3 b3 c3| padding
//               |b0 b1 b2 b3|b4 b5 b6 b7|           |a4 b4 c4 a5|b5 c5 a6 b6|c6 a7 b7 c7|
//               |c0 c1 c2 c3|c4 c5 c6 c7|
//
// The padding spreads the slabs over the banks. Where the image's rows lie end to end in global
// memory too, its vectors cross their ends, and so the rows may have any length. Rows and columns
// may each be made of several dimensions.
#pragma once
#include "copy/rows.cuh"
#include "element/convert.cuh"

// How the threads of a block share the vectors of one side. Each takes a few, a step apart along
// one dimension. The first ones form a box, which is located as by Indexer.
struct TileSide {
  static constexpr u32 MAX_RANK = 4;

  struct Term {
    TileDivisor inner_count;
    i32 global;
    Shared shared;
    u32 place;
  };

  // A thread takes one more than `steps` if its place on that dimension is under `longer`.
  u32 threads, steps, longer;
  i32 global_step;
  Shared shared_step;
  // From a word of a vector to the next, in the image.
  Shared lane_pitch;
  Term terms[MAX_RANK];

  struct Vectors {
    Row first;
    u32 count;
  };

  DEVICE Vectors of_thread(Row corner) const {
    const u32 thread = thread_index();
    i32 global = 0;
    u32 shared = 0, place = 0;
    UNROLL for (u32 k = 0; k < MAX_RANK; k++) {
      const u32 quotient = k == 0 ? thread : terms[k].inner_count.divide(thread);
      global += quotient * terms[k].global;
      shared += quotient * terms[k].shared;
      place += quotient * terms[k].place;
    }
    return {{corner.shared + shared, corner.global + global},
            thread < threads ? steps + (place < longer) : 0};
  }

  // Calls `visit(n, place)` for each of `mine`, which are at most MOST.
  template <u32 MOST, class Visit>
  DEVICE void for_each(Vectors mine, Visit visit) const {
    const auto for_each_that = [&](auto exists) {
      Row at = mine.first;
      UNROLL for (u32 n = 0; n < MOST; n++) {
        if (exists(n)) visit(n, at);
        at = {at.shared + shared_step, at.global + global_step};
      }
    };
    // Most tiles give every thread its fill, which halves the instructions of many narrow vectors.
    if (MOST <= 4 || steps < MOST) return for_each_that([&](u32 n) { return n < mine.count; });
    if (mine.count > 0) for_each_that([](u32) { return true; });
  }
};

// A vector has LOAD_LANES words in the source, and STORE_LANES in the destination. A thread has
// room for WORDS_PER_THREAD, and in a small copy may take fewer.
template <class ElementOp, bool SCATTERS, u32 LOAD_LANES, u32 STORE_LANES, u32 WORDS_PER_THREAD>
struct SimpleTranspose {
  using From = typename ElementOp::From;
  using To = typename ElementOp::To;
  using Operands = Ends;
  // Its factors do not vary.
  using FactorMap = u64;
  static constexpr u32 MAX_THREADS = 512, GRID_RANK = 6;

  // A dimension along which there is more than one tile. The last moves back to end with it.
  struct GridCut {
    NarrowDivisor by_tiles;
    u32 tiles, length, last_start;
    i32 src_stride, dst_stride;
  };

  struct Params {
    Offsets origin;
    TileSide load;
    u32 grid_rank;
    GridCut grid[GRID_RANK];
    TileSide store;
    // See `store_rows`.
    u32 rotated_row;
  };

  // The thread group must be a whole block.
  template <class Scaler = Unscaled>
  static DEVICE void run(const Ends& at, const Params& p, ThreadGroup thread_group = {},
                         Scaler scaler = {}) {
    const Ends corner = locate_tile(at, p, thread_group.index);
    const Vectors loads = p.load.of_thread({shared_start(), corner.src});
    thread_group.await_turn();
    Loaded vectors[LOADS];
    p.load.template for_each<LOADS>(loads,
                                    [&](u32 n, Row at) { vectors[n] = load<Loaded>(at.global); });
    const Vectors stores = p.store.of_thread({shared_start(), corner.dst});
    const auto steps = scaler.prepare();

    p.load.template for_each<LOADS>(loads, [&](u32 n, Row at) {
      if constexpr (SCATTERS) {
        const auto words =
            ElementOp::convert(reinterpret<Array<From, LOAD_LANES>>(vectors[n]), steps, 0);
        UNROLL for (u32 lane = 0; lane < LOAD_LANES; lane++)
            store_shared(at.shared + lane * p.load.lane_pitch, words.at[lane]);
      } else {
        store_shared(at.shared, vectors[n]);
      }
    });
    sync_block();

    store_rows(p, stores, [&](Shared at) {
      if constexpr (SCATTERS) {
        return load_shared<Stored>(at);
      } else {
        Array<From, STORE_LANES> words;
        UNROLL for (u32 lane = 0; lane < STORE_LANES; lane++) words.at[lane] =
            load_shared<From>(at + lane * p.store.lane_pitch);
        return reinterpret<Stored>(ElementOp::convert(words, steps, 0));
      }
    });
  }

 private:
  using Loaded = WordOf<LOAD_LANES * sizeof(From)>;
  using Stored = WordOf<STORE_LANES * sizeof(To)>;
  using Vectors = TileSide::Vectors;
  static constexpr u32 LOADS = WORDS_PER_THREAD / LOAD_LANES;
  static constexpr u32 STORES = WORDS_PER_THREAD / STORE_LANES;

  static DEVICE Ends locate_tile(const Ends& at, const Params& p, u32 index) {
    Ends corner = {at.src + p.origin.src, at.dst + p.origin.dst};
    UNROLL for (u32 k = 0; k < GRID_RANK; k++) {
      // Nearly every grid has two dimensions, and one of zeros adds nothing.
      if (k >= 2 && k >= p.grid_rank) break;
      const GridCut& cut = p.grid[k];
      const u32 outer = cut.by_tiles.divide(index);
      const i32 start = lesser((index - outer * cut.tiles) * cut.length, cut.last_start);
      corner.src += i64(start) * cut.src_stride, corner.dst += i64(start) * cut.dst_stride;
      index = outer;
    }
    return corner;
  }

  // `read` gives the vector at a place in the image.
  //
  // A warp that starts inside a sector writes two sectors in part, which is slow. So where threads
  // lie along rows of `rotated_row` bytes, they move round each row until they line up with its
  // sectors. Only the row's own ends are then ragged.
  template <class Read>
  static DEVICE void store_rows(const Params& p, Vectors mine, Read read) {
    constexpr u32 WIDTH = sizeof(Stored);
    const TileSide& side = p.store;
    if (WIDTH == VECTOR || p.rotated_row == 0)
      return side.for_each<STORES>(mine, [&](u32, Row at) { store(at.global, read(at.shared)); });

    const auto in_image = [&](u32 bytes) { return bytes / WIDTH * side.terms[0].shared; };
    const u32 rows_before = side.terms[1].inner_count.divide(thread_index());
    const u32 column = thread_index() * WIDTH - rows_before * p.rotated_row;
    mine.first = {mine.first.shared - in_image(column), mine.first.global - column};
    side.for_each<STORES>(mine, [&](u32, Row row) {
      const u32 lined_up = column + -u32(row.global) % SECTOR;
      const u32 moved = lesser(lined_up, lined_up - p.rotated_row);
      store(row.global + moved, read(row.shared + in_image(moved)));
    });
  }
};
