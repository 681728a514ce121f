// Many copies in one launch. A block finds its piece in a table, and then is a block of the memcpy
// or the generic kernel.
#pragma once
#include "copy/memcpy.cuh"
#include "copy/strided.cuh"
#include "pieces/table.cuh"

// `ElementOp` takes the narrowest words.
template <class ElementOp, class Table>
struct List {
  using Operands = typename Table::Operands;
  using Params = typename Table::Params;
  static constexpr u32 MAX_THREADS = 256, THREAD_BYTES = 32, MOST_WORDS = 8;
  // More blocks hide the loads with which each finds its piece in memory.
  static constexpr u32 RESIDENT = IS_SAME<Table, InMemory> ? 6 : 0;
  // A way under these is the logarithm of the times by which a word is wider than `ElementOp`'s.
  static constexpr u32 ROWS = 5, FILL = 6;

  static DEVICE void run(const Operands& at, const Params& p) {
    const auto [first_block, items, ends, shape] = Table::begin(at, p);
    const ThreadGroup thread_group = {block_index() - first_block, thread_index(), MAX_THREADS,
                                      true};
    if (shape.way < ROWS) {
      by_words<0>(ends, shape, items, thread_group);
    } else if constexpr (IS_SAME<ElementOp, Keep<u8>>) {
      by_rows(ends, shape, items, thread_group);
    }
    p.dependent_launch.end();
  }

 private:
  template <u32 WAY>
  static DEVICE void by_words(const Ends& at, const Shape& shape, u32 words,
                              ThreadGroup thread_group) {
    constexpr u32 FROM = sizeof(typename ElementOp::From) << WAY,
                  TO = sizeof(typename ElementOp::To) << WAY;
    if constexpr (FROM < VECTOR && TO < VECTOR) {
      if (shape.way > WAY) return by_words<WAY + 1>(at, shape, words, thread_group);
    }
    constexpr u32 FITTING = THREAD_BYTES / (FROM < TO ? FROM : TO);
    using Copy = Strided<typename ElementOp::template Wider<1 << WAY>, u32,
                         (FITTING < MOST_WORDS ? FITTING : MOST_WORDS), Shape::MAX_RANK>;
    Copy::run(at, {{}, words, shape.indexer<NarrowTerm>(), {}, shape.prefetch}, thread_group);
  }

  static DEVICE void by_rows(const Ends& at, const Shape& shape, u32 row_bytes,
                             ThreadGroup thread_group) {
    using Copy = Memcpy<true, u32, THREAD_BYTES / VECTOR, Shape::MAX_RANK>;
    const Span span = {shape.span.begin, shape.span.end + row_bytes};
    const Divisor to_row = shape.terms[0].inner_count;
    const typename Copy::Params p = {{},
                                     span,
                                     row_bytes,
                                     shape.vectors,
                                     shape.vectors_per_row,
                                     to_row,
                                     shape.prefetch,
                                     shape.indexer<WideTerm>()};
    if (shape.way == ROWS) return Copy::run(at, p, thread_group);

    const Vector pattern = reinterpret<Vector>(Array<u64, 2>{at.src, at.src});
    UNROLL for (u32 k = 0; k < THREAD_BYTES / VECTOR; k++) {
      const u32 index = (thread_group.index * (THREAD_BYTES / VECTOR) + k) * thread_group.size +
                        thread_group.member;
      const Piece piece = Copy::locate(at, p, index);
      if (piece.begin < piece.end) store_part(piece.to, pattern, piece.begin, piece.end);
    }
  }
};
