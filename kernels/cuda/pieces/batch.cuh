// Copies many buffers, whose places and lengths are in global memory.
//
// A block takes a tile of descriptors, lays their buffers end to end as units, and gives each
// thread units in turn. A tile with too many is put on a list instead. The helpers, which are the
// last blocks of the grid, cut the listed tiles into pieces and take those in turn.
#pragma once
#include "core/assertion.cuh"
#include "pieces/track.cuh"

// Sums over buffers.
struct TileStats {
  u64 room;
  u32 short_bytes;
  // The buffers that are long, or not made of words; and those that follow the one before.
  u16 long_ones, odd_ones;
  u32 in_order;

  static constexpr u32 SHORT = 256;

  static DEVICE TileStats of(Transfer t, Address previous_end) {
    const bool is_odd = t.bytes > 0 && (t.from | t.to | t.bytes) % 4 != 0;
    return {t.room(), t.bytes < SHORT ? u32(t.bytes) : 0, t.bytes >= SHORT, is_odd,
            t.to == previous_end};
  }

  DEVICE TileStats operator+(TileStats b) const {
    return {room + b.room, short_bytes + b.short_bytes, u16(long_ones + b.long_ones),
            u16(odd_ones + b.odd_ones), in_order + b.in_order};
  }
};

// How tiles tell the helpers what they left. Each field is added to atomically.
struct WorkQueue {
  Address at;

  static constexpr u32 PIECE_BITS = 40;
  static constexpr u64 PIECES = (1ull << PIECE_BITS) - 1;

  struct alignas(VECTOR) Entry {
    u64 first_piece, tile;
  };

  DEVICE Address tiles_seen() const { return at; }
  // The entries in the high bits, and their pieces in the low.
  DEVICE Address listed() const { return at + 128; }
  DEVICE Address skipped() const { return at + 136; }
  DEVICE Address claimed() const { return at + 64; }
  DEVICE Address entry(u64 k) const { return at + 256 + k * sizeof(Entry); }

  // The last of `count` entries that starts at or before `piece`. A whole warp calls this.
  DEVICE Entry find(u64 piece, u32 count) const {
    u32 low = 0;
    while (count > 1) {
      const u32 step = (count + WARP - 1) / WARP, k = lane_index() * step;
      const u32 passed = vote(k == 0 || (k < count && load_relaxed(entry(low + k)) <= piece));
      const u32 skip = highest_one(passed) * step;
      low += skip, count = lesser(step, count - skip);
    }
    return {load_relaxed(entry(low)), load_relaxed(entry(low) + 8)};
  }
};

template <class Offset, class Length, bool CHECKED, u32 PER_THREAD, u32 VECTORS_PER_THREAD>
struct Batch {
  static constexpr u32 MAX_THREADS = 256;
  // Several descriptors or four vectors in a thread tempt some compilers to take more registers,
  // and one block fewer costs a tenth of the speed.
  static constexpr u32 RESIDENT = PER_THREAD > 1 ? 4 : VECTORS_PER_THREAD == 4 ? 3 : 0;

  struct Operands {
    Address src, dst, src_offsets, dst_offsets, lengths;
    // If this count is null, a buffer that leaves its bounds fails an assertion.
    Address skipped;
    // A zeroed `WorkQueue`, and then its list.
    Address scratch;
  };

  struct Params {
    Extent src_offsets, dst_offsets, lengths;
    // In elements. Unless CHECKED, offsets are addresses and an element is a byte.
    u64 src_length, dst_length, element;
    u32 tiles, tile_size;
    // A tile of more room than `heavy` is listed, and cut into pieces of `piece` bytes.
    u32 heavy, piece;
    // Scattered buffers go by words, or bytes, up to these mean lengths.
    u32 word_mean, byte_mean;
  };

  // A tile's descriptors, as each thread holds its own.
  struct Tile {
    Transfer mine[PER_THREAD];
    u32 count, skipped;
    TileStats before, total;
  };

  static DEVICE Tile read_tile(const Operands& at, const Params& p, u64 index, Shared slots) {
    const Column<sizeof(Offset)> src_offsets = {at.src_offsets, p.src_offsets},
                                 dst_offsets = {at.dst_offsets, p.dst_offsets};
    const Column<sizeof(Length)> lengths = {at.lengths, p.lengths};
    const u64 first = index * p.tile_size;
    Tile tile = {};
    tile.count = lengths.room(first, p.tile_size);
    UNROLL for (u32 k = 0; k < PER_THREAD; k++) {
      const u32 place = thread_index() * PER_THREAD + k;
      if (place >= tile.count) break;
      const u64 src = src_offsets.get(first + place).at[0],
                dst = dst_offsets.get(first + place).at[0];
      const u64 length = lengths.get(first + place).at[0];
      const auto fits = [=](u64 offset, u64 limit) {
        return offset <= limit && length <= limit - offset;
      };
      const bool is_valid = !CHECKED || (fits(src, p.src_length) && fits(dst, p.dst_length));
      tile.skipped += !is_valid && length > 0;
      if (tile.skipped > 0 && !at.skipped) fail(bad_buffer, first + place);
      tile.mine[k] = {at.src + src * p.element, at.dst + dst * p.element,
                      is_valid ? length * p.element : 0};
    }
    const auto end = [](Transfer t) { return t.to + t.bytes; };
    TileStats mine =
        TileStats::of(tile.mine[0], shuffle(end(tile.mine[PER_THREAD - 1]), lane_index() - 1));
    UNROLL for (u32 k = 1; k < PER_THREAD; k++) mine =
        mine + TileStats::of(tile.mine[k], end(tile.mine[k - 1]));
    if (thread_index() * PER_THREAD >= tile.count) mine = {};
    const auto block = BlockScan<TileStats>::of(
        {mine, false}, [](TileStats a, TileStats b) { return a + b; }, slots);
    tile.before = thread_index() ? block.before.value : TileStats{}, tile.total = block.total.value;
    return tile;
  }

