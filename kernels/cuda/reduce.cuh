// The first key and the fold of each run of equal keys. Each head ends the run before it, and its
// place in the image takes that run's fold. The outputs may be the inputs, as for Compact.
#pragma once
#include "accumulators.cuh"
#include "emitters.cuh"

template <class Accumulator, class Equality, u32 PER_THREAD>
struct Reduce {
  static constexpr u32 MAX_THREADS = MAX_WARPS * WARP;
  using Item = typename Accumulator::Item;
  using Running = typename Accumulator::Running;
  using Key = ItemOf<Equality>;

  struct Operands {
    Address keys, values, first_keys, totals, count;
    // See Chain.
    Address scratch;
    u64 epoch;
  };

  struct Params {
    Extent keys, values, first_keys, totals;
    Pace pace;
    Captures combine, equal;
  };

  // Of some items: the fold since their last head, and how many heads they have.
  struct Runs {
    Running last;
    u64 heads;
  };

  struct Then {
    Accumulator combine;

    DEVICE Runs operator()(Runs a, Runs b) const {
      return {b.heads ? b.last : combine(a.last, b.last), a.heads + b.heads};
    }
  };

  // The heads before the tile, and those in it.
  struct Counts {
    u64 earlier, own;
  };

  static DEVICE void run(const Operands& at, const Params& p) {
    await_previous_grid();
    const auto tile = Tile<PER_THREAD>::of(p.values.length);
    const auto combine = p.combine.template as<Accumulator>();
    const Column<sizeof(Item)> totals = {at.totals, p.totals};
    Arena arena;
    const Shared carry = arena.take(sizeof(Runs)),
                 slots = arena.take(BlockScan<Runs>::SHARED_BYTES);
    const Shared mailbox = arena.take(sizeof(Counts));
    const Shared list = arena.take_image(ListsPlaces::ENTRY_BYTES, tile.capacity);
    const Shared values = arena.take_image(sizeof(Item), tile.capacity);
    const Shared keys = arena.take_image(sizeof(Key), tile.capacity);

    tile.load(Column<sizeof(Item)>{at.values, p.values}, values, p.pace);
    tile.template load<1>(Column<sizeof(Key)>{at.keys, p.keys}, keys, p.pace);
    const auto chain = Chain<Runs>::open(at.scratch, at.epoch, p.pace.delay);
    Column<sizeof(Item)>::await_tile(values);
    Column<sizeof(Key)>::await_tile(keys);
    sync_block();

    const auto heads = tile.heads(keys, p.equal.template as<Equality>());
    const auto step = [&](Running running, Item item, bool starts) {
      return starts ? combine.enter(item) : combine(running, combine.enter(item));
    };
    Runs mine = {};
    UNROLL for (u32 word : reinterpret<Words<decltype(+heads)>>(heads).at) mine.heads +=
        count_ones(word);
    tile.template stream_mine<Item, false>(values, [&](u32 k, const Item& item) {
      mine.last = step(mine.last, item, k == 0 || (heads >> k & 1));
    });
    const bool is_first = tile.first + tile.my_first == 0;
    const auto block =
        BlockScan<Runs>::of({mine, is_first || tile.my_count == 0}, Then{combine}, slots);
    const u32 listed = thread_index() ? block.before.value.heads : 0;
    const Runs before = chain.before_thread(block, Then{combine}, carry);

    ListsPlaces::list(Input<PER_THREAD>{tile}, heads, list, listed, tile.capacity);
    Running running = before.last;
    tile.template stream_mine<Item, true>(values, [&](u32 k, Item& item) {
      const Item ended = combine.leave(running);
      running = step(running, item, heads >> k & 1);
      item = ended;
    });
    if (tile.my_count > 0 && tile.my_first + tile.my_count == tile.count) {
      const Counts counts = {is_first ? 0 : before.heads - listed, listed + mine.heads};
      store_shared_words(mailbox, counts);
      if (tile.is_last()) {
        const u64 all = counts.earlier + counts.own;
        if (all <= p.totals.length) totals.set(all - 1, combine.leave(running));
        store(at.count, all);
      }
    }
    sync_block();

    const auto [earlier, own] = load_shared_words<Counts>(mailbox);
    Marks<Count>{list, u32(own), tile.first, {earlier}}.gather(
        keys, Column<sizeof(Key)>{at.first_keys, p.first_keys});
    // The very first head ends no run.
    const u32 idle = block_index() == 0;
    Marks<Count>{
        list + idle * ListsPlaces::ENTRY_BYTES, u32(own) - idle, tile.first, {earlier + idle - 1}}
        .gather(values, totals);
  }
};
