// How items are folded. An accumulator enters each Item as a Running value, combines those, and
// leaves one as an Item again. The host's twins are in host/fold/accumulators.rs.
#pragma once
#include "core/index.cuh"
#include "scan/function.cuh"

// Any operator, on its items as they are.
template <class Operator>
struct Direct {
  using Item = ItemOf<Operator>;
  using Running = Item;
  static constexpr bool IN_ORDER = false;

  Operator combine;

  static DEVICE Running enter(Item item) { return item; }
  static DEVICE Item leave(Running running) { return running; }
  DEVICE Running operator()(Running a, Running b) const { return combine(a, b); }
};

// COUNT folds side by side.
template <class Inner, u32 COUNT>
struct Lanewise {
  using Item = Array<typename Inner::Item, COUNT>;
  using Running = Array<typename Inner::Running, COUNT>;
  static constexpr bool IN_ORDER = Inner::IN_ORDER;

  Inner inner;

  static DEVICE Running nothing() {
    return each<Running>([](u32) { return Inner::nothing(); });
  }
  static DEVICE Running enter(Item item) {
    return each<Running>([&](u32 k) { return Inner::enter(item.at[k]); });
  }
  static DEVICE Item leave(Running running) {
    return each<Item>([&](u32 k) { return Inner::leave(running.at[k]); });
  }
  DEVICE Running operator()(Running a, Running b) const {
    return each<Running>([&](u32 k) { return inner(a.at[k], b.at[k]); });
  }

 private:
  template <class Result, class Make>
  static DEVICE Result each(Make make) {
    Result result;
    UNROLL for (u32 k = 0; k < COUNT; k++) result.at[k] = make(k);
    return result;
  }
};

// The type that a float computes in.
template <class T>
using Wide = Either<IS_SAME<T, f64>, f64, f32>;

// Half of the sizes of a number's parts together, which cannot overflow. Of a real one, its size.
template <class Real>
DEVICE Real size_of(Real number) {
  return magnitude(number);
}

template <class Real>
DEVICE Real size_of(Pair<Real> number) {
  return magnitude(number.first) / 2 + magnitude(number.second) / 2;
}

template <class Real>
DEVICE Pair<Real> scale_by_power(Pair<Real> number, i32 exponent) {
  return {scale_by_power(number.first, exponent), scale_by_power(number.second, exponent)};
}

// A product that neither overflows nor underflows on its way. What would leave the range of `value`
// moves to `exponent`, and until then the bits are those of a plain product.
template <class T, class Multiply>
struct ScaledProduct {
  using Item = T;
  using Number = ItemOf<Multiply>;
  static constexpr bool IN_ORDER = false;

  struct Running {
    Number value;
    i64 exponent;
  };

  static DEVICE Running enter(Item item) { return {Number(item), 0}; }

  static DEVICE Item leave(Running running) {
    constexpr i64 PAST_EVERY_RANGE = 1 << 12;
    if (running.exponent == 0) return Item(running.value);
    const i32 exponent = greater(lesser(running.exponent, PAST_EVERY_RANGE), -PAST_EVERY_RANGE);
    return Item(scale_by_power(running.value, exponent));
  }

  DEVICE Running operator()(Running a, Running b) const {
    Number product = Multiply()(a.value, b.value);
    if (!is_normal(size_of(product)) && size_of(a.value) != 0 && size_of(b.value) != 0) {
      a = normalised(a), b = normalised(b);
      product = Multiply()(a.value, b.value);
    }
    return {product, a.exponent + b.exponent};
  }

 private:
  static DEVICE bool is_normal(f32 size) { return size >= 0x1p-126f && size <= 0x1.fffffep127f; }
  static DEVICE bool is_normal(f64 size) {
    return size >= 0x1p-1022 && size <= 0x1.fffffffffffffp1023;
  }

  static DEVICE Running normalised(Running number) {
    const i32 shift = exponent_of(size_of(number.value));
    return {scale_by_power(number.value, -shift), number.exponent + shift};
  }
};

// The built-in sums and products of floats. Each result is rounded to an item once.
template <class Operator>
struct Floats;

template <class T>
struct Floats<Sum<T>> {
  using Item = T;
  using Running = Wide<T>;
  static constexpr bool IN_ORDER = true;

  static DEVICE Running nothing() { return -0.0; }
  static DEVICE Running enter(Item item) { return item; }
  static DEVICE Item leave(Running running) { return Item(running); }
  DEVICE Running operator()(Running a, Running b) const { return a + b; }
};

template <class T>
struct Floats<Product<T>> : ScaledProduct<T, Product<Wide<T>>> {};

template <class T>
struct Floats<ComplexProduct<T>> : ScaledProduct<Pair<T>, ComplexProduct<T>> {};

template <template <class> class Operator, class T>
struct Floats<Componentwise<Operator, T>> : Lanewise<Floats<Operator<T>>, 2> {};
