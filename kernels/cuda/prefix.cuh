// Prefixes over a warp, a block and the grid, for any associative operator. They keep the order of
// their operands, and group them by position alone, so floats round alike on every run.
#pragma once
#include "column.cuh"

DEVICE u32 lane_index() { return thread_index() % WARP; }

template <class T>
using Words = Array<u32, (sizeof(T) + 3) / 4>;

template <class T>
DEVICE T shuffle(const T& value, u32 lane) {
  auto words = reinterpret<Words<T>>(value);
  UNROLL for (u32& word : words.at) word = shuffle_word(word, lane);
  return reinterpret<T>(words);
}

// The fold of a range of items. It is closed if nothing before the range bears on it: the range
// holds the first item of a segment. So no operator needs an identity, and a thread that has no
// items passes as closed.
template <class T>
struct Fold {
  T value;
  bool closed;

  template <class Operator>
  DEVICE Fold after(const Fold& earlier, Operator combine) const {
    return closed ? *this : Fold{combine(earlier.value, value), earlier.closed};
  }

  DEVICE Fold of_lane(u32 lane) const {
    return {shuffle(value, lane), bool(vote(closed) >> lane % WARP & 1)};
  }
};

// A sum of floats can fall where two neighbours group the same items in different ways. It cannot
// if each carry is exactly the last result before it. So such an operator asks to be folded in
// order: from left to right at each level, with the carries of the levels added from the inside
// out. Its `nothing()` leaves every value as it is.
template <class Operator, class = void>
constexpr bool IS_IN_ORDER = false;
template <class Operator>
constexpr bool IS_IN_ORDER<Operator, decltype(void(Operator::IN_ORDER))> = Operator::IN_ORDER;

enum Level { OF_LANES, OF_WARPS, OF_TILES, OF_GROUPS, LEVELS };

// The fold of all that comes before a thread.
template <class T, class Operator>
using Carry = Either<IS_IN_ORDER<Operator>, Array<T, LEVELS>, T>;

template <Level LEVEL, class Operator, class T>
DEVICE Fold<Carry<T, Operator>> as_carry(Fold<T> fold) {
  if constexpr (IS_IN_ORDER<Operator>) {
    Array<T, LEVELS> carry;
    UNROLL for (u32 k = 0; k < LEVELS; k++) carry.at[k] =
        k == LEVEL ? fold.value : Operator::nothing();
    return {carry, fold.closed};
  } else {
    return fold;
  }
}

// Combines the carries of different levels.
template <class T, class Operator>
struct Join {
  Operator combine;

  DEVICE auto operator()(Carry<T, Operator> outer, Carry<T, Operator> inner) const {
    if constexpr (IS_IN_ORDER<Operator>) {
      UNROLL for (u32 k = 0; k < LEVELS; k++) inner.at[k] = combine(outer.at[k], inner.at[k]);
      return inner;
    } else {
      return combine(outer, inner);
    }
  }
};

// The fold of the lanes up to and including each, among the first LANES. None that matters may need
// more than `longest` lanes.
template <u32 LANES = WARP, class T, class Operator>
DEVICE Fold<T> scan_warp(Fold<T> fold, Operator combine, u32 longest = LANES) {
  const u32 lane = lane_index(), closed = vote(fold.closed) << (WARP - 1 - lane);
  const u32 reach = closed ? WARP - 1 - highest_one(closed) : lane;
  if constexpr (IS_IN_ORDER<Operator>) {
    T before = Operator::nothing();
    UNROLL for (u32 distance = LANES - 1; distance > 0; distance--) {
      if (distance >= longest) continue;
      const T earlier = shuffle(fold.value, lane - distance);
      if (distance <= reach) before = combine(before, earlier);
    }
    fold.value = combine(before, fold.value);
  } else {
    UNROLL for (u32 distance = 1; distance < LANES; distance *= 2) {
      const T earlier = shuffle(fold.value, lane - distance);
      if (distance <= reach) fold.value = combine(earlier, fold.value);
    }
  }
  return {fold.value, closed != 0};
}

