// The floats of 8 bits. The host's twin is in host/convert/minifloat.rs.
#pragma once
#include "core/index.cuh"

// e4m3 has no infinity: its last code is NaN, and the one before it 448. e5m2 is the high byte of
// an f16. Unless SATURATES, what is too large takes the code after that of the largest number.
// In e5m2 that is infinity, which an infinity always takes.
template <u32 MANTISSA_BITS, bool SATURATES = true>
struct Fp8 {
  using Overflowing = Fp8<MANTISSA_BITS, false>;
  static constexpr bool IS_E4M3 = MANTISSA_BITS == 3;
  static constexpr u32 BIAS = IS_E4M3 ? 7 : 15;
  static constexpr u32 LARGEST = IS_E4M3 ? 0x7e : 0x7b, QUIET_NAN = IS_E4M3 ? 0x7f : 0x7e;

  u8 bits;

  Fp8() = default;
  DEVICE explicit Fp8(f32 value) : bits(nearest(value)) {}

  DEVICE operator f32() const {
    if constexpr (!IS_E4M3) return widen_half(bits << 8);
#ifdef HAS_FP8_INSTRUCTIONS
    return widen_half(widen_e4m3(bits));
#else
    // Its fields fit into those of an f16, whose bias is 8 more.
    const u32 size = bits & 0x7f, half = size == QUIET_NAN ? 0x7e00 : size << 7;
    return widen_half((bits & 0x80) << 8 | half) * 256;
#endif
  }

 private:
  static DEVICE bool is_infinite(f32 value) { return magnitude(value) > 0x1.fffffep127f; }

  // Ties go to even, and every NaN becomes the same one.
  static DEVICE u32 nearest(f32 value) {
#ifdef HAS_FP8_INSTRUCTIONS
    if constexpr (SATURATES && IS_E4M3) return u8(round_to_e4m3(value, 0));
    // The instruction would saturate an infinity too.
    if constexpr (SATURATES && !IS_E4M3)
      return value != value ? QUIET_NAN : round_to_e5m2(value) + is_infinite(value);
#endif
    constexpr u32 DROPPED = 23 - MANTISSA_BITS, LEAST_NORMAL = (128 - BIAS) << 23;
    const u32 wide = reinterpret<u32>(value), size = wide & 0x7fffffff;
    // The last bit of this f32 is worth the least subnormal, so adding it rounds to one.
    constexpr u32 ALIGNER = LEAST_NORMAL + (DROPPED << 23);
    const u32 subnormal = reinterpret<u32>(magnitude(value) + reinterpret<f32>(ALIGNER)) - ALIGNER;
    const u32 half_to_even = (1 << (DROPPED - 1)) - 1 + (size >> DROPPED & 1);
    const u32 normal = (size - ((127 - BIAS) << 23) + half_to_even) >> DROPPED;
    const bool overflows = !SATURATES || (!IS_E4M3 && is_infinite(value));
    const u32 code = lesser(size < LEAST_NORMAL ? subnormal : normal, LARGEST + overflows);
    return value != value ? QUIET_NAN : (wide >> 24 & 0x80) | code;
  }
};

using f8e4m3 = Fp8<3>;
using f8e5m2 = Fp8<2>;

template <class T>
constexpr bool IS_FP8 = false;
template <u32 MANTISSA_BITS, bool SATURATES>
constexpr bool IS_FP8<Fp8<MANTISSA_BITS, SATURATES>> = true;

// A power of two: the exponent of an f32, except that 0 stands for the subnormal 2^-127.
struct f8e8m0 {
  static constexpr u32 HALF = 1 << 22, NOT_A_NUMBER = 255;

  u8 bits;

  f8e8m0() = default;

  DEVICE explicit f8e8m0(f32 value) {
    const u32 size = reinterpret<u32>(value) & 0x7fffffff;
    const u32 finite = size < 3 * HALF / 2 ? 0 : lesser((size + HALF) >> 23, NOT_A_NUMBER - 1);
    bits = size >> 23 == NOT_A_NUMBER ? NOT_A_NUMBER : finite;
  }

  DEVICE operator f32() const {
    return reinterpret<f32>(u32(bits) << 23 | (bits == 0 || bits == NOT_A_NUMBER ? HALF : 0));
  }
};
