// Aligned 16-byte accesses for data that is not aligned.
#pragma once
#include "index.cuh"

// The bytes that a kernel may read. Aligned loads take in more than was asked for, but no more
// than this.
struct Span {
  Address begin, end;

  DEVICE bool holds(Address first, u64 bytes) const {
    return first >= begin && first + bytes <= end;
  }
};

// Starts to bring the whole vectors of `span`, which is under 4 GiB, into L2.
DEVICE void prefetch_span(Span span) {
  const Address begin = round_up(span.begin, VECTOR), end = round_down(span.end, VECTOR);
  if (begin < end) prefetch_vectors_to_l2(begin, end - begin);
}

// The aligned vector at `at`, with zeros for the bytes outside `span`.
DEVICE Vector load_clipped(Address at, Span span) {
  u64 low = 0, high = 0;
  NO_UNROLL for (u32 k = 0; k < VECTOR; k++) {
    const u64 byte = span.holds(at + k, 1) ? load<u8>(at + k) : 0;
    low = low >> 8 | high << 56;
    high = high >> 8 | byte << 56;
  }
  return {{u32(low), u32(low >> 32), u32(high), u32(high >> 32)}};
}

DEVICE Vector load_within(Address at, Span span) {
  return span.holds(at, VECTOR) ? load<Vector>(at) : load_clipped(at, span);
}

// The same for `copy_to_shared`.
DEVICE void copy_within_to_shared(Shared to, Address from, Span span) {
  if (span.holds(from, VECTOR)) return copy_to_shared(to, from);
  store_shared(to, load_clipped(from, span));
}

// The 16 bytes that start `skip` bytes into `low`, and go on in `high`.
DEVICE Vector realign(Vector low, Vector high, u32 skip) {
  u32 words[8];
  UNROLL for (u32 k = 0; k < 4; k++) words[k] = low.word[k], words[k + 4] = high.word[k];
  // Two rounds of selects, because an array indexed at run time would leave the registers.
  UNROLL for (u32 k = 0; k < 6; k++) words[k] = skip & 8 ? words[k + 2] : words[k];
  UNROLL for (u32 k = 0; k < 5; k++) words[k] = skip & 4 ? words[k + 1] : words[k];
  Vector result;
  UNROLL for (u32 k = 0; k < 4; k++) result.word[k] =
      funnel_shift(words[k], words[k + 1], 8 * skip);
  return result;
}

// Stores bytes `begin` to `end` of the vector that belongs at the aligned address `at`.
DEVICE void store_part(Address at, Vector value, u32 begin, u32 end) {
  if (end - begin == VECTOR) return store(at, value);
  const u32 wanted = (1u << end) - (1u << begin);
  UNROLL for (u32 w = 0; w < 4; w++) {
    if ((wanted >> 4 * w & 15) == 15) store(at + 4 * w, value.word[w]);
  }
  if ((begin | end) % 4 == 0) return;
  UNROLL for (u32 w = 0; w < 4; w++) {
    const u32 bytes = wanted >> 4 * w & 15;
    if (bytes == 0 || bytes == 15) continue;
    UNROLL for (u32 b = 0; b < 4; b++) {
      if (bytes >> b & 1) store(at + 4 * w + b, u8(value.word[w] >> 8 * b));
    }
  }
}

// One aligned vector of a destination, of which bytes `begin` to `end` are to be written. A thread
// fetches several before it delivers any, so that their loads overlap.
struct Piece {
  Address to;
  u32 begin, end, shift;
  Address aligned_from;
  Vector low, high;

  // `first` and `last` count from `target`, and may lie outside the vector.
  template <class Signed>
  static DEVICE Piece at(Address from, Address target, Signed first, Signed last) {
    const auto clamp = [](Signed bytes) {
      return u32(lesser<Signed>(greater<Signed>(bytes, 0), VECTOR));
    };
    return {target, clamp(first), clamp(last), u32(from % VECTOR), round_down(from, VECTOR)};
  }

  // Unless SHIFTED, the source is aligned as the destination is. A sector that is written in part
  // and never completed must be read first; a prefetch hides that behind the loads.
  template <bool SHIFTED, class Load>
  DEVICE void fetch(Load load_vector, bool prefetch) {
    if (begin >= end) return;
    if (prefetch && end - begin < VECTOR) prefetch_to_l2(to + begin);
    if (!SHIFTED || shift + begin < VECTOR) low = load_vector(aligned_from);
    if (SHIFTED && shift + end > VECTOR) high = load_vector(aligned_from + VECTOR);
  }

  template <bool SHIFTED>
  DEVICE void deliver() const {
    if (begin < end) store_part(to, SHIFTED ? realign(low, high, shift) : low, begin, end);
  }
};
