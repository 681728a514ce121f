// Scans, plain and by key. A plain scan has `None` for its equality.
#pragma once
#include "sequence.cuh"

enum class Start { Inclusive, InclusiveFrom, Exclusive };

template <class Operator, class Equality, Start START, u32 PER_THREAD>
struct Scan {
  static constexpr u32 MAX_THREADS = MAX_WARPS * WARP;
  static constexpr bool KEYED = !IS_SAME<Equality, None>;
  using T = ItemOf<Operator>;
  using Key = ItemOf<Equality>;
  using Mask = typename Tile<PER_THREAD>::Mask;

  struct Operands {
    Address keys, values, output;
    // See Chain.
    Address scratch;
    u64 epoch;
  };

  struct Params {
    Extent keys, values, output;
    Pace pace;
    Captures combine, equal;
    u64 initial[sizeof(T) <= 16 ? 2 : 32];
  };

  // The running value after `item`.
  static DEVICE T step(const Params& p, T running, T item, bool is_head) {
    const auto combine = p.combine.template as<Operator>();
    if (START == Start::Inclusive) return is_head ? item : combine(running, item);
    return combine(is_head ? reinterpret<T>(p.initial) : running, item);
  }

  static DEVICE Fold<T> fold_mine(const Params& p, const Tile<PER_THREAD>& tile, Shared values,
                                  Mask heads) {
    T running = {};
    tile.template stream_mine<T, false>(values, [&](u32 k, const T& item) {
      running = k > 0 || (heads & 1) ? step(p, running, item, heads >> k & 1) : item;
    });
    return {running, heads != 0 || tile.my_count == 0};
  }

  static DEVICE void scan_mine(const Params& p, const Tile<PER_THREAD>& tile, Shared values,
                               Mask heads, T running) {
    tile.template stream_mine<T, true>(values, [&](u32 k, T& item) {
      const bool is_head = heads >> k & 1;
      const T before = is_head ? reinterpret<T>(p.initial) : running;
      running = step(p, running, item, is_head);
      item = START == Start::Exclusive ? before : running;
    });
  }

  static DEVICE void run(const Operands& at, const Params& p) {
    await_previous_grid();
    const auto tile = Tile<PER_THREAD>::of(p.values.length);
    const auto combine = p.combine.template as<Operator>();
    Arena arena;
    const Shared carry = arena.take(sizeof(T)), slots = arena.take(BlockScan<T>::SHARED_BYTES);
    const Shared values = arena.take_image(sizeof(T), tile.capacity);
    const Shared keys = KEYED ? arena.take_image(sizeof(Key), tile.capacity) : 0;

    tile.load(Column<sizeof(T)>{at.values, p.values}, values, p.pace);
    if (KEYED) tile.template load<1>(Column<sizeof(Key)>{at.keys, p.keys}, keys, p.pace);
    const auto chain = Chain<T>::open(at.scratch, at.epoch, p.pace.delay);
    Column<sizeof(T)>::await_tile(values);
    if (KEYED) Column<sizeof(Key)>::await_tile(keys);
    sync_block();

    Mask heads = tile.first + tile.my_first == 0;
    if constexpr (KEYED) heads = tile.heads(keys, p.equal.template as<Equality>());
    const auto block = BlockScan<T>::of(fold_mine(p, tile, values, heads), combine, slots);
    scan_mine(p, tile, values, heads, chain.before_thread(block, combine, carry));
    sync_block();
    Column<sizeof(T)>{at.output, p.output}.store_tile(values, tile.first, tile.count);
  }
};
