// Many copies in one launch. A block finds its piece in a table, and then is a block of the memcpy
// or the generic kernel.
//
// The table is a parameter, so that a graph can capture it. Parameters hold 4 KB. To fit more
// pieces into those, pieces that differ only in their outermost extent share a `Shape`.
#pragma once
#include "memcpy.cuh"
#include "strided.cuh"

// `Move` takes the narrowest words.
template <class Move, u32 MAX_PIECES, u32 MAX_SHAPES>
struct List {
  static constexpr u32 MAX_THREADS = 256, MAX_RANK = 4, THREAD_BYTES = 32, MOST_WORDS = 8;
  // A way under these is the logarithm of the times by which a word is wider than `Move`'s.
  static constexpr u32 ROWS = 5, FILL = 6;

  struct Operands {
    // In the place of its source, a fill has the bytes that go to each aligned 8.
    Ends ends[MAX_PIECES];
  };

  struct Entry {
    // Its blocks come before this one.
    u32 end_block;
    // Its words, or else the bytes of a row.
    u32 items;
    u32 shape;
  };

  // One of an indexer, in 32 bits.
  struct Term {
    u32 multiplier, shift;
    i32 src_carry, dst_carry;
  };

  struct Shape {
    u32 way, rank, prefetch;
    u32 vectors, vectors_per_row, unused;
    // That of the starts of the source's rows.
    Span span;
    // The first has nothing to divide by, and so holds the divisor from vectors to rows.
    Term terms[MAX_RANK];

    DEVICE Indexer<MAX_RANK> indexer() const {
      Indexer<MAX_RANK> wide = {rank};
      UNROLL for (u32 k = 0; k < MAX_RANK; k++) {
        const Term term = terms[k];
        wide.terms[k] = {{term.multiplier, term.shift},
                         {u64(i64(term.src_carry)), u64(i64(term.dst_carry))}};
      }
      return wide;
    }
  };

  struct Params {
    Kinship kinship;
    u64 count;
    Entry entries[MAX_PIECES];
    Shape shapes[MAX_SHAPES];
  };

  static DEVICE void run(const Operands& at, const Params& p) {
    u32 piece = 0;
    for (u32 left = p.count; left > 1; left -= left / 2) {
      if (p.entries[piece + left / 2 - 1].end_block <= block_index()) piece += left / 2;
    }
    const u32 first_block = piece == 0 ? 0 : p.entries[piece - 1].end_block;
    const Team team = {block_index() - first_block, thread_index(), MAX_THREADS, true};
    const Shape& shape = p.shapes[p.entries[piece].shape];
    const u32 items = p.entries[piece].items;
    const Ends ends = at.ends[piece];

    p.kinship.begin();
    if (shape.way < ROWS) {
      by_words<0>(ends, shape, items, team);
    } else if constexpr (IS_SAME<Move, Keep<u8>>) {
      by_rows(ends, shape, items, team);
    }
    p.kinship.end();
  }

 private:
  template <u32 WAY>
  static DEVICE void by_words(const Ends& at, const Shape& shape, u32 words, Team team) {
    constexpr u32 FROM = sizeof(typename Move::From) << WAY, TO = sizeof(typename Move::To) << WAY;
    if constexpr (FROM < VECTOR && TO < VECTOR) {
      if (shape.way > WAY) return by_words<WAY + 1>(at, shape, words, team);
    }
    constexpr u32 FITTING = THREAD_BYTES / (FROM < TO ? FROM : TO);
    using Copy = Strided<typename Move::template Wider<1 << WAY>, u32,
                         (FITTING < MOST_WORDS ? FITTING : MOST_WORDS), MAX_RANK>;
    Copy::run(at, {{}, {}, words, shape.prefetch, shape.indexer()}, team);
  }

  static DEVICE void by_rows(const Ends& at, const Shape& shape, u32 row_bytes, Team team) {
    using Copy = Memcpy<true, u32, THREAD_BYTES / VECTOR, MAX_RANK>;
    const Span span = {shape.span.begin, shape.span.end + row_bytes};
    const Divisor to_row = {shape.terms[0].multiplier, shape.terms[0].shift};
    const typename Copy::Params p = {
        {},     span,           row_bytes,      shape.vectors, shape.vectors_per_row,
        to_row, shape.prefetch, shape.indexer()};
    if (shape.way == ROWS) return Copy::run(at, p, team);

    const Vector pattern = reinterpret<Vector>(Array<u64, 2>{at.src, at.src});
    UNROLL for (u32 k = 0; k < THREAD_BYTES / VECTOR; k++) {
      const u32 index = (team.index * (THREAD_BYTES / VECTOR) + k) * team.size + team.member;
      const Piece piece = Copy::locate(at, p, index);
      if (piece.begin < piece.end) store_part(piece.to, pattern, piece.begin, piece.end);
    }
  }
};
