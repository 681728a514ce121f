// One number as another type. The host's twin is in host/convert/numbers.rs.
#pragma once
#include "element/fp8.cuh"
#include "scan/numbers.cuh"

// A truth as other libraries keep it: any byte but zero is true.
struct Flag {
  u8 byte;

  DEVICE operator u8() const { return byte != 0; }
};

using c64 = Pair<f32>;
using c128 = Pair<f64>;

template <class T>
constexpr bool IS_HALF = IS_SAME<T, f16> || IS_SAME<T, bf16>;
template <class T>
constexpr bool IS_FLOAT = IS_HALF<T> || IS_SAME<T, f32> || IS_SAME<T, f64>;
template <class T>
constexpr bool IS_COMPLEX = IS_SAME<T, c64> || IS_SAME<T, c128>;

// The same value in a type that C++ computes with.
template <class T>
DEVICE auto plain(T value) {
  using Plain =
      Either<IS_HALF<T> || IS_FP8<T> || IS_SAME<T, f8e8m0>, f32, Either<IS_SAME<T, Flag>, u8, T>>;
  return Plain(value);
}

template <class T>
DEVICE Pair<T> parts_of(Pair<T> value) {
  return value;
}

template <class T>
DEVICE auto parts_of(T value) {
  return Pair<decltype(plain(value))>{plain(value), 0};
}

// Rounds towards zero, and sets the last bit if anything was lost. Rounding that to a narrower
// float gives what rounding `value` would.
template <class T>
DEVICE f32 round_to_odd(T value) {
  if constexpr (sizeof(T) < 4 || IS_SAME<T, f32>) {
    return value;
  } else if constexpr (IS_SAME<T, f64>) {
    const f32 inner = round_towards_zero(value);
    return reinterpret<f32>(reinterpret<u32>(inner) | (inner != value));
  } else {
    const bool is_negative = value < T(1) && value != 0;
    const u64 size = is_negative ? -u64(value) : u64(value);
    const f64 exact = size >> 53 ? (size | ((size & 2047) + 2047)) & ~2047ull : size;
    return round_to_odd(is_negative ? -exact : exact);
  }
}

// A float as an integer. A NaN becomes 0.
template <class To, class From>
DEVICE To saturate(From value) {
  constexpr bool IS_SIGNED = To(-1) < To(1);
  constexpr To MOST = ~0ull >> (64 - 8 * sizeof(To) + IS_SIGNED), LEAST = ~MOST;
  using Whole = Either<sizeof(To) >= 4, To, Either<IS_SIGNED, i32, u32>>;
  const Whole whole = truncate<Whole>(value);
  return value != value ? 0 : lesser<Whole>(greater<Whole>(whole, LEAST), MOST);
}

template <class Float>
constexpr u64 QUIET_NAN = IS_SAME<Float, f16>    ? 0x7e00
                          : IS_SAME<Float, bf16> ? 0x7fc0
                          : IS_SAME<Float, f32>  ? 0x7fc00000
                                                 : 0x7ff8ull << 48;

// Rust's `as`. Every NaN becomes the same one.
template <class To, class From>
DEVICE To cast(From number) {
  const auto parts = parts_of(number);
  const auto value = parts.first;
  if constexpr (IS_COMPLEX<To>) {
    using Part = decltype(To::first);
    return {cast<Part>(parts.first), cast<Part>(parts.second)};
  } else if constexpr (IS_SAME<To, Flag>) {
    return {parts.first != 0 || parts.second != 0};
  } else if constexpr (IS_FP8<To> || IS_SAME<To, f8e8m0>) {
    return To(round_to_odd(value));
  } else if constexpr (IS_FLOAT<To>) {
    const To rounded = IS_HALF<To> ? To(round_to_odd(value)) : To(value);
    return reinterpret<To>(value != value ? WordOf<sizeof(To)>(QUIET_NAN<To>)
                                          : reinterpret<WordOf<sizeof(To)>>(rounded));
  } else if constexpr (IS_FLOAT<decltype(parts.first)>) {
    return saturate<To>(value);
  } else {
    return To(value);
  }
}

template <class From, u32 COUNT>
constexpr bool WIDENS_IN_TWOS = IS_SAME<From, bf16> && COUNT % 2 == 0;

// The bf16 of some registers, by one instruction each. The compiler would first move the upper
// number of a register down.
template <u32 COUNT, class Packed>
DEVICE Array<f32, COUNT> widen_in_twos(Packed numbers) {
  const auto twos = reinterpret<Array<u32, COUNT / 2>>(numbers);
  Array<u32, COUNT> bits;
  UNROLL for (u32 k = 0; k < COUNT; k++) bits.at[k] =
      k % 2 == 0 ? twos.at[k / 2] << 16 : twos.at[k / 2] & 0xffff0000;
  return reinterpret<Array<f32, COUNT>>(bits);
}

// `round` makes a word of two `To` from two f32.
template <class To, class From, u32 COUNT, class Round>
DEVICE auto cast_in_twos(Array<From, COUNT> numbers, Round round) {
  const auto single = [&](u32 k) { return round_to_odd(parts_of(numbers.at[k]).first); };
  Array<WordOf<2 * sizeof(To)>, COUNT / 2> twos;
  UNROLL for (u32 k = 0; k < COUNT / 2; k++) twos.at[k] = round(single(2 * k), single(2 * k + 1));
  return twos;
}

// Where it can, one instruction rounds two numbers and packs them. `Result` is any type with the
// bytes of the results. If it is made of wider words, the compiler does not take the twos apart.
template <class To, class From, u32 COUNT, class Result = Array<To, COUNT>>
DEVICE Result cast_all(Array<From, COUNT> numbers) {
  if constexpr (WIDENS_IN_TWOS<From, COUNT>)
    return cast_all<To, f32, COUNT, Result>(widen_in_twos<COUNT>(numbers));
#ifdef HAS_FP8_INSTRUCTIONS
  if constexpr (IS_SAME<To, f8e4m3> && COUNT % 2 == 0) {
    const auto twos =
        cast_in_twos<To>(numbers, [](f32 low, f32 high) { return round_to_e4m3(low, high); });
    Array<u32, (COUNT + 3) / 4> fours;
    UNROLL for (u32 k = 0; k < COUNT / 2; k += 2) fours.at[k / 2] =
        join_halves(twos.at[k], twos.at[lesser(k + 1, COUNT / 2 - 1)]);
    return reinterpret<Result>(fours);
  }
#endif
#ifdef HAS_PAIRED_HALVES
  if constexpr (IS_HALF<To> && COUNT % 2 == 0) {
    return reinterpret<Result>(cast_in_twos<To>(numbers, [](f32 low, f32 high) {
      return round_two<IS_SAME<To, bf16>>(low, high, QUIET_NAN<To>);
    }));
  }
#endif
  Array<To, COUNT> results;
  UNROLL for (u32 k = 0; k < COUNT; k++) results.at[k] = cast<To>(numbers.at[k]);
  return reinterpret<Result>(results);
}
