// The generic kernel under indices. The axes of the indices are dimensions like any other, so rows
// may be as short as a word, and may lie inside other dimensions as the columns of a matrix do.
#pragma once
#include "copy/strided.cuh"
#include "core/vector.cuh"
#include "pieces/lookup.cuh"

// What words have in common, to save work.
enum class Shares {
  Nothing,
  // Those of a thread lie in one pair of rows, a stretch apart, and it looks that up once.
  Pair,
  // A block takes a line: all pairs at one place of the other dimensions. It first brings the
  // source's words of that line into shared memory, where scattered loads cost little.
  Line,
  // A block takes some columns of all pairs, and brings them into shared memory before it stores
  // any. A column only moves to the same column of another row, so rows may swap within one array.
  Columns,
};

template <class ElementOp, class Index, u32 WORDS_PER_THREAD, Shares SHARES, Duplicates DUPLICATES,
          u32 MAX_RANK>
struct Gather {
  using From = typename ElementOp::From;
  using Plain = Strided<ElementOp, Index, WORDS_PER_THREAD, MAX_RANK>;
  using Place = typename Plain::Place;
  using FactorMap = typename Plain::FactorMap;
  using Operands = IndexedEnds;
  static constexpr u32 MAX_THREADS = 512;

  // The indices' part of one of the indexer's terms.
  struct Carry {
    Offsets entries;
    // The sum of these is 0 at the first word of each pair alone.
    u64 place_in_row;
  };

  struct Params {
    typename Plain::Params copy;
    Lookups lookups;
    // The words of a stretch, of a line, or of a block's columns.
    u64 shared_words;
    Divisor to_stretch;
    Carry carries[MAX_RANK];
  };

  template <class Scaler = Unscaled>
  static DEVICE void run(const Operands& at, const Params& p, ThreadGroup thread_group = {},
                         Scaler scaler = {}) {
    const Address src = at.src + p.copy.origin.src;
    if constexpr (SHARES == Shares::Line) {
      const Index begin = thread_group.index * Index(p.shared_words), end = begin + p.shared_words;
      thread_group.await_turn();
      const Shared line = stage(src + p.copy.indexer(begin).src, p.lookups.src.rows, thread_group);
      const auto load = [=](Index, Index, u64 row) { return load_shared<From>(line + row); };
      NO_UNROLL for (Index first = begin + thread_group.member; first < end;
                     first += thread_group.size * WORDS_PER_THREAD)
          move(at, p, {first, thread_group.size, end}, thread_group, scaler, load);
    } else if constexpr (SHARES == Shares::Columns) {
      const Index begin = thread_group.index * Index(p.shared_words), end = begin + p.shared_words;
      thread_group.await_turn();
      stage_columns(at, p, {begin + thread_group.member, thread_group.size, end}, begin);
      const auto load = [=](Index word, Index, u64) {
        return load_shared<From>(held(word - begin));
      };
      // Whole warps go round, so that they can look ahead.
      NO_UNROLL for (Index first = begin; first < end;
                     first += thread_group.size * WORDS_PER_THREAD)
          move(at, p, {first + thread_group.member, thread_group.size, end}, thread_group, scaler,
               load);
    } else {
      const auto load = [=](Index, Index place, u64 row) {
        return load_word<From>(src + Place::widened(place) + row);
      };
      move(at, p, my_words(p, thread_group), thread_group, scaler, load);
    }
  }

 private:
  static constexpr u32 WORDS = WORDS_PER_THREAD, PAIRS = SHARES == Shares::Pair ? 1 : WORDS;

  static constexpr bool IS_STAGED = SHARES == Shares::Line || SHARES == Shares::Columns;
  // The source's loads are then under way while the grid before finds the winners.
  static constexpr bool LOADS_EARLY = DUPLICATES == Duplicates::JustResolved && !IS_STAGED;
  static_assert(DUPLICATES != Duplicates::LookedAhead || SHARES != Shares::Line,
                "the lanes of a warp leave a line at different times");

  // The indices of a thread's words. Those from `end` on do not exist.
  struct Words {
    Index first, step, end;

    // A thread has all of its words of a pair, or none. Saying so saves a plain copy registers, but
    // slows a conversion by 4%.
    DEVICE bool has(u32 n) const {
      return first + (IS_SAME<ElementOp, Keep<From>> ? n % PAIRS : n) * step < end;
    }
    DEVICE Index nearest(u32 n) const { return lesser(first + n * step, end - 1); }
  };

  static DEVICE Words my_words(const Params& p, ThreadGroup thread_group) {
    const Index before = Index(thread_group.index) * thread_group.size, end = p.copy.words;
    if constexpr (SHARES == Shares::Pair) {
      const Index thread = before + thread_group.member, stretch = p.shared_words;
      return {thread + p.to_stretch.divide(thread) * stretch * (WORDS - 1), stretch, end};
    } else {
      return {before * WORDS + thread_group.member, thread_group.size, end};
    }
  }

