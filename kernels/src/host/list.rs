//! Lists of copies and fills on the host.

use std::ops::Range;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use restride_layout::Pair;

use super::copy::{Converting, Portion, Tiling, copy, copy_portion, fill_portion};
use super::threads::{Threads, part};
use crate::gpu::{Part, Source};
use crate::operand::Addresses;

/// Pieces that are moved together, a portion of each in turn. Where they interleave, the lines that
/// they share then stay in the cache.
#[derive(Clone, Debug)]
pub struct Bundle {
    /// The pieces, with the tiles of each.
    pub parts: Vec<(Part, Tiling)>,
    /// The number of portions.
    pub turns: usize,
    /// How they are moved instead, if they are the planes of dense pixels.
    pub mixing: Option<Box<Mixing>>,
}

/// Planes that lie anywhere have no common pitch. Some pixels of each are copied side by side, and
/// from there one transposition interleaves them in vectors.
#[derive(Clone, Debug)]
pub struct Mixing {
    /// That transposition. Its dimensions are the planes and the pixels.
    pub pair: Pair,
    /// Its tiles.
    pub tiling: Tiling,
    /// Its pixels.
    pub pixels: usize,
}

impl Mixing {
    unsafe fn run(&self, parts: &[(Part, Tiling)], pixels: Range<usize>, at: &Addresses<'_>) {
        let (first, word) = (&parts[0].0, self.pair.element());
        let mut planes = vec![0_u8; self.pair.bytes()];
        for start in pixels.clone().step_by(self.pixels) {
            let count = self.pixels.min(pixels.end - start);
            let dst =
                at.of(first.dst + first.pair.dst_offset()) as usize + start * parts.len() * word;
            // SAFETY: the caller answers for these pixels, and each plane has room for them.
            unsafe {
                for ((part, _), plane) in parts.iter().zip(planes.chunks_mut(self.pixels * word)) {
                    let src =
                        at.of(part.src.operand(part.pair.src_offset())) as usize + start * word;
                    plane
                        .as_mut_ptr()
                        .copy_from_nonoverlapping(with_exposed_provenance(src), count * word);
                }
                let (pair, ends) = (
                    self.pair.clone().truncated(1, count),
                    (planes.as_ptr(), with_exposed_provenance_mut(dst)),
                );
                copy(&pair, None, &self.tiling, Threads::ONE, ends, true);
            }
        }
    }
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
        if let Some(mixing) = &bundle.mixing {
            let pixels = bundle.parts[0].0.pair.dims()[0].extent;
            let [start, end] =
                [turns.start, turns.end].map(|turn| part(pixels, turn, bundle.turns).start);
            // SAFETY: the caller's promise carries over, and turns have different pixels.
            return unsafe { mixing.run(&bundle.parts, start..end, at) };
        }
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
