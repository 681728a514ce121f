// The ways in which Compact picks positions. BEHIND is how many keys before the tile a marker
// reads.
#pragma once
#include "scan/sequence.cuh"

// The inputs of a tile, as markers and emitters see them.
template <u32 PER_THREAD>
struct Input {
  Tile<PER_THREAD> tile;
  Shared keys, values;
  Address bitmask;
  u64 bit_offset;
};

template <class Predicate>
struct Passing {
  using Function = Predicate;
  static constexpr u32 BEHIND = 0;

  template <u32 N>
  static DEVICE auto mark(const Input<N>& in, Predicate passes) {
    if constexpr (TAKES_FOUR<Predicate> && N % 4 == 0) {
      return in.tile.mark_bytes(in.keys, [&](u32 bytes, u32) { return passes.of_four(bytes); });
    } else {
      const auto keys = in.tile.template my_items<ItemOf<Predicate>>(in.keys);
      typename Tile<N>::Mask mask = 0;
      in.tile.for_mine([&](u32 k) { mask |= decltype(mask)(bool(passes(keys.at[k]))) << k; });
      return mask;
    }
  }
};

// Bit 0 of a byte comes first.
struct SetBits {
  using Function = None;
  static constexpr u32 BEHIND = 0;

  template <u32 N>
  static DEVICE auto mark(const Input<N>& in, None) {
    const u64 first = in.bit_offset + in.tile.first + in.tile.my_first;
    MaskOf<N + 7> bits = 0;
    UNROLL for (u32 k = 0; k < (N + 14) / 8; k++) {
      if (in.tile.my_count > 0 && 8 * k < first % 8 + in.tile.my_count)
        bits |= MaskOf<N + 7>(load<u8>(in.bitmask + first / 8 + k)) << 8 * k;
    }
    return typename Tile<N>::Mask(bits >> first % 8) & in.tile.existing();
  }
};

template <class Equality>
struct Heads {
  using Function = Equality;
  static constexpr u32 BEHIND = 1;

  template <u32 N>
  static DEVICE auto mark(const Input<N>& in, Equality equal) {
    return in.tile.heads(in.keys, equal);
  }
};

// The second item of each run that has one, and the first item after that run.
template <class Equality>
struct LongRunEdges {
  using Function = Equality;
  static constexpr u32 BEHIND = 2;

  template <u32 N>
  static DEVICE auto mark(const Input<N>& in, Equality equal) {
    const auto heads = in.tile.heads(in.keys, equal);
    return (heads ^ (heads << 1 | in.tile.is_head(in.keys, 1, equal))) & in.tile.existing();
  }
};
