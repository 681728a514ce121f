// The first key and the fold of each run of equal keys. Each head ends the run before it, and its
// place in the shared tile takes that run's fold. The outputs may be the inputs, as for Compact.
#pragma once
#include "scan/accumulators.cuh"
#include "scan/emitters.cuh"

template <class Accumulator, class Equality, u32 PER_THREAD>
struct Reduce {
  static constexpr u32 MAX_THREADS = MAX_WARPS * WARP;
  using Item = typename Accumulator::Item;
  using Running = typename Accumulator::Running;
  using Key = ItemOf<Equality>;

  struct Operands {
    Address keys, values, first_keys, totals, count;
    // See Lookback.
    Address scratch;
    u64 epoch;
  };

  struct Params {
    Extent keys, values, first_keys, totals;
    Pace pace;
    Captures combine, equal;
  };

  // Of some items: the fold since their last head, and how many heads they have.
  template <class Heads>
  struct Runs {
    Running last;
    Heads heads;
  };
  using InTile = Runs<u32>;
  using InGrid = Runs<u64>;

  struct Then {
    Accumulator combine;

    template <class Heads>
    DEVICE Runs<Heads> operator()(Runs<Heads> a, Runs<Heads> b) const {
      return {b.heads ? b.last : combine(a.last, b.last), a.heads + b.heads};
    }
  };

  // Only a tile's first head ends a run that began before it. So all else is done while the tiles
  // before it finish, and the thread with that head keeps its part of that run until then.
  static DEVICE void run(const Operands& at, const Params& p) {
    await_previous_grid();
    const auto tile = Tile<PER_THREAD>::of(p.values.length);
    const auto combine = p.combine.template as<Accumulator>();
    const Then then = {combine};
    Arena arena;
    const Shared carry = arena.take(sizeof(InGrid)),
                 slots = arena.take(BlockScan<InTile>::SHARED_BYTES);
    const Shared own_heads = arena.take(sizeof(u32));
    const Shared list = arena.take_shared_tile(ListsPlaces::ENTRY_BYTES, tile.capacity);
    const Shared values = arena.take_shared_tile(sizeof(Item), tile.capacity);
    const Shared keys = arena.take_shared_tile(sizeof(Key), tile.capacity);

    const Column<sizeof(Item)> all_values = {at.values, p.values}, totals = {at.totals, p.totals};
    const Column<sizeof(Key)> all_keys = {at.keys, p.keys};
    tile.load(all_values, values, p.pace);
    tile.template load<1>(all_keys, keys, p.pace);
    const auto lookback = Lookback<InGrid>::open(at.scratch, at.epoch, p.pace.delay);
    all_values.await_tile(values);
    all_keys.await_tile(keys);
    sync_block();

    // Each head after a thread's first ends a run of its own.
    const auto heads = tile.heads(keys, p.equal.template as<Equality>());
    const auto later_heads = heads & (heads - 1), first_head = heads ^ later_heads;
    InTile mine = {};
    Running opening = {};
    tile.template stream_mine<Item, true>(values, [&](u32 k, Item& item) {
      const Running next = combine.enter(item);
      item = combine.leave(mine.last);
      opening = first_head >> k & 1 ? mine.last : opening;
      mine.last = k == 0 || (heads >> k & 1) ? next : combine(mine.last, next);
    });
    UNROLL for (u32 word : reinterpret<Words<decltype(+heads)>>(heads).at) mine.heads +=
        count_ones(word);
    const auto block = BlockScan<InTile>::of({mine, tile.my_count == 0}, then, slots);
    const Fold<InGrid> total = {{block.total.value.last, block.total.value.heads},
                                block.total.closed || block_index() == 0};
    if (thread_index() < WARP) lookback.announce(total);

    const bool follows = thread_index() > 0, has_opening = !(heads & 1);
    const InTile before = follows ? block.before.value : InTile{};
    ListsPlaces::list(Input<PER_THREAD>{tile}, heads, list, before.heads, tile.capacity);
    if (heads && follows) opening = has_opening ? combine(before.last, opening) : before.last;
    if (heads && before.heads > 0) {
      const u32 place = load_shared<u16>(list + ListsPlaces::ENTRY_BYTES * before.heads);
      store_shared_words(values + place * sizeof(Item), combine.leave(opening));
    }
    const bool is_last = tile.my_count > 0 && tile.my_first + tile.my_count == tile.count;
    if (is_last) store_shared(own_heads, before.heads + mine.heads);
    if (thread_index() < WARP) {
      const InGrid earlier = lookback.look_back(total, then);
      if (thread_index() == 0) store_shared_words(carry, block_index() ? earlier : InGrid{});
    }
    sync_block();

    const auto earlier = load_shared_words<InGrid>(carry);
    const u32 count = load_shared<u32>(own_heads);
    const auto put_total = [&](u64 run, Running fold) {
      if (run < p.totals.length) totals.set(run, combine.leave(fold));
    };
    if (heads && before.heads == 0 && block_index() > 0) {
      const bool has_part = follows || has_opening;
      put_total(earlier.heads - 1, has_part ? combine(earlier.last, opening) : earlier.last);
    }
    if (is_last && tile.is_last()) {
      const InTile own = follows ? then(before, mine) : mine;
      put_total(earlier.heads + count - 1, count ? own.last : combine(earlier.last, own.last));
      store(at.count, earlier.heads + count);
    }
    if (count == 0) return;
    Marks<Count>{list, count, tile.first, {earlier.heads}}.gather(
        keys, Column<sizeof(Key)>{at.first_keys, p.first_keys});
    Marks<Count>{list + ListsPlaces::ENTRY_BYTES, count - 1, tile.first, {earlier.heads}}.gather(
        values, totals);
  }
};
