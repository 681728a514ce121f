// The vectorised memcpy: rows that are contiguous on both sides, at any alignment.
//
// A thread takes aligned vectors of the destination, counted from the sector in which the row
// starts, so that a warp writes whole sectors. SHIFTED says that a row's source and destination
// may differ modulo 16: the thread then loads the two aligned vectors that hold its bytes.
//
// Buffers: source, destination.
#pragma once
#include "vector.cuh"

template <bool SHIFTED, class Index, u32 VECTORS_PER_THREAD, u32 MAX_RANK>
struct Memcpy {
  static constexpr u32 MAX_THREADS = 512;

  struct Params {
    Offsets origin;
    Span src_span;
    u64 row_bytes;
    u64 vectors;
    u64 vectors_per_row;
    Divisor to_row;
    // Set if rows end in sectors that no other row completes; see Strided::Params.
    u64 prefetch;
    Indexer<MAX_RANK> rows;
  };

  // One vector of the destination, of which bytes `begin` to `end` belong to the row.
  struct Piece {
    Address from, to;
    u32 begin, end;
  };

  static DEVICE Piece locate(const Buffers& buffers, const Params& p, Index index) {
    const Index row = p.to_row.divide(index);
    const Offsets offsets = p.rows(row);
    const Address src = buffers.at[0] + p.origin.src + offsets.src;
    const Address dst = buffers.at[1] + p.origin.dst + offsets.dst;
    const i64 place = i64(index - row * Index(p.vectors_per_row)) * VECTOR - i64(dst % SECTOR);
    const auto clamp = [](i64 bytes) { return u32(lesser<i64>(greater<i64>(bytes, 0), VECTOR)); };
    const u32 end = index < Index(p.vectors) ? clamp(i64(p.row_bytes) - place) : 0;
    return {src + place, dst + place, clamp(-place), end};
  }

  static DEVICE void run(const Buffers& buffers, const Params& p) {
    const Span span = {buffers.at[0] + p.src_span.begin, buffers.at[0] + p.src_span.end};
    const Index first = Index(block_index()) * thread_count() * VECTORS_PER_THREAD + thread_index();

    Piece pieces[VECTORS_PER_THREAD];
    Vector low[VECTORS_PER_THREAD] = {}, high[VECTORS_PER_THREAD] = {};
    UNROLL for (u32 k = 0; k < VECTORS_PER_THREAD; k++) {
      const Piece piece = pieces[k] = locate(buffers, p, first + k * thread_count());
      if (piece.begin >= piece.end) continue;
      if (p.prefetch && piece.end - piece.begin < VECTOR) prefetch_to_l2(piece.to + piece.begin);
      const Address aligned = round_down(piece.from, VECTOR);
      low[k] = load_within(aligned, span);
      if (SHIFTED) high[k] = load_within(aligned + VECTOR, span);
    }
    UNROLL for (u32 k = 0; k < VECTORS_PER_THREAD; k++) {
      const Piece piece = pieces[k];
      if (piece.begin >= piece.end) continue;
      const Vector value = SHIFTED ? realign(low[k], high[k], piece.from % VECTOR) : low[k];
      store_part(piece.to, value, piece.begin, piece.end);
    }
  }
};
