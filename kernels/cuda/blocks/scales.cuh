// How a block's scale is made, stored and applied. The host's twins are in host/blocks/scales.rs.
#pragma once
#include "blocks/storage.cuh"
#include "element/divide.cuh"

enum class ScaleType : u32 { F32, Bf16, F16, E8M0, E4M3 };

// A scale is touched once for many numbers, so its type is no template argument.
struct Scales {
  ScaleType dtype;
  // If this is not 0, they lie in tiles. The Rust twin of `offset`, in blocks.rs, explains those.
  u32 tiles_across;
  u64 tile_stride;

  // Its bits. A thread loads all its scales before it waits for the first one's `value`.
  DEVICE u32 read(Address origin, u64 place) const {
    const u64 own = offset(place);
    if (dtype == ScaleType::F32) return load<u32>(origin + own * sizeof(u32));
    if (dtype <= ScaleType::F16) return load<u16>(origin + own * sizeof(u16));
    return load<u8>(origin + own);
  }

  DEVICE f32 value(u32 bits) const {
    f32 scale;
    with_type([&](auto stored) { scale = f32(reinterpret<decltype(stored)>(bits)); });
    return scale;
  }

  // A number of their type.
  struct Scale {
    u32 bits;
    f32 value;
  };

  DEVICE Scale nearest(f32 exact) const {
    Scale scale;
    with_type([&](auto stored) {
      stored = cast<decltype(stored)>(exact);
      scale = {reinterpret<u32>(stored), f32(stored)};
    });
    return scale;
  }

  DEVICE void write(Address origin, u64 place, Scale scale) const {
    const u64 own = offset(place);
    if (dtype == ScaleType::F32) return store(origin + own * sizeof(u32), scale.bits);
    if (dtype <= ScaleType::F16) return store(origin + own * sizeof(u16), u16(scale.bits));
    store(origin + own, u8(scale.bits));
  }

 private:
  DEVICE u64 offset(u64 place) const {
    if (tiles_across == 0) return place;
    const u32 row = place >> 32, column = place;
    const u64 tile = u64(row / 128) * tiles_across + column / 4;
    const u32 within = 16 * (row % 32) + 4 * (row / 32 % 4) + column % 4;
    return (512 * tile + within) * tile_stride;
  }

  template <class Visit>
  DEVICE void with_type(Visit visit) const {
    // A switch would jump through a table, whose load misses its cache.
    if (dtype == ScaleType::F32) return visit(f32());
    if (dtype > ScaleType::E8M0) return visit(f8e4m3());
    if (dtype > ScaleType::F16) return visit(f8e8m0());
    dtype < ScaleType::F16 ? visit(bf16()) : visit(f16());
  }
};

// Divides the numbers of one block as `Divider` does. The divisor's sign and the largest magnitude
// are known here, which saves that struct's test of each quotient.
struct BlockDivider {
  // The reciprocal is 0 if the block needs true divisions.
  f32 divisor, reciprocal;

  static DEVICE BlockDivider of(f32 divisor, u32 largest_bits) {
    using Limits = Divider<f32>;
    // Padding is often zeros. Their scale is tiny, but any positive one gives the same codes.
    if (largest_bits == 0 && divisor > 0) divisor = 1;
    const bool is_tame = divisor >= 1 / Limits::TAME_DIVISOR && divisor <= Limits::TAME_DIVISOR &&
                         reinterpret<f32>(largest_bits) <= Limits::TAME_DIVIDEND;
    return {divisor, is_tame ? 1 / divisor : 0};
  }

  // Subtracting the excess, and not adding the remainder, keeps the sign of a zero.
  DEVICE f32 corrected_product(f32 number) const {
    const f32 product = number * reciprocal;
    return fused(-fused(product, divisor, -number), reciprocal, product);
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

  // The codes of some numbers, as memory will hold them. `divider_of(k)` is that of lane k's block.
  template <class Target, u32 LANES, class DividerOf>
  DEVICE auto quantize(Array<f32, LANES> numbers, DividerOf divider_of) const {
    bool are_tame = true;
    UNROLL for (u32 k = 0; k < LANES; k++) are_tame &= divider_of(k).reciprocal != 0;
    if (are_tame) {
      UNROLL for (u32 k = 0; k < LANES; k++) numbers.at[k] =
          divider_of(k).corrected_product(numbers.at[k]);
    } else {
      UNROLL for (u32 k = 0; k < LANES; k++) {
        const f32 quotient = true_quotient(numbers.at[k], divider_of(k).divisor);
        numbers.at[k] = IS_FP8<Target> || quotient == quotient ? quotient : 0;
      }
    }
    if constexpr (IS_SAME<Target, e2m1>) {
      Array<u32, (LANES + 7) / 8> codes = {};
      UNROLL for (u32 k = LANES; k-- > 0;) codes.at[k / 8] =
          e2m1::push_nearest(codes.at[k / 8], numbers.at[k]);
      return reinterpret<typename Storage<e2m1>::template Word<LANES>>(codes);
    } else {
      Array<decltype(code<Target>(0)), LANES> codes;
      UNROLL for (u32 k = 0; k < LANES; k++) codes.at[k] = code<Target>(numbers.at[k]);
      return Storage<Either<IS_NIBBLE<Target>, u4, Target>>::pack(codes);
    }
  }

 private:
  // An f32 that is left for a cast to round to fp8, or else an integer with the code in its low
  // bits. Only fp8 takes a NaN.
  template <class Target>
  DEVICE Either<IS_FP8<Target>, f32, u32> code(f32 quotient) const {
    // Adding this rounds a small number to an integer, in two's complement.
    constexpr f32 ROUNDER = 3 << 22;
    const f32 clamped = clamp(quotient, largest);
    // This one saturates by itself.
    if constexpr (IS_SAME<Target, f8e4m3>)
      return quotient;
    else if constexpr (IS_FP8<Target>)
      return quotient == quotient ? clamped : quotient;
    else
      return reinterpret<u32>(clamped + ROUNDER);
  }

  static DEVICE f32 power_below(f32 size) {
    return reinterpret<f32>(reinterpret<u32>(size) & INFINITE_BITS);
  }
};
