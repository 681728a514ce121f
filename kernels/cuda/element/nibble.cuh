// The numbers of 4 bits. Each has the `Value` that it stands for, and is made from any real number
// as `cast` would make it. The host's twins are in host/blocks/storage.rs.
#pragma once
#include "element/cast.cuh"

// 0, 0.5, 1, 1.5, 2, 3, 4 or 6, with a sign in bit 3. From 1 on, its fields are those of an f32.
struct e2m1 {
  using Value = f32;
  static constexpr u32 DROPPED = 22, REBIAS = 126 << 23;

  static DEVICE f32 value(u32 code) {
    const u32 size = code & 7, bits = size < 2 ? size * REBIAS : (size << DROPPED) + REBIAS;
    return reinterpret<f32>((code & 8) << 28 | bits);
  }

  template <class From>
  static DEVICE u32 code(From number) {
    const f32 value = round_to_odd(plain(number));
    return value != value ? 0 : nearest(value);
  }

  // The code of a magnitude is the least of 2x, x + 2, x / 2 + 4 and 7, rounded to an integer. The
  // last bit of ROUNDER is worth 1, so adding it does that rounding. `value` must not be NaN.
  static DEVICE u32 nearest(f32 value) {
    constexpr f32 ROUNDER = 1 << 23;
    const auto line = [&](f32 slope, f32 start) {
      return reinterpret<u32>(fused(magnitude(value), slope, ROUNDER + start));
    };
    const u32 size = lesser(lesser(line(2, 0), line(1, 2)), line(0.5f, 4));
    return lesser(size - reinterpret<u32>(ROUNDER + 0), 7u) | (reinterpret<u32>(value) >> 28 & 8);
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
