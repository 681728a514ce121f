// The tables in which a block of the list kernel finds its piece.
//
// Pieces that differ only in their outermost extent share a `Shape`, which keeps a table small.
#pragma once
#include "core/vector.cuh"
#include "element/format.cuh"

struct Entry {
  // Its blocks come before this one.
  u32 end_block;
  // Its words, or else the bytes of a row.
  u32 items;
  u32 shape;
};

struct Shape {
  static constexpr u32 MAX_RANK = 4;

  u32 way, rank, prefetch;
  u32 vectors, vectors_per_row, unused;
  // That of the starts of the source's rows.
  Span span;
  // The first has nothing to divide by, and so holds the divisor from vectors to rows.
  NarrowTerm terms[MAX_RANK];

  template <class Term>
  DEVICE Indexer<MAX_RANK, Term> indexer() const {
    using Carry = decltype(Term::carry.src);
    Indexer<MAX_RANK, Term> all = {rank};
    UNROLL for (u32 k = 0; k < MAX_RANK; k++) {
      const NarrowTerm term = terms[k];
      all.terms[k] = {term.inner_count, {Carry(term.carry.src), Carry(term.carry.dst)}};
    }
    return all;
  }
};

struct Found {
  u32 first_block, items;
  // In the place of its source, a fill has the bytes that go to each aligned 8.
  Ends ends;
  Shape shape;
};

// One in the kernel's parameters, which hold 4 KB. It needs no upload.
template <u32 MAX_PIECES, u32 MAX_SHAPES>
struct InParams {
  struct Operands {
    Ends ends[MAX_PIECES];
  };

  struct Params {
    DependentLaunch dependent_launch;
    u64 count;
    Entry entries[MAX_PIECES];
    Shape shapes[MAX_SHAPES];
  };

  static DEVICE Found begin(const Operands& at, const Params& p) {
    u32 piece = 0;
    for (u32 left = p.count; left > 1; left -= left / 2) {
      if (p.entries[piece + left / 2 - 1].end_block <= block_index()) piece += left / 2;
    }
    const Entry entry = p.entries[piece];
    const u32 first_block = piece == 0 ? 0 : p.entries[piece - 1].end_block;
    p.dependent_launch.begin();
    return {first_block, entry.items, at.ends[piece], p.shapes[entry.shape]};
  }
};

// One in global memory: the ends of all pieces, then the shapes, and then the entries. No grid
// writes it, so it is read before the previous one has ended.
struct InMemory {
  struct Operands {
    Address table;
  };

  struct Params {
    DependentLaunch dependent_launch;
    u32 count, shapes;
  };

  static DEVICE Found begin(const Operands& at, const Params& p) {
    const Address shapes = at.table + p.count * sizeof(Ends);
    const Address entries = shapes + p.shapes * sizeof(Shape);
    const auto end_of = [&](u32 piece) { return load<u32>(entries + piece * sizeof(Entry)); };

    // Each round takes a load's latency, and so a warp tries 32 pieces in it.
    u32 piece = 0;
    NO_UNROLL for (u32 left = p.count; left > 1;) {
      left = (left + WARP - 1) / WARP;
      const u32 tried = lesser(piece + (thread_index() % WARP + 1) * left, p.count) - 1;
      piece += left * count_ones(vote(end_of(tried) <= block_index()));
    }
    const auto entry = load_word<Entry>(entries + piece * sizeof(Entry));
    const Found found = {piece == 0 ? 0 : end_of(piece - 1), entry.items,
                         load_word<Ends>(at.table + piece * sizeof(Ends)),
                         load_word<Shape>(shapes + entry.shape * sizeof(Shape))};
    p.dependent_launch.begin();
    return found;
  }
};
