// The numbers of 4 bits. Each has the `Value` that it stands for, and is made from any real number
// as `cast` would make it. The host's twins are in host/blocks/storage.rs.
#pragma once
#include "element/cast.cuh"

// 0, 0.5, 1, 1.5, 2, 3, 4 or 6, with a sign in bit 3. It has two bits of exponent, and one of
// mantissa.
struct e2m1 {
  using Value = f32;

  // The shift puts the code's fields in those of an f32, whose bias is 126 more.
  static DEVICE f32 value(u32 code) {
    return reinterpret<f32>(i32(code << 28) >> 6 & 0x81c00000) * 0x1p126f;
  }

  template <class From>
  static DEVICE u32 code(From number) {
    const f32 value = round_to_odd(plain(number));
    return value != value ? 0 : push_nearest(0, value);
  }

  // Shifts `codes` up, and puts that of `value` below them.
  //
  // The code of a magnitude is the least of 2x, x + 2, x / 2 + 4 and 7, rounded to an integer. The
  // last bit of ROUNDER is worth 1, so adding it does that rounding. `value` must not be NaN.
  static DEVICE u32 push_nearest(u32 codes, f32 value) {
    constexpr f32 ROUNDER = 1 << 23;
    const auto line = [&](f32 slope, f32 start) {
      return reinterpret<u32>(fused(magnitude(value), slope, ROUNDER + start));
    };
    const u32 size = lesser(lesser(line(2, 0), line(1, 2)), line(0.5f, 4));
    const u32 with_sign = funnel_shift(reinterpret<u32>(value), codes, 31);
    return with_sign * 8 + lesser(size - reinterpret<u32>(ROUNDER + 0), 7u);
  }
};

// A float is truncated and saturates, and an integer wraps.
template <class Byte, i32 LEAST>
struct WholeNibble {
  using Value = Byte;

  static DEVICE Byte value(u32 code) { return i32((code - LEAST) & 15) + LEAST; }

  template <class From>
  static DEVICE u32 code(From number) {
    const i32 whole = cast<Byte>(number);
    const bool saturates = IS_FLOAT<decltype(plain(number))>;
    return (saturates ? lesser(greater(whole, LEAST), LEAST + 15) : whole) & 15;
  }
};

using i4 = WholeNibble<i8, -8>;
using u4 = WholeNibble<u8, 0>;

template <class T>
constexpr bool IS_NIBBLE = IS_SAME<T, e2m1> || IS_SAME<T, i4> || IS_SAME<T, u4>;

// A matrix of 8 x 8, with a row in each word. Blocks of 4 x 4, 2 x 2 and 1 x 1 swap in turn.
DEVICE Array<u32, 8> transpose_nibbles(Array<u32, 8> rows) {
  UNROLL for (u32 side = 4; side > 0; side /= 2) {
    const u32 bits = 4 * side, left = ~0u / ((1 << bits) + 1);
    UNROLL for (u32 k = 0; k < 8; k++) {
      if (k & side) continue;
      const u32 upper = rows.at[k], lower = rows.at[k + side];
      rows.at[k] = (upper & left) | (lower << bits & ~left);
      rows.at[k + side] = (upper >> bits & left) | (lower & ~left);
    }
  }
  return rows;
}
