// Copies buffers of any lengths and alignments with all threads of a block.
#pragma once
#include "scan/prefix.cuh"

// The same as `load_within`, where few spans clip a vector. With that function's words the compiler
// waits for each vector of `copy_vectors` before it loads the next, which costs a fifth of the
// speed. Starting over, as Memcpy does, takes 8 more registers and so a block of each
// multiprocessor.
DEVICE Vector load_within_long(Address at, Span span) {
  if (span.holds(at, VECTOR)) return load<Vector>(at);
  u64 low = 0, high = 0;
  NO_UNROLL for (u32 k = 0; k < VECTOR; k++) {
    const u64 byte = span.holds(at + k, 1) ? load<u8>(at + k) : 0;
    low = low >> 8 | high << 56;
    high = high >> 8 | byte << 56;
  }
  return {{u32(low), u32(low >> 32), u32(high), u32(high >> 32)}};
}

// The same where most spans clip a vector. It is faster then, but in Memcpy and List its registers
// would cost a block too.
DEVICE Vector load_within_short(Address at, Span span) {
  if (span.holds(at, VECTOR)) return load<Vector>(at);
  const u32 begin = clamp_to_vector<i64>(span.begin - at),
            end = clamp_to_vector<i64>(span.end - at);
  // No load waits for another: the whole words, and up to three bytes on each side of those.
  Vector value = {};
  UNROLL for (u32 w = 0; w < 4; w++) {
    if (begin <= 4 * w && 4 * w + 4 <= end) value.word[w] = load<u32>(at + 4 * w);
  }
  const auto byte = [=](u32 k) { return begin <= k && k < end ? u32(load<u8>(at + k)) : 0; };
  u32 head = 0, tail = 0;
  UNROLL for (u32 b = 0; b < 3; b++) {
    if (begin % 4 != 0) head |= byte(round_down(begin, 4) + 3 - b) << 8 * (3 - b);
    tail |= byte(round_down(end, 4) + b) << 8 * b;
  }
  UNROLL for (u32 w = 0; w < 4; w++) value.word[w] |=
      (w == begin / 4 ? head : 0) | (w == end / 4 ? tail : 0);
  return value;
}

// One buffer.
struct Transfer {
  Address from, to;
  u64 bytes;

  // A long buffer takes whole sectors, so that no two warps share one.
  DEVICE u32 grain() const { return bytes < 8 * SECTOR ? VECTOR : SECTOR; }
  DEVICE u32 misalignment() const { return bytes ? to & (grain() - 1) : 0; }
  DEVICE u64 room() const { return round_up(misalignment() + bytes, grain()); }
};

// The buffers of a piece of work, laid end to end in shared memory's tables.
struct Track {
  // For each buffer: where it begins and ends on the track, and where the track's start would lie.
  Shared begins, ends, origins;
  // A power of two.
  u32 buffers;

  struct alignas(VECTOR) Origin {
    Address from, to;
  };

  // A buffer that starts `begin` bytes after the start of a piece of `length`.
  DEVICE void set(u32 k, Transfer t, i64 begin, u32 length) const {
    const auto clamp = [=](i64 place) {
      return i32(lesser<i64>(greater<i64>(place, -i64(SECTOR)), length + SECTOR));
    };
    store_shared(begins + 4 * k, clamp(begin));
    store_shared(ends + 4 * k, clamp(begin + t.bytes));
    store_shared(origins + VECTOR * k, Origin{t.from - begin, t.to - begin});
  }

  // For each place, the first buffer that ends after it, or else the last.
  template <u32 N>
  DEVICE Array<u32, N> find(const i32 (&places)[N]) const {
    Array<u32, N> found = {};
    NO_UNROLL for (u32 step = buffers / 2; step > 0; step /= 2) {
      UNROLL for (u32 k = 0; k < N; k++) {
        if (load_shared<i32>(ends + 4 * (found.at[k] + step - 1)) <= places[k]) found.at[k] += step;
      }
    }
    return found;
  }

  // A lane to a word, so that a short buffer is one request to memory.
  template <class Word>
  DEVICE void copy_words(u32 length) const {
    constexpr u32 N = 4;
    const u32 step = thread_count() * sizeof(Word);
    NO_UNROLL for (u32 first = thread_index() * sizeof(Word); first < length; first += N * step) {
      i32 places[N];
      UNROLL for (u32 k = 0; k < N; k++) places[k] =
          lesser<u32>(first + k * step, length - sizeof(Word));
      const auto found = find(places);
      Word words[N];
      Address targets[N];
      UNROLL for (u32 k = 0; k < N; k++) {
        const Origin origin = load_shared<Origin>(origins + VECTOR * found.at[k]);
        words[k] = load<Word>(origin.from + places[k]), targets[k] = origin.to + places[k];
      }
      UNROLL for (u32 k = 0; k < N; k++) if (first + k * step < length) store(targets[k], words[k]);
    }
  }

  // A lane to an aligned vector of the destination. Without a `source`, only buffers are read.
  template <u32 N>
  DEVICE void copy_vectors(u32 length, const Span* source, bool prefetch) const {
    const u32 step = thread_count() * VECTOR;
    NO_UNROLL for (u32 first = thread_index() * VECTOR; first < length; first += N * step) {
      i32 places[N];
      UNROLL for (u32 k = 0; k < N; k++) places[k] = first + k * step;
      const auto found = find(places);
      Piece pieces[N];
      UNROLL for (u32 k = 0; k < N; k++) {
        const Origin origin = load_shared<Origin>(origins + VECTOR * found.at[k]);
        const i32 begin = load_shared<i32>(begins + 4 * found.at[k]),
                  end = load_shared<i32>(ends + 4 * found.at[k]);
        pieces[k] = Piece::at(origin.from + places[k], origin.to + places[k], begin - places[k],
                              places[k] < i32(length) ? end - places[k] : 0);
        const Span buffer = {origin.from + begin, origin.from + end};
        const auto load_vector = [=](Address from) {
          return source ? load_within_long(from, *source) : load_within_short(from, buffer);
        };
        pieces[k].template fetch<true>(load_vector, prefetch);
      }
      UNROLL for (u32 k = 0; k < N; k++) pieces[k].template deliver<true>();
    }
  }
};
