// Aligned 16-byte accesses for data that is not aligned.
#pragma once
#include "core/index.cuh"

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

// An offset from the start of a vector, clamped to lie in it or at its end.
template <class Signed>
DEVICE u32 clamp_to_vector(Signed bytes) {
  return lesser<Signed>(greater<Signed>(bytes, 0), VECTOR);
}

// The aligned vector at `at`, with zeros for the bytes outside `span`. A small copy takes as long
// as its slowest thread, so the bytes of a word are loaded together.
DEVICE Vector load_clipped(Address at, Span span) {
  u32 wanted =
      (1u << clamp_to_vector<i64>(span.end - at)) - (1u << clamp_to_vector<i64>(span.begin - at));
  Vector words = {};
  NO_UNROLL for (u32 first = 0; first < VECTOR; first += 4, wanted >>= 4) {
    u32 word = 0;
    UNROLL for (u32 k = 0; k < 4; k++) {
      if (wanted >> k & 1) word |= u32(load<u8>(at + first + k)) << 8 * k;
    }
    words = {{words.word[1], words.word[2], words.word[3], word}};
  }
  return words;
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
    return {target, clamp_to_vector(first), clamp_to_vector(last), u32(from % VECTOR),
            round_down(from, VECTOR)};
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
