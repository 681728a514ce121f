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
    const f32 value = round_to_odd(plain(number)), size = lesser(magnitude(value), 6.f);
    // The last bit of this f32 is worth 0.5, so adding it rounds to a subnormal.
    constexpr f32 ALIGNER = 1 << DROPPED;
    const u32 subnormal = reinterpret<u32>(size + ALIGNER) - reinterpret<u32>(ALIGNER + 0);
    const u32 bits = reinterpret<u32>(size);
    const u32 normal =
        (bits - REBIAS + (1 << (DROPPED - 1)) - 1 + (bits >> DROPPED & 1)) >> DROPPED;
    const u32 sign = reinterpret<u32>(value) >> 28 & 8;
    return value != value ? 0 : sign | (size < 1 ? subnormal : normal);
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
