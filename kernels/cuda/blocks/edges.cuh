// Rows that start anywhere, as those of an odd length do.
//
// A block's words are those that are aligned in the destination. The numbers before the first of
// them and after the last are its edges, which the first threads of a team move one by one. With
// words of 4, a block of 13 numbers that starts 1 past a word's start, and a team of 4:
//
//   numbers   . a b c|d e f g|h i j k|l m . .
//   threads     0 1 2|   0   |   1   |0 1
#pragma once
#include "blocks/storage.cuh"

template <class Source>
struct Edges {
  // With fewer threads, some numbers of an edge would have none.
  static constexpr u32 LEAST_TEAM = DENSE_LANES;

  // The thread's number at one end.
  struct End {
    bool exists;
    // In numbers, from its first word.
    i32 offset;
    Held<Source, 1> number;
  } ends[2] = {};

  // In numbers: from the block's start to the thread's first word, and from there to the end of the
  // block's last whole word.
  struct Words {
    u32 start;
    i32 room;
  };

  // Cuts a block of `length` numbers, which starts `position` numbers past an aligned word.
  DEVICE Words cut(u32 position, u32 length, u32 member) {
    const u32 head = lesser(-position % DENSE_LANES, length);
    const u32 tail = head + round_down(length - head, DENSE_LANES);
    const u32 start = head + member * DENSE_LANES;
    ends[0] = {member < head, i32(member - start)};
    ends[1] = {tail + member < length, i32(tail + member - start)};
    return {start, i32(tail - start)};
  }

  // `first` is the place of the thread's first word.
  DEVICE void read(Storage<Source> src, u64 first, u64 stride) {
    UNROLL for (End& end : ends) {
      if (end.exists) end.number.read(src, [&](u32) { return first + end.offset * stride; });
    }
  }

  DEVICE u32 largest_magnitude() const {
    return greater(ends[0].number.largest_magnitude(), ends[1].number.largest_magnitude());
  }

  // `convert(number)` gives the word of one number of the destination.
  template <class Target, class Convert>
  DEVICE void write(Storage<Target> dst, u64 first, Convert convert) const {
    UNROLL for (const End& end : ends) {
      if (end.exists) dst.write(first + end.offset, convert(end.number));
    }
  }
};
