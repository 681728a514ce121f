//! Which pieces a copy kernel moves: one pair, or that pair for each of many pages (`paged.cuh`).

use restride_layout::Pair;

use crate::conversion::{Conversion, Factors};
use crate::hardware::WARP;
use crate::index::{Divisor, Extent};
use crate::kernel::{Copier, Kernel, Word};
use crate::launch::{Launch, Params};
use crate::operand::{Column, ReadSlot, WriteSlot};
use crate::twin::{Operands, Twin, operands, twins};

/// What every copy kernel is given.
#[derive(Clone, Copy)]
pub struct Pieces<'a> {
    /// Normalised, and not empty.
    pub pair: &'a Pair,
    /// What becomes of each number.
    pub conversion: Option<&'a Conversion>,
    /// Where its factors lie, if any is a view.
    pub factors: Option<&'a Factors>,
    /// The destination's element is so many copies of the source's. See [`Pair::splat`].
    pub copies: usize,
    /// Where else each word goes.
    pub fanout: Fanout,
    /// From where the pair's offset counts. That is the start of a sector, unless a batch moves it.
    pub src: ReadSlot,
    /// The same for the destination.
    pub dst: WriteSlot,
    /// The pages, if there are several pieces.
    pub pages: Option<&'a Pages>,
    /// The threads of a block that holds several small pages.
    pub page_threads: usize,
}

/// Pairs of pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pages {
    /// The source's.
    pub src: PageList,
    /// The destination's.
    pub dst: PageList,
    /// The pairs to look at.
    pub pairs: usize,
    /// After those come so many that are known to name a page that does not exist.
    pub missing: usize,
    /// Where all that do are counted, if anywhere. A GPU adds to it.
    pub skipped: Option<WriteSlot>,
}

/// One side's page in each pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PageList {
    /// If there are none, the k-th pair has page k.
    pub numbers: Column<ReadSlot>,
    /// The number of pages. A pair that names a later one is skipped.
    pub count: usize,
    /// From one page to the next, in bytes.
    pub pitch: isize,
}

/// The threads that copy one piece. A team is a block, unless it shares that with other pages.
pub(super) struct Teams {
    pub copier: Copier,
    pub count: usize,
    pub size: usize,
    pub shared_bytes: usize,
}

operands! {
    pub(crate) struct Ends {
        src: ReadSlot,
        dst: WriteSlot,
    }
}

operands! {
    pub(crate) struct PagedOperands {
        src: ReadSlot,
        dst: WriteSlot,
        src_numbers: ReadSlot,
        dst_numbers: ReadSlot,
        skipped: WriteSlot,
    }
}

twins! {
    /// The offsets at which each word is stored: the multiples of `step` under `last`, and `last`.
    /// The default stores it once.
    #[derive(Debug, Default, PartialEq, Eq)]
    pub struct Fanout {
        /// In bytes.
        step: u64,
        /// In bytes.
        last: u64,
    }

    pub(crate) struct PagedParams for C {
        copy: C,
        src: PagedSide,
        dst: PagedSide,
        pairs: u64,
        missing: u64,
        teams_per_page: u64,
        to_pair: Divisor,
        log_team_size: u64,
    }

    pub(crate) struct PagedSide {
        numbers: Extent,
        pages: u64,
        pitch: i64,
    }
}

impl<'a> Pieces<'a> {
    /// One pair, whose bytes stay as they are.
    #[inline]
    pub fn plain(pair: &'a Pair, src: ReadSlot, dst: WriteSlot) -> Self {
        let (conversion, factors, pages, fanout) = Default::default();
        Self { pair, conversion, factors, copies: 1, fanout, src, dst, pages, page_threads: 0 }
    }

    pub(super) fn word(&self) -> Word {
        let cast = self.conversion.map(|conversion| conversion.cast);
        Word { bytes: self.pair.element() as u8, copies: self.copies as u8, cast }
    }

    /// Whether all indices of dimension `k` have the same factors.
    #[inline]
    pub fn is_steady(&self, k: usize) -> bool {
        self.factors.is_none_or(|factors| factors.is_steady(k))
    }

    /// The launch in which `teams` copy each piece, by these parameters of their kernel.
    #[inline]
    pub(super) fn launch<C: Twin>(&self, teams: Teams, copy: &C, params: &mut Params) -> Launch {
        match self.pages {
            Some(pages) => self.launch_on_pages(pages, teams, copy, params),
            None => Launch {
                kernel: Kernel::Copy(teams.copier),
                blocks: teams.count,
                threads: teams.size,
                shared_bytes: teams.shared_bytes,
                operands: Ends { src: self.src, dst: self.dst }.list(),
                params: params.push(copy),
            },
        }
    }

    #[inline(never)]
    fn launch_on_pages<C: Twin>(
        &self,
        pages: &Pages,
        teams: Teams,
        copy: &C,
        params: &mut Params,
    ) -> Launch {
        debug_assert!(teams.size.is_power_of_two());
        // Teams that use shared memory cannot share a block.
        let least = if teams.shared_bytes > 0 { teams.size } else { self.page_threads.max(WARP) };
        let threads = teams.size.max(least);
        let all_teams = pages.pairs.saturating_mul(teams.count);
        let number = pages.src.numbers.item.max(pages.dst.numbers.item).max(4) as u8;
        let side = |list: PageList| PagedSide {
            numbers: list.numbers.into(),
            pages: list.count as u64,
            pitch: list.pitch as i64,
        };
        let operands = PagedOperands {
            src: self.src,
            dst: self.dst,
            src_numbers: pages.src.numbers.origin,
            dst_numbers: pages.dst.numbers.origin,
            skipped: pages.skipped.unwrap_or_default(),
        };
        Launch {
            kernel: Kernel::Paged { copier: teams.copier, number },
            blocks: all_teams.div_ceil(threads / teams.size).max(1),
            threads,
            shared_bytes: teams.shared_bytes,
            operands: operands.list(),
            params: params.push(&PagedParams {
                copy: *copy,
                src: side(pages.src),
                dst: side(pages.dst),
                pairs: pages.pairs as u64,
                missing: pages.missing as u64,
                teams_per_page: teams.count as u64,
                to_pair: Divisor::new(teams.count, 8),
                log_team_size: teams.size.ilog2().into(),
            }),
        }
    }
}

/// Evaluates `$body` with the constant `$max`: the dimensions that a kernel for `$rank` has room
/// for. Parameters take time to send, so the usual ranks have kernels of their own.
macro_rules! with_max_rank {
    ($rank:expr, $max:ident => $body:expr) => {
        match $rank {
            ..=4 => {
                const $max: usize = 4;
                $body
            }
            5..=9 => {
                const $max: usize = 9;
                $body
            }
            _ => {
                const $max: usize = 64;
                $body
            }
        }
    };
}
pub(crate) use with_max_rank;
