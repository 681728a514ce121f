// A thread's two passes over its own items of a scan: one for their fold, and one for their
// results.
#pragma once
#include "scan/accumulators.cuh"
#include "scan/lookback.cuh"

enum class Start { Inclusive, InclusiveFrom, Exclusive };

// A scan's functions and its initial value, as they travel in a kernel's parameters.
template <u32 ITEM_BYTES>
struct Recipe {
  Captures combine, equal;
  u64 initial[ITEM_BYTES <= 16 ? 2 : 32];
};

// The operands of each kernel of scans.
struct ScanOperands {
  Address keys, values, output;
  // See Lookback.
  Address scratch;
  u64 epoch;
};

// `tile` streams the thread's items out of `shared_tile`. `heads` has a bit for each of them that
// starts a segment.
template <class Accumulator, Start START>
struct Segments {
  using Item = typename Accumulator::Item;
  using Running = typename Accumulator::Running;
  using Before = Carry<Running, Accumulator>;

  Accumulator combine;
  Item initial;

  static DEVICE Segments of(const Recipe<sizeof(Item)>& recipe) {
    return {recipe.combine.template as<Accumulator>(), reinterpret<Item>(recipe.initial)};
  }

  template <class Tile, class SharedTile, class Mask>
  DEVICE Fold<Running> fold(const Tile& tile, SharedTile& shared_tile, Mask heads) const {
    Running running = {};
    tile.template stream_mine<Item, false>(shared_tile, [&](u32 k, const Item& item) {
      running = k > 0 || (heads & 1) ? step(running, item, heads >> k & 1) : combine.enter(item);
    });
    return {running, heads != 0 || tile.my_count == 0};
  }

  // Replaces each item by its result.
  template <class Tile, class SharedTile, class Mask>
  DEVICE void scan(const Tile& tile, SharedTile& shared_tile, Mask heads, Before carry) const {
    // Without an order to keep, the carry is where the running value starts.
    Running running, total;
    if constexpr (Accumulator::IN_ORDER) {
      running = combine.nothing(), total = carried(carry, running);
    } else {
      running = total = carry;
    }
    bool is_open = true;
    tile.template stream_mine<Item, true>(shared_tile, [&](u32 k, Item& item) {
      const bool is_head = heads >> k & 1;
      const Item before = is_head ? initial : combine.leave(total);
      running = total = step(running, item, is_head);
      is_open = is_open && !is_head;
      if constexpr (Accumulator::IN_ORDER) {
        // A choice between two values that exist takes no branch.
        const Running with_carry = carried(carry, running);
        total = is_open ? with_carry : running;
      }
      item = START == Start::Exclusive ? before : combine.leave(total);
    });
  }

 private:
  // The running value after `item`.
  DEVICE Running step(Running running, Item item, bool is_head) const {
    const Running next = combine.enter(item);
    if (START == Start::Inclusive) return is_head ? next : combine(running, next);
    return combine(is_head ? combine.enter(initial) : running, next);
  }

  DEVICE Running carried(const Array<Running, LEVELS>& carry, Running own) const {
    UNROLL for (u32 level = 0; level < LEVELS; level++) own = combine(carry.at[level], own);
    return own;
  }
};
