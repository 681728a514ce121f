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
  // So does each run of this many numbers. Two or four threads take its words in turn, and each
  // finds the run's places and its scale once.
  InRunOf32,
  InRunOf128,
};

// The words of one thread, with their numbers loaded.
template <class Source, Lanes LANES_LIE, u32 LEAST_LANES, class Index>
struct LoadedWords {
  static constexpr u32 LANES = LANES_LIE == Lanes::Apart ? LEAST_LANES : DENSE_LANES;
  // The lanes that share a scale, and the number of such parts in a word.
  static constexpr u32 SHARING = LANES_LIE >= Lanes::InOneBlock ? LANES : 1,
                       PARTS = LANES / SHARING;
  // The threads that share a run. Each has as many of its words, which lie STEP numbers apart.
  static constexpr u32 TEAM = LANES_LIE == Lanes::InRunOf128  ? 4
                              : LANES_LIE == Lanes::InRunOf32 ? 2
                                                              : 1;
  static constexpr u32 STEP = TEAM * LANES, RUNS = TEAM == 4 ? 1 : 2;

  struct Run {
    // A thread past the end has the last one's words again.
    bool exists;
    // Those of the first word.
    Places parts[PARTS];
    Held<Source, LANES> words[TEAM];

    DEVICE u32 largest_magnitude(u32 part) const {
      return PARTS == 1 ? ::largest_magnitude(words) : magnitude_bits(words[0].singles().at[part]);
    }
  } runs[RUNS];

  DEVICE LoadedWords(const BlockOperands& at, const BlockParams& p) {
    const Index count = p.axes.count / STEP;
    UNROLL for (u32 n = 0; n < RUNS; n++) {
      const Index given = (Index(block_index()) * RUNS + n) * thread_count() + thread_index();
      const Index own = lesser(given, count - 1),
                  first = round_down(own, TEAM) * STEP + own % TEAM * LANES;
      runs[n].exists = given < count;
      UNROLL for (u32 k = 0; k < PARTS; k++) runs[n].parts[k] = p.axes.locate<Index>(first + k);
    }
    await_previous_grid();
    UNROLL for (Run& run : runs) {
      UNROLL for (u32 n = 0; n < TEAM; n++) run.words[n].read(
          {at.src, p.src}, [&](u32 k) { return run.parts[k].src + n * STEP; });
    }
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
    UNROLL for (const auto& run : loaded.runs) {
      UNROLL for (u32 k = 0; k < Loaded::PARTS; k++)
          raise(at.beside, run.parts[k].beside, run.largest_magnitude(k));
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
    p.scales.write(at.scales, places.scale, p.scale_of(maximum, p.global_scale(at)));
  }
};

enum class Pass { Cast, Quantize, Dequantize };

// Converts each number, by a scale that is in memory unless the pass only casts.
template <class Source, class Target, Pass PASS, Lanes LANES_LIE, class Index>
struct Recode : BlockKernel {
  using Loaded = LoadedWords<Source, LANES_LIE, IS_NIBBLE<Target> ? 2 : 1, Index>;

  static DEVICE void run(const Operands& at, const Params& p) {
    const Loaded loaded(at, p);
    Factors factors[Loaded::RUNS];
    if constexpr (PASS != Pass::Cast) {
      UNROLL for (u32 n = 0; n < Loaded::RUNS; n++) factors[n] = factors_of(at, p, loaded.runs[n]);
    }
    UNROLL for (u32 n = 0; n < Loaded::RUNS; n++) {
      if (loaded.runs[n].exists) store_run({at.dst, p.dst}, p.rule, loaded.runs[n], factors[n]);
    }
  }

 private:
  using Run = typename Loaded::Run;

  // Those of each part of a run.
  struct Factors {
    f32 scales[Loaded::PARTS], zero_points[Loaded::PARTS];
  };

  static DEVICE Factors factors_of(const Operands& at, const Params& p, const Run& run) {
    Factors factors = {};
    UNROLL for (u32 part = 0; part < Loaded::PARTS; part++) {
      const Places& places = run.parts[part];
      factors.scales[part] = p.scales.read(at.scales, places.scale) * p.global_scale(at);
      if (PASS == Pass::Dequantize && at.beside)
        factors.zero_points[part] = load<f32>(at.beside + places.beside * sizeof(f32));
    }
    return factors;
  }

  static DEVICE void store_run(Storage<Target> dst, const Rule& rule, const Run& run,
                               const Factors& factors) {
    BlockDivider dividers[Loaded::PARTS];
    if constexpr (PASS == Pass::Quantize) {
      UNROLL for (u32 part = 0; part < Loaded::PARTS; part++) dividers[part] =
          BlockDivider::of(factors.scales[part], run.largest_magnitude(part));
    }
    UNROLL for (u32 n = 0; n < Loaded::TEAM; n++) {
      const u64 place = run.parts[0].dst + n * Loaded::STEP;
      if constexpr (PASS == Pass::Cast) {
        dst.write(place, dst.pack(run.words[n].numbers()));
      } else if constexpr (PASS == Pass::Quantize) {
        const auto divider_of = [&](u32 k) { return dividers[k / Loaded::SHARING]; };
        dst.write(place, rule.quantize<Target>(run.words[n].singles(), divider_of));
      } else {
        auto numbers = run.words[n].singles();
        UNROLL for (u32 k = 0; k < Loaded::LANES; k++) {
          const u32 part = k / Loaded::SHARING;
          numbers.at[k] = (numbers.at[k] - factors.zero_points[part]) * factors.scales[part];
        }
        dst.write(place, dst.pack(numbers));
      }
    }
  }
};
