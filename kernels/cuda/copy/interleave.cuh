// Pieces that interleave, moved together so that each sector moves once.
//
// The pieces have the same rows, and a block takes some of those. A segment is memory that is
// contiguous within each row, and a segment copy is one piece's way from a segment to another. A
// block loads the segments of the sources into shared memory by vectors, moves the segment copies
// there by words, and stores the segments of the destinations by vectors. For three planes and four
// rows:
//
//   source segments       r r r r     g g g g     b b b b
//   segment copies                \          |          /
//   destination segment      r g b r g b r g b r g b
#pragma once
#include "copy/thread_map.cuh"
#include "core/vector.cuh"
#include "element/convert.cuh"

template <class ElementOp>
struct Interleave {
  using From = typename ElementOp::From;
  using To = typename ElementOp::To;
  static constexpr u32 MAX_THREADS = 256, MAX_SEGMENTS = 36, MAX_SEGMENT_COPIES = 32;

  struct Operands {
    // Where each has its first row. Those before the loads have the 8 bytes of a fill instead.
    Address segments[MAX_SEGMENTS];
  };

  // A block's part of a segment is some lines: one for each row, or one in all where the rows
  // touch. Each line lies in shared memory as it does in global memory, modulo a vector.
  struct Segment {
    // From one row to the next, and along the two dimensions outside the rows.
    u64 pitch, outer[2];
    Span span;
    // A line has `slots` of the `vectors`, of which the last may be empty.
    u32 vectors, slots, line_bytes;
    TileDivisor to_line;
    Shared shared_tile, shared_tile_pitch;
  };

  // Word `k` lies `k * step + k / width * carry` after the first, on each side.
  struct SegmentCopy {
    u32 src_segment, dst_segment;
    Hop first, carry;
    u32 src_step, words;
    TileDivisor to_row;
    u32 is_fill;
  };

  // The block splits into thread groups of 2^log_size threads, which take turns on some segments or
  // segment copies.
  struct Shift {
    u32 begin, end, log_size;

    template <class Visit>
    DEVICE void for_each(Visit visit) const {
      const u32 size = 1u << log_size, member = thread_index() & (size - 1);
      const u32 thread_groups = thread_count() >> log_size;
      NO_UNROLL for (u32 k = begin + (thread_index() >> log_size); k < end; k += thread_groups)
          visit(k, member, size);
    }
  };

  struct Params {
    DependentLaunch dependent_launch;
    // From a block to its two outer indices.
    Divisor to_middle, to_outer;
    // The last block of each `row_blocks` moves back to `last_row`.
    u32 row_blocks, middle_extent, rows, last_row;
    Shift loads, moves, stores;
    u32 unused;
    Segment segments[MAX_SEGMENTS];
    SegmentCopy segment_copies[MAX_SEGMENT_COPIES];
  };

  static DEVICE void run(const Operands& at, const Params& p) {
    survey(at, p);
    p.dependent_launch.begin();
    p.loads.for_each([&](u32 k, u32 member, u32 size) {
      load_segment(p.segments[k], at.segments[k], start_of(k), member, size);
    });
    await_copies();
    sync_block();
    p.moves.for_each([&](u32 k, u32 member, u32 size) { move(p.segment_copies[k], member, size); });
    sync_block();
    p.stores.for_each([&](u32 k, u32 member, u32 size) {
      store_segment(p.segments[k], start_of(k), member, size);
    });
    p.dependent_launch.end();
  }

 private:
  // Where the block's part of a segment starts. Shared memory begins with one for each.
  struct alignas(VECTOR) Start {
    Address global;
    Shared shared;
  };

  static DEVICE Start start_of(u32 segment) {
    return load_shared<Start>(shared_start() + segment * sizeof(Start));
  }

  // A thread locates each segment, and writes the shared tile of a fill.
  static DEVICE void survey(const Operands& at, const Params& p) {
    NO_UNROLL for (u32 k = thread_index(); k < p.stores.end; k += thread_count()) {
      const u32 middle = p.to_middle.divide(block_index()), outer = p.to_outer.divide(middle);
      const u32 row = lesser((block_index() - middle * p.row_blocks) * p.rows, p.last_row);
      const Segment& segment = p.segments[k];
      const Address global = at.segments[k] + row * segment.pitch +
                             (middle - outer * p.middle_extent) * segment.outer[0] +
                             outer * segment.outer[1];
      const bool is_fill = k < p.loads.begin;
      const Shared shared = shared_start() + segment.shared_tile + (is_fill ? 0 : global % VECTOR);
      store_shared(shared_start() + k * sizeof(Start), Start{global, shared});
      if (is_fill) store_shared(shared, reinterpret<Vector>(Array<u64, 2>{global, global}));
    }
    sync_block();
  }

