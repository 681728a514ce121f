// Runs a copy kernel once for each pair of page numbers.
#pragma once
#include "column.cuh"
#include "memcpy.cuh"
#include "strided.cuh"
#include "transpose.cuh"

template <class Copy, class Number>
struct Paged {
  static constexpr u32 MAX_THREADS = Copy::MAX_THREADS;

  struct Operands {
    Address src, dst, src_numbers, dst_numbers;
    // A count that starts at zero.
    Address skipped;
  };

  struct Side {
    // With a length of 0, the k-th pair has page k.
    Extent numbers;
    u64 pages, pitch;

    DEVICE u64 page(Address list, u64 pair) const {
      return numbers.length ? Column<sizeof(Number)>{list, numbers}.get(pair).at[0] : pair;
    }
  };

  struct Params {
    typename Copy::Params copy;
    Side src, dst;
    // After the pairs come so many more that are known to name a page that does not exist.
    u64 pairs, missing;
    u64 teams_per_page;
    Divisor to_pair;
    // A block holds several teams if pages are small.
    u64 log_team_size;
  };

  static DEVICE void run(const Operands& at, const Params& p) {
    await_previous_grid();
    const u32 size = 1u << p.log_team_size;
    const u64 team = (u64(block_index()) * thread_count() + thread_index()) >> p.log_team_size;
    const u64 pair = p.to_pair.divide(team);
    if (p.missing > 0 && block_index() == 0 && thread_index() == 0)
      add_relaxed(at.skipped, p.missing);
    if (pair >= p.pairs) return;
    const Team mine = {u32(team - pair * p.teams_per_page), thread_index() & (size - 1), size,
                       true};
    const u64 src = p.src.page(at.src_numbers, pair), dst = p.dst.page(at.dst_numbers, pair);
    if (src < p.src.pages && dst < p.dst.pages) {
      Copy::run({at.src + src * p.src.pitch, at.dst + dst * p.dst.pitch}, p.copy, mine);
    } else if (mine.index == 0 && mine.member == 0) {
      add_relaxed(at.skipped, 1);
    }
  }
};
