// Runs the memcpy, the transpose or the generic kernel once for each pair of rows that indices
// name.
#pragma once
#include "lookup.cuh"
#include "memcpy.cuh"
#include "strided.cuh"
#include "transpose.cuh"

template <class Copy>
struct Paged {
  using Operands = IndexedEnds;
  static constexpr u32 MAX_THREADS = Copy::MAX_THREADS, MAX_RANK = 4;

  struct Params {
    typename Copy::Params copy;
    Lookups lookups;
    // From a pair to its entries, and to its row on a side without an index.
    Indexer<MAX_RANK> entries, rows;
    u64 pairs, teams_per_pair;
    Divisor to_pair;
    // A block holds several teams if rows are small.
    u64 log_team_size;
  };

  static DEVICE void run(const Operands& at, const Params& p, Team block = {}) {
    block.await_turn();
    const u32 size = 1u << p.log_team_size;
    const u64 team = (u64(block.index) * block.size + block.member) >> p.log_team_size;
    const u64 pair = p.to_pair.divide(team);
    if (block.index == 0 && block.member == 0) p.lookups.count_missing(at);
    if (pair >= p.pairs) return;
    const Team mine = {u32(team - pair * p.teams_per_pair), block.member & (size - 1), size, true};

    const Lookups& lookups = p.lookups;
    const Offsets entry = p.entries(pair), row = p.rows(pair);
    const u64 from = lookups.src.entries<1>([&](u32) { return at.src_index + entry.src; }).at[0];
    const u64 to = lookups.dst.entries<1>([&](u32) { return at.dst_index + entry.dst; }).at[0];
    if (lookups.name_rows(from, to)) {
      const Ends ends = {at.src + row.src + lookups.src.row(from).offset,
                         at.dst + row.dst + lookups.dst.row(to).offset};
      Copy::run(ends, p.copy, mine);
    } else if (mine.index == 0 && mine.member == 0) {
      lookups.count_skipped(at, from, to);
    }
  }
};
