// Loads and stores of some neighbouring numbers, whether they take whole bytes or nibbles.
#pragma once
#include "blocks/maximum.cuh"
#include "element/format.cuh"
#include "element/nibble.cuh"

// From an element's place to its nibble. The Rust twin, in blocks.rs, explains places.
struct Packing {
  u32 index_bits, word_bits;
  u64 word_stride;

  DEVICE i64 offset(u64 place) const {
    if (index_bits == 0) return place;
    const u64 index = place & ((1ull << index_bits) - 1), lane = index & ((1u << word_bits) - 1);
    return (i64(place) >> index_bits) + (index >> word_bits) * word_stride + lane;
  }
};

template <class Number, u32 LANES>
DEVICE Array<f32, LANES> as_singles(Array<Number, LANES> numbers) {
  Array<f32, LANES> singles;
  UNROLL for (u32 k = 0; k < LANES; k++) singles.at[k] = f32(plain(numbers.at[k]));
  return singles;
}

// A word is LANES numbers as memory holds them. One of several must be aligned to its size, or to a
// vector. Kernels keep their numbers in words for as long as they can, which saves registers.
template <class Stored, bool = IS_NIBBLE<Stored>>
struct Storage {
  using Number = typename Format<Stored>::Number;
  template <u32 LANES>
  using Word =
      Either<LANES == 1, typename Format<Stored>::template Word<1>, Bits<LANES * sizeof(Number)>>;

  Address origin;
  const Packing& packing;

  template <u32 LANES>
  DEVICE Word<LANES> read(u64 place) const {
    return load_word<Word<LANES>>(origin + place * sizeof(Number));
  }

  // The same for numbers at any alignment, which lie `stride` apart.
  template <u32 LANES>
  DEVICE Word<LANES> gather(u64 place, u64 stride) const {
    const u32 address = origin + place * sizeof(Number);
    if (stride == 1 && address % alignof(Word<LANES>) == 0) return read<LANES>(place);
    Array<Word<1>, LANES> numbers;
    UNROLL for (u32 k = 0; k < LANES; k++) numbers.at[k] = read<1>(place + k * stride);
    return reinterpret<Word<LANES>>(numbers);
  }

  // The low bits of a number's address, in numbers.
  DEVICE u32 position(u64 place) const { return u32(origin) / sizeof(Number) + place; }

  template <class Packed>
  DEVICE void write(u64 place, Packed word) const {
    store_word(origin + place * sizeof(Number), word);
  }

  template <u32 LANES>
  static DEVICE Array<Number, LANES> unpack(Word<LANES> word) {
    return reordered(reinterpret<Array<Number, LANES>>(word));
  }

  template <u32 LANES>
  static DEVICE Array<f32, LANES> singles(Word<LANES> word) {
    if constexpr (WIDENS_IN_TWOS<Stored, LANES>)
      return widen_in_twos<LANES>(word);
    else
      return as_singles(unpack<LANES>(word));
  }

  // Casts each value.
  template <class From, u32 LANES>
  static DEVICE Word<LANES> pack(Array<From, LANES> values) {
    if constexpr (IS_SAME<Stored, Number>)
      return cast_all<Number, From, LANES, Word<LANES>>(values);
    else
      return reinterpret<Word<LANES>>(reordered(cast_all<Number>(values)));
  }