  // Gives the place in shared memory of the words that start at `first`.
  static DEVICE Shared stage(Address first, u32 words, ThreadGroup thread_group) {
    const Span span = {first, first + words * sizeof(From)};
    const u32 misalignment = first % VECTOR;
    NO_UNROLL for (u32 at = thread_group.member * VECTOR; at < misalignment + words * sizeof(From);
                   at += thread_group.size * VECTOR)
        copy_within_to_shared(shared_start() + at, first - misalignment + at, span);
    await_copies();
    sync_block();
    return shared_start() + misalignment;
  }

  // Where a block holds one of its columns' words.
  static DEVICE Shared held(u32 word) { return shared_start() + word * u32(sizeof(From)); }

  // Loads the block's words, of which `begin` is the first, from the rows that the source names.
  static DEVICE void stage_columns(const Operands& at, const Params& p, Words mine, Index begin) {
    const Lookup& lookup = p.lookups.src;
    NO_UNROLL for (Index word = mine.first; word < mine.end; word += mine.step) {
      Index entry = 0;
      p.copy.indexer.for_each_quotient(Array<Index, 1>{word}, [&](u32 k, u32, Index quotient) {
        entry += quotient * Index(p.carries[k].entries.src);
      });
      const u64 from = lookup.entry(at.src_index + Place::widened(entry));
      if (!lookup.names_row(from)) continue;
      const Address address =
          at.src + p.copy.origin.src + p.copy.indexer(word).src + lookup.row(from).offset;
      if constexpr (sizeof(From) == VECTOR)
        copy_to_shared(held(word - begin), address);
      else
        store_shared(held(word - begin), load_word<From>(address));
    }
    await_copies();
    sync_block();
  }

  template <class Scaler, class Load>
  static DEVICE void move(const Operands& at, const Params& p, Words mine, ThreadGroup thread_group,
                          Scaler scaler, Load load) {
    const Lookups& lookups = p.lookups;
    Array<Index, WORDS> indices, src_entries = {}, dst_entries = {};
    UNROLL for (u32 n = 0; n < WORDS; n++) indices.at[n] = mine.nearest(n);
    const auto places = Plain::locate(p.copy, indices, scaler, [&](u32 k, u32 n, Index quotient) {
      src_entries.at[n] += quotient * Index(p.carries[k].entries.src);
      dst_entries.at[n] += quotient * Index(p.carries[k].entries.dst);
    });
    if (!IS_STAGED) LOADS_EARLY ? inherit_wait() : thread_group.await_turn();
    const auto from = lookups.src.entries<PAIRS>(
        [&](u32 n) { return at.src_index + Place::widened(src_entries.at[n]); });
    const auto load_dst_entries = [&] {
      return lookups.dst.entries<PAIRS>(
          [&](u32 n) { return at.dst_index + Place::widened(dst_entries.at[n]); });
    };
    auto to = LOADS_EARLY ? Array<u64, PAIRS>{} : load_dst_entries();

    // These loads do not wait for the destination's entries.
    Array<From, 1> words[WORDS];
    const auto src_rows = lookups.src.rows_of(from);
    UNROLL for (u32 n = 0; n < WORDS; n++) {
      if (mine.has(n) && lookups.src.names_row(from.at[n % PAIRS]))
        words[n] = {load(indices.at[n], places.at[n].src, src_rows.at[n % PAIRS].offset)};
    }
    if constexpr (LOADS_EARLY) thread_group.await_turn(), to = load_dst_entries();
    Array<bool, PAIRS> has_lost = {};
    if constexpr (DUPLICATES == Duplicates::LookedAhead) {
      UNROLL for (u32 n = 0; n < PAIRS; n++) has_lost.at[n] =
          lookups.is_overwritten(at, dst_entries.at[n], to.at[n]);
    }
    const auto dst_rows = lookups.dst.rows_of(to);
    const auto prepared = scaler.prepare();
    UNROLL for (u32 n = 0; n < WORDS; n++) {
      if (mine.has(n) && lookups.name_rows(from.at[n % PAIRS], to.at[n % PAIRS])) {
        if (has_lost.at[n % PAIRS]) continue;
        const auto steps = prepared.at([&](const FactorMap&) {
          return places.at[n].factors() + src_rows.at[n % PAIRS].factors;
        });
        const u64 offset = Place::widened(places.at[n].dst) + dst_rows.at[n % PAIRS].offset;
        store_word(at.dst + p.copy.origin.dst + offset,
                   ElementOp::convert(words[n], steps, 0).at[0]);
      } else if (n < PAIRS && mine.has(n) && starts_a_row(p, indices.at[n])) {
        lookups.report(at, from.at[n % PAIRS], to.at[n % PAIRS]);
      }
    }
  }

  static DEVICE bool starts_a_row(const Params& p, Index index) {
    Index place = 0;
    p.copy.indexer.for_each_quotient(Array<Index, 1>{index}, [&](u32 k, u32, Index quotient) {
      place += quotient * Index(p.carries[k].place_in_row);
    });
    return place == 0;
  }
};