constexpr u32 MAX_WARPS = 16;

// `Before` is the operator's Carry.
template <class T, class Before = T>
struct BlockScan {
  // The fold of the threads before this one. The first thread's means nothing.
  Fold<Before> before;
  Fold<T> total;

  static constexpr u32 SLOT = sizeof(Words<T>) + 4, SHARED_BYTES = MAX_WARPS * SLOT;

  // Holds one barrier.
  template <class Operator>
  static DEVICE BlockScan of(Fold<T> mine, Operator combine, Shared slots) {
    const u32 lane = lane_index(), warp = thread_index() / WARP, warps = thread_count() / WARP;
    const Fold<T> through = scan_warp(mine, combine);
    if (lane == WARP - 1)
      store_shared_words(slots + warp * SLOT,
                         Slot{reinterpret<Words<T>>(through.value), through.closed});
    sync_block();

    const Slot slot = load_shared_words<Slot>(slots + lesser(lane, warps - 1) * SLOT);
    const Fold<T> of_warp = {reinterpret<T>(slot.value), lane >= warps || slot.closed};
    const Fold<T> of_warps = scan_warp<MAX_WARPS>(of_warp, combine);
    const auto earlier_warps = as_carry<OF_WARPS, Operator>(of_warps.of_lane(warp - 1));
    const auto earlier_lanes = as_carry<OF_LANES, Operator>(through.of_lane(lane - 1));
    const auto before = lane == 0 ? earlier_warps
                        : warp == 0
                            ? earlier_lanes
                            : earlier_lanes.after(earlier_warps, Join<T, Operator>{combine});
    return {before, of_warps.of_lane(warps - 1)};
  }

 private:
  struct Slot {
    Words<T> value;
    u32 closed;
  };
};

// The single-pass look-back. Tiles form groups of a warp's size. Each tile publishes its fold, and
// the last of a group publishes the group's: first alone, then with all before it. A tile reads the
// earlier tiles of its group, and the earlier groups back to a closed one, which it folds from left
// to right. So every starting point gives the same bits, and a prefix is two hops away.
//
// It relies on blocks starting in the order of their index.
template <class T>
struct Chain {
  // A slot is a line of its own: polling a line that others write is slow.
  static constexpr u32 SLOT = (2 * sizeof(Words<T>) + LINE - 1) / LINE * LINE;
  static constexpr u32 GROUPS_IN_VIEW = 8;

  // They start as words that do not bear this launch's epoch.
  Address slots;
  u32 epoch, delay;
  // This tile's place among so many, and the bytes from one slot to the next.
  u32 tile, tiles;
  u64 pitch;

  // A graph replays its operands, so it gives the epoch 0 and slots that only this launch ever
  // uses. A tile then finds the last replay's epoch in its own slot, and takes the other of 1
  // and 2.
  DEVICE Chain opened() const {
    Chain chain = *this;
    if (epoch == 0 && tiles > 1) chain.epoch = 1 + (load_relaxed(address(own_slot())) >> 33 & 1);
    return chain;
  }

  // The chain of a grid in which each block is a tile, for the first warp to use.
  static DEVICE Chain open(Address slots, u32 epoch, u32 delay) {
    const Chain chain = {slots, epoch, delay, block_index(), block_count(), SLOT};
    return thread_index() < WARP ? chain.opened() : chain;
  }

  // Publishes this tile's fold. The first tile's must be closed.
  DEVICE void announce(Fold<T> mine) const {
    if (tiles > 1) publish(own_slot(), mine);
  }

