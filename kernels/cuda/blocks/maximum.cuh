// The largest magnitude of some numbers, within a thread and among threads. It is kept as the bits
// of an f32: magnitudes compare as their bits do, and then a NaN is above all others.
#pragma once
#include "core/index.cuh"

constexpr u32 INFINITE_BITS = 0x7f800000;

DEVICE u32 magnitude_bits(f32 number) { return reinterpret<u32>(number) & 0x7fffffff; }

template <u32 LANES>
DEVICE u32 largest_magnitude(Array<f32, LANES> numbers) {
  u32 largest = 0;
  UNROLL for (const f32 number : numbers.at) largest = greater(largest, magnitude_bits(number));
  return largest;
}

// The greatest `word` of each `team` neighbouring threads, which is a power of two. All threads of
// the block call this. A team of several warps meets in shared memory, where `meeting` has a word
// for each warp.
DEVICE u32 greatest_of_team(u32 word, u32 team, Shared meeting) {
  if (team < WARP) {
    NO_UNROLL for (u32 distance = 1; distance < team; distance *= 2) word =
        greater(word, shuffle_word(word, thread_index() ^ distance));
    return word;
  }
  word = greatest_of_warp(word);
  if (team == WARP) return word;
  const u32 warp = thread_index() / WARP, warps = team / WARP;
  if (thread_index() % WARP == 0) store_shared(meeting + warp * sizeof(u32), word);
  sync_block();
  const u32 other = round_down(warp, warps) + (thread_index() & (warps - 1));
  return greatest_of_warp(load_shared<u32>(meeting + other * sizeof(u32)));
}
