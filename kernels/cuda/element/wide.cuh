// An f64 that also holds every integer of 64 bits. The host's twin, in wide.rs, explains it.
#pragma once
#include "element/cast.cuh"
#include "element/divide.cuh"

struct Wide {
  f64 high, low;

  static constexpr f64 EXACT = 0x1p53, HALF = 0x1p32;

  Wide() = default;
  DEVICE Wide(f64 high, f64 low) : high(high), low(low) {}

  template <class T>
  DEVICE Wide(T number) : high(number), low(0) {
    if constexpr (IS_SAME<T, i64> || IS_SAME<T, u64>)
      *this = Wide(f64(number >> 32) * HALF, 0), *this += Wide(u32(number), 0);
  }

  DEVICE void operator*=(Wide other) {
    const f64 product = high * other.high;
    correct(product, other,
            fused(high, other.high, -product) + (high * other.low + low * other.high));
  }

  DEVICE void operator+=(Wide other) {
    const Wide sum = two_sum(high, other.high);
    correct(sum.high, other, sum.low + (low + other.low));
  }

  DEVICE void operator/=(Wide other) {
    const f64 quotient = high / other.high, remainder = fused(-quotient, other.high, high);
    correct(quotient, other, (remainder + (low - quotient * other.low)) / other.high);
  }

  // The nearest `Integer` of 64 bits, with ties to even.
  template <class Integer>
  DEVICE Integer nearest() const {
    const f64 whole = round_to_even(high);
    if (!(magnitude(whole) >= EXACT && magnitude(whole) < 0x1p65)) return saturate<Integer>(whole);
    const i64 top = truncate<i64>(whole / HALF);
    const i128 sum = i128(top) * (1ll << 32) + truncate<i64>(whole - f64(top) * HALF) +
                     truncate<i64>(round_to_even(low));
    constexpr Integer MOST = ~0ull >> IS_SAME<Integer, i64>, LEAST = ~MOST;
    return lesser<i128>(greater<i128>(sum, LEAST), MOST);
  }

 private:
  static DEVICE Wide two_sum(f64 a, f64 b) {
    const f64 sum = a + b, of_b = sum - a;
    return {sum, (a - (sum - of_b)) + (b - of_b)};
  }

  DEVICE void correct(f64 plain, Wide other, f64 error) {
    const Wide sum = two_sum(plain, error);
    const bool is_plain = (magnitude(plain) < EXACT && low == 0 && other.low == 0) ||
                          sum.low - sum.low != 0 || error == 0;
    *this = is_plain ? Wide(plain, 0) : Wide(sum.high, magnitude(sum.high) < EXACT ? 0 : sum.low);
  }
};

template <>
struct Divider<Wide> {
  Wide divisor;

  static DEVICE Divider by(Wide divisor) { return {divisor}; }

  template <bool, u32 COUNT>
  DEVICE void divide(Array<Wide, COUNT>& numbers) const {
    UNROLL for (Wide& number : numbers.at) number /= divisor;
  }
};
