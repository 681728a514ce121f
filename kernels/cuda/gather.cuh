// The generic kernel under indices. The axes of the indices are dimensions like any other, so rows
// may be as short as a word, and may lie inside other dimensions as the columns of a matrix do.
//
// If STAGED, a block takes a line: all pairs at one place of the other dimensions. It first brings
// the source's words of that line into shared memory, where scattered loads cost little.
#pragma once
#include "lookup.cuh"
#include "strided.cuh"
#include "vector.cuh"

template <class Move, class Index, u32 WORDS_PER_THREAD, bool STAGED, u32 MAX_RANK>
struct Gather {
  using From = typename Move::From;
  using Plain = Strided<Move, Index, WORDS_PER_THREAD, MAX_RANK>;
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
    // The pairs of a line, if STAGED.
    u64 line_words;
    Carry carries[MAX_RANK];
  };

  template <class Scaler = Unscaled>
  static DEVICE void run(const Operands& at, const Params& p, Team team = {}, Scaler scaler = {}) {
    const Address src = at.src + p.copy.origin.src;
    team.await_turn();
    if (team.index == 0 && team.member == 0) p.lookups.count_missing(at);

    if constexpr (STAGED) {
      const Index begin = team.index * Index(p.line_words), end = begin + p.line_words;
      const Shared line = stage(src + p.copy.indexer(begin).src, p.lookups.src.rows, team);
      const auto load = [=](Index, u64 row) { return load_shared<From>(line + row); };
      NO_UNROLL for (Index first = begin + team.member; first < end;
                     first += team.size * WORDS_PER_THREAD)
          move(at, p, first, end, team, scaler, load);
    } else {
      const Index first = Index(team.index) * team.size * WORDS_PER_THREAD + team.member;
      const auto load = [=](Index place, u64 row) {
        return load_word<From>(src + Place::widened(place) + row);
      };
      move(at, p, first, p.copy.words, team, scaler, load);
    }
  }

 private:
  // Gives the place in shared memory of the words that start at `first`.
  static DEVICE Shared stage(Address first, u32 words, Team team) {
    const Span span = {first, first + words * sizeof(From)};
    const u32 skew = first % VECTOR;
    NO_UNROLL for (u32 at = team.member * VECTOR; at < skew + words * sizeof(From);
                   at += team.size * VECTOR)
        copy_within_to_shared(shared_start() + at, first - skew + at, span);
    await_copies();
    sync_block();
    return shared_start() + skew;
  }

  // Moves a thread's words from `first` on, as far as they come before `end`.
  template <class Scaler, class Load>
  static DEVICE void move(const Operands& at, const Params& p, Index first, Index end, Team team,
                          Scaler scaler, Load load) {
    constexpr u32 WORDS = WORDS_PER_THREAD;
    const Lookups& lookups = p.lookups;
    Array<Index, WORDS> indices, src_entries = {}, dst_entries = {};
    UNROLL for (u32 n = 0; n < WORDS; n++) indices.at[n] =
        lesser<Index>(first + n * team.size, end - 1);
    const auto places = Plain::locate(p.copy, indices, scaler, [&](u32 k, u32 n, Index quotient) {
      src_entries.at[n] += quotient * Index(p.carries[k].entries.src);
      dst_entries.at[n] += quotient * Index(p.carries[k].entries.dst);
    });
    const auto from = lookups.src.entries<WORDS>(
        [&](u32 n) { return at.src_index + Place::widened(src_entries.at[n]); });
    const auto to = lookups.dst.entries<WORDS>(
        [&](u32 n) { return at.dst_index + Place::widened(dst_entries.at[n]); });
    const auto exists = [&](u32 n) { return first + n * team.size < end; };
    const auto moves = [&](u32 n) { return exists(n) && lookups.name_rows(from.at[n], to.at[n]); };

    Array<From, 1> words[WORDS] = {};
    FactorOffsets factors[WORDS];
    UNROLL for (u32 n = 0; n < WORDS; n++) {
      const auto row = lookups.src.row(from.at[n]);
      factors[n] = places.at[n].factors() + row.factors;
      if (moves(n)) words[n] = {load(places.at[n].src, row.offset)};
    }
    const auto prepared = scaler.prepare();
    UNROLL for (u32 n = 0; n < WORDS; n++) {
      if (moves(n)) {
        const auto steps = prepared.at([&](const FactorMap&) { return factors[n]; });
        const u64 offset = Place::widened(places.at[n].dst) + lookups.dst.row(to.at[n]).offset;
        store_word(at.dst + p.copy.origin.dst + offset, Move::convert(words[n], steps, 0).at[0]);
      } else if (exists(n) && starts_a_row(p, indices.at[n])) {
        lookups.count_skipped(at, from.at[n], to.at[n]);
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