  // Copies `length` bytes of the tile's track, from `start` on.
  static DEVICE void copy(const Operands& at, const Params& p, const Tile& tile, Track track,
                          u64 start, u32 length) {
    const TileStats& all = tile.total;
    const bool is_scattered = 2 * all.in_order < tile.count;
    const bool by_words =
        is_scattered && length == all.room && all.long_ones == 0 &&
        all.short_bytes <= tile.count * (all.odd_ones ? p.byte_mean : p.word_mean);
    i64 place = by_words ? tile.before.short_bytes : tile.before.room - start;
    UNROLL for (u32 k = 0; k < PER_THREAD; k++) {
      const Transfer t = tile.mine[k];
      const u32 index = thread_index() * PER_THREAD + k;
      if (index < track.buffers)
        track.set(index, t, place + (by_words ? 0 : t.misalignment()), length);
      place += by_words ? t.bytes : t.room();
    }
    sync_block();
    const Span source = {at.src, at.src + p.src_length * p.element};
    if (!by_words)
      return track.copy_vectors<VECTORS_PER_THREAD>(length, CHECKED ? &source : nullptr,
                                                    is_scattered);
    all.odd_ones ? track.copy_words<u8>(all.short_bytes) : track.copy_words<u32>(all.short_bytes);
  }

  // Tells the work queue of this block's tile, and whether the block is to copy it.
  static DEVICE bool report(const Params& p, const Tile& tile, WorkQueue work_queue) {
    const bool is_heavy = tile.total.room > p.heavy;
    if (tile.skipped > 0) add_relaxed(work_queue.skipped(), tile.skipped), fence();
    sync_block();
    if (thread_index() != 0) return !is_heavy;
    if (is_heavy) {
      const u64 listed =
          add_relaxed(work_queue.listed(),
                      1ull << WorkQueue::PIECE_BITS | (tile.total.room + p.piece - 1) / p.piece);
      // Overlapping buffers could overflow the count, which must not lead outside the list.
      store(work_queue.entry(lesser<u64>(listed >> WorkQueue::PIECE_BITS, p.tiles - 1)),
            WorkQueue::Entry{listed & WorkQueue::PIECES, block_index()});
      fence();
    }
    add_relaxed(work_queue.tiles_seen(), 1);
    return !is_heavy;
  }

  // Gives `WorkQueue::listed`. Every tile's block has started by now, and reports before it copies.
  static DEVICE u64 await_reports(const Operands& at, const Params& p, WorkQueue work_queue) {
    if (thread_index() == 0) {
      while (load_relaxed(work_queue.tiles_seen()) < p.tiles) pause(200);
      fence();
      if (at.skipped && block_index() == p.tiles)
        store(at.skipped, load_relaxed(work_queue.skipped()));
    }
    sync_block();
    return load_relaxed(work_queue.listed());
  }

  // The next piece that no helper has.
  static DEVICE u64 claim(WorkQueue work_queue, Shared mailbox) {
    if (thread_index() == 0) store_shared(mailbox, add_relaxed(work_queue.claimed(), 1));
    sync_block();
    return load_shared<u64>(mailbox);
  }

  static DEVICE void run(const Operands& at, const Params& p) {
    await_previous_grid();
    Arena arena;
    const Shared mailbox = arena.take(8), slots = arena.take(BlockScan<TileStats>::SHARED_BYTES);
    const Track track = {arena.take(4 * p.tile_size), arena.take(4 * p.tile_size),
                         arena.take(VECTOR * p.tile_size), p.tile_size};
    const WorkQueue work_queue = {at.scratch};

    // A tile's block has one piece, the whole tile. It shares the loop so that `copy` is built
    // once.
    const bool is_helper = block_index() >= p.tiles;
    const u64 listed = is_helper ? await_reports(at, p, work_queue) : 1;
    if (listed == 0) return;
    for (u64 piece = is_helper ? claim(work_queue, mailbox) : 0;
         piece < (listed & WorkQueue::PIECES);) {
      const u32 entries = lesser<u64>(listed >> WorkQueue::PIECE_BITS, p.tiles);
      const WorkQueue::Entry entry =
          is_helper ? work_queue.find(piece, entries) : WorkQueue::Entry{0, block_index()};
      const Tile tile = read_tile(at, p, entry.tile, slots);
      if (!is_helper && !report(p, tile, work_queue)) return;
      const u64 start = lesser((piece - entry.first_piece) * p.piece, tile.total.room);
      copy(at, p, tile, track, start,
           lesser<u64>(tile.total.room - start, is_helper ? p.piece : p.heavy));
      if (!is_helper) return;
      piece = claim(work_queue, mailbox);
    }
  }
};
