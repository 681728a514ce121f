// Runs a copy kernel on several sets of operands, with as many blocks as it may have.
#pragma once
#include "core/index.cuh"
#include "element/convert.cuh"

// Up to two sets are parameters, and more are a table in global memory.
template <class Copy, bool HAS_TABLE>
struct Repeated {
  using Inner = Copy;
  using Set = typename Copy::Operands;
  using Operands = Either<HAS_TABLE, Address, Array<Set, 2>>;
  static constexpr u32 MAX_THREADS = Copy::MAX_THREADS;

  struct Params {
    typename Copy::Params copy;
    // A turn is what one block of `Copy` does.
    u64 turns, turns_per_set;
    Divisor to_set;
    u64 has_shared_memory;
  };

  static DEVICE void run(const Operands& at, const Params& p) {
    NO_UNROLL for (u32 turn = block_index(); turn < p.turns; turn += block_count()) {
      const u32 set = p.to_set.divide(turn);
      const ThreadGroup thread_group = {u32(turn - set * p.turns_per_set)};
      if constexpr (HAS_TABLE)
        Copy::run(load_word<Set>(at + set * sizeof(Set)), p.copy, thread_group);
      else
        Copy::run(at.at[set], p.copy, thread_group);
      if (p.has_shared_memory) sync_block();
    }
  }
};
