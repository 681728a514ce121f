// How a block learns the fold of all tiles before its own, in the same launch.
#pragma once
#include "scan/prefix.cuh"

struct Pace {
  // Nanoseconds between two polls of the look-back.
  u32 delay;
  // A block has the tile this many later brought into L2. Every tile waits for the slowest load
  // before it, and a multiprocessor alone holds too few tiles to keep DRAM busy meanwhile.
  u32 tiles_ahead;
};

// The words through which the tiles of a line tell each other their folds. Tiles form groups. Each
// tile has a slot, and after the last of a group comes the group's.
template <class T>
struct Slots {
  // They start as words that do not bear this launch's epoch.
  Address start;
  u32 epoch, delay;
  // This tile's place among this many, and the tiles of a group.
  u32 tile, tiles, group_size;
  // The bytes from one slot to the next.
  u64 pitch;

  // One thread's view of one slot. The fold passes as closed until it is ready.
  struct Watch {
    bool wanted;
    u32 slot;
    bool ready = false;
    Fold<T> fold = {{}, true};
  };

  DEVICE u32 group() const { return tile / group_size; }
  DEVICE u32 place() const { return tile % group_size; }
  DEVICE u32 tile_slot(u32 place) const { return group() * (group_size + 1) + place; }
  DEVICE u32 group_slot(u32 back) const { return tile_slot(group_size) - back * (group_size + 1); }

  // A graph replays its operands, so it gives the epoch 0 and slots that only this launch ever
  // uses. A tile then finds the last replay's epoch in its own slot, and takes the other of 1
  // and 2.
  DEVICE void find_epoch() {
    if (epoch == 0 && tiles > 1) epoch = 1 + (load_relaxed(address(tile_slot(place()))) >> 33 & 1);
  }

  // Each word carries a tag, so a reader knows a whole value without any fence.
  DEVICE void publish(u32 slot, Fold<T> fold) const {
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

 private:
  DEVICE Address address(u32 slot) const { return start + slot * pitch; }
};

// The single-pass look-back, in groups of a warp's size. Each tile publishes its fold, and the last
// of a group publishes the group's: first alone, then with all before it. A tile reads the earlier
// tiles of its group, and the earlier groups back to a closed one, which it folds from left to
// right. So every starting point gives the same bits, and a prefix is two hops away.
//
// It relies on blocks starting in the order of their index.
template <class T>
struct Lookback {
  // A slot is a line of its own: polling a line that others write is slow.
  static constexpr u32 SLOT = (2 * sizeof(Words<T>) + LINE - 1) / LINE * LINE;
  static constexpr u32 GROUPS_IN_VIEW = 8;
  using Watch = typename Slots<T>::Watch;

  Slots<T> slots;

  // The look-back of a grid in which each block is a tile, for the first warp to use.
  static DEVICE Lookback open(Address start, u32 epoch, u32 delay) {
    Slots<T> slots = {start, epoch, delay, block_index(), block_count(), WARP, SLOT};
    if (thread_index() < WARP) slots.find_epoch();
    return {slots};
  }

  // Publishes this tile's fold. The first tile's must be closed.
  DEVICE void announce(Fold<T> mine) const {
    if (slots.tiles > 1) publish(slots.tile_slot(slots.place()), mine);
  }

  // The fold of all tiles before this one, which has announced `mine`. The first tile's means
  // nothing. One whole warp calls this.
  template <class Operator>
  DEVICE Carry<T, Operator> look_back(Fold<T> mine, Operator combine) const {
    const u32 lane = lane_index(), place = slots.place(), group_slot = slots.group_slot(0);
    const u32 distance = GROUPS_IN_VIEW - lane;
    Watch peers = {lane < place, slots.tile_slot(lane)};
    Watch groups = {lane < GROUPS_IN_VIEW && distance <= slots.group(), slots.group_slot(distance)};
    slots.peek(peers);

    // The lanes before the last closed one may never be ready, and must meet no operator.
    if (await(peers, false) > i32(lane)) peers.fold.closed = true;
    const Fold<T> in_group = scan_warp(lane == place ? mine : peers.fold, combine, place + 1);
    const auto before = as_carry<OF_TILES, Operator>(in_group.of_lane(place - 1));
    const Fold<T> through = in_group.of_lane(place);
    if (place == WARP - 1) publish(group_slot, through);
    if (slots.tile == 0 || (place > 0 && before.closed)) return before.value;

    slots.peek(groups);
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
  DEVICE void publish(u32 slot, Fold<T> fold) const {
    if (lane_index() == 0) slots.publish(slot, fold);
  }

  // Waits until all lanes after the last closed one are ready, and gives that lane, or -1.
  DEVICE i32 await(Watch& watch, bool needs_closed) const {
    while (true) {
      const i32 last_closed = highest_one(vote(watch.ready && watch.fold.closed));
      const i32 last_missing = highest_one(vote(watch.wanted && !watch.ready));
      if (last_missing < last_closed || (last_missing < 0 && !needs_closed)) return last_closed;
      pause(slots.delay);
      if (i32(lane_index()) > last_closed && (needs_closed || !watch.ready)) slots.peek(watch);
    }
  }
};
