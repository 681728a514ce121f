// The transpose of a two-dimensional tile whose rows are aligned on both sides. It needs no tables
// and one barrier, and has all its loads in flight at once. So it suits copies that L2 holds.
//
// Shared memory has one image of the tile, in the order of one side: the *image's side*. That side
// moves as plain vectors. A vector of the *other side* has LANES words, which lie
// down a column of the image and are accessed one by one. If SCATTERS, that side is the source.
//
// The LANES rows that such vectors span are a *slab*. With 4 lanes and rows of 3 words:
//
//   other side     |a0 a1 a2 a3|a4 a5 a6 a7|    image    a0 b0 c0 a1 b1 c1 a2 b2 c2 a3 b3 c3
//   padding
//                  |b0 b1 b2 b3|b4 b5 b6 b7|             a4 b4 c4 a5 b5 c5 a6 b6 c6 a7 b7 c7
//                  |c0 c1 c2 c3|c4 c5 c6 c7|
//
// The padding spreads the slabs over the banks. Where the image's rows lie end to end in global
// memory too, its vectors cross their ends, and so the rows may have any length.
#pragma once
#include "copy/rows.cuh"
#include "element/convert.cuh"

template <class ElementOp, bool SCATTERS, u32 LANES, u32 PER_THREAD, u32 MAX_RANK>
struct AlignedTranspose {
  using From = typename ElementOp::From;
  using To = typename ElementOp::To;
  using Operands = Ends;
  // Its factors do not vary.
  using FactorMap = u64;
  static constexpr u32 MAX_THREADS = 512;

  // One of the tile's two dimensions. The last tile moves back to end with it.
  struct Cut {
    // A Divisor by `tiles`.
    u32 multiplier, shift;
    u32 tiles, length, last_start;
    i32 src_stride, dst_stride;
  };

  // Vector k lies k widths from the first, and `gap` further for each run before it.
  struct Runs {
    TileDivisor to_run;
    i32 gap;

    DEVICE i32 offset(u32 k) const { return k * VECTOR + to_run.divide(k) * gap; }
  };

  struct Params {
    Offsets origin;
    Cut cuts[2];
    // The image's vectors in global memory, and in shared memory, where a run is a slab.
    Runs rows, image;
    u32 image_vectors, row_pitch, slab_pitch;
    // A block has a thread for each slab and each of `column_step` columns.
    TileDivisor to_column;
    u32 slabs, columns, column_step;
    // From a column to the next, on the other side.
    i32 column_stride;
    Indexer<MAX_RANK> outer;
  };

  // The thread group must be a whole block.
  template <class Scaler = Unscaled>
  static DEVICE void run(const Ends& at, const Params& p, ThreadGroup thread_group = {},
                         Scaler scaler = {}) {
    const Ends corner = locate_tile(at, p, thread_group.index);
    const Shared image = shared_start();
    const Columns mine = my_columns(SCATTERS ? corner.src : corner.dst, image, p);
    thread_group.await_turn();
    if constexpr (SCATTERS) {
      scatter(mine, p, scaler);
      sync_block();
      store_image(corner.dst, image, p);
    } else {
      load_image(corner.src, image, p);
      const auto steps = scaler.prepare();
      await_copies();
      sync_block();
      gather(mine, p, steps);
    }
  }

 private:
  using Word = Either<SCATTERS, To, From>;
  using Other = WordOf<LANES * sizeof(Either<SCATTERS, From, To>)>;
  static constexpr u32 IMAGE_VECTORS = (PER_THREAD * LANES * sizeof(Word) + VECTOR - 1) / VECTOR;

  static DEVICE Ends locate_tile(const Ends& at, const Params& p, u32 index) {
    Ends corner = {at.src + p.origin.src, at.dst + p.origin.dst};
    UNROLL for (const Cut& cut : p.cuts) {
      const u32 outer = multiply_high(2 * index, cut.multiplier) >> cut.shift;
      const i32 start = lesser((index - outer * cut.tiles) * cut.length, cut.last_start);
      corner.src += i64(start) * cut.src_stride, corner.dst += i64(start) * cut.dst_stride;
      index = outer;
    }
    const Offsets outer = p.outer(index);
    return {corner.src + outer.src, corner.dst + outer.dst};
  }

  // A thread's vectors of the other side, which all lie in one slab.
  struct Columns {
    u32 first;
    Row start;

    DEVICE bool has(const Params& p, u32 n) const { return first + n * p.column_step < p.columns; }
    DEVICE Address vector(const Params& p, u32 n) const {
      return start.global + i32(n * p.column_step * p.column_stride);
    }
    DEVICE Shared word(const Params& p, u32 n, u32 lane) const {
      return start.shared + lane * p.row_pitch + n * p.column_step * u32(sizeof(Word));
    }
  };

  static DEVICE Columns my_columns(Address corner, Shared image, const Params& p) {
    const u32 column = p.to_column.divide(thread_index()), slab = thread_index() - column * p.slabs;
    // The threads that only fill up the last warp have no columns.
    return {column < p.column_step ? column : p.columns,
            {image + slab * p.slab_pitch + column * u32(sizeof(Word)),
             corner + i32(column * p.column_stride + slab * u32(sizeof(Other)))}};
  }

  template <class Scaler>
  static DEVICE void scatter(Columns mine, const Params& p, Scaler scaler) {
    Other vectors[PER_THREAD];
    UNROLL for (u32 n = 0; n < PER_THREAD; n++) {
      if (mine.has(p, n)) vectors[n] = load<Other>(mine.vector(p, n));
    }
    const auto steps = scaler.prepare();
    UNROLL for (u32 n = 0; n < PER_THREAD; n++) {
      if (!mine.has(p, n)) break;
      const auto words = ElementOp::convert(reinterpret<Array<From, LANES>>(vectors[n]), steps, 0);
      UNROLL for (u32 lane = 0; lane < LANES; lane++)
          store_shared(mine.word(p, n, lane), words.at[lane]);
    }
  }

  template <class Steps>
  static DEVICE void gather(Columns mine, const Params& p, const Steps& steps) {
    UNROLL for (u32 n = 0; n < PER_THREAD; n++) {
      if (!mine.has(p, n)) break;
      Array<From, LANES> words;
      UNROLL for (u32 lane = 0; lane < LANES; lane++) words.at[lane] =
          load_shared<From>(mine.word(p, n, lane));
      store(mine.vector(p, n), reinterpret<Other>(ElementOp::convert(words, steps, 0)));
    }
  }

  // Calls `visit(n, k)` for each of the thread's vectors, with its number in the image.
  template <class Visit>
  static DEVICE void for_each_vector(const Params& p, Visit visit) {
    UNROLL for (u32 n = 0; n < IMAGE_VECTORS; n++) {
      const u32 k = thread_index() + n * thread_count();
      if (k < p.image_vectors) visit(n, k);
    }
  }

  static DEVICE void load_image(Address src, Shared image, const Params& p) {
    for_each_vector(
        p, [&](u32, u32 k) { copy_to_shared(image + p.image.offset(k), src + p.rows.offset(k)); });
  }

  static DEVICE void store_image(Address dst, Shared image, const Params& p) {
    Vector vectors[IMAGE_VECTORS];
    for_each_vector(
        p, [&](u32 n, u32 k) { vectors[n] = load_shared<Vector>(image + p.image.offset(k)); });
    for_each_vector(p, [&](u32 n, u32 k) { store(dst + p.rows.offset(k), vectors[n]); });
  }
};
