// The passes that serve any layout and any shape of block. A thread takes words of neighbouring
// indices, and finds each word's places by itself.
#pragma once
#include "blocks/axes.cuh"

enum class Lanes {
  // Each number is loaded by itself. A word is as few as fill whole bytes of the destination.
  Apart,
  // A word is DENSE_LANES numbers that lie side by side on both sides.
  Dense,
  // They also lie in one block.
  InOneBlock,
};

// The words of one thread, with their numbers loaded.
template <class Source, Lanes LANES_LIE, u32 LEAST_LANES, class Index>
struct LoadedWords {
  static constexpr u32 WORDS = 2, LANES = LANES_LIE == Lanes::Apart ? LEAST_LANES : DENSE_LANES;
  // The lanes that share a scale, and the number of such parts in a word.
  static constexpr u32 SHARING = LANES_LIE == Lanes::InOneBlock ? LANES : 1,
                       PARTS = LANES / SHARING;

  struct Word {
    // A thread past the end has the last word again.
    bool exists;
    Places parts[PARTS];
    Array<typename Storage<Source>::Number, LANES> numbers;
  } words[WORDS];

  DEVICE LoadedWords(const BlockOperands& at, const BlockParams& p) {
    const Index count = p.axes.count / LANES;
    UNROLL for (u32 n = 0; n < WORDS; n++) {
      const Index word = (Index(block_index()) * WORDS + n) * thread_count() + thread_index();
      words[n].exists = word < count;
      UNROLL for (u32 k = 0; k < PARTS; k++) words[n].parts[k] =
          p.axes.locate<Index>(lesser(word, count - 1) * LANES + k);
    }
    await_previous_grid();
    const Storage<Source> src = {at.src, p.src};
    UNROLL for (Word& word : words) {
      if constexpr (LANES_LIE == Lanes::Apart) {
        UNROLL for (u32 k = 0; k < LANES; k++) word.numbers.at[k] =
            src.template read<1>(word.parts[k].src).at[0];
      } else {
        word.numbers = src.template read<LANES>(word.parts[0].src);
      }
    }
  }

  // A word's numbers as f32, in the parts that share a scale.
  static DEVICE auto in_parts(const Word& word) {
    return reinterpret<Array<Array<f32, SHARING>, PARTS>>(as_singles(word.numbers));
  }
};

struct BlockKernel {
  using Operands = BlockOperands;
  using Params = BlockParams;
  static constexpr u32 MAX_THREADS = 512;
};

// Raises each block's maximum, which starts at zero, to the bits of its largest magnitude.
template <class Source, Lanes LANES_LIE, class Index>
struct Maxima : BlockKernel {
  static DEVICE void run(const Operands& at, const Params& p) {
    using Loaded = LoadedWords<Source, LANES_LIE, 1, Index>;
    const Loaded loaded(at, p);
    UNROLL for (const auto& word : loaded.words) {
      const auto parts = Loaded::in_parts(word);
      UNROLL for (u32 k = 0; k < Loaded::PARTS; k++)
          raise(at.beside, word.parts[k].beside, largest_magnitude(parts.at[k]));
    }
  }

 private:
  // Few numbers raise a maximum, so a warp looks before it takes its turn at one.
  static DEVICE void raise(Address maxima, Index block, u32 bits) {
    const u32 low = block, high = u64(block) >> 32;
    const bool differs = (low != shuffle_word(low, 0)) | (high != shuffle_word(high, 0));
    if (vote(differs) == 0) {
      bits = greatest_of_lanes(bits, WARP);
      if (thread_index() % WARP != 0) return;
    }
    bits = bits > INFINITE_BITS ? QUIET_NAN<f32> : bits;
    const Address maximum = maxima + u64(block) * sizeof(u32);
    if (load<u32>(maximum) < bits) max_relaxed(maximum, bits);
  }
};

// Each thread makes the scale of one maximum.
template <class Index>
struct MakeScales : BlockKernel {
  static DEVICE void run(const Operands& at, const Params& p) {
    const Index block = Index(block_index()) * thread_count() + thread_index();
    await_previous_grid();
    if (block >= p.axes.count) return;
    const Places places = p.axes.locate(block);
    const u32 maximum = load<u32>(at.beside + places.beside * sizeof(u32));
    p.scales.write(at.scales, places.scale, p.rule.scale(maximum, p.global_scale(at)), true);
  }
};

enum class Pass { Cast, Quantize, Dequantize };

// Converts each number, by a scale that is in memory unless the pass only casts.
template <class Source, class Target, Pass PASS, Lanes LANES_LIE, class Index>
struct Recode : BlockKernel {
  using Loaded = LoadedWords<Source, LANES_LIE, IS_NIBBLE<Target> ? 2 : 1, Index>;

  static DEVICE void run(const Operands& at, const Params& p) {
    const Loaded loaded(at, p);
    const Storage<Target> dst = {at.dst, p.dst};
    UNROLL for (const auto& word : loaded.words) {
      if (!word.exists) return;
      if constexpr (PASS == Pass::Cast)
        dst.write(word.parts[0].dst, word.numbers);
      else
        dst.write(word.parts[0].dst, scaled(at, p, word));
    }
  }

 private:
  static DEVICE auto scaled(const Operands& at, const Params& p,
                            const typename Loaded::Word& word) {
    auto parts = Loaded::in_parts(word);
    UNROLL for (u32 k = 0; k < Loaded::PARTS; k++) {
      const Places& places = word.parts[k];
      const f32 scale = p.scales.read(at.scales, places.scale) * p.global_scale(at);
      if constexpr (PASS == Pass::Quantize) {
        p.rule.quantize<Target>(parts.at[k], Divider<f32>::by(scale));
      } else {
        const f32 zero_point = at.beside ? load<f32>(at.beside + places.beside * sizeof(f32)) : 0;
        UNROLL for (f32& number : parts.at[k].at) number = (number - zero_point) * scale;
      }
    }
    return reinterpret<Array<f32, Loaded::LANES>>(parts);
  }
};
