// What a copy kernel does to each word on its way. The host's twin is in host/convert.rs.
#pragma once
#include "index.cuh"
#include "numbers.cuh"

struct Scaling {
  f64 scale, offset;
};

template <class Word>
struct Keep {
  using From = Word;
  using To = Word;

  static DEVICE To convert(From word, const Scaling&) { return word; }
};

// A truth as other libraries keep it: any byte but zero is true.
struct Flag {
  u8 byte;

  DEVICE operator u8() const { return byte != 0; }
};

template <class T>
constexpr bool IS_HALF = IS_SAME<T, f16> || IS_SAME<T, bf16>;
template <class T>
constexpr bool IS_FLOAT = IS_HALF<T> || IS_SAME<T, f32> || IS_SAME<T, f64>;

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
  using Wide = Either<sizeof(To) >= 4, To, Either<IS_SIGNED, i32, u32>>;
  const Wide wide = truncate<Wide>(value);
  return value != value ? 0 : lesser<Wide>(greater<Wide>(wide, LEAST), MOST);
}

// Rust's `as`. Every NaN becomes the same one.
template <class To, class From>
DEVICE To cast(From value) {
  if constexpr (IS_HALF<From>) {
    return cast<To>(f32(value));
  } else if constexpr (IS_SAME<From, Flag>) {
    return cast<To>(u8(value));
  } else if constexpr (IS_SAME<To, Flag>) {
    return {value != 0};
  } else if constexpr (IS_FLOAT<To>) {
    constexpr u64 QUIET_NAN = IS_SAME<To, f16>    ? 0x7e00
                              : IS_SAME<To, bf16> ? 0x7fc0
                              : IS_SAME<To, f32>  ? 0x7fc00000
                                                  : 0x7ff8ull << 48;
    const To rounded = IS_HALF<To> ? To(round_to_odd(value)) : To(value);
    return reinterpret<To>(value != value ? WordOf<sizeof(To)>(QUIET_NAN)
                                          : reinterpret<WordOf<sizeof(To)>>(rounded));
  } else if constexpr (IS_FLOAT<From>) {
    return saturate<To>(value);
  } else {
    return To(value);
  }
}

// A word is LANES numbers. They are scaled in `Through`, unless that is void.
template <class Source, class Target, class Through, u32 LANES>
struct Convert {
  using From = WordOf<LANES * sizeof(Source)>;
  using To = WordOf<LANES * sizeof(Target)>;

  static DEVICE Target convert_one(Source value, const Scaling& by) {
    if constexpr (IS_SAME<Through, void>)
      return cast<Target>(value);
    else
      return cast<Target>(Through(value) * Through(by.scale) + Through(by.offset));
  }

  static DEVICE To convert(From word, const Scaling& by) {
    const auto values = reinterpret<Array<Source, LANES>>(word);
    Array<Target, LANES> results;
    UNROLL for (u32 k = 0; k < LANES; k++) results.at[k] = convert_one(values.at[k], by);
    return reinterpret<To>(results);
  }
};

// A word of the destination is COPIES of what `Move` makes of the source's.
template <class Move, u32 COPIES>
struct Splat {
  using From = typename Move::From;
  using To = WordOf<COPIES * sizeof(typename Move::To)>;

  static DEVICE To convert(From word, const Scaling& by) {
    Array<typename Move::To, COPIES> copies;
    UNROLL for (auto& copy : copies.at) copy = Move::convert(word, by);
    return reinterpret<To>(copies);
  }
};
