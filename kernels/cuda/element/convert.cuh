// What a copy kernel does to each word on its way: its `ElementOp`.
//
// A kernel knows nothing of types or factors. It is given a `scaler`, which is `Unscaled` or one of
// scaled.cuh, and uses that in three steps:
//
//   scaler.prepare()                          once its own loads are under way
//   prepared.at(locate)                       for each word or walk, which `locate` finds in a map
//   ElementOp::convert(words, steps, first)   for the words from step `first` of that walk on
//
// To locate ahead of that, `scaler.with_map(visit)` shows it the FactorMap, if there is one.
#pragma once
#include "element/format.cuh"

// Where a place's scale, offset and divisor are, in bytes.
struct FactorOffsets {
  u64 scale, offset, divisor;

  DEVICE FactorOffsets operator+(FactorOffsets b) const {
    return {scale + b.scale, offset + b.offset, divisor + b.divisor};
  }
  DEVICE FactorOffsets operator*(u64 times) const {
    return {scale * times, offset * times, divisor * times};
  }
};

struct Unscaled {
  DEVICE Unscaled prepare() const { return {}; }

  template <class Visit>
  DEVICE void with_map(Visit) const {}

  template <class Locate>
  DEVICE Unscaled at(Locate) const {
    return {};
  }

  // A number that keeps its type keeps its bits, except that a truth becomes 0 or 1.
  template <class Target, u32 LANES, class Result, class Source, u32 COUNT>
  DEVICE Result apply(Array<Source, COUNT> numbers, u32) const {
    if constexpr (IS_SAME<Source, Target> && !IS_SAME<Target, Flag>) {
      return reinterpret<Result>(numbers);
    } else {
      return cast_all<Target, Source, COUNT, Result>(numbers);
    }
  }
};

template <class Word>
struct Keep {
  using From = Word;
  using To = Word;
  // The same for wider words.
  template <u32 TIMES>
  using Wider = Keep<WordOf<TIMES * sizeof(Word)>>;

  template <u32 WORDS>
  static DEVICE Array<To, WORDS> convert(Array<From, WORDS> words, Unscaled, u32) {
    return words;
  }
};

// A word is LANES numbers, in these two formats.
template <class Source, class Target, u32 LANES>
struct Convert {
  using From = typename Format<Source>::template Word<LANES>;
  using To = typename Format<Target>::template Word<LANES>;
  template <u32 TIMES>
  using Wider = Convert<Source, Target, TIMES * LANES>;

  template <u32 WORDS, class Steps>
  static DEVICE Array<To, WORDS> convert(Array<From, WORDS> words, const Steps& steps, u32 first) {
    auto numbers = reinterpret<Array<typename Format<Source>::Number, WORDS * LANES>>(words);
    UNROLL for (auto& number : numbers.at) number = Format<Source>::reorder(number);
    using Number = typename Format<Target>::Number;
    if constexpr (IS_SAME<Target, Number>) {
      // Results that were rounded in twos then stay packed.
      return steps.template apply<Number, LANES, Array<To, WORDS>>(numbers, first);
    } else {
      auto results =
          steps.template apply<Number, LANES, Array<Number, WORDS * LANES>>(numbers, first);
      UNROLL for (auto& result : results.at) result = Format<Target>::reorder(result);
      return reinterpret<Array<To, WORDS>>(results);
    }
  }
};

// `ElementOp` for a pack of several words. Only some operations have such a form.
template <class ElementOp, u32 TIMES>
struct Widened {
  using Type = typename ElementOp::template Wider<TIMES>;
};
template <class ElementOp>
struct Widened<ElementOp, 1> {
  using Type = ElementOp;
};

// A word of the destination is COPIES of what `ElementOp` makes of the source's.
template <class ElementOp, u32 COPIES>
struct Splat {
  using From = typename ElementOp::From;
  using To = WordOf<COPIES * sizeof(typename ElementOp::To)>;

  template <u32 WORDS, class Steps>
  static DEVICE Array<To, WORDS> convert(Array<From, WORDS> words, const Steps& steps, u32 first) {
    const auto results = ElementOp::convert(words, steps, first);
    Array<typename ElementOp::To, WORDS * COPIES> copies;
    UNROLL for (u32 k = 0; k < WORDS * COPIES; k++) copies.at[k] = results.at[k / COPIES];
    return reinterpret<Array<To, WORDS>>(copies);
  }
};
