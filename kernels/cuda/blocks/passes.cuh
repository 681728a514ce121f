// The passes that serve any layout and any shape of block. A thread takes words of neighbouring
// indices, and finds each word's places by itself.
#pragma once
#include "blocks/axes.cuh"
#include "blocks/edges.cuh"

enum class Lanes {
  // Each number is loaded by itself. A word is as few as fill whole bytes of the destination.
  Apart,
  // A word is DENSE_LANES numbers that lie side by side on both sides.
  Dense,
  // They also lie in one block.
  InOneBlock,
  // The others cut each row into runs of RUN numbers, of which the last may be short. Some threads
  // take a run's words in turn, and each finds its places once. Here a run lies in one block.
  InRun,
  // It is whole blocks, which are whole words.
  BlocksInRun,
  // It lies in one block, and starts anywhere. The source may have any stride. See edges.cuh.
  UnalignedInRun,
};

// The words of one thread, with their numbers loaded. `Target` is void if nothing is written.
template <class Source, class Target, Lanes LANES_LIE, class Index>
struct LoadedWords {
  static constexpr bool HAS_RUNS = LANES_LIE >= Lanes::InRun;
  static constexpr bool HAS_EDGES = LANES_LIE == Lanes::UnalignedInRun;
  static constexpr u32 LANES = LANES_LIE != Lanes::Apart ? DENSE_LANES : IS_NIBBLE<Target> ? 2 : 1;
  static constexpr u32 RUN = HAS_RUNS ? 128 : LANES;
  // The threads that share a run. Each has WORDS of its words, which lie STEP numbers apart.
  static constexpr u32 TEAM = !HAS_RUNS ? 1 : HAS_EDGES ? Edges<Source>::LEAST_TEAM : 4;
  static constexpr u32 STEP = TEAM * LANES, WORDS = RUN / STEP, RUNS = HAS_RUNS ? 1 : 2;
  // A thread's numbers of a run fall into parts that share a scale: its lanes, its words, or all.
  static constexpr bool BY_LANES = LANES_LIE < Lanes::InOneBlock;
  static constexpr bool BY_WORDS = LANES_LIE == Lanes::BlocksInRun;
  static constexpr u32 PARTS = BY_LANES ? LANES : BY_WORDS ? WORDS : 1;

  static DEVICE u32 part_of(u32 word, u32 lane) { return BY_LANES ? lane : BY_WORDS ? word : 0; }

  struct Run {
    // The numbers from its first word to the end of its row, and at most RUN.
    i32 room;
    // Those of each part's first number.
    Places parts[PARTS];
    Held<Source, LANES> words[WORDS];
    Edges<Source> edges;

    DEVICE bool has(u32 word) const { return i32(word * STEP) < room; }

    DEVICE u32 largest_magnitude(u32 part) const {
      if constexpr (BY_LANES) return magnitude_bits(words[0].singles().at[part]);
      if constexpr (HAS_EDGES)
        return greater(::largest_magnitude(words), edges.largest_magnitude());
      return BY_WORDS ? words[part].largest_magnitude() : ::largest_magnitude(words);
    }
  } runs[RUNS];

  DEVICE LoadedWords(const BlockOperands& at, const BlockParams& p) {
    const Index count = p.axes.count / (WORDS * LANES);
    UNROLL for (u32 n = 0; n < RUNS; n++) {
      // A thread past the end locates the last one's words, and has none.
      const Index given = (Index(block_index()) * RUNS + n) * thread_count() + thread_index();
      const Index own = lesser(given, count - 1);
      locate(runs[n], p, own / TEAM * RUN + (HAS_EDGES ? 0 : own % TEAM * LANES));
      if (given >= count) runs[n].room = 0;
      if constexpr (HAS_EDGES) cut_edges(runs[n], at, p, own % TEAM);
    }
    await_previous_grid();
    const Storage<Source> src = {at.src, p.src};
    const u64 stride = HAS_EDGES ? p.axes.axes[0].strides.src : 1;
    UNROLL for (Run& run : runs) {
      UNROLL for (u32 n = 0; n < WORDS; n++) {
        const auto place_of = [&](u32 k) {
          return run.parts[BY_LANES ? k : 0].src + n * STEP * stride;
        };
        if (!run.has(n)) continue;
        if constexpr (HAS_EDGES)
          run.words[n].gather(src, place_of(0), stride);
        else
          run.words[n].read(src, place_of);
      }
      if constexpr (HAS_EDGES) run.edges.read(src, run.parts[0].src, stride);
    }
  }