  // Calls `whole(shared, global)` for aligned vectors that lie inside a line, and
  // `any(shared, global, begin, end)` for the others that have bytes of one.
  template <class Whole, class Any>
  static DEVICE void for_each_vector(const Segment& segment, Start start, u32 member, u32 size,
                                     Whole whole, Any any) {
    const auto visit = [&](u32 line, u32 slot) {
      const Address global = start.global + line * segment.pitch;
      const i32 place = slot * VECTOR - global % VECTOR;
      const i32 end = lesser<i32>(segment.line_bytes - place, VECTOR);
      if (end > 0)
        any(start.shared + line * segment.shared_tile_pitch + place, global + place,
            greater(-place, 0), end);
    };
    if (segment.vectors > segment.slots) {
      NO_UNROLL for (u32 item = member; item < segment.vectors; item += size) {
        const u32 line = segment.to_line.divide(item);
        visit(line, item - line * segment.slots);
      }
      return;
    }
    // A single line needs no division, and only its two ends need a look.
    const u32 misalignment = start.global % VECTOR;
    const u32 begin = round_up(misalignment, VECTOR),
              end = round_down(misalignment + segment.line_bytes, VECTOR);
    NO_UNROLL for (u32 at = begin + member * VECTOR; at < end; at += size * VECTOR)
        whole(start.shared - misalignment + at, start.global - misalignment + at);
    if (member == 0 ? begin > 0 : member == 1 && end >= begin) visit(0, member * end / VECTOR);
  }

  static DEVICE void load_segment(const Segment& segment, Address origin, Start start, u32 member,
                                  u32 size) {
    for_each_vector(
        segment, start, member, size, [](Shared to, Address from) { copy_to_shared(to, from); },
        [&](Shared to, Address from, u32, u32) {
          copy_within_to_shared(to, from, {origin + segment.span.begin, origin + segment.span.end});
        });
  }

  static DEVICE void store_segment(const Segment& segment, Start start, u32 member, u32 size) {
    for_each_vector(
        segment, start, member, size,
        [](Shared from, Address to) { store(to, load_shared<Vector>(from)); },
        [](Shared from, Address to, u32 begin, u32 end) {
          store_part(to, load_shared<Vector>(from), begin, end);
        });
  }

  static DEVICE void move(const SegmentCopy segment_copy, u32 member, u32 size) {
    const Hop origin = {start_of(segment_copy.src_segment).shared,
                        start_of(segment_copy.dst_segment).shared};
    const Hop first = origin + segment_copy.first, step = {segment_copy.src_step, sizeof(To)};
    const auto locate = [&](u32 k) {
      return first + step * k + segment_copy.carry * segment_copy.to_row.divide(k);
    };
    if (segment_copy.is_fill) {
      const To word = load_shared<To>(origin.from);
      NO_UNROLL for (u32 k = member; k < segment_copy.words; k += size)
          store_shared(locate(k).to, word);
    } else if (segment_copy.to_row.multiplier == TileDivisor::one().multiplier) {
      // With one word in a row there is nothing to divide.
      move_words(segment_copy.words, member, size,
                 [&](u32 k) { return first + (step + segment_copy.carry) * k; });
    } else {
      move_words(segment_copy.words, member, size, locate);
    }
  }

  // A load waits for the stores before it, so several loads go first.
  template <class Locate>
  static DEVICE void move_words(u32 count, u32 next, u32 size, Locate locate) {
    constexpr u32 BATCH = 4;
    const auto take = [&](auto words) {
      constexpr u32 WORDS = sizeof(words) / sizeof(From);
      Hop hops[WORDS];
      UNROLL for (u32 k = 0; k < WORDS; k++) {
        hops[k] = locate(next + k * size);
        words.at[k] = load_shared<From>(hops[k].from);
      }
      const auto results = ElementOp::convert(words, Unscaled{}, 0);
      UNROLL for (u32 k = 0; k < WORDS; k++) store_shared(hops[k].to, results.at[k]);
      next += WORDS * size;
    };
    NO_UNROLL while (next + (BATCH - 1) * size < count) take(Array<From, BATCH>{});
    NO_UNROLL while (next < count) take(Array<From, 1>{});
  }
};
