// How a block's scale is made, stored and applied. The host's twins are in host/blocks/scales.rs.
#pragma once
#include "blocks/storage.cuh"
#include "element/divide.cuh"

// Magnitudes compare as their bits do, and then a NaN is above all others.
constexpr u32 INFINITE_BITS = 0x7f800000;

DEVICE u32 magnitude_bits(f32 number) { return reinterpret<u32>(number) & 0x7fffffff; }

template <u32 LANES>
DEVICE u32 largest_magnitude(Array<f32, LANES> numbers) {
  u32 largest = 0;
  UNROLL for (const f32 number : numbers.at) largest = greater(largest, magnitude_bits(number));
  return largest;
}

// The greatest `word` of each `lanes` neighbouring lanes, which is a power of two.
DEVICE u32 greatest_of_lanes(u32 word, u32 lanes) {
  for (u32 distance = 1; distance < lanes; distance *= 2)
    word = greater(word, shuffle_word(word, thread_index() ^ distance));
  return word;
}

enum class ScaleType : u32 { F32, Bf16, F16, E8M0, E4M3 };

// A scale is touched once for many numbers, so its type is no template argument.
struct Scales {
  ScaleType dtype;
  // If this is not 0, they lie in tiles. The Rust twin of `offset`, in blocks.rs, explains those.
  u32 tiles_across;
  u64 tile_stride;

  DEVICE f32 read(Address origin, u64 place) const {
    f32 scale;
    with_type([&](auto stored) {
      scale = f32(load<decltype(stored)>(origin + offset(place) * sizeof(stored)));
    });
    return scale;
  }

  // Gives the nearest number of their type, which it stores if `is_stored`.
  DEVICE f32 write(Address origin, u64 place, f32 scale, bool is_stored) const {
    with_type([&](auto stored) {
      stored = cast<decltype(stored)>(scale);
      if (is_stored) store(origin + offset(place) * sizeof(stored), stored);
      scale = f32(stored);
    });
    return scale;
  }

 private:
  DEVICE u64 offset(u64 place) const {
    if (tiles_across == 0) return place;
    const u32 row = place >> 32, column = place;
    const u64 tile = u64(row / 128) * tiles_across + column / 4;
    return (512 * tile + 16 * (row % 32) + 4 * (row / 32 % 4) + column % 4) * tile_stride;
  }

  template <class Visit>
  DEVICE void with_type(Visit visit) const {
    switch (dtype) {
      case ScaleType::F32:
        return visit(f32());
      case ScaleType::Bf16:
        return visit(bf16());
      case ScaleType::F16:
        return visit(f16());
      case ScaleType::E8M0:
        return visit(f8e8m0());
      default:
        return visit(f8e4m3());
    }
  }
};

enum class ScaleRounding : u32 { Nearest, Up, Ocp };

struct Rule {
  // The elements' largest value, and the least that a block's largest magnitude is taken to be.
  f32 largest, floor;
  f32 least_scale, largest_scale, global_scale;
  ScaleRounding rounding;

  // The scale of a block with this largest magnitude, before it is rounded to its type.
  DEVICE f32 scale(u32 largest_bits, f32 global) const {
    if (largest_bits >= INFINITE_BITS) return reinterpret<f32>(u32(QUIET_NAN<f32>));
    const f32 size = greater(reinterpret<f32>(largest_bits), floor);
    f32 scale = rounding == ScaleRounding::Ocp ? power_below(size / global) / power_below(largest)
                                               : size / largest / global;
    if (!(scale > least_scale)) return least_scale;
    if (rounding == ScaleRounding::Up && scale < largest_scale)
      scale = power_below(reinterpret<f32>(reinterpret<u32>(scale) + (1 << 23) - 1));
    return lesser(scale, largest_scale);
  }

  // Divides by a block's scale. What is left for a cast to do is to round a float.
  template <class Target, u32 LANES>
  DEVICE void quantize(Array<f32, LANES>& numbers, const Divider<f32>& divider) const {
    divider.template divide<false>(numbers);
    // These two saturate by themselves.
    if constexpr (IS_SAME<Target, f8e4m3> || IS_SAME<Target, e2m1>) return;
    UNROLL for (f32& number : numbers.at) {
      number = number > largest ? largest : number < -largest ? -largest : number;
      if constexpr (!IS_FP8<Target>) number = round_to_even(number);
    }
  }

 private:
  static DEVICE f32 power_below(f32 size) {
    return reinterpret<f32>(reinterpret<u32>(size) & INFINITE_BITS);
  }
};
