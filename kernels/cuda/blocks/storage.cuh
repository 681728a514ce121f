// Loads and stores of some neighbouring numbers, whether they take whole bytes or nibbles.
#pragma once
#include "element/format.cuh"
#include "element/nibble.cuh"

// From an element's place to its nibble. The Rust twin, in blocks.rs, explains places.
struct Packing {
  u32 index_bits, word_bits;
  u64 word_stride;

  DEVICE i64 offset(u64 place) const {
    const u64 index = place & ((1ull << index_bits) - 1), lane = index & ((1u << word_bits) - 1);
    return (i64(place) >> index_bits) + (index >> word_bits) * word_stride + lane;
  }
};

// Several LANES must be aligned to their size, or to a vector.
template <class Stored, bool = IS_NIBBLE<Stored>>
struct Storage {
  using Number = typename Format<Stored>::Number;
  template <u32 LANES>
  using Word =
      Either<LANES == 1, typename Format<Stored>::template Word<1>, Bits<LANES * sizeof(Number)>>;

  Address origin;
  const Packing& packing;

  template <u32 LANES>
  DEVICE Array<Number, LANES> read(u64 place) const {
    const auto word = load_word<Word<LANES>>(origin + place * sizeof(Number));
    auto numbers = reinterpret<Array<Number, LANES>>(word);
    UNROLL for (Number& number : numbers.at) number = Format<Stored>::reorder(number);
    return numbers;
  }

  template <class From, u32 LANES>
  DEVICE void write(u64 place, Array<From, LANES> values) const {
    auto numbers = cast_all<Number>(values);
    UNROLL for (Number& number : numbers.at) number = Format<Stored>::reorder(number);
    store_word(origin + place * sizeof(Number), reinterpret<Word<LANES>>(numbers));
  }
};

// One nibble can be read, but only whole bytes are written.
template <class Nibble>
struct Storage<Nibble, true> {
  using Number = typename Nibble::Value;
  template <u32 LANES>
  using Word = WordOf<(LANES + 1) / 2>;

  Address origin;
  const Packing& packing;

  template <u32 LANES>
  DEVICE Array<Number, LANES> read(u64 place) const {
    const i64 nibble = packing.offset(place);
    const u32 codes =
        load<Word<LANES>>(origin + (nibble >> 1)) >> (LANES == 1 ? nibble & 1 : 0) * 4;
    Array<Number, LANES> numbers;
    UNROLL for (u32 k = 0; k < LANES; k++) numbers.at[k] = Nibble::value(codes >> 4 * k & 15);
    return numbers;
  }

  template <class From, u32 LANES>
  DEVICE void write(u64 place, Array<From, LANES> values) const {
    static_assert(LANES % 2 == 0);
    u32 codes = 0;
    UNROLL for (u32 k = 0; k < LANES; k++) codes |= Nibble::code(values.at[k]) << 4 * k;
    store(origin + (packing.offset(place) >> 1), Word<LANES>(codes));
  }
};

template <class Number, u32 LANES>
DEVICE Array<f32, LANES> as_singles(Array<Number, LANES> numbers) {
  Array<f32, LANES> singles;
  UNROLL for (u32 k = 0; k < LANES; k++) singles.at[k] = f32(plain(numbers.at[k]));
  return singles;
}
