// The vectorised memcpy: rows that are contiguous on both sides, at any alignment.
//
// A thread takes aligned vectors of the destination, counted from the sector in which the row
// starts, so that a warp writes whole sectors. SHIFTED says that a row's source and destination
// may differ modulo 16: the thread then loads the two aligned vectors that hold its bytes.
#pragma once
#include "core/vector.cuh"

template <bool SHIFTED, class Index, u32 VECTORS_PER_THREAD, u32 MAX_RANK>
struct Memcpy {
  using Operands = Ends;
  static constexpr u32 MAX_THREADS = 512;

  struct Params {
    Offsets origin;
    Span src_span;
    u64 row_bytes;
    u64 vectors;
    u64 vectors_per_row;
    Divisor to_row;
    // Set if rows end in sectors that no other row completes.
    u64 prefetch;
    Indexer<MAX_RANK> rows;
  };

  static DEVICE Piece locate(const Ends& at, const Params& p, Index index) {
    const Index row = p.to_row.divide(index);
    const Offsets offsets = p.rows(row);
    const Address src = at.src + p.origin.src + offsets.src;
    const Address dst = at.dst + p.origin.dst + offsets.dst;
    const i64 place = i64(index - row * Index(p.vectors_per_row)) * VECTOR - i64(dst % SECTOR);
    return Piece::at(src + place, dst + place, -place,
                     index < Index(p.vectors) ? i64(p.row_bytes) - place : 0);
  }

  static DEVICE void run(const Ends& at, const Params& p, ThreadGroup thread_group = {}) {
    const Span span = {at.src + p.src_span.begin, at.src + p.src_span.end};
    const Index first =
        Index(thread_group.index) * thread_group.size * VECTORS_PER_THREAD + thread_group.member;
    thread_group.await_turn();

    // A branch after a load would wait for it. So the few threads at the ends of the source start
    // over once all of theirs are under way.
    bool is_clipped = false;
    const auto load_if_whole = [&](Address from) {
      is_clipped |= !span.holds(from, VECTOR);
      return span.holds(from, VECTOR) ? load<Vector>(from) : Vector{};
    };
    Piece pieces[VECTORS_PER_THREAD];
    UNROLL for (u32 k = 0; k < VECTORS_PER_THREAD; k++) {
      pieces[k] = locate(at, p, first + k * thread_group.size);
      pieces[k].template fetch<SHIFTED>(load_if_whole, p.prefetch);
    }
    if (is_clipped) {
      const auto load_any = [&](Address from) { return load_within(from, span); };
      UNROLL for (Piece& piece : pieces) piece.fetch<SHIFTED>(load_any, false);
    }
    UNROLL for (const Piece& piece : pieces) piece.deliver<SHIFTED>();
  }
};
