// Between packed rows and a padded batch of sequences. Dense rows that keep their type are copied
// in one launch. For any others a launch writes the two indices by which indexed copies move them.
//
// Offsets [0, 1, 3] with the length 2 give the rows [0, -1, 1, 2] to pad, and [0, 2, 3] to unpad.
#pragma once
#include "routing/entries.cuh"

struct Sequences {
  // The rows of their lookup are the packed rows.
  Entries offsets;
  // The rows of the destination, and those of a padded sequence.
  u64 count, length;
  Divisor by_length;
  u64 pads_left;

  // Rows of the destination up to `end`, which are all padding, or all come from the source's rows
  // that are `shift` further on.
  struct Stretch {
    u64 end, shift;
    bool is_padding;
  };

  // Thread k of the grid checks offset k, so that each is checked even if no row depends on it.
  DEVICE void check(Address at) const {
    const u64 own = u64(block_index()) * thread_count() + thread_index();
    if (own < offsets.count) packed_rows(at, own);
  }

  // The stretch that goes on from a row of the destination.
  template <bool TO_PADDED>
  DEVICE Stretch stretch_at(Address at, u64 row) const {
    const u64 sequence = TO_PADDED ? by_length.divide(row) : last_that_starts_by(at, row);
    if (!TO_PADDED && sequence == offsets.count - 1) return {count, 0, true};
    const auto [begin, end] = packed_rows(at, sequence).at;
    const u64 padded = sequence * length + (pads_left ? length - (end - begin) : 0);
    const u64 first = TO_PADDED ? padded : begin, last = first + (end - begin);
    if (row < first) return {first, 0, true};
    if (row < last) return {last, TO_PADDED ? begin - padded : padded - begin, false};
    return {TO_PADDED ? (sequence + 1) * length : count, 0, true};
  }

 private:
  // Where a sequence begins and ends. A negative offset is a large one here, and so is the length
  // of a sequence that falls.
  DEVICE Array<u64, 2> packed_rows(Address at, u64 sequence) const {
    const auto both = offsets.read<2>(at, sequence);
    const auto [begin, end] = both.at;
    if (begin > offsets.lookup.rows) fail(bad_offset, sequence);
    if (end > offsets.lookup.rows || end - begin > length) fail(bad_offset, sequence + 1);
    return both;
  }

  // The last offset that is at most this packed row, or else the first.
  DEVICE u64 last_that_starts_by(Address at, u64 row) const {
    u64 low = 0;
    for (u64 high = offsets.count; high - low > 1;) {
      const u64 middle = (low + high) / 2;
      if (offsets.read(at, middle).at[0] <= row)
        low = middle;
      else
        high = middle;
    }
    return low;
  }
};

// Each thread takes a row of the destination.
template <bool TO_PADDED, class Entry>
struct RaggedIndex {
  static constexpr u32 MAX_THREADS = 512;
  using Params = Sequences;

  struct Operands {
    Address offsets, rows, padding;
  };

  static DEVICE void run(const Operands& at, const Params& p) {
    const u64 own = u64(block_index()) * thread_count() + thread_index();
    await_previous_grid();
    p.check(at.offsets);
    if (own >= p.count) return;
    const auto stretch = p.stretch_at<TO_PADDED>(at.offsets, own);
    store(at.rows + own * sizeof(Entry), Entry(stretch.is_padding ? ~0ull : own + stretch.shift));
    store(at.padding + own * sizeof(Entry), Entry(stretch.is_padding ? 0 : ~0ull));
  }
};

// Each warp takes some neighbouring words of the destination, WORDS for each thread in each round.
// Most lie in one stretch, which a thread then looks up once.
template <bool TO_PADDED, class Word>
struct RaggedCopy {
  static constexpr u32 MAX_THREADS = 512, WORDS = 4;

  struct Operands {
    Address offsets, src, dst;
  };

  struct Params {
    Sequences sequences;
    u64 row_words, rounds;
    Divisor to_row;
    // It starts with a word of padding.
    u64 padding[2];
  };

  static DEVICE void run(const Operands& at, const Params& p) {
    const u64 thread = u64(block_index()) * thread_count() + thread_index();
    const u64 begin = round_down(thread, WARP) * WORDS * p.rounds + thread % WARP;
    const u64 end = lesser(begin + p.rounds * WORDS * WARP, p.sequences.count * p.row_words);
    await_previous_grid();
    p.sequences.check(at.offsets);

    // This counts words.
    Sequences::Stretch stretch = {};
    NO_UNROLL for (u64 first = begin; first < end; first += WORDS * WARP) {
      Word words[WORDS];
      UNROLL for (u32 n = 0; n < WORDS; n++) {
        const u64 own = first + n * WARP;
        if (own >= end) break;
        if (own >= stretch.end) {
          stretch = p.sequences.template stretch_at<TO_PADDED>(at.offsets, p.to_row.divide(own));
          stretch.end *= p.row_words, stretch.shift *= p.row_words;
        }
        words[n] = stretch.is_padding ? reinterpret<Word>(p.padding)
                                      : load<Word>(at.src + (own + stretch.shift) * sizeof(Word));
      }
      UNROLL for (u32 n = 0; n < WORDS; n++) {
        if (first + n * WARP < end) store(at.dst + (first + n * WARP) * sizeof(Word), words[n]);
      }
    }
  }
};
