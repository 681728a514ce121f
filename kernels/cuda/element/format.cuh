// How numbers lie in memory. A format is a type of number, or one of the two wrappers below.
#pragma once
#include "element/cast.cuh"

// With the bytes of each number in the other order.
template <class Stored>
struct Swapped;

// At addresses that are no multiples of a number's size.
template <class Stored>
struct Unaligned;

template <class Stored>
struct Format {
  using Number = Stored;
  // What holds `LANES` numbers side by side.
  template <u32 LANES>
  using Word = WordOf<LANES * sizeof(Number)>;

  // From the order in memory to the GPU's, or back.
  static DEVICE Number reorder(Number number) { return number; }
};

template <class Stored>
struct Format<Swapped<Stored>> : Format<Stored> {
  using Number = typename Format<Stored>::Number;

  static DEVICE Number reorder(Number number) {
    constexpr u32 PART_BYTES = sizeof(Number) / (IS_COMPLEX<Number> ? 2 : 1);
    const auto bytes = reinterpret<Array<u8, sizeof(Number)>>(number);
    Array<u8, sizeof(Number)> swapped;
    UNROLL for (u32 k = 0; k < sizeof(Number); k++) swapped.at[k] = bytes.at[k ^ (PART_BYTES - 1)];
    return reinterpret<Number>(swapped);
  }
};

template <class Stored>
struct Format<Unaligned<Stored>> : Format<Stored> {
  template <u32 LANES>
  using Word = Array<u8, LANES * sizeof(typename Format<Stored>::Number)>;
};

// A word is one access, unless it is less aligned than it is long.
template <class Word>
using Accesses = Array<WordOf<alignof(Word)>, sizeof(Word) / alignof(Word)>;

template <class Word>
DEVICE Word load_word(Address at) {
  Accesses<Word> parts;
  UNROLL for (u32 k = 0; k < sizeof(Word) / alignof(Word); k++) parts.at[k] =
      load<WordOf<alignof(Word)>>(at + k * alignof(Word));
  return reinterpret<Word>(parts);
}

template <class Word>
DEVICE void store_word(Address at, Word word) {
  const auto parts = reinterpret<Accesses<Word>>(word);
  UNROLL for (u32 k = 0; k < sizeof(Word) / alignof(Word); k++)
      store(at + k * alignof(Word), parts.at[k]);
}