 private:
  static DEVICE void locate(Run& run, const BlockParams& p, Index first) {
    const Axes::Axis& row = p.axes.axes[0];
    run.room = RUN;
    run.parts[0] = p.axes.locate(first, [&](u32 k, Index place) {
      const Index length = p.row_length;
      if (HAS_RUNS && k == 0) run.room = lesser<Index>(length - lesser(place, length), RUN);
    });
    UNROLL for (u32 k = 1; k < PARTS; k++) {
      if constexpr (BY_LANES) {
        run.parts[k] = p.axes.locate<Index>(first + k);
      } else {
        // A word past the row's end must still name a scale that exists.
        const u32 blocks = run.has(k) ? row.by_block.divide<Index>(k * STEP) : 0;
        run.parts[k].scale = run.parts[0].scale + blocks * row.strides.scale;
        run.parts[k].beside = run.parts[0].beside + blocks * row.strides.beside;
      }
    }
  }

  // Moves on from the run's start to the thread's first word.
  static DEVICE void cut_edges(Run& run, const BlockOperands& at, const BlockParams& p,
                               u32 member) {
    Places& first = run.parts[0];
    u32 position = Storage<Source>{at.src, p.src}.position(first.src);
    if constexpr (!IS_SAME<Target, void>)
      position = Storage<Target>{at.dst, p.dst}.position(first.dst);
    const auto [start, room] = run.edges.cut(position, run.room, member);
    first.src += start * p.axes.axes[0].strides.src, first.dst += start, run.room = room;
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
    using Loaded = LoadedWords<Source, void, LANES_LIE, Index>;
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
      bits = greatest_of_warp(bits);
      if (thread_index() % WARP != 0) return;
    }
    bits = bits > INFINITE_BITS ? QUIET_NAN<f32> : bits;
    const Address maximum = maxima + u64(block) * sizeof(u32);
    if (bits > 0 && load<u32>(maximum) < bits) max_relaxed(maximum, bits);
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
  using Loaded = LoadedWords<Source, Target, LANES_LIE, Index>;

  static DEVICE void run(const Operands& at, const Params& p) {
    const Loaded loaded(at, p);
    if (!Loaded::HAS_EDGES && !loaded.runs[0].has(0)) return;
    Factors factors[Loaded::RUNS];
    if constexpr (PASS != Pass::Cast) load_factors(at, p, loaded, factors);
    UNROLL for (u32 n = 0; n < Loaded::RUNS; n++)
        store_run({at.dst, p.dst}, p.rule, loaded.runs[n], factors[n]);
  }

 private:
  using Run = typename Loaded::Run;

  // Those of each part of a run.
  struct Factors {
    f32 scales[Loaded::PARTS], zero_points[Loaded::PARTS] = {};
  };

  static DEVICE void load_factors(const Operands& at, const Params& p, const Loaded& loaded,
                                  Factors (&factors)[Loaded::RUNS]) {
    const auto for_each_part = [](auto visit) {
      UNROLL for (u32 n = 0; n < Loaded::RUNS; n++) {
        UNROLL for (u32 part = 0; part < Loaded::PARTS; part++) visit(n, part);
      }
    };
    u32 bits[Loaded::RUNS][Loaded::PARTS];
    for_each_part([&](u32 n, u32 part) {
      const Places& places = loaded.runs[n].parts[part];
      bits[n][part] = p.scales.read(at.scales, places.scale);
      if (PASS == Pass::Dequantize && at.beside)
        factors[n].zero_points[part] = load<f32>(at.beside + places.beside * sizeof(f32));
    });
    const f32 global_scale = p.global_scale(at);
    for_each_part([&](u32 n, u32 part) {
      factors[n].scales[part] = p.scales.value(bits[n][part]) * global_scale;
    });
  }

  static DEVICE void store_run(Storage<Target> dst, const Rule& rule, const Run& run,
                               const Factors& factors) {
    BlockDivider dividers[Loaded::PARTS];
    if constexpr (PASS == Pass::Quantize) {
      UNROLL for (u32 part = 0; part < Loaded::PARTS; part++) dividers[part] =
          BlockDivider::of(factors.scales[part], run.largest_magnitude(part));
    }
    // The destination's word for the thread's word n, or for a number of an edge.
    const auto convert = [&](const auto& word, u32 n = 0) {
      if constexpr (PASS == Pass::Cast) {
        return dst.pack(word.numbers());
      } else if constexpr (PASS == Pass::Quantize) {
        const auto divider_of = [&](u32 k) { return dividers[Loaded::part_of(n, k)]; };
        return rule.quantize<Target>(word.singles(), divider_of);
      } else {
        auto numbers = word.singles();
        UNROLL for (u32 k = 0; k < sizeof(numbers) / sizeof(f32); k++) {
          const u32 part = Loaded::part_of(n, k);
          numbers.at[k] = (numbers.at[k] - factors.zero_points[part]) * factors.scales[part];
        }
        return dst.pack(numbers);
      }
    };
    if constexpr (Loaded::HAS_EDGES) run.edges.write(dst, run.parts[0].dst, convert);
    UNROLL for (u32 n = 0; n < Loaded::WORDS; n++) {
      if (!run.has(n)) return;
      dst.write(run.parts[0].dst + n * Loaded::STEP, convert(run.words[n], n));
    }
  }
};