  // The fold of all tiles before this one, which has announced `mine`. The first tile's means
  // nothing. One whole warp calls this.
  template <class Operator>
  DEVICE Carry<T, Operator> look_back(Fold<T> mine, Operator combine) const {
    const u32 lane = lane_index(), group = tile / WARP, place = tile % WARP;
    const u32 tile_slots = group * (WARP + 1), group_slot = tile_slots + WARP;
    const u32 distance = GROUPS_IN_VIEW - lane;
    Watch peers = {lane < place, tile_slots + lane};
    Watch groups = {lane < GROUPS_IN_VIEW && distance <= group, group_slot - distance * (WARP + 1)};
    peek(peers);

    // The lanes before the last closed one may never be ready, and must meet no operator.
    if (await(peers, false) > i32(lane)) peers.fold.closed = true;
    const Fold<T> in_group = scan_warp(lane == place ? mine : peers.fold, combine, place + 1);
    const auto before = as_carry<OF_TILES, Operator>(in_group.of_lane(place - 1));
    const Fold<T> through = in_group.of_lane(place);
    if (place == WARP - 1) publish(group_slot, through);
    if (tile == 0 || (place > 0 && before.closed)) return before.value;

    peek(groups);
    u32 source = await(groups, true);
    Fold<T> prefix = {shuffle(groups.fold.value, source), true};
    while (++source < GROUPS_IN_VIEW)
      prefix.value = combine(prefix.value, shuffle(groups.fold.value, source));
    if (place == WARP - 1 && !through.closed) publish(group_slot, through.after(prefix, combine));
    const auto earlier_groups = as_carry<OF_GROUPS, Operator>(prefix).value;
    return place > 0 ? Join<T, Operator>{combine}(earlier_groups, before.value) : earlier_groups;
  }

  // The fold of all threads of the grid before this one. The very first thread's means nothing. The
  // whole block calls this, and it holds one barrier.
  template <class Operator, class Before>
  DEVICE Before before_thread(const BlockScan<T, Before>& block, Operator combine,
                              Shared carry) const {
    if (thread_index() < WARP) {
      announce(block.total);
      const Before earlier = look_back(block.total, combine);
      if (thread_index() == 0) store_shared_words(carry, earlier);
    }
    sync_block();
    const Fold<Before> earlier = {load_shared_words<Before>(carry), true};
    if (thread_index() == 0) return earlier.value;
    return block.before.after(earlier, Join<T, Operator>{combine}).value;
  }

 private:
  DEVICE u32 own_slot() const { return tile + tile / WARP; }
  DEVICE Address address(u32 slot) const { return slots + slot * pitch; }

  // One lane's view of one slot. The fold passes as closed until it is ready.
  struct Watch {
    bool wanted;
    u32 slot;
    bool ready = false;
    Fold<T> fold = {{}, true};
  };

  // Each word carries a tag, so a reader knows a whole value without any fence.
  DEVICE void publish(u32 slot, Fold<T> fold) const {
    if (lane_index() != 0) return;
    const auto words = reinterpret<Words<T>>(fold.value);
    const u64 tag = u64(2 * epoch + fold.closed) << 32;
    UNROLL for (u32 k = 0; k < sizeof(words) / 4; k++) {
      store_relaxed(address(slot) + 8 * k, tag | words.at[k]);
    }
  }

  DEVICE void peek(Watch& watch) const {
    if (!watch.wanted) return;
    Words<T> words;
    u32 all = ~0u, any = 0;
    UNROLL for (u32 k = 0; k < sizeof(words) / 4; k++) {
      const u64 word = load_relaxed(address(watch.slot) + 8 * k);
      words.at[k] = word, all &= word >> 32, any |= word >> 32;
    }
    if (all == any && all / 2 == epoch)
      watch.ready = true, watch.fold = {reinterpret<T>(words), bool(all & 1)};
  }

  // Waits until all lanes after the last closed one are ready, and gives that lane, or -1.
  DEVICE i32 await(Watch& watch, bool needs_closed) const {
    while (true) {
      const i32 last_closed = highest_one(vote(watch.ready && watch.fold.closed));
      const i32 last_missing = highest_one(vote(watch.wanted && !watch.ready));
      if (last_missing < last_closed || (last_missing < 0 && !needs_closed)) return last_closed;
      pause(delay);
      if (i32(lane_index()) > last_closed && (needs_closed || !watch.ready)) peek(watch);
    }
  }
};
