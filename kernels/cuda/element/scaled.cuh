// Runs a copy kernel whose numbers become (x * scale + offset) / divisor on their way. Each step
// rounds in `Real`, and an integer destination takes the nearest value. The host's twin is in
// host/convert/steps.rs.
#pragma once
#include "core/index.cuh"
#include "element/convert.cuh"
#include "element/divide.cuh"
#include "element/wide.cuh"

// A factor is of one of these kinds, or else a view, whose kind is its format.
struct Absent;
struct Constant;

// How often a thread must load the factors.
enum class Varies {
  Never,
  // For each word of the generic kernel, or each walk of a tile.
  ByPlace,
  ByNumber,
};

// Types that tell quotients apart even beyond 2^40, and under 2^-40.
template <class T>
constexpr bool HAS_WIDE_RANGE = !IS_FP8<T> && !IS_SAME<T, f16> && !IS_INTEGER<T>;
template <>
constexpr bool HAS_WIDE_RANGE<Flag> = true;

// The factors of one place.
template <class Real, bool HAS_SCALE, bool HAS_OFFSET, bool HAS_DIVISOR>
struct Steps {
  Real scale, offset;
  Divider<Real> divider;

  template <class Locate>
  DEVICE Steps at(Locate) const {
    return *this;
  }

  // The offset is a real number, and so leaves an imaginary part alone.
  template <class Target, u32 LANES, class Result, class Source, u32 COUNT>
  DEVICE Result apply(Array<Source, COUNT> numbers, u32) const {
    if constexpr (WIDENS_IN_TWOS<Source, COUNT>)
      return apply<Target, LANES, Result>(widen_in_twos<COUNT>(numbers), 0);
    constexpr u32 PARTS = IS_COMPLEX<Source> ? 2 : 1;
    Array<Real, PARTS * COUNT> parts;
    UNROLL for (u32 k = 0; k < PARTS * COUNT; k++) {
      const auto number = parts_of(numbers.at[k / PARTS]);
      const bool is_real = k % PARTS == 0;
      parts.at[k] = is_real ? number.first : number.second;
      if (HAS_SCALE) parts.at[k] *= scale;
      if (HAS_OFFSET && is_real) parts.at[k] += offset;
    }
    if (HAS_DIVISOR) divider.template divide<HAS_WIDE_RANGE<Target>>(parts);
    return results<Target, PARTS, Result>(parts);
  }

 private:
  template <class Target, u32 PARTS, class Result, class Part, u32 LENGTH>
  static DEVICE Result results(Array<Part, LENGTH> parts) {
    constexpr u32 COUNT = LENGTH / PARTS;
    if constexpr (IS_SAME<Part, Wide> && (IS_SAME<Target, i64> || IS_SAME<Target, u64>)) {
      Array<Target, COUNT> wholes;
      UNROLL for (u32 k = 0; k < COUNT; k++) wholes.at[k] = parts.at[k].template nearest<Target>();
      return reinterpret<Result>(wholes);
    } else if constexpr (IS_SAME<Part, Wide>) {
      Array<f64, LENGTH> highs;
      UNROLL for (u32 k = 0; k < LENGTH; k++) highs.at[k] = parts.at[k].high;
      return results<Target, PARTS, Result>(highs);
    } else {
      if constexpr (IS_INTEGER<Target> && !IS_SAME<Target, Flag>) {
        UNROLL for (Part& part : parts.at) part = round_to_even(part);
      }
      using Number = Either<PARTS == 2, Pair<Part>, Part>;
      return cast_all<Target, Number, COUNT, Result>(reinterpret<Array<Number, COUNT>>(parts));
    }
  }
};

template <class Copy, class Real, class ScaleKind, class OffsetKind, class DivisorKind,
          Varies VARIES>
struct Scaled {
  static constexpr u32 MAX_THREADS = Copy::MAX_THREADS;

  struct Operands : Copy::Operands {
    Address scale, offset, divisor;
  };

  struct Params {
    typename Copy::Params copy;
    // The factors that are constants.
    Wide scale, offset, divisor;
    // From one number of a word to the next, and from one word of a walk to the next.
    FactorOffsets lane, step;
    typename Copy::FactorMap map;
  };

  template <class Kind>
  static DEVICE Real factor(Address at, Wide constant) {
    if constexpr (IS_SAME<Kind, Absent> || IS_SAME<Kind, Constant>) {
      if constexpr (IS_SAME<Real, Wide>)
        return constant;
      else
        return constant.high;
    } else {
      using Stored = Format<Kind>;
      const auto word = load_word<typename Stored::template Word<1>>(at);
      return plain(Stored::reorder(reinterpret<typename Stored::Number>(word)));
    }
  }

  // The scaler of convert.cuh. It gives way to `Steps` as soon as the factors no longer vary.
  struct Cursor {
    const Params& p;
    FactorOffsets addresses;

    DEVICE auto load() const {
      using Loaded = Steps<Real, !IS_SAME<ScaleKind, Absent>, !IS_SAME<OffsetKind, Absent>,
                           !IS_SAME<DivisorKind, Absent>>;
      return Loaded{factor<ScaleKind>(addresses.scale, p.scale),
                    factor<OffsetKind>(addresses.offset, p.offset),
                    Divider<Real>::by(factor<DivisorKind>(addresses.divisor, p.divisor))};
    }

    template <bool IS_STEADY>
    DEVICE auto loaded_if() const {
      if constexpr (IS_STEADY)
        return load();
      else
        return *this;
    }

    DEVICE Cursor moved(FactorOffsets by) const { return {p, addresses + by}; }
    DEVICE auto prepare() const { return loaded_if<VARIES == Varies::Never>(); }

    template <class Visit>
    DEVICE void with_map(Visit visit) const {
      visit(p.map);
    }

    template <class Locate>
    DEVICE auto at(Locate locate) const {
      return moved(locate(p.map)).template loaded_if<VARIES == Varies::ByPlace>();
    }

    template <class Target, u32 LANES, class Result, class Source, u32 COUNT>
    DEVICE Result apply(Array<Source, COUNT> numbers, u32 first) const {
      Array<Target, COUNT> results;
      UNROLL for (u32 k = 0; k < COUNT; k++) {
        const auto steps = moved(p.step * (first + k / LANES) + p.lane * (k % LANES)).load();
        results.at[k] = steps.template apply<Target, 1, Target>(Array<Source, 1>{numbers.at[k]}, 0);
      }
      return reinterpret<Result>(results);
    }
  };

  static DEVICE void run(const Operands& at, const Params& p, ThreadGroup thread_group = {}) {
    Copy::run(at, p.copy, thread_group, Cursor{p, {at.scale, at.offset, at.divisor}});
  }
};
