// The built-in operators, equality and predicate. Their twins are in the engine's functions module.
#pragma once
#include "core/intrinsics.cuh"

// The 16-bit floats compute in f32, and round to nearest even.
struct f16 {
  u16 bits;

  f16() = default;
  DEVICE explicit f16(f32 value) : bits(round_to_half(value)) {}
  DEVICE operator f32() const { return widen_half(bits); }
};

struct bf16 {
  u16 bits;

  bf16() = default;
  DEVICE explicit bf16(f32 value) : bits(round_to_bfloat(value)) {}
  DEVICE operator f32() const { return reinterpret<f32>(u32(bits) << 16); }
};

// Pairs compare as words in a dictionary do.
template <class T>
struct Pair {
  T first, second;

  DEVICE bool operator==(Pair other) const {
    return first == other.first && second == other.second;
  }
  DEVICE bool operator<(Pair other) const {
    return first < other.first || (first == other.first && second < other.second);
  }
};

// Integers are given to Sum and Product as unsigned, so that they wrap.
template <class T>
struct Sum {
  DEVICE T operator()(T a, T b) const { return T(a + b); }
};

template <class T>
struct Product {
  DEVICE T operator()(T a, T b) const { return T(1u * a * b); }
};

// The first NaN wins, and then the first of equals.
template <class T>
struct Min {
  DEVICE T operator()(T a, T b) const { return a == a && !(a <= b) ? b : a; }
};

template <class T>
struct Max {
  DEVICE T operator()(T a, T b) const { return a == a && !(a >= b) ? b : a; }
};

template <template <class> class Operator, class T>
struct Componentwise {
  DEVICE Pair<T> operator()(Pair<T> a, Pair<T> b) const {
    return {Operator<T>()(a.first, b.first), Operator<T>()(a.second, b.second)};
  }
};

template <class T>
struct ComplexProduct {
  DEVICE Pair<T> operator()(Pair<T> a, Pair<T> b) const {
    return {a.first * b.first - a.second * b.second, a.first * b.second + a.second * b.first};
  }
};

template <class T>
struct Equal {
  DEVICE bool operator()(T a, T b) const { return a == b; }
};

// A predicate on bytes may have `of_four`, which answers in the top bit of each byte of a word.
constexpr u32 ONES = 0x01010101, TOP_BITS = 0x80 * ONES, LOW_BITS = 0x7f * ONES;

template <class T>
struct NonZero {
  DEVICE bool operator()(T item) const { return !(item == T{}); }
  DEVICE u32 of_four(u32 bytes) const {
    return (((bytes & LOW_BITS) + LOW_BITS) | bytes) & TOP_BITS;
  }
};

template <class T, class = void>
constexpr bool IS_INTEGER = false;
template <class T>
constexpr bool IS_INTEGER<T, decltype(void(~T{}))> = true;

template <class T>
struct Compare {
  Array<u32, 4> constant;
  // Which outcomes pass, from bit 0: less, equal, greater, unordered.
  u32 passes;

  DEVICE bool operator()(T item) const {
    const T other = reinterpret<T>(constant);
    if constexpr (IS_INTEGER<T>) {
      // Integers wrap around, and each outcome is an arc of that circle. So one subtraction and one
      // test tell whether an item is on the only arc that passes, or the only one that does not.
      using Unsigned = Either<sizeof(T) == VECTOR, u128, WordOf<sizeof(T)>>;
      constexpr Unsigned LEAST = Unsigned(T(-1) < T(1)) << (8 * sizeof(T) - 1);
      const bool inverts = count_ones(passes) > 1;
      const u32 arc = inverts ? 7 & ~passes : passes;
      const Unsigned begin = arc == 1 ? LEAST : Unsigned(other) + (arc == 4);
      const Unsigned end = arc == 4 ? LEAST : Unsigned(other) + (arc == 2);
      return inverts != (Unsigned(item - begin) < Unsigned(end - begin));
    } else {
      return passes & (item < other ? 1 : item == other ? 2 : other < item ? 4 : 8);
    }
  }

  DEVICE u32 of_four(u32 bytes) const {
    constexpr u32 SIGNS = T(-1) < T(1) ? TOP_BITS : 0;
    const u32 others = (u8(constant.at[0]) * ONES) ^ SIGNS;
    // The top bits are the carries out of an addition in each byte: item + ~other + carry.
    const auto carries = [=](u32 carry) {
      const u32 a = bytes ^ SIGNS, b = ~others, low = (a & LOW_BITS) + ((b & LOW_BITS) + carry);
      return (a & b) | (a & low) | (b & low);
    };
    const auto outcome = [=](u32 bit) { return passes & bit ? TOP_BITS : 0; };
    const auto choose = [](u32 bits, u32 set, u32 clear) { return (bits & set) | (~bits & clear); };
    return choose(carries(0), outcome(4), choose(carries(ONES), outcome(2), outcome(1)));
  }
};

template <class Predicate>
constexpr bool TAKES_FOUR = IS_SAME<Predicate, NonZero<u8>> || IS_SAME<Predicate, Compare<u8>> ||
                            IS_SAME<Predicate, Compare<i8>>;
