// Scans of one column, plain and by key. A plain scan has `None` for its equality. If HAS_LINES,
// the column is many lines end to end, and each starts a segment.
#pragma once
#include "scan/segments.cuh"
#include "scan/sequence.cuh"

struct Lines {
  u64 length;
  Divisor by_length;
  // The bits at the multiples of the length.
  u64 starts[2];

  // Marks the items of a thread that start a line.
  template <u32 N>
  DEVICE auto heads(const Tile<N>& tile) const {
    using Mask = typename Tile<N>::Mask;
    const u64 first = tile.first + tile.my_first, past = first - by_length.divide(first) * length;
    const u64 ahead = past ? length - past : 0;
    return ahead < N ? Mask(reinterpret<Mask>(starts) << ahead) & tile.existing() : Mask(0);
  }
};

template <class Accumulator, class Equality, Start START, u32 PER_THREAD, bool HAS_LINES>
struct Scan {
  static constexpr u32 MAX_THREADS = MAX_WARPS * WARP;
  static constexpr bool KEYED = !IS_SAME<Equality, None>;
  using Own = Segments<Accumulator, START>;
  using Item = typename Own::Item;
  using Running = typename Own::Running;
  using Block = BlockScan<Running, typename Own::Before>;
  using Key = ItemOf<Equality>;
  using Mask = typename Tile<PER_THREAD>::Mask;
  using Operands = ScanOperands;

  struct Params {
    Extent keys, values, output;
    Lines lines;
    Pace pace;
    Recipe<sizeof(Item)> recipe;
  };

  static DEVICE void run(const Operands& at, const Params& p) {
    await_previous_grid();
    const auto tile = Tile<PER_THREAD>::of(p.values.length);
    const auto own = Own::of(p.recipe);
    Arena arena;
    const Shared carry = arena.take(LEVELS * sizeof(Running)),
                 slots = arena.take(Block::SHARED_BYTES);
    const Shared values = arena.take_shared_tile(sizeof(Item), tile.capacity);
    const Shared keys = KEYED ? arena.take_shared_tile(sizeof(Key), tile.capacity) : 0;

    tile.load(Column<sizeof(Item)>{at.values, p.values}, values, p.pace);
    if (KEYED) tile.template load<1>(Column<sizeof(Key)>{at.keys, p.keys}, keys, p.pace);
    const auto lookback = Lookback<Running>::open(at.scratch, at.epoch, p.pace.delay);
    Mask heads = tile.first + tile.my_first == 0;
    if constexpr (HAS_LINES) heads = p.lines.heads(tile);
    Column<sizeof(Item)>::await_tile(values);
    if (KEYED) Column<sizeof(Key)>::await_tile(keys);
    sync_block();

    if constexpr (KEYED) heads |= tile.heads(keys, p.recipe.equal.template as<Equality>());
    const auto block = Block::of(own.fold(tile, values, heads), own.combine, slots);
    own.scan(tile, values, heads, lookback.before_thread(block, own.combine, carry));
    sync_block();
    Column<sizeof(Item)>{at.output, p.output}.store_tile(values, tile.first, tile.count);
  }
};
