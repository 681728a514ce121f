//! Lists of copies and fills on the host.

use std::ops::Range;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use super::copy::{Converting, Portion, Tiling, copy_portion, fill_portion};
use super::threads::{Threads, part};
use crate::copy::{Part, Source};
use crate::operand::Addresses;

/// Pieces that are moved together, a portion of each in turn. Where they interleave, the lines that
/// they share then stay in the cache.
#[derive(Clone, Debug)]
pub struct Bundle {
    /// The pieces, with the tiles of each.
    pub parts: Vec<(Part, Tiling)>,
    /// The number of portions.
    pub turns: usize,
}

impl Bundle {
    fn bytes(&self) -> usize {
        self.parts.iter().fold(0, |bytes, (part, _)| part.pair.bytes().saturating_add(bytes))
    }
}

/// Shares the turns of all bundles among the threads, by their bytes.
///
/// # Safety
///
/// Each part must lie at these addresses of the host. No byte that one writes may be used by
/// anything else.
pub unsafe fn copy_list(bundles: &[Bundle], at: &Addresses<'_>, threads: Threads) {
    let run = |bundle: &Bundle, turns: Range<usize>| {
        // A piece that is alone has no turns to wait for.
        let step = if bundle.parts.len() == 1 { turns.len().max(1) } else { 1 };
        for turn in turns.step_by(step) {
            for (part, tiling) in &bundle.parts {
                let portion = Portion { first: turn, count: step, of: bundle.turns };
                // SAFETY: the caller's promise carries over, and portions write apart.
                unsafe { move_portion(part, tiling, at, portion) };
            }
        }
    };
    let total = bundles.iter().fold(0_usize, |total, bundle| total.saturating_add(bundle.bytes()));
    let count = threads.count(total);
    if count == 1 {
        return bundles.iter().for_each(|bundle| run(bundle, 0..bundle.turns));
    }

    // A turn belongs to the share in which its first byte lies. More shares than threads even out
    // their speeds.
    let starts = bundles.iter().scan(0_usize, |start, bundle| {
        Some(std::mem::replace(start, start.saturating_add(bundle.bytes())))
    });
    let (starts, shares) = (starts.collect::<Vec<_>>(), 8 * count);
    Threads::for_each(shares, &|share| {
        let bytes = part(total, share, shares);
        let first = starts.partition_point(|&start| start <= bytes.start) - 1;
        let placed = bundles[first..].iter().zip(&starts[first..]);
        for (bundle, &start) in placed.take_while(|&(_, &start)| start < bytes.end) {
            let turn_bytes = bundle.bytes().div_ceil(bundle.turns);
            let turn_at = |byte: usize| byte.saturating_sub(start).div_ceil(turn_bytes);
            let is_last = bytes.end - start >= bundle.bytes();
            run(
                bundle,
                turn_at(bytes.start)..if is_last { bundle.turns } else { turn_at(bytes.end) },
            );
        }
    });
}

unsafe fn move_portion(part: &Part, tiling: &Tiling, at: &Addresses<'_>, portion: Portion) {
    let dst = with_exposed_provenance_mut(at.of(part.dst) as usize);
    // SAFETY: the caller's promise carries over.
    unsafe {
        match part.src {
            Source::Pattern(pattern) => fill_portion(&part.pair, pattern, tiling, portion, dst),
            Source::Memory(slot) => {
                let src = with_exposed_provenance(at.of(slot) as usize);
                let conversion = part.conversion.as_ref();
                let converting =
                    conversion.map(|conversion| Converting { conversion, factors: None });
                let reads_gaps = at.may_read_gaps(slot, part.dst);
                copy_portion(&part.pair, converting, tiling, portion, (src, dst), reads_gaps);
            }
        }
    }
}