 private:
  template <u32 LANES>
  static DEVICE Array<Number, LANES> reordered(Array<Number, LANES> numbers) {
    UNROLL for (Number& number : numbers.at) number = Format<Stored>::reorder(number);
    return numbers;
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
  DEVICE Word<LANES> read(u64 place) const {
    const i64 nibble = packing.offset(place);
    return load<Word<LANES>>(origin + (nibble >> 1)) >> (LANES == 1 ? nibble & 1 : 0) * 4;
  }

  template <u32 LANES>
  DEVICE Word<LANES> gather(u64 place, u64 stride) const {
    Word<LANES> word = 0;
    UNROLL for (u32 k = 0; k < LANES; k++) word |= (read<1>(place + k * stride) & 15) << 4 * k;
    return word;
  }

  DEVICE u32 position(u64 place) const { return place; }

  template <class Packed>
  DEVICE void write(u64 place, Packed word) const {
    store(origin + (packing.offset(place) >> 1), word);
  }

  template <u32 LANES>
  static DEVICE Array<Number, LANES> unpack(Word<LANES> word) {
    const auto codes = reinterpret<Registers<LANES>>(word);
    Array<Number, LANES> numbers;
    UNROLL for (u32 k = 0; k < LANES; k++) numbers.at[k] =
        Nibble::value(codes.at[k / 8] >> k % 8 * 4 & 15);
    return numbers;
  }

  template <u32 LANES>
  static DEVICE Array<f32, LANES> singles(Word<LANES> word) {
    return as_singles(unpack<LANES>(word));
  }

  template <class From, u32 LANES>
  static DEVICE Word<LANES> pack(Array<From, LANES> values) {
    static_assert(LANES % 2 == 0);
    Registers<LANES> codes = {};
    UNROLL for (u32 k = 0; k < LANES; k++) codes.at[k / 8] += Nibble::code(values.at[k])
                                                              << k % 8 * 4;
    return reinterpret<Word<LANES>>(codes);
  }

 private:
  template <u32 LANES>
  using Registers = Array<u32, (LANES + 7) / 8>;
};

// The neighbouring numbers that a thread moves in one access, where the layouts allow it.
constexpr u32 DENSE_LANES = 8;

// LANES numbers of a source in a thread's registers. They are one word if IS_DENSE, and else a word
// each. Until they are read they are zeros.
template <class Source, u32 LANES>
struct Held {
  using From = Storage<Source>;
  static constexpr bool IS_DENSE = LANES >= DENSE_LANES;
  static constexpr u32 WORDS = IS_DENSE ? 1 : LANES, WIDTH = LANES / WORDS;

  typename From::template Word<WIDTH> words[WORDS] = {};

  // `place_of(k)` is that of lane k.
  template <class PlaceOf>
  DEVICE void read(From src, PlaceOf place_of) {
    UNROLL for (u32 k = 0; k < WORDS; k++) words[k] = src.template read<WIDTH>(place_of(k));
  }

  DEVICE void gather(From src, u64 first, u64 stride) {
    static_assert(IS_DENSE);
    words[0] = src.template gather<LANES>(first, stride);
  }

  DEVICE auto numbers() const {
    Array<typename From::Number, WIDTH> parts[WORDS];
    UNROLL for (u32 k = 0; k < WORDS; k++) parts[k] = From::template unpack<WIDTH>(words[k]);
    return reinterpret<Array<typename From::Number, LANES>>(parts);
  }

  DEVICE Array<f32, LANES> singles() const {
    Array<f32, WIDTH> parts[WORDS];
    UNROLL for (u32 k = 0; k < WORDS; k++) parts[k] = From::template singles<WIDTH>(words[k]);
    return reinterpret<Array<f32, LANES>>(parts);
  }

  // Halves are compared two at a time.
  DEVICE u32 largest_magnitude() const {
    if constexpr (IS_HALF<Source> && IS_DENSE) {
      const auto twos = reinterpret<Array<u32, LANES / 2>>(words);
      u32 most = 0;
      UNROLL for (const u32 two : twos.at) most = greater_halves(most, two & 0x7fff7fff);
      return magnitude_bits(reinterpret<Source>(u16(greater(most >> 16, most & 0xffff))));
    } else {
      return ::largest_magnitude(singles());
    }
  }
};

template <class Source, u32 LANES, u32 COUNT>
DEVICE u32 largest_magnitude(const Held<Source, LANES> (&words)[COUNT]) {
  u32 largest = 0;
  UNROLL for (const auto& word : words) largest = greater(largest, word.largest_magnitude());
  return largest;
}
