// Many divisions by one divisor, with the bits of true ones.
//
// A GPU's own division takes a slow path for each zero. This takes the product with the rounded
// reciprocal, and corrects it by its exact remainder. By Markstein's theorem that is the nearest
// quotient, as long as no step leaves the range of normal numbers.
#pragma once
#include "core/intrinsics.cuh"

// A call takes less code than a division does, and few numbers need one.
template <class Real>
COLD Real true_quotient(Real number, Real divisor) {
  return number / divisor;
}

template <class Real>
struct Divider {
  static constexpr bool IS_SINGLE = IS_SAME<Real, f32>;
  // No step leaves the range while each operand lies between one of these and its reciprocal.
  static constexpr Real TAME_DIVISOR = IS_SINGLE ? 0x1p40 : 0x1p300;
  static constexpr Real TAME_DIVIDEND = TAME_DIVISOR * TAME_DIVISOR;
  static constexpr Real LARGEST = IS_SINGLE ? 0x1.fffffep127 : 0x1.fffffffffffffp1023;

  Real divisor, reciprocal;

  static DEVICE Divider by(Real divisor) { return {divisor, 1 / divisor}; }

  // Unless KEEPS_EXTREMES, a quotient beyond TAME_DIVISOR or under its reciprocal may be off in its
  // last bits, which a narrow destination does not show.
  template <bool KEEPS_EXTREMES, u32 COUNT>
  DEVICE void divide(Array<Real, COUNT>& numbers) const {
    bool is_tame = magnitude(divisor) >= 1 / TAME_DIVISOR && magnitude(divisor) <= TAME_DIVISOR;
    if constexpr (KEEPS_EXTREMES) {
      UNROLL for (const Real number : numbers.at) is_tame &= !is_extreme(magnitude(number));
    }
    if (is_tame) {
      UNROLL for (Real& number : numbers.at) number = corrected_product(number);
    } else {
      UNROLL for (Real& number : numbers.at) number = true_quotient(number, divisor);
    }
  }

 private:
  static DEVICE bool is_extreme(Real size) {
    return ((size > 0) & (size < 1 / TAME_DIVIDEND)) | ((size > TAME_DIVIDEND) & (size <= LARGEST));
  }

  DEVICE Real corrected_product(Real number) const {
    const Real product = number * reciprocal;
    const Real corrected = fused(fused(-product, divisor, number), reciprocal, product);
    // The correction would lose the sign of a zero, and make a NaN of an infinity.
    return magnitude(corrected) > 0 ? corrected : product;
  }
};
